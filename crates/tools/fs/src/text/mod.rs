//! Text files as bytes, characters and lines, and changes that touch no other byte.

mod align;
mod document;
mod editorconfig;
mod encoding;
mod fold;
mod miss;
mod quotes;
mod rewrite;
mod splicer;

pub(crate) use document::Document;
pub use encoding::FileEncoding;
pub(crate) use encoding::{Assumed, is_undecided, sniff_later_block};
pub(crate) use fold::{Folded, ends_lines_with_cr, straighten};
pub(crate) use miss::explain_miss;
pub(crate) use rewrite::Rewrite;
pub(crate) use splicer::{Splice, Spliced, Splicer};

/// "1 line", "2 lines".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
