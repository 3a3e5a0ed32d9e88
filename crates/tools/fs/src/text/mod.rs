//! Text files as bytes, characters and lines, and changes that touch no other byte.

mod align;
mod diff;
mod document;
mod fold;
mod miss;
mod quotes;
mod rewrite;

pub(crate) use diff::Diff;
pub(crate) use document::{Document, Splice, encoding_from, is_undecided};
pub(crate) use fold::{Folded, ends_lines_with_cr, straighten};
pub(crate) use miss::explain_miss;
pub(crate) use rewrite::Rewrite;

/// The first `count` characters, and whether that is all.
pub(crate) fn first_chars(text: &str, count: usize) -> (&str, bool) {
    if text.len() <= count {
        return (text, true);
    }
    text.char_indices().nth(count).map_or((text, true), |(end, _)| (&text[..end], false))
}

/// At most `count` characters, with a mark if some were left out.
pub(crate) fn clip(text: &str, count: usize) -> String {
    match first_chars(text, count) {
        (whole, true) => whole.to_owned(),
        (start, false) => format!("{start}…"),
    }
}

/// "1 line", "2 lines".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
