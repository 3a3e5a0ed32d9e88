//! Numbers a range of lines from text that arrives in pieces, in constant memory.

use std::fmt::Write;

use toolyard_core::support::first_chars;

use crate::stand_ins::{LINE_CUT, MAX_LINE_CHARS};

/// Which lines to show, and from which character of each. All count from 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub(super) first: usize,
    pub(super) last: usize,
    pub(super) column: usize,
}

pub(super) struct Pager {
    span: Span,
    max_bytes: usize,
    /// The line that the next piece belongs to, and whether any of it has arrived.
    number: usize,
    started: bool,
    skipped_chars: usize,
    /// Up to two characters more than are shown: one may be a CR, and the other shows a cut.
    line: String,
    line_chars: usize,
    page: Page,
}

#[derive(Debug, Default)]
pub(super) struct Page {
    pub(super) text: String,
    pub(super) lines: usize,
    /// How many lines were seen; all of them if the text was fed to its end.
    pub(super) seen: usize,
    /// Whether some line reached the column asked for.
    pub(super) reached_column: bool,
    /// Whether the range went on after `text` had grown past its bound.
    pub(super) overflowed: bool,
}

impl Pager {
    pub(super) fn new(span: Span, max_bytes: usize) -> Self {
        let line = String::new();
        let page = Page::default();
        Self {
            span,
            max_bytes,
            number: 1,
            started: false,
            skipped_chars: 0,
            line,
            line_chars: 0,
            page,
        }
    }

    /// Whether more text would change nothing but the count of lines.
    pub(super) fn is_complete(&self) -> bool {
        self.page.overflowed
            || self.number > self.span.last
            || self.number == self.span.last && self.line_chars > MAX_LINE_CHARS + 1
    }

    pub(super) fn push(&mut self, text: &str) {
        let endings = memchr::memchr_iter(b'\n', text.as_bytes()).count();
        if self.number > self.span.last || self.number + endings < self.span.first {
            self.number += endings;
            self.started = text.bytes().last().map_or(self.started, |last| last != b'\n');
            return;
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()) {
            let piece = &text[start..end];
            start = end + 1;
            // Most lines arrive in one piece and are shown whole, so they need not be collected.
            if !self.started && self.span.column == 1 && piece.len() <= MAX_LINE_CHARS {
                self.end_line(without_cr(piece));
            } else {
                self.extend(piece);
                let line = std::mem::take(&mut self.line);
                self.end_line(without_cr(&line));
            }
        }
        self.extend(&text[start..]);
    }

    pub(super) fn finish(mut self) -> Page {
        if self.started {
            let line = std::mem::take(&mut self.line);
            self.end_line(&line);
        }
        Page { seen: self.number - 1, ..self.page }
    }

    fn is_wanted(&self) -> bool {
        (self.span.first..=self.span.last).contains(&self.number) && !self.page.overflowed
    }

    fn extend(&mut self, text: &str) {
        self.started |= !text.is_empty();
        if self.is_wanted() {
            let skipped = first_chars(text, self.span.column - 1 - self.skipped_chars);
            self.skipped_chars += skipped.chars().count();
            let taken = first_chars(&text[skipped.len()..], MAX_LINE_CHARS + 2 - self.line_chars);
            self.line_chars += taken.chars().count();
            self.line.push_str(taken);
        }
    }

    fn end_line(&mut self, line: &str) {
        if self.is_wanted() {
            self.page.overflowed = self.page.text.len() > self.max_bytes;
        }
        if self.is_wanted() {
            let shown = first_chars(line, MAX_LINE_CHARS);
            let page = &mut self.page;
            let number = self.number;
            if page.lines > 0 {
                page.text.push('\n');
            }
            push_number(&mut page.text, number);
            page.text.push('\t');
            page.text.push_str(shown);
            if shown.len() < line.len() {
                let column = self.span.column.saturating_add(MAX_LINE_CHARS);
                let _ = write!(page.text, "… {LINE_CUT}{number}, limit=1, column={column}]");
            }
            page.lines += 1;
            page.reached_column |= !shown.is_empty();
        }
        self.number += 1;
        self.started = false;
        self.skipped_chars = 0;
        self.line_chars = 0;
    }
}

fn without_cr(line: &str) -> &str {
    line.strip_suffix('\r').unwrap_or(line)
}

/// Writes what `{number:>6}` would. The formatter takes longer than all else that is done for a line.
fn push_number(text: &mut String, number: usize) {
    if !(1..1_000_000).contains(&number) {
        let _ = write!(text, "{number:>6}");
        return;
    }
    for place in [100_000, 10_000, 1_000, 100, 10, 1] {
        let digit = (number / place % 10) as u8;
        text.push(if number < place { ' ' } else { char::from(b'0' + digit) });
    }
}
