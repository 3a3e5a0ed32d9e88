//! YAML frontmatter as people write it.

mod keys;
mod mend;

use serde_json::{Map, Value};

use self::keys::plain;
use super::Source;

/// How many times larger than its text YAML may become through aliases, beyond a small size.
const MAX_GROWTH: usize = 8;
const FREE_SIZE: usize = 1_000;

/// The fields of a file. Keys are matched whatever their case, hyphens and underscores.
pub(crate) struct Fields(Map<String, Value>);

/// Splits a file into its fields and its body. A file need not have frontmatter.
pub(crate) fn split(text: &str) -> Result<(Fields, &str), String> {
    let start = text.trim_start();
    let Some((_, rest)) = start.split_once('\n').filter(|(first, _)| first.trim_end() == "---")
    else {
        return Ok((Fields(Map::new()), text.trim()));
    };
    let mut end = 0;
    for line in rest.split_inclusive('\n') {
        if line.trim_end() == "---" {
            // With the lines before it, so that an error has the file's own line number.
            let before = "\n".repeat(text[..text.len() - rest.len()].matches('\n').count());
            let yaml = mend::quote_prose(&(before + &rest[..end]));
            let fields = Fields::from_yaml(&mend::drop_unread(&yaml))?;
            return Ok((fields, rest[end + line.len()..].trim()));
        }
        end += line.len();
    }
    Err("its frontmatter has no closing `---` line".to_owned())
}

impl Fields {
    /// Reads a file that is all YAML.
    pub(crate) fn parse(yaml: &str) -> Result<Self, String> {
        Self::from_yaml(&mend::quote_prose(yaml))
    }

    fn from_yaml(yaml: &str) -> Result<Self, String> {
        let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
        let parsed = serde_saphyr::from_str_with_options(yaml, options);
        let parsed = parsed.map_err(|error| format!("its YAML is not valid: {error}"))?;
        // What is parsed is kept, and thousands of small files must not fill the memory.
        if size_of_value(&parsed) > MAX_GROWTH * yaml.len() + FREE_SIZE {
            return Err("its YAML's aliases make it too large".to_owned());
        }
        match parsed {
            Value::Null => Ok(Self(Map::new())),
            Value::Object(fields) => Ok(Self(fields)),
            _ => Err("its YAML must be a list of `key: value` lines".to_owned()),
        }
    }

    /// Removes a field and returns it, unless it is absent or empty.
    pub(crate) fn take(&mut self, key: &str) -> Option<Value> {
        let own = self.0.keys().find(|own| plain(own) == plain(key))?.clone();
        self.0.remove(&own).filter(|value| !value.is_null() && value != "")
    }

    pub(crate) fn text(&mut self, key: &str) -> Result<Option<String>, String> {
        let text = |value| scalar(value).ok_or_else(|| format!("`{key}` must be text"));
        self.take(key).map(text).transpose()
    }

    /// The text of a field that restricts nothing, so that a fault in it need not spoil the file.
    pub(crate) fn harmless_text(&mut self, key: &str, source: &mut Source<'_>) -> Option<String> {
        self.text(key).unwrap_or_else(|why| {
            source.warn(format!("{why}, so it is ignored"));
            None
        })
    }

    pub(crate) fn flag(&mut self, key: &str) -> Result<Option<bool>, String> {
        match self.text(key)?.map(|text| text.to_lowercase()).as_deref() {
            None => Ok(None),
            Some("false" | "no" | "off" | "0") => Ok(Some(false)),
            Some("true" | "yes" | "on" | "1") => Ok(Some(true)),
            Some(other) => Err(format!("`{key}` must be true or false, not `{other}`")),
        }
    }

    /// A YAML list, or a text whose items have commas or spaces between them.
    pub(crate) fn list(&mut self, key: &str) -> Result<Option<Vec<String>>, String> {
        let items = match self.take(key) {
            None => return Ok(None),
            Some(Value::Array(items)) => items,
            Some(one) => vec![one],
        };
        let texts: Option<Vec<_>> = items.into_iter().map(scalar).collect();
        let texts = texts.ok_or_else(|| format!("`{key}` must be a list of names"))?;
        Ok(Some(split_list(&texts.join(", "))))
    }

    /// Warns of each field that has not been taken.
    pub(crate) fn warn_of_the_rest(self, source: &mut Source<'_>) {
        for key in self.0.keys() {
            source.warn(keys::unsupported(key));
        }
    }

    /// The same, but not of a field that only describes the file.
    pub(crate) fn warn_of_unused_settings(mut self, source: &mut Source<'_>) {
        self.0.retain(|key, _| !keys::is_descriptive(key));
        self.warn_of_the_rest(source);
    }
}

/// About the least text that would give this value without aliases.
fn size_of_value(value: &Value) -> usize {
    2 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size_of_value).sum(),
        Value::Object(fields) => fields.iter().map(|(key, it)| key.len() + size_of_value(it)).sum(),
        _ => 0,
    }
}

fn scalar(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Splits at commas and spaces outside brackets, so that `Bash(git add *)` stays whole.
pub(crate) fn split_list(text: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let is_gap = |c: char| {
        depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    text.split(is_gap).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}
