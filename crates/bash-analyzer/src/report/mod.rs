//! What the analyzer says about a line.

mod analysis;
mod command;
mod finding;
pub(crate) mod glob;
mod numbered;
mod path;

pub use analysis::Analysis;
pub use command::{Command, Concern, ConcernKind};
pub use finding::{Finding, FindingKind, Warning};
pub use glob::Glob;
pub use numbered::NumberedPath;
pub use path::{Action, Anchor, Extent, Location, PathUse};

/// A range of bytes in the analysed line.
///
/// Where bash rewrites text before it parses it (the script of `bash -c`, say), everything inside
/// has the span of the whole word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl Span {
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }

    /// The bytes that it covers, to index the line with.
    pub fn range(self) -> std::ops::Range<usize> {
        self.start..self.end
    }

    pub(crate) fn of(self, text: &str) -> &str {
        text.get(self.range()).unwrap_or_default()
    }
}
