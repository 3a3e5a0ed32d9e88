//! The regular expressions of `pattern` and `patternProperties`.

use jsonschema_regex::Search;
use toolyard_core::support::clip_bytes;

/// It answers `None` if a match took too many steps to be decided.
type Matcher = dyn Fn(&str) -> Option<bool> + Send + Sync;

pub(crate) struct Pattern {
    pub(super) source: String,
    pub(super) matches: Box<Matcher>,
}

impl Pattern {
    pub(crate) fn new(source: &str, matches: Box<Matcher>) -> Self {
        Self { source: source.to_owned(), matches }
    }

    /// Reads a pattern as JavaScript does, which is what JSON Schema asks for.
    pub(crate) fn javascript(source: &str) -> Result<Self, String> {
        let unreadable = || format!("\"{}\" is not a regular expression", clip_bytes(source, 150));
        let translated = jsonschema_regex::to_rust_regex(source).map_err(|()| unreadable())?;
        // These forms stand in for long repetitions, which the engine would refuse as too large.
        let compiled = match jsonschema_regex::search_form(source, &translated) {
            Some(Search::RepeatedClass(class)) => {
                return Ok(Self::new(source, Box::new(move |text| Some(class.is_match(text)))));
            }
            Some(Search::Collapsed(shorter)) => fancy_regex::Regex::new(&shorter),
            None => fancy_regex::Regex::new(&translated),
        };
        let regex = compiled.map_err(|_| unreadable())?;
        Ok(Self::new(source, Box::new(move |text| regex.is_match(text).ok())))
    }
}
