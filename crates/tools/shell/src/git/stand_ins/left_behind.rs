//! The files that git could not bring up to date, although its index says that it has.
//!
//! Until they have been put right, they are listed in the git folder, so that a later conversation knows of them too.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::stamp::Stamp;
use crate::git::Repository;
use crate::git::index::{self, Entries};

const FILE: &str = "toolyard-left-behind.json";
const VERSION: u32 = 1;
const LARGEST_FILE: u64 = 16 << 20;

/// Those of one work tree.
#[derive(Debug, Default)]
pub(super) struct LeftBehind {
    /// By their paths from the top of the work tree.
    files: BTreeMap<PathBuf, Before>,
    /// The index as it was last read. One checkout may leave thousands of files behind.
    index: Option<(Option<Stamp>, Option<Entries>)>,
}

/// How things stood before git failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Before {
    file: Option<Stamp>,
    /// A hash of what the index had at and beneath the path, if that is known.
    entries: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    files: BTreeMap<PathBuf, Before>,
}

impl LeftBehind {
    /// `is_in_time` says that git has not yet written the new index.
    pub(super) fn note(&mut self, repository: &Repository, path: &Path, is_in_time: bool) {
        let Ok(name) = path.strip_prefix(&repository.work_tree) else { return };
        let entries = self.entries_at(repository, name).filter(|_| is_in_time);
        self.files.entry(name.to_owned()).or_insert(Before { file: Stamp::of(path), entries });
    }

    /// The paths that are still not what the index says. The list in the git folder is brought up to date.
    pub(super) fn stale(&mut self, repository: &Repository) -> Vec<PathBuf> {
        let stored = load(repository).unwrap_or_default();
        let mut files = stored.clone();
        files.append(&mut self.files);
        let is_git_at_work = !files.is_empty() && repository.own.join("index.lock").exists();
        let mut stale = Vec::new();
        for (name, before) in files {
            let path = repository.work_tree.join(&name);
            let is_put_right = Stamp::of(&path) != before.file;
            // git gave up before it wrote the index, or has gone back since.
            let is_as_before =
                before.entries.is_some() && before.entries == self.entries_at(repository, &name);
            if !is_put_right && !is_as_before {
                stale.push(path);
            }
            if !is_put_right && (!is_as_before || is_git_at_work) {
                self.files.insert(name, before);
            }
        }
        self.index = None;
        if self.files != stored {
            // If it fails, this conversation still knows.
            let _ = self.save(repository);
        }
        stale
    }

    fn entries_at(&mut self, repository: &Repository, name: &Path) -> Option<String> {
        let stamp = Stamp::of(&repository.own.join("index"));
        self.index.take_if(|(read_at, _)| *read_at != stamp);
        let read = || (stamp, index::entries(&repository.own, repository.hash_bytes()));
        let entries = self.index.get_or_insert_with(read).1.as_ref()?;
        let mut hash = blake3::Hasher::new();
        for (path, entry) in
            entries.range(name.to_owned()..).take_while(|(path, _)| path.starts_with(name))
        {
            hash.update(path.as_os_str().as_encoded_bytes()).update(entry);
        }
        Some(hash.finalize().to_hex().to_string())
    }

    /// Commands can write in the git folder, so a link there is replaced and not followed.
    fn save(&self, repository: &Repository) -> io::Result<()> {
        let path = repository.own.join(FILE);
        if self.files.is_empty() {
            return std::fs::remove_file(path);
        }
        let mut file = tempfile::NamedTempFile::new_in(&repository.own)?;
        file.write_all(&serde_json::to_vec(&Stored {
            version: VERSION,
            files: self.files.clone(),
        })?)?;
        file.persist(path)?;
        Ok(())
    }
}

fn load(repository: &Repository) -> Option<BTreeMap<PathBuf, Before>> {
    let file = toolyard_disk::open_regular(&repository.own.join(FILE)).ok()?;
    let mut stored: Stored =
        serde_json::from_reader(io::BufReader::new(file.take(LARGEST_FILE))).ok()?;
    stored
        .files
        .retain(|name, _| name.components().all(|part| matches!(part, Component::Normal(_))));
    (stored.version == VERSION).then_some(stored.files)
}
