//! The patterns inside rules. Nothing here builds a regular expression, so a rule is quick to
//! compile, and no match takes more than pattern × text steps.

mod glob;
mod host;
mod links;
mod path;
mod path_syntax;
mod reach;
mod text;

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

pub(crate) use host::{HostPattern, normal_host};
pub(crate) use links::real;
pub(crate) use path::{PathPattern, Place, Spelling};
pub(crate) use path_syntax::escape_path;
pub(crate) use reach::Reach;
pub(crate) use text::{TextPattern, escape_text};

/// One spelling for all the letter cases and Unicode forms of a text. Accents end up apart, so
/// that a piece of a text stays a piece of it.
pub(crate) fn fold(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        Cow::Owned(text.nfc().map(fold_char).nfd().collect())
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

/// Whether two texts differ at most in letter case and Unicode form.
pub(crate) fn same_but_for_case(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { fold(a) == fold(b) }
}

/// The other ways to encode a pattern: a name from macOS may have its accents apart, and still look
/// the same.
pub(crate) fn other_unicode_forms(pattern: &str) -> Vec<String> {
    let mut forms: Vec<String> = vec![pattern.nfc().collect()];
    // Inside `[…]`, an accent that stood apart would be a member of its own.
    forms.extend((!pattern.contains('[')).then(|| pattern.nfd().collect()));
    forms.dedup();
    forms.retain(|form| form != pattern);
    forms
}
