//! Turns what the searcher reports into hits.

use std::borrow::Cow;
use std::io;
use std::ops::Range;

use grep_matcher::{Match, Matcher};
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch};
use toolyard_media::Encoding;

use super::GrepInput;
use super::input::Mode;
use crate::Hit;
use crate::page::FileHits;
use crate::source::non_utf8_encoding;

/// A longer line is shown as a window of this many characters.
const WINDOW: usize = 500;
const SHOWN_BEFORE_MATCH: usize = 200;
/// The most text on a page. No file needs to keep more.
pub(super) const MAX_PAGE_BYTES: usize = 8 << 20;

pub(super) struct Collector<'a> {
    input: &'a GrepInput,
    matcher: &'a RegexMatcher,
    file_start: &'a [u8],
    /// For lines that are not UTF-8; worked out at the first.
    legacy: Option<Encoding>,
    keep: Range<usize>,
    enough: usize,
    results: &'a mut FileHits,
}

impl<'a> Collector<'a> {
    pub(super) fn new(
        input: &'a GrepInput,
        matcher: &'a RegexMatcher,
        file_start: &'a [u8],
        keep: Range<usize>,
        enough: usize,
        results: &'a mut FileHits,
    ) -> Self {
        Self { input, matcher, file_start, legacy: None, keep, enough, results }
    }

    fn wants_more(&self) -> bool {
        self.results.len < self.enough
    }

    /// Adds one result. `focus` gives the place of the match in a long line.
    fn add(&mut self, number: Option<u64>, line: &[u8], context: bool, focus: impl Fn() -> usize) {
        if self.keep.contains(&self.results.len) && self.results.text_bytes <= MAX_PAGE_BYTES {
            let line = without_ending(line);
            let focus = if line.len() > WINDOW { focus().min(line.len()) } else { 0 };
            let text = self.decode(line);
            let text = window(&text, self.decode(&line[..focus]).len());
            self.results.text_bytes += text.len();
            self.results.hits.push(Hit {
                line: number,
                text: Some(text),
                is_context: context,
                ..Hit::default()
            });
        }
        self.results.len += 1;
    }

    fn add_lines(&mut self, first: Option<u64>, bytes: &[u8], focus: impl Fn() -> usize) {
        for (index, line) in (0..).zip(bytes.split_inclusive(|&byte| byte == b'\n')) {
            let focus = || if index == 0 { focus() } else { 0 };
            self.add(first.map(|first| first + index), line, false, focus);
        }
    }

    fn decode<'b>(&mut self, line: &'b [u8]) -> Cow<'b, str> {
        if let Ok(text) = std::str::from_utf8(line) {
            return text.into();
        }
        let detect = || non_utf8_encoding(self.file_start).or_else(|| non_utf8_encoding(line));
        self.legacy.get_or_insert_with(|| detect().unwrap_or(Encoding::UTF_8)).decode(line)
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let matcher = self.matcher;
        let bytes = found.bytes();
        let spans_lines = self.input.multiline == Some(true);
        let only_matching = self.input.only_matching == Some(true);
        match self.input.mode() {
            Mode::Content if only_matching => {
                let mut number = found.line_number();
                let mut counted_to = 0;
                each_match(matcher, found, spans_lines, |place| {
                    let breaks = bytes[counted_to..place.start].iter().filter(|&&b| b == b'\n');
                    number = number.map(|number| number + breaks.count() as u64);
                    counted_to = place.start;
                    self.add_lines(number, &bytes[place], || 0);
                    self.wants_more()
                });
            }
            Mode::Content => self.add_lines(found.line_number(), bytes, || {
                let mut first = 0;
                each_match(matcher, found, spans_lines, |place| {
                    first = place.start;
                    false
                });
                first
            }),
            Mode::Count if only_matching || spans_lines => {
                let before = self.results.len;
                each_match(matcher, found, spans_lines, |_| {
                    self.results.len += 1;
                    true
                });
                self.results.len = self.results.len.max(before + 1);
            }
            Mode::Count | Mode::FilesWithMatches => self.results.len += 1,
        }
        Ok(self.wants_more())
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext<'_>) -> io::Result<bool> {
        self.add(near.line_number(), near.bytes(), true, || 0);
        Ok(self.wants_more())
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        if self.results.len > 0 {
            return Err(io::Error::other("it turns binary; name it in `path` to search all of it"));
        }
        self.results.is_binary = true;
        Ok(false)
    }
}

/// Gives the place of each match within the reported lines, until `take` returns false.
fn each_match(
    matcher: &RegexMatcher,
    found: &SinkMatch<'_>,
    spans_lines: bool,
    mut take: impl FnMut(Range<usize>) -> bool,
) {
    // A match across lines may depend on what lies round them.
    let (haystack, lines) = if spans_lines {
        (found.buffer(), found.bytes_range_in_buffer())
    } else {
        let line = found.bytes().strip_suffix(b"\n").unwrap_or(found.bytes());
        (line, 0..found.bytes().len())
    };
    let within = |place: Match| {
        place.start() < lines.end
            && take(place.start() - lines.start..place.end().min(lines.end) - lines.start)
    };
    // This matcher's searches cannot fail.
    let _ = matcher.find_iter_at(haystack, lines.start, within);
}

fn without_ending(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// The line, or the part of it round the byte offset `focus` with a count of what is left out.
fn window(line: &str, focus: usize) -> String {
    let total = line.chars().count();
    let before_focus = line[..line.floor_char_boundary(focus)].chars().count();
    let skipped = before_focus.saturating_sub(SHOWN_BEFORE_MATCH).min(total.saturating_sub(WINDOW));
    let mark =
        |count| if count > 0 { format!("[… {count} characters …]") } else { String::new() };
    let mut shown = mark(skipped);
    let visible = |character| if matches!(character, '\0' | '\r') { '\u{fffd}' } else { character };
    shown.extend(line.chars().skip(skipped).take(WINDOW).map(visible));
    shown + &mark(total.saturating_sub(skipped + WINDOW))
}
