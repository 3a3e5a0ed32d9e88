//! Keeps only the files that can still be on the wanted page, in whatever order they turn up.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Hit;
use toolyard_core::support::lock;

/// Files sort by this, then by path. The newest file has the lowest.
pub(crate) type Age = i64;

/// The age of a file that was modified so many nanoseconds after 1970.
pub(crate) fn age_of(modified: i128) -> Age {
    -(modified.clamp((-Age::MAX).into(), Age::MAX.into()) as Age)
}

/// Giving every file this age sorts them by path.
pub(crate) const AGELESS: Age = 0;

/// What one file adds to the results.
#[derive(Default)]
pub(crate) struct FileHits {
    /// How many results it has, whether or not `hits` holds them.
    pub(crate) len: usize,
    /// Their `path` is filled in later, for those that are shown.
    pub(crate) hits: Vec<Hit>,
    /// The length of the texts in `hits`.
    pub(crate) text_bytes: usize,
    /// The search stopped at a NUL byte, having found nothing before it.
    pub(crate) is_binary: bool,
}

impl From<Hit> for FileHits {
    fn from(hit: Hit) -> Self {
        Self { len: 1, hits: vec![hit], ..Self::default() }
    }
}

pub(crate) struct Page {
    range: Range<usize>,
    /// The page ends early once its paths and texts are longer than this.
    max_bytes: usize,
    full: AtomicBool,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    files: BTreeMap<(Age, PathBuf), FileHits>,
    len: usize,
    text_bytes: usize,
}

impl Page {
    pub(crate) fn new(offset: usize, limit: usize, max_bytes: usize) -> Self {
        let range = offset..offset.saturating_add(limit);
        Self { range, max_bytes, full: AtomicBool::new(false), kept: Mutex::default() }
    }

    /// How many results fill the page and show whether there are more.
    pub(crate) fn needed(&self) -> usize {
        self.range.end.saturating_add(1)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.full.load(Ordering::Relaxed)
    }

    /// Whether a match in this file would change the page. If not, it need not be read.
    pub(crate) fn wants(&self, age: Age, path: &Path) -> bool {
        let beats = |last: &(Age, PathBuf)| (age, path) < (last.0, last.1.as_path());
        !self.is_full() || lock(&self.kept).files.keys().next_back().is_none_or(beats)
    }

    /// The last file that counts, once the page is full.
    pub(crate) fn last(&self) -> Option<(Age, PathBuf)> {
        lock(&self.kept).files.keys().next_back().filter(|_| self.is_full()).cloned()
    }

    pub(crate) fn add(&self, age: Age, path: &Path, mut file: FileHits) {
        let kept = &mut *lock(&self.kept);
        if kept.text_bytes > self.max_bytes {
            // Its results are only counted, and it is read again if they reach the page.
            file = FileHits { len: file.len, ..FileHits::default() };
        }
        kept.text_bytes += file.text_bytes;
        kept.len += file.len;
        kept.files.insert((age, path.to_owned()), file);
        while let Some(last) = kept.files.last_entry()
            && kept.len - last.get().len >= self.needed()
        {
            let dropped = last.remove();
            kept.len -= dropped.len;
            kept.text_bytes -= dropped.text_bytes;
        }
        self.full.store(kept.len >= self.needed(), Ordering::Relaxed);
    }

    /// How many results are kept: all that were found, unless the page is full.
    pub(crate) fn len(&self) -> usize {
        lock(&self.kept).len
    }

    /// The page's hits. `rescan` gives a range of those that were only counted.
    pub(crate) fn take(
        &self,
        show: impl Fn(&Path) -> String,
        mut rescan: impl FnMut(&Path, Range<usize>) -> Vec<Hit>,
    ) -> Vec<Hit> {
        let mut page = Vec::new();
        let mut position = 0;
        let mut bytes = 0;
        for ((_, path), mut file) in std::mem::take(&mut lock(&self.kept).files) {
            let within = |bound: usize| bound.saturating_sub(position).min(file.len);
            let wanted = within(self.range.start)..within(self.range.end);
            position += file.len;
            if wanted.is_empty() {
                continue;
            }
            let hits = if file.hits.len() < wanted.end {
                rescan(&path, wanted)
            } else {
                file.hits.drain(wanted).collect()
            };
            let shown = show(&path);
            for hit in hits {
                bytes += shown.len() + hit.text.as_ref().map_or(0, String::len);
                page.push(Hit { path: shown.clone(), ..hit });
                if bytes > self.max_bytes {
                    return page;
                }
            }
        }
        page
    }
}
