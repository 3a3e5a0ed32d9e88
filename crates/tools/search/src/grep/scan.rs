//! Searches one file.

use std::io::{self, Read, Seek};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use grep_regex::RegexMatcher;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};
use toolyard_core::support::lock;
use toolyard_journal::Stamp;

use super::GrepInput;
use super::collect::Collector;
use super::input::Mode;
use crate::files::Files;
use crate::index::Parts;
use crate::page::FileHits;
use crate::source::{START_LEN, Start, Stoppable};
use crate::walk::Walk;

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
    part: Vec<u8>,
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
        Self {
            files,
            walk,
            input,
            matcher,
            searcher,
            large,
            start: vec![0; START_LEN],
            part: Vec::new(),
        }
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
        let start = Start::read(&mut file, &mut self.start)?;
        let conversion = start.conversion(self.input.pattern.is_ascii());

        let is_named = path.as_os_str() == self.walk.root.path.as_os_str();
        let binary = if is_named { BinaryDetection::none() } else { BinaryDetection::quit(0) };
        let searcher = large.unwrap_or(&mut self.searcher);
        searcher.set_binary_detection(binary);
        let matcher = &self.matcher;
        let sink = Collector::new(self.input, matcher, start.text(), keep, enough, results);
        if start.is_whole() && conversion.is_none() {
            return searcher.search_slice(matcher, start.text(), sink);
        }
        let text = conversion.apply(Stoppable(start.text().chain(file), self.walk));
        searcher.search_reader(matcher, text, sink)
    }

    /// Whether a file is certain to have no match, from reading only the parts where one could be.
    pub(super) fn rules_out(&mut self, path: &Path, parts: &Parts) -> bool {
        let Ok(mut file) = self.files.open(path) else { return false };
        for place in &parts.places {
            self.part.resize(place.len(), 0);
            let mut results = FileHits::default();
            let sink = Collector::new(self.input, &self.matcher, &[], 0..0, 1, &mut results);
            let outcome = file
                .seek(io::SeekFrom::Start(place.start.into()))
                .and_then(|_| file.read_exact(&mut self.part))
                .and_then(|()| self.searcher.search_slice(&self.matcher, &self.part, sink));
            if outcome.is_err() || results.len > 0 {
                return false;
            }
        }
        // If it was written just now, its lines may have moved to other parts.
        let is_as_indexed =
            |now: Stamp| now.is_same_entry(&parts.stamp) && now.touched == parts.stamp.touched;
        Stamp::of_open(&file).is_some_and(is_as_indexed)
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
