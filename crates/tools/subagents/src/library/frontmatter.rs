//! YAML frontmatter as people write it.

use serde_json::{Map, Value};

use super::Source;

/// Fields of prose, in which a colon, a `#` or a leading bracket is only text.
const PROSE: &[&str] = &["description", "whentouse", "argumenthint", "compatibility"];
/// The other fields that are read. Prose never goes on past one, so no restriction is lost in it.
const SETTINGS: &str = "allowedtools arguments background disablemodelinvocation disallowedtools \
    hooks isolation maxturns mcpservers model name permissionmode skills steps tools version";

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
            let fields = Fields::parse(&(before + &rest[..end]))?;
            return Ok((fields, rest[end + line.len()..].trim()));
        }
        end += line.len();
    }
    Err("its frontmatter has no closing `---` line".to_owned())
}

impl Fields {
    pub(crate) fn parse(yaml: &str) -> Result<Self, String> {
        let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
        let parsed = serde_saphyr::from_str_with_options(&quote_prose(yaml), options);
        match parsed.map_err(|error| format!("its YAML is not valid: {error}"))? {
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

    pub(crate) fn flag(&mut self, key: &str) -> Result<bool, String> {
        match self.text(key)?.map(|text| text.to_lowercase()).as_deref() {
            None | Some("false" | "no" | "off") => Ok(false),
            Some("true" | "yes" | "on") => Ok(true),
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

    /// Warns of each field that has not been taken, since a misspelt one may be a lost restriction.
    pub(crate) fn warn_of_the_rest(self, harmless: &[&str], source: &mut Source<'_>) {
        for key in self.0.keys().filter(|key| !harmless.iter().any(|it| plain(it) == plain(key))) {
            source.warn(format!("the field `{key}` is not supported, and has no effect"));
        }
    }
}

fn plain(key: &str) -> String {
    key.trim().to_lowercase().replace(['-', '_', ' '], "")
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

/// Puts quotes round top-level prose, with its continuation, and round a lone `*`.
fn quote_prose(yaml: &str) -> String {
    let mut lines = yaml.lines().peekable();
    let mut quoted = String::new();
    while let Some(line) = lines.next() {
        let field = line.split_once(':').filter(|_| !line.starts_with(char::is_whitespace));
        let Some((key, value)) = field.filter(|(key, value)| is_bare_text(key, value.trim()))
        else {
            quoted.extend([line, "\n"]);
            continue;
        };
        let mut parts = vec![value.trim()];
        let unindented = if value.trim() == "*" { 0 } else { lines_of_prose(lines.clone()) };
        parts.extend(lines.by_ref().take(unindented).map(str::trim));
        while let Some(more) = lines.next_if(|it| it.is_empty() || it.starts_with([' ', '\t'])) {
            parts.push(more.trim());
        }
        let text = parts.join(" ");
        let is_yaml =
            text.starts_with(['"', '\'']) && serde_saphyr::from_str::<String>(&text).is_ok();
        let text = if is_yaml { text } else { Value::from(text.trim()).to_string() };
        quoted += &format!("{key}: {text}{}", "\n".repeat(parts.len()));
    }
    quoted
}

/// How many lines prose goes on for although they are not indented, as pasted `<example>` blocks
/// do: up to the last that cannot be YAML.
fn lines_of_prose<'a>(lines: impl Iterator<Item = &'a str>) -> usize {
    let mut count = 0;
    for (number, line) in (1..).zip(lines) {
        if line.is_empty() || line.starts_with([' ', '\t', '#', '-', ']', '}']) {
            continue;
        }
        let key = line.split_once(':').map(|(key, _)| plain(key.trim_matches(['"', '\''])));
        // A setting that lacks its colon is an error to report, and not prose.
        let first_word =
            || line.split([' ', '=']).next().filter(|it| !it.starts_with(char::is_uppercase));
        let name = key.clone().or_else(|| first_word().map(plain)).unwrap_or_default();
        if SETTINGS.split(' ').chain(PROSE.iter().copied()).any(|field| field == name) {
            break;
        } else if key.is_none_or(|key| !key.chars().all(char::is_alphanumeric)) {
            count = number;
        }
    }
    count
}

fn is_bare_text(key: &str, value: &str) -> bool {
    let indicator = value.split_whitespace().next().unwrap_or_default();
    let is_block = indicator.starts_with(['|', '>']) && indicator.len() <= 3;
    let is_key = !key.starts_with(['#', '-']);
    is_key && (value == "*" || PROSE.contains(&plain(key).as_str()) && !is_block)
}
