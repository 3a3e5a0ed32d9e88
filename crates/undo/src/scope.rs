//! Which parts of a working directory are followed file by file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toolyard_core::support::WORKTREES;
use toolyard_journal::{Detail, Stamp};

use crate::git::Repository;
use crate::ignored::IgnoreLists;

/// An ignored folder with more than this is taken for the output of a build, and is not kept.
const SMALL_FOLDER_ENTRIES: usize = 200;
const SMALL_FOLDER_BYTES: u64 = 4 << 20;
/// Merely reading a file in one of these can have an effect.
const KERNEL_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];

pub(crate) struct Scope {
    root: PathBuf,
    /// Not entered: the host's own folders, and the working directories that have their own tree.
    pub(crate) left_out: Vec<PathBuf>,
    /// A repository keeps its index in this list.
    pub(crate) repositories: Vec<Repository>,
    /// The ignored folders that are followed only because they are small.
    small_ignored: BTreeSet<PathBuf>,
    /// The large ignored folders, to recognise one that has been given another name.
    large_ignored: Vec<Stamp>,
    lists: IgnoreLists,
}

impl Scope {
    pub(crate) fn new(root: &Path, left_out: Vec<PathBuf>) -> Self {
        Self {
            root: root.to_owned(),
            left_out,
            repositories: Vec::from_iter(root.ancestors().find_map(Repository::open)),
            small_ignored: BTreeSet::new(),
            large_ignored: Vec::new(),
            lists: IgnoreLists::default(),
        }
    }

    pub(crate) fn detail(&mut self, folder: &Path) -> Detail {
        if is_never_entered(folder)
            || folder.ends_with(WORKTREES)
            || self.left_out.iter().any(|left_out| left_out == folder)
        {
            return Detail::Nothing;
        }
        let is_tracked = self.repository_of(folder).is_some_and(|it| it.tracks_anything_in(folder));
        if !is_tracked {
            let stamp = Stamp::at(folder).filter(|stamp| stamp.born != 0);
            if stamp
                .is_some_and(|it| self.large_ignored.iter().any(|known| known.is_same_entry(&it)))
            {
                return Detail::Outline;
            }
            if holds_generated_files(folder) || self.is_ignored(folder, true) {
                if !is_small(folder) {
                    self.large_ignored.extend(stamp);
                    return Detail::Outline;
                }
                self.small_ignored.insert(folder.to_owned());
            }
        }
        self.add_repository(folder);
        Detail::Files
    }

    /// Does nothing if the folder is not the top of one, or is known.
    pub(crate) fn add_repository(&mut self, folder: &Path) {
        if !self.repositories.iter().any(|known| known.work_tree == folder) {
            self.repositories.extend(Repository::open(folder));
        }
    }

    /// The place in [`repositories`](Self::repositories) of the innermost one that has this path.
    pub(crate) fn repository_index(&self, path: &Path) -> Option<usize> {
        let around = |(_, it): &(usize, &Repository)| {
            path != it.work_tree && path.starts_with(&it.work_tree)
        };
        let all = self.repositories.iter().enumerate();
        Some(all.filter(around).max_by_key(|(_, it)| it.work_tree.as_os_str().len())?.0)
    }

    fn repository_of(&self, path: &Path) -> Option<&Repository> {
        self.repositories.get(self.repository_index(path)?)
    }

    pub(crate) fn is_ignored_file(&mut self, path: &Path) -> bool {
        !self.repository_of(path).is_some_and(|repository| repository.tracks_file(path))
            && self.is_ignored(path, false)
    }

    /// Whether it is ignored itself, or lies in an ignored folder beneath the root.
    fn is_ignored(&mut self, path: &Path, is_folder: bool) -> bool {
        let repository = self.repository_of(path);
        let top = repository.map_or(&self.root, |it| &it.work_tree).clone();
        let exclude_file = repository.map(Repository::exclude_file);
        let is_beneath = |it: &&Path| {
            [&self.root, &top].iter().all(|above| it != above && it.starts_with(above))
        };
        path.ancestors().take_while(is_beneath).any(|entry| {
            self.lists.name(entry, is_folder || entry != path, &top, exclude_file.clone())
        })
    }

    /// The small ignored folders that have grown large through changes to these paths.
    pub(crate) fn take_outgrown<'a>(
        &mut self,
        changed: impl Iterator<Item = &'a Path>,
    ) -> BTreeSet<PathBuf> {
        let mut outgrown = BTreeSet::new();
        if !self.small_ignored.is_empty() {
            for path in changed {
                let around = path.ancestors().filter(|folder| self.small_ignored.contains(*folder));
                outgrown.extend(around.last());
            }
        }
        outgrown.retain(|folder| !is_small(folder));
        for folder in &outgrown {
            self.small_ignored.retain(|small| !small.starts_with(folder));
            self.large_ignored.extend(Stamp::at(folder));
        }
        outgrown.into_iter().map(Path::to_owned).collect()
    }

    /// Forgets that a folder which has gone was a small ignored one.
    pub(crate) fn forget(&mut self, folder: &Path) {
        self.small_ignored.remove(folder);
    }
}

pub(crate) fn is_never_entered(folder: &Path) -> bool {
    folder.iter().any(|name| name.eq_ignore_ascii_case(".git"))
        || (KERNEL_FOLDERS.iter().any(|it| folder.starts_with(it))
            && !folder.starts_with("/dev/shm"))
}

/// These count as ignored even where nothing says so. Cargo and many others write the tag.
fn holds_generated_files(folder: &Path) -> bool {
    folder.ends_with("node_modules") || folder.join("CACHEDIR.TAG").symlink_metadata().is_ok()
}

fn is_small(folder: &Path) -> bool {
    let mut waiting = vec![folder.to_owned()];
    let mut entries = 0;
    let mut bytes = 0;
    while let Some(folder) = waiting.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            entries += 1;
            match entry.metadata() {
                Ok(found) if found.is_dir() => waiting.push(entry.path()),
                Ok(found) => bytes += found.len(),
                Err(_) => {}
            }
            if entries > SMALL_FOLDER_ENTRIES || bytes > SMALL_FOLDER_BYTES {
                return false;
            }
        }
    }
    true
}
