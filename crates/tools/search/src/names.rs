//! Matches file names as a person reads them: by character, and in either Unicode form.
//!
//! `é` can be stored as one code point (NFC) or as `e` and an accent (NFD). The two look the same,
//! and names that come from macOS often have the second form.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use globset::GlobBuilder;
use regex::{Regex, RegexBuilder};
use toolyard_core::Context;
use unicode_normalization::UnicodeNormalization;

/// Globs of which a path has to match one.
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
        let mut text = path.to_string_lossy();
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
    String::from_utf8(bytes).map_err(|error| error.to_string())
}

/// A name as it is written, and then in each form that differs.
pub(crate) fn spellings(name: &str) -> Vec<String> {
    let mut spellings = vec![name.to_owned()];
    for form in [name.nfc().collect(), name.nfd().collect()] {
        if !spellings.contains(&form) {
            spellings.push(form);
        }
    }
    spellings
}

/// The path with each name in a form that exists. Blocks on the file system.
pub(crate) fn as_stored(given: &Path, cx: &Context) -> PathBuf {
    let Some(text) = given.to_str().filter(|text| !text.is_ascii()) else {
        return given.to_owned();
    };
    let mut stored = PathBuf::new();
    for name in Path::new(text) {
        let exists = |form: &String| cx.absolute(stored.join(form)).symlink_metadata().is_ok();
        match spellings(&name.to_string_lossy()).into_iter().find(exists) {
            Some(form) => stored.push(form),
            None => stored.push(name),
        }
    }
    stored
}
