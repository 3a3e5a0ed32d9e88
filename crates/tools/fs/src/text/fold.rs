//! Text with differences that don't count folded away, and the way back to the original.

use std::borrow::Cow;
use std::cell::OnceCell;

pub(crate) use toolyard_core::support::ends_lines_with_cr;

/// Text whose line endings are all LF, and optionally whose quotes are all straight.
///
/// Its tables have an entry for each line, so they use 32 bits, which any file that can be changed fits.
pub(crate) struct Folded<'a> {
    pub(crate) text: Cow<'a, str>,
    /// From each folded offset on, how many bytes longer the original is.
    shifts: Vec<(u32, u32)>,
    line_ends: OnceCell<Vec<u32>>,
}

pub(crate) fn straighten(character: char) -> char {
    match character {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        other => other,
    }
}

impl<'a> Folded<'a> {
    pub(crate) fn line_endings(original: &'a str) -> Self {
        if original.contains('\r') {
            Self::new(original, |character| character)
        } else {
            Self { text: original.into(), shifts: Vec::new(), line_ends: OnceCell::new() }
        }
    }

    pub(crate) fn line_endings_and_quotes(original: &'a str) -> Self {
        Self::new(original, straighten)
    }

    fn new(original: &str, fold: impl Fn(char) -> char) -> Self {
        let lone_cr = ends_lines_with_cr(original);
        let mut text = String::with_capacity(original.len());
        let mut shifts = Vec::new();
        let mut rest = original.chars();
        let mut shift = 0;
        while let Some(character) = rest.next() {
            text.push(match character {
                '\r' if lone_cr => '\n',
                '\r' if rest.as_str().starts_with('\n') => rest.next().unwrap_or('\n'),
                other => fold(other),
            });
            let longer_by = original.len() - rest.as_str().len() - text.len();
            if longer_by != shift {
                shift = longer_by;
                shifts.push((text.len() as u32, shift as u32));
            }
        }
        Self { text: text.into(), shifts, line_ends: OnceCell::new() }
    }

    /// The folded offset of a line's ending, if it has one. Lines count from 0.
    pub(crate) fn line_end(&self, line: usize) -> Option<usize> {
        self.line_ends().get(line).map(|&end| end as usize)
    }

    /// The line that a folded offset lies in.
    pub(crate) fn line_at(&self, offset: usize) -> usize {
        self.line_ends().partition_point(|&end| (end as usize) < offset)
    }

    fn line_ends(&self) -> &[u32] {
        self.line_ends.get_or_init(|| {
            memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|end| end as u32).collect()
        })
    }

    /// New text with its endings folded too, unless this text has none for it to take.
    pub(crate) fn with_same_endings<'n>(&self, new: &'n str) -> Cow<'n, str> {
        if self.text.contains('\n') && new.contains('\r') {
            new.replace("\r\n", "\n").into()
        } else {
            new.into()
        }
    }

    /// Where the character at a folded offset starts in the original.
    pub(crate) fn original(&self, offset: usize) -> usize {
        let passed = self.shifts.partition_point(|&(from, _)| from as usize <= offset);
        offset + self.shifts[..passed].last().map_or(0, |&(_, shift)| shift as usize)
    }
}
