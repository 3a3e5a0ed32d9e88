//! Searches one file.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use grep_regex::RegexMatcher;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};

use super::GrepInput;
use super::collect::Collector;
use super::input::Mode;
use super::source::{Stoppable, Transcoded, foreign_encoding, read_start};
use crate::files::Files;
use crate::page::FileHits;
use crate::walk::Walk;

/// As in ripgrep, a NUL byte this early makes a file binary as a whole.
const START_LEN: usize = 64 * 1024;
/// The most memory for one line and its context or, in a multiline search, for one file.
const MAX_HELD_BYTES: usize = 256 << 20;

/// One thread's buffers.
pub(super) struct Scanner<'a> {
    pub(super) files: Files,
    walk: &'a Walk,
    input: &'a GrepInput,
    /// A copy, since threads that share one contend for its cache.
    matcher: RegexMatcher,
    searcher: Searcher,
    start: Vec<u8>,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(walk: &'a Walk, input: &'a GrepInput, matcher: &RegexMatcher) -> Self {
        let (before, after) = input.context();
        let searcher = SearcherBuilder::new()
            .line_number(input.mode() == Mode::Content)
            .multi_line(input.multiline == Some(true))
            .before_context(before)
            .after_context(after)
            .heap_limit(Some(MAX_HELD_BYTES))
            .bom_sniffing(false)
            .build();
        let files = Files::default();
        let matcher = matcher.clone();
        Self { files, walk, input, matcher, searcher, start: vec![0; START_LEN] }
    }

    /// Counts a file's results up to `enough`, and keeps those in the range `keep`.
    pub(super) fn scan(&mut self, path: &Path, keep: Range<usize>, enough: usize) -> FileHits {
        let mut results = FileHits::default();
        if let Err(error) = self.search(path, keep, enough, &mut results)
            && !self.walk.is_stopped()
        {
            self.walk.problems.record(path, &explain(error));
        }
        results
    }

    fn search(
        &mut self,
        path: &Path,
        keep: Range<usize>,
        enough: usize,
        results: &mut FileHits,
    ) -> io::Result<()> {
        let mut file = self.files.open(path)?;
        let start = read_start(&mut file, &mut self.start)?;
        let is_whole = start.len() < START_LEN;
        let encoding = foreign_encoding(start, is_whole, self.input.pattern.is_ascii());
        let start = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start);

        let is_named = path.as_os_str() == self.walk.root.path.as_os_str();
        let binary = if is_named { BinaryDetection::none() } else { BinaryDetection::quit(0) };
        self.searcher.set_binary_detection(binary);
        let matcher = &self.matcher;
        let mut sink = Collector::new(self.input, matcher, start, keep, enough, results);
        let bytes = Stoppable(start.chain(file), self.walk);
        match encoding {
            Some(encoding) => {
                self.searcher.search_reader(matcher, Transcoded::new(bytes, encoding), &mut sink)
            }
            None if is_whole => self.searcher.search_slice(matcher, start, &mut sink),
            None => self.searcher.search_reader(matcher, bytes, &mut sink),
        }
    }
}

fn explain(error: io::Error) -> io::Error {
    if error.to_string().contains("allocation limit") {
        return io::Error::other("a line, or with `multiline` the file, is over 256 MiB");
    }
    error
}
