//! Searches one file.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use grep_regex::RegexMatcher;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};
use toolyard_core::support::lock;

use super::GrepInput;
use super::collect::Collector;
use super::input::Mode;
use super::source::{CrAsLf, Stoppable, Transcoded, foreign_encoding, has_cr_lines, read_start};
use crate::files::Files;
use crate::page::FileHits;
use crate::walk::Walk;

/// As in ripgrep, a NUL byte this early makes a file binary as a whole.
const START_LEN: usize = 64 * 1024;
/// The most memory for one line and its context or, in a multiline search, for one file.
const MAX_HELD_BYTES: usize = 256 << 20;
/// How much of that each thread may hold by itself.
const THREAD_BYTES: usize = 8 << 20;

/// The searcher for files that need more than [`THREAD_BYTES`]. Threads take turns with it, so that
/// memory does not grow with their number.
pub(super) struct LargeBuffer(Mutex<Searcher>);

impl LargeBuffer {
    pub(super) fn new(input: &GrepInput) -> Self {
        Self(Mutex::new(searcher(input, MAX_HELD_BYTES)))
    }
}

fn searcher(input: &GrepInput, max_bytes: usize) -> Searcher {
    let (before, after) = input.context();
    SearcherBuilder::new()
        .line_number(input.mode() == Mode::Content)
        .multi_line(input.multiline == Some(true))
        .before_context(before)
        .after_context(after)
        .heap_limit(Some(max_bytes))
        .bom_sniffing(false)
        .build()
}

/// One thread's buffers.
pub(super) struct Scanner<'a> {
    pub(super) files: Files,
    walk: &'a Walk,
    input: &'a GrepInput,
    /// A copy, since threads that share one contend for its cache.
    matcher: RegexMatcher,
    searcher: Searcher,
    large: &'a LargeBuffer,
    start: Vec<u8>,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(
        walk: &'a Walk,
        input: &'a GrepInput,
        matcher: &RegexMatcher,
        large: &'a LargeBuffer,
    ) -> Self {
        let searcher = searcher(input, THREAD_BYTES);
        let files = Files::default();
        let matcher = matcher.clone();
        Self { files, walk, input, matcher, searcher, large, start: vec![0; START_LEN] }
    }

    /// Counts a file's results up to `enough`, and keeps those in the range `keep`.
    pub(super) fn scan(&mut self, path: &Path, keep: Range<usize>, enough: usize) -> FileHits {
        let mut results = FileHits::default();
        let mut outcome = self.search(None, path, keep.clone(), enough, &mut results);
        if outcome.as_ref().is_err_and(is_too_large) {
            results = FileHits::default();
            let mut large = lock(&self.large.0);
            outcome = self.search(Some(&mut large), path, keep, enough, &mut results);
        }
        if let Err(error) = outcome
            && !self.walk.is_stopped()
        {
            self.walk.problems.record(path, &explain(error));
        }
        results
    }

    fn search(
        &mut self,
        large: Option<&mut Searcher>,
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
        let cr_lines = has_cr_lines(start, is_whole, encoding);

        let is_named = path.as_os_str() == self.walk.root.path.as_os_str();
        let binary = if is_named { BinaryDetection::none() } else { BinaryDetection::quit(0) };
        let searcher = large.unwrap_or(&mut self.searcher);
        searcher.set_binary_detection(binary);
        let matcher = &self.matcher;
        let mut sink = Collector::new(self.input, matcher, start, keep, enough, results);
        let bytes = Stoppable(start.chain(file), self.walk);
        let mut text: Box<dyn Read> = match encoding {
            Some(encoding) => Box::new(Transcoded::new(bytes, encoding)),
            None if is_whole && !cr_lines => return searcher.search_slice(matcher, start, sink),
            None => Box::new(bytes),
        };
        if cr_lines {
            text = Box::new(CrAsLf(text));
        }
        searcher.search_reader(matcher, text, &mut sink)
    }
}

fn is_too_large(error: &io::Error) -> bool {
    error.to_string().contains("allocation limit")
}

fn explain(error: io::Error) -> io::Error {
    if is_too_large(&error) {
        return io::Error::other("a line, or with `multiline` the file, is over 256 MiB");
    }
    error
}
