//! Tests on real files and processes.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod changes;
mod failures;
mod full_disk;
mod glance;
mod killed;
mod long_list;
mod replacing;
mod session;
mod stored;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_core::{SessionState, StateDir};
use toolyard_disk::{Checkpoints, Error, LockedFile};

/// A temporary folder, known by its real path.
struct Folder {
    path: PathBuf,
    _guard: tempfile::TempDir,
}

impl Folder {
    fn new() -> Self {
        let guard = tempfile::tempdir().unwrap();
        Self { path: guard.path().canonicalize().unwrap(), _guard: guard }
    }

    fn file(&self, name: &str, content: &str) -> PathBuf {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.path).unwrap();
        let mut names: Vec<_> =
            entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

fn replace(path: &Path, content: &str) -> Result<(), Error> {
    LockedFile::open(path)?.replace(content.as_bytes())
}

fn checkpoints(session: &SessionState) -> Arc<Checkpoints> {
    session.extensions.get_or_default()
}

fn change(session: &SessionState, call_id: &str, path: &Path, content: &str) -> Result<(), Error> {
    checkpoints(session).replace(LockedFile::open(path)?, content.as_bytes(), session, call_id)
}

fn restored(from: &SessionState) -> SessionState {
    let session = SessionState::default();
    session.extensions.restore(from.extensions.save());
    session
}

/// A session whose state folder is kept.
fn session_in(folder: &Path) -> SessionState {
    let mut session = SessionState::default();
    session.state_dir = StateDir::at(folder);
    session
}

fn text(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}
