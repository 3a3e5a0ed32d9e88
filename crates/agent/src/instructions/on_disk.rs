//! The instructions on this machine. Everything here blocks.

use std::cell::OnceCell;
use std::path::Path;

use toolyard_core::Secrets;
use toolyard_dispatch::Session;

use super::entry::Entry;
use super::files::{Files, Place, TOKENS_PER_IMPORT};
use super::project::{Project, folders_down_to};
use super::reader::{Reader, Seen};

/// Whose files are read.
#[derive(Debug, Clone, Copy)]
pub(super) struct Whose {
    pub(super) users: bool,
    pub(super) projects: bool,
}

pub(super) struct OnDisk {
    project: Project,
    secrets: Secrets,
    whose: Whose,
    /// The room for the main instructions, in tokens.
    room: usize,
    /// Read when it is first needed, which in most turns is never.
    main: OnceCell<(Vec<Entry>, Seen)>,
}

impl OnDisk {
    pub(super) fn new(project: Project, session: &Session, whose: Whose, room: usize) -> Self {
        let secrets = session.state().secrets.clone();
        Self { project, secrets, whose, room, main: OnceCell::new() }
    }

    pub(super) fn has_files(&self, folder: &Path) -> bool {
        self.whose.projects && self.reader(0).has_files(folder)
    }

    pub(super) fn may_list(&self, real_path: &Path) -> bool {
        self.project.is_within_confinement(real_path)
    }

    fn reader(&self, room: usize) -> Reader<'_> {
        Reader::new(&self.project, &self.secrets, room / TOKENS_PER_IMPORT)
    }

    fn read_main(&self) -> &(Vec<Entry>, Seen) {
        self.main.get_or_init(|| {
            let mut reader = self.reader(self.room);
            if self.whose.users {
                reader.read_users_files();
            }
            if self.whose.projects {
                for folder in folders_down_to(&self.project.root, &self.project.cwd) {
                    reader.read_folder(&folder);
                }
            }
            (reader.entries, reader.seen)
        })
    }
}

impl Files for OnDisk {
    fn place(&self) -> Place {
        Place {
            root: self.project.root.clone(),
            cwd: self.project.cwd.clone(),
            platform: Some(std::env::consts::OS.to_owned()),
        }
    }

    fn main(&self) -> Option<Vec<Entry>> {
        Some(self.read_main().0.clone())
    }

    fn folder(&self, folder: &Path) -> Option<Vec<Entry>> {
        let path = self.project.root.join(folder);
        if self.project.cwd.starts_with(&path) || !path.is_dir() {
            return None;
        }
        let mut reader = self.reader(self.room / 2);
        if self.has_files(folder) {
            // Skip whatever the main instructions and the folders above this one already say.
            let mut above = self.reader(self.room / 2);
            above.seen = self.read_main().1.clone();
            for outer in folders_down_to(&self.project.root, path.parent()?) {
                above.read_folder(&outer);
            }
            reader.seen = above.seen;
            reader.read_folder(folder);
        }
        Some(reader.entries)
    }
}
