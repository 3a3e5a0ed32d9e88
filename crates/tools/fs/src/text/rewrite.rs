//! Turns "this text becomes that" into the smallest splices, so that whatever the two share keeps
//! its bytes: line endings, curly quotes and invalid sequences.

use std::ops::Range;

use toolyard_core::support::lines::{self, STRETCH_LINES};

use super::align::{DIFF_TIME, changed_words, origins, shared_ends};
use super::quotes::Restyle;
use super::{Folded, Splicer};

/// A longer change within one line is replaced as a whole.
const MAX_COMPARED_BYTES: usize = 20_000;

/// A replacement of `old` by `new`, both with LF endings, in one file.
pub(crate) struct Rewrite<'a> {
    original: &'a str,
    folded: &'a Folded<'a>,
    old: &'a str,
    new: &'a str,
    /// Kept if the texts are short, because they may be used for a million occurrences.
    new_lines: Option<Vec<NewLine<'a>>>,
    /// Set after a match that ignored the style of quotes; true if the file has a straight `"`.
    restyle: Option<bool>,
}

#[derive(Clone, Copy)]
struct NewLine<'a> {
    text: &'a str,
    origin: Option<Origin>,
}

/// The old line that a new one comes from, and how many characters they share at each end.
#[derive(Clone, Copy)]
struct Origin {
    index: usize,
    head: usize,
    tail: usize,
}

/// The lines of `new`, each with the line of `old` that it comes from.
fn new_lines<'a>(old: &'a str, new: &'a str) -> impl Iterator<Item = NewLine<'a>> {
    let mut old_above = 0;
    lines::compare(old, new, |text| text.split('\n'), DIFF_TIME).flat_map(move |stretch| {
        let describe = |(origin, &text): (Option<usize>, &&'a str)| {
            let origin = origin.map(|index| {
                let (head, tail) = shared_ends(stretch.old[index], text);
                Origin { index: old_above + index, head, tail }
            });
            NewLine { text, origin }
        };
        let lines: Vec<_> = origins(&stretch).into_iter().zip(&stretch.new).map(describe).collect();
        old_above += stretch.old.len();
        lines
    })
}

impl<'a> Rewrite<'a> {
    pub(crate) fn new(
        original: &'a str,
        folded: &'a Folded<'a>,
        old: &'a str,
        new: &'a str,
    ) -> Self {
        let is_short = old.len() + new.len() < STRETCH_LINES;
        let new_lines = is_short.then(|| new_lines(old, new).collect());
        Self { original, folded, old, new, new_lines, restyle: None }
    }

    /// Makes changed lines keep the file's style of quotes.
    pub(crate) fn keeping_quote_style(self) -> Self {
        Self { restyle: Some(self.original.contains('"')), ..self }
    }

    /// Makes the splices for one occurrence of the old text, given as a folded range.
    pub(crate) fn splice(
        &self,
        found: Range<usize>,
        splicer: &mut Splicer<'_>,
    ) -> Result<(), String> {
        match &self.new_lines {
            Some(lines) => self.splice_lines(lines.iter().copied(), found, splicer),
            None => self.splice_lines(new_lines(self.old, self.new), found, splicer),
        }
    }

    fn splice_lines(
        &self,
        new_lines: impl Iterator<Item = NewLine<'a>>,
        found: Range<usize>,
        splicer: &mut Splicer<'_>,
    ) -> Result<(), String> {
        let first = self.folded.line_at(found.start);
        let inner_end =
            |line: usize| self.folded.line_end(first + line).filter(|&end| end < found.end);
        let mut out =
            Output { splicer, at: self.folded.original(found.start), pending: String::new() };
        let mut nearest = 0;
        let mut new_lines = new_lines.peekable();
        while let Some(line) = new_lines.next() {
            out.splicer.check_cancellation()?;
            let mut own_ending = None;
            match &line.origin {
                Some(origin) => {
                    nearest = origin.index;
                    let end_above = nearest.checked_sub(1).and_then(inner_end);
                    let start = end_above.map_or(found.start, |end| end + 1);
                    own_ending = inner_end(nearest);
                    let old_line = self.unfold(start..own_ending.unwrap_or(found.end));
                    self.change_line(old_line, line.text, origin, &mut out)?;
                }
                None => out.pending.push_str(line.text),
            }
            match own_ending {
                _ if new_lines.peek().is_none() => {}
                Some(end) => out.keep(self.unfold(end..end + 1))?,
                None => out.pending.push_str(self.ending_near(first + nearest)),
            }
        }
        out.flush(self.folded.original(found.end))
    }

    fn change_line(
        &self,
        old: Range<usize>,
        new: &str,
        origin: &Origin,
        out: &mut Output<'_, '_>,
    ) -> Result<(), String> {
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
            out.keep(kept_from..old.start + start)?;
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
        out.keep(kept_from..old.end)
    }

    /// The ending of a line of the file, or of the one above if it has none.
    fn ending_near(&self, line: usize) -> &str {
        let end = self.folded.line_end(line).or_else(|| self.folded.line_end(line.checked_sub(1)?));
        end.map_or("\n", |end| &self.original[self.unfold(end..end + 1)])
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

/// Makes splices of a run of kept ranges and new text.
struct Output<'a, 'd> {
    splicer: &'a mut Splicer<'d>,
    at: usize,
    pending: String,
}

impl Output<'_, '_> {
    fn keep(&mut self, range: Range<usize>) -> Result<(), String> {
        if !range.is_empty() {
            self.flush(range.start)?;
            self.at = range.end;
        }
        Ok(())
    }

    fn flush(&mut self, until: usize) -> Result<(), String> {
        if self.at < until || !self.pending.is_empty() {
            self.splicer.push(self.at..until, &self.pending)?;
            self.pending.clear();
        }
        Ok(())
    }
}
