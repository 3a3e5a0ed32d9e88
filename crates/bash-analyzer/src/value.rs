//! What is known about the value of a word.

use std::borrow::Cow;

/// A pattern's text without its backslashes.
pub(crate) fn unescape(pattern: &str) -> Cow<'_, str> {
    if !pattern.contains('\\') {
        return Cow::Borrowed(pattern);
    }
    let mut chars = pattern.chars();
    Cow::Owned(
        std::iter::from_fn(|| {
            chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) })
        })
        .collect(),
    )
}
