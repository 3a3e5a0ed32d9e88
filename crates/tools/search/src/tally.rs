//! What a search passed over, so that an empty or partial result is never mistaken for a full one.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::found::counted;
use crate::root::Root;
use toolyard_core::support::lock;

const MAX_NAMED: usize = 5;

#[derive(Default)]
pub(crate) struct Counter(AtomicUsize);

impl Counter {
    pub(crate) fn add_one(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

/// The files and folders that could not be searched.
#[derive(Default)]
pub(crate) struct Problems {
    count: Counter,
    first: Mutex<BTreeSet<(PathBuf, String)>>,
}

impl Problems {
    pub(crate) fn record(&self, path: &Path, error: &io::Error) {
        if error.kind() == io::ErrorKind::NotFound {
            return; // It has vanished, so nothing in it was missed.
        }
        self.count.add_one();
        let mut first = lock(&self.first);
        first.insert((path.to_owned(), error.to_string()));
        if first.len() > MAX_NAMED {
            first.pop_last();
        }
    }

    pub(crate) fn note(&self, root: &Root) -> Option<String> {
        let describe = |(path, cause): &(PathBuf, String)| format!("{}: {cause}", root.show(path));
        let named: Vec<_> = lock(&self.first).iter().map(describe).collect();
        let count = self.count.get();
        (count > 0).then(|| {
            format!(
                "The search is incomplete: {} could not be read in full ({}{}).",
                counted(count, "path"),
                named.join("; "),
                if count > MAX_NAMED { "; and others" } else { "" }
            )
        })
    }
}
