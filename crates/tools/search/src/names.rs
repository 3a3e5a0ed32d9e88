//! Matches file names as a person reads them: by character, and in either Unicode form.

use std::path::{MAIN_SEPARATOR, Path};

use globset::GlobBuilder;
use regex::{Regex, RegexBuilder};
use unicode_normalization::UnicodeNormalization;

/// Globs of which a path has to match one.
#[derive(Clone)]
pub(crate) struct Globs(Option<Regex>);

impl Globs {
    /// The error says what is wrong with a glob.
    pub(crate) fn new(globs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, String> {
        let mut expressions = Vec::new();
        for glob in globs {
            let glob: String = glob.as_ref().nfc().collect();
            expressions.push(expression(&glob)?);
            if let Some(literal) = with_literal_brackets(&glob) {
                expressions.extend(expression(&literal).ok());
            }
        }
        if expressions.is_empty() {
            return Ok(Self(None));
        }
        let any = RegexBuilder::new(&expressions.join("|")).dot_matches_new_line(true).build();
        Ok(Self(Some(any.map_err(|_| "it is too large or too deeply nested")?)))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn matches(&self, path: &Path) -> bool {
        let Some(regex) = &self.0 else { return false };
        // The first is several times quicker, and this is asked for every file.
        let mut text = path.to_str().map_or_else(|| path.to_string_lossy(), Into::into);
        if MAIN_SEPARATOR != '/' {
            text = text.replace(MAIN_SEPARATOR, "/").into();
        }
        regex.is_match(&text) || !text.is_ascii() && regex.is_match(&text.nfc().collect::<String>())
    }
}

/// The second reading of a glob such as `app/[id]/*`: web frameworks give folders such names.
fn with_literal_brackets(glob: &str) -> Option<String> {
    let is_escaped = glob.contains("[[]") || glob.contains('\\');
    (glob.contains('[') && !is_escaped).then(|| glob.replace('[', "[[]"))
}

/// A glob as a regular expression over characters.
///
/// globset writes one over bytes, in which `?` is half of an `é`. It starts with `(?-u)`, and spells
/// each byte beyond ASCII as `\xNN`. Both are undone here.
fn expression(glob: &str) -> Result<String, String> {
    let mut builder = GlobBuilder::new(glob);
    builder.literal_separator(true).empty_alternates(true).backslash_escape(true);
    let glob = builder.build().map_err(|error| error.kind().to_string())?;
    let mut rest = glob.regex().trim_start_matches("(?-u)");
    let mut bytes = Vec::new();
    while let Some((before, escape)) = rest.split_once('\\') {
        bytes.extend(before.bytes());
        let digits = escape.strip_prefix('x').and_then(|digits| digits.get(..2));
        if let Some(byte) = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            bytes.push(byte);
            rest = &escape["xNN".len()..];
        } else {
            let escaped;
            (escaped, rest) = escape.split_at(escape.ceil_char_boundary(1));
            bytes.push(b'\\');
            bytes.extend(escaped.bytes());
        }
    }
    bytes.extend(rest.bytes());
    let expression = String::from_utf8(bytes).map_err(|error| error.to_string())?;
    // This is how it writes a leading `**/`. Without the anchor, a path is tried from its end, where
    // most fail at once.
    Ok(match expression.strip_prefix("^(?:/?|.*/)") {
        Some(rest) => format!("(?:^|/){rest}"),
        None => expression,
    })
}
