//! What a search passed over, so that an empty or partial result is never mistaken for a full one.

use std::collections::BTreeMap;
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
pub(crate) struct Problems(Mutex<BTreeMap<PathBuf, String>>);

impl Problems {
    pub(crate) fn record(&self, path: &Path, error: &io::Error) {
        if error.kind() == io::ErrorKind::NotFound {
            return; // It has vanished, so nothing in it was missed.
        }
        lock(&self.0).entry(path.to_owned()).or_insert_with(|| error.to_string());
    }

    pub(crate) fn retain(&self, matters: impl Fn(&Path) -> bool) {
        lock(&self.0).retain(|path, _| matters(path));
    }

    pub(crate) fn note(&self, root: &Root) -> Option<String> {
        let problems = lock(&self.0);
        let describe = |(path, cause): (&PathBuf, &String)| format!("{}: {cause}", root.show(path));
        let named: Vec<_> = problems.iter().take(MAX_NAMED).map(describe).collect();
        let count = problems.len();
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
