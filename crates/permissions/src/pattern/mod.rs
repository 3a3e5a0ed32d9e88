//! The patterns inside rules. Nothing here builds a regular expression, so a rule is quick to
//! compile, and no match takes more than pattern × text steps.

mod glob;
mod host;
mod path;
mod path_syntax;
mod reach;
mod text;

use std::borrow::Cow;

pub(crate) use host::{HostPattern, normal_host};
pub(crate) use path::{PathPattern, Place, Spelling};
pub(crate) use path_syntax::escape_path;
pub(crate) use reach::Reach;
pub(crate) use text::{TextPattern, escape_text};

/// One spelling for all the letter cases of a text.
pub(crate) fn fold(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        Cow::Owned(text.chars().map(fold_char).collect())
    } else if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        Cow::Owned(text.to_ascii_lowercase())
    } else {
        Cow::Borrowed(text)
    }
}

fn fold_char(c: char) -> char {
    if c.is_ascii() {
        return c.to_ascii_lowercase();
    }
    // By way of upper case, so that `ſ` meets `s` and `ς` meets `σ`.
    let mut upper = c.to_uppercase();
    let upper = if upper.len() == 1 { upper.next().unwrap_or(c) } else { c };
    upper.to_lowercase().next().unwrap_or(c)
}

/// Whether two texts differ at most in letter case.
pub(crate) fn same_but_for_case(a: &str, b: &str) -> bool {
    a.chars().map(fold_char).eq(b.chars().map(fold_char))
}
