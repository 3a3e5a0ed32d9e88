//! Text files as bytes, characters and lines, and changes that touch no other byte.

mod align;
mod document;
mod fold;
mod miss;
mod quotes;
mod rewrite;

pub(crate) use document::{Document, Splice, encoding_from, is_undecided};
pub(crate) use fold::{Folded, ends_lines_with_cr, straighten};
pub(crate) use miss::explain_miss;
pub(crate) use rewrite::Rewrite;

/// "1 line", "2 lines".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
