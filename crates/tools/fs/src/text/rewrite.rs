//! Turns "this text becomes that" into the smallest splices, so that whatever the two share keeps
//! its bytes: line endings, curly quotes and invalid sequences.

use std::ops::Range;

use super::align::{changed_words, origins, shared_ends};
use super::quotes::Restyle;
use super::{Folded, Splice};

/// A longer change within one line is replaced as a whole.
const MAX_COMPARED_BYTES: usize = 20_000;

/// A replacement of `old` by `new`, both with LF endings, in one file.
pub(crate) struct Rewrite<'a> {
    original: &'a str,
    folded: &'a Folded<'a>,
    line_ends: &'a [usize],
    new_lines: Vec<NewLine<'a>>,
    /// Set after a match that ignored the style of quotes; true if the file has a straight `"`.
    restyle: Option<bool>,
}

struct NewLine<'a> {
    text: &'a str,
    origin: Option<Origin>,
}

/// The old line that a new one comes from, and how many characters they share at each end.
struct Origin {
    index: usize,
    head: usize,
    tail: usize,
}

impl<'a> Rewrite<'a> {
    pub(crate) fn new(original: &'a str, folded: &'a Folded<'a>, old: &str, new: &'a str) -> Self {
        let (old, new): (Vec<_>, Vec<_>) = (old.split('\n').collect(), new.split('\n').collect());
        let describe = |(origin, &text): (Option<usize>, &&'a str)| {
            let origin = origin.map(|index| {
                let (head, tail) = shared_ends(old[index], text);
                Origin { index, head, tail }
            });
            NewLine { text, origin }
        };
        Self {
            original,
            folded,
            line_ends: folded.line_ends(),
            new_lines: origins(&old, &new).into_iter().zip(&new).map(describe).collect(),
            restyle: None,
        }
    }

    /// Makes changed lines keep the file's style of quotes.
    pub(crate) fn keeping_quote_style(self) -> Self {
        Self { restyle: Some(self.original.contains('"')), ..self }
    }

    /// Adds the splices for one occurrence of the old text, given as a folded range.
    pub(crate) fn splice(&self, found: Range<usize>, splices: &mut Vec<Splice>) {
        let first = self.line_ends.partition_point(|&end| end < found.start);
        let inner_ends =
            &self.line_ends[first..self.line_ends.partition_point(|&end| end < found.end)];
        let mut out =
            Output { splices, at: self.folded.original(found.start), pending: String::new() };
        let mut nearest = 0;
        for (number, line) in self.new_lines.iter().enumerate() {
            let mut own_ending = None;
            match &line.origin {
                Some(origin) => {
                    nearest = origin.index;
                    let start =
                        nearest.checked_sub(1).map_or(found.start, |above| inner_ends[above] + 1);
                    own_ending = inner_ends.get(nearest).copied();
                    let old_line = self.unfold(start..own_ending.unwrap_or(found.end));
                    self.change_line(old_line, line.text, origin, &mut out);
                }
                None => out.pending.push_str(line.text),
            }
            match own_ending {
                _ if number + 1 == self.new_lines.len() => {}
                Some(end) => out.keep(self.unfold(end..end + 1)),
                None => out.pending.push_str(self.ending_near(first + nearest)),
            }
        }
        out.flush(self.folded.original(found.end));
    }

    fn change_line(&self, old: Range<usize>, new: &str, origin: &Origin, out: &mut Output<'_>) {
        let line = &self.original[old.clone()];
        let removed = middle(line, origin);
        let added = &new[middle(new, origin)];
        // ASCII is written back as the same bytes. Anything else is kept wherever it can be.
        let changes = match &line[removed.clone()] {
            text if text.is_ascii() || text.len() + added.len() > MAX_COMPARED_BYTES => {
                vec![(0..text.len(), 0..added.len())]
            }
            text => changed_words(text, added, self.restyle.is_some()),
        };
        let mut kept_from = old.start;
        for (from, to) in changes {
            let start = removed.start + from.start;
            let end = removed.start + from.end;
            out.keep(kept_from..old.start + start);
            kept_from = old.start + end;
            let Some(file_has_straight_doubles) = self.restyle else {
                out.pending.push_str(&added[to]);
                continue;
            };
            let before = self.original[..old.start + start].chars().next_back();
            let lead = &line[..start];
            let removed = &line[start..end];
            let restyle = Restyle { line, lead, removed, before, file_has_straight_doubles };
            out.pending.push_str(&restyle.apply(&added[to]));
        }
        out.keep(kept_from..old.end);
    }

    /// The ending of a line of the file, or of the one above if it has none.
    fn ending_near(&self, line: usize) -> &str {
        let end = self.line_ends.get(line).or(self.line_ends.last());
        end.map_or("\n", |&end| &self.original[self.unfold(end..end + 1)])
    }

    fn unfold(&self, range: Range<usize>) -> Range<usize> {
        self.folded.original(range.start)..self.folded.original(range.end)
    }
}

/// The bytes between the shared characters at each end.
fn middle(line: &str, origin: &Origin) -> Range<usize> {
    let head: usize = line.chars().take(origin.head).map(char::len_utf8).sum();
    let tail: usize = line.chars().rev().take(origin.tail).map(char::len_utf8).sum();
    head..line.len() - tail
}

/// Collects splices from a run of kept ranges and new text.
struct Output<'a> {
    splices: &'a mut Vec<Splice>,
    at: usize,
    pending: String,
}

impl Output<'_> {
    fn keep(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.flush(range.start);
            self.at = range.end;
        }
    }

    fn flush(&mut self, until: usize) {
        if self.at < until || !self.pending.is_empty() {
            self.splices
                .push(Splice { range: self.at..until, text: std::mem::take(&mut self.pending) });
        }
    }
}
