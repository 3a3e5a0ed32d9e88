//! The paths of the settings, as they are on disk when a command starts.

use std::path::{Path, PathBuf};

use toolyard_core::Context;

use super::enclosure::real;
use super::settings::literal;
use super::sources::PathsOfFile;
use super::wildcards::{Search, Wildcards, has_wildcard};
use crate::git;

#[derive(Debug, Default)]
pub(super) struct Located {
    pub(super) allow_write: Vec<PathBuf>,
    pub(super) deny_write: Vec<PathBuf>,
    pub(super) deny_read: Vec<PathBuf>,
    pub(super) allow_read: Vec<PathBuf>,
    /// Working directories that give commands no right to write.
    pub(super) idle_directories: Vec<PathBuf>,
    /// Missing paths of `denyWrite` whose place may not be held.
    pub(super) unheld: Vec<PathBuf>,
    /// A pattern is malformed, or there was too much to search.
    pub(super) is_incomplete: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum List {
    AllowWrite,
    DenyWrite,
    DenyRead,
    AllowRead,
}

/// The index of a file, and which of its lists.
type Mark = (usize, List);

impl Located {
    /// Blocks on the file system.
    pub(super) fn new(files: &[PathsOfFile], cx: &Context) -> Self {
        let mut located = Self::default();
        let found = located.find(files, cx);

        let firm = FirmPaths::new(files, &found);
        for ((index, list), path) in found {
            let file = &files[index];
            match list {
                List::AllowWrite | List::AllowRead if firm.hide(&path, file) => {}
                List::AllowRead if file.is_untrusted() && is_the_sandboxs_own(&path) => {}
                List::AllowWrite => located.allow_write.push(path),
                List::AllowRead => located.allow_read.push(path),
                List::DenyRead => located.deny_read.push(path),
                List::DenyWrite => located.keep_unchanged(path, file, cx),
            }
        }
        for file in files {
            for directory in &file.directories {
                let directory = real(&cx.absolute(directory));
                let is_idle = file.directories_grant_nothing || firm.hide(&directory, file);
                if is_idle && directory != cx.cwd() {
                    located.idle_directories.push(directory);
                }
            }
        }
        located
    }

    fn find(&mut self, files: &[PathsOfFile], cx: &Context) -> Vec<(Mark, PathBuf)> {
        let mut found = Vec::new();
        // Apart, so that a stranger's pattern cannot use up the search for the user's.
        let mut trusted = Search::new();
        let mut untrusted = Search::new();
        for (index, file) in files.iter().enumerate() {
            let search = if file.is_untrusted() { &mut untrusted } else { &mut trusted };
            for text in &file.lists.allow_write {
                found.push(((index, List::AllowWrite), cx.absolute(literal(text))));
            }
            for (list, texts) in [
                (List::DenyWrite, &file.lists.deny_write),
                (List::DenyRead, &file.lists.deny_read),
                (List::AllowRead, &file.lists.allow_read),
            ] {
                let restricts = list != List::AllowRead;
                let anchors = if restricts { file.anchors.as_slice() } else { &[] };
                for text in texts.iter().map(|text| literal(text)) {
                    if !has_wildcard(text) {
                        for path in places_of(Path::new(text), anchors, cx) {
                            found.push(((index, list), path));
                        }
                    } else if let Ok((fixed, rest)) = Wildcards::split(text) {
                        for folder in places_of(&fixed, anchors, cx) {
                            search.add((index, list), &folder, rest.clone(), restricts);
                        }
                    } else {
                        self.is_incomplete |= restricts;
                    }
                }
            }
        }
        let working: Vec<_> = cx.directories().iter().collect();
        for search in [trusted, untrusted] {
            self.is_incomplete |= !search.run(&working, &mut found);
        }
        // A folder's entries come in no fixed order, and policies are compared.
        found.sort();
        found.dedup();
        found
    }

    /// A missing path gets a placeholder, which a stranger's file must not cause outside its project.
    fn keep_unchanged(&mut self, path: PathBuf, file: &PathsOfFile, cx: &Context) {
        match &file.placeholders_within {
            Some(project) if !path.exists() => {
                let path = real(&path);
                if path.starts_with(project) || path.starts_with(cx.cwd()) {
                    self.deny_write.push(path);
                } else {
                    self.unheld.push(path);
                }
            }
            _ => self.deny_write.push(path),
        }
    }
}

/// What is hidden and shown by the files that others yield to.
struct FirmPaths(Vec<(Mark, PathBuf)>);

impl FirmPaths {
    fn new(files: &[PathsOfFile], found: &[(Mark, PathBuf)]) -> Self {
        let mut firm = Vec::new();
        for ((index, list), path) in found {
            let counts = match list {
                List::DenyRead => true,
                // The grant of a file that yields may itself be overruled.
                List::AllowRead => files[*index].yields_to.is_empty(),
                List::AllowWrite | List::DenyWrite => false,
            };
            if counts && files.iter().any(|file| file.yields_to.contains(index)) {
                firm.push(((*index, *list), real(path)));
            }
        }
        Self(firm)
    }

    /// Whether the innermost setting around `path`, of those that `file` yields to, hides it.
    fn hide(&self, path: &Path, file: &PathsOfFile) -> bool {
        if file.yields_to.is_empty() {
            return false;
        }
        let path = real(path);
        let mut hidden = None;
        let mut shown = None;
        for ((index, list), around) in &self.0 {
            if file.yields_to.contains(index) && path.starts_with(around) {
                let depth = if *list == List::DenyRead { &mut hidden } else { &mut shown };
                *depth = Some(around.components().count()).max(*depth);
            }
        }
        hidden.is_some() && hidden >= shown
    }
}

/// A sandbox has its own processes and devices. Reopening a path there would show the machine's.
fn is_the_sandboxs_own(path: &Path) -> bool {
    let path = real(path);
    path.starts_with("/proc") || path.starts_with("/dev")
}

/// Each place that `path` means: from the working directory and, if it is relative, from the anchors.
fn places_of(path: &Path, anchors: &[PathBuf], cx: &Context) -> Vec<PathBuf> {
    let mut places = vec![cx.absolute(path)];
    if path.is_absolute() || path.starts_with("~") || anchors.iter().all(|it| it == cx.cwd()) {
        return places;
    }
    let work_tree = git::work_tree_of(cx.cwd());
    for anchor in anchors {
        let place = cx.absolute(anchor.join(path));
        if let Some(work_tree) = &work_tree
            && git::project_of(work_tree) == *anchor
            && work_tree != anchor
        {
            // The session is in a worktree, which has its own copy of the path.
            places.push(cx.absolute(work_tree.join(path)));
            // Worktrees are kept in `.claude`, and closing that folder is not meant to close them.
            if work_tree.starts_with(&place) && place != *anchor {
                continue;
            }
        }
        places.push(place);
    }
    places.sort();
    places.dedup();
    places
}
