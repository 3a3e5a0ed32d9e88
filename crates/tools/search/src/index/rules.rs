//! Applies ignore files to an index, and notices when they change.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use ignore::IncrementalIgnore;
use toolyard_journal::{Detail, Journal, shows_every_write};

use crate::ignores::{IGNORE_FILES, Ignores, has_endless_ignore_file, is_version_control};

/// These make a folder a repository, which is where git's ignore files count.
const REPOSITORY_MARKS: [&str; 2] = [".git", ".jj"];

/// Whether an entry of this name has a say in what is ignored.
pub(super) fn is_source(name: &OsStr) -> bool {
    source_names().any(|source| name == source)
}

fn source_names() -> impl Iterator<Item = &'static str> {
    IGNORE_FILES.into_iter().chain(REPOSITORY_MARKS)
}

/// The tree that an index is of, and the ignore files that it obeys.
#[derive(Clone)]
pub(super) struct Subject {
    pub(super) root: PathBuf,
    pub(super) ignores: Ignores,
    /// Where the user's global excludes start from.
    pub(super) cwd: PathBuf,
}

/// Reads ignore files as they are needed, and keeps them. So it is for one update only.
pub(super) struct Rules<'a> {
    subject: &'a Subject,
    matcher: Option<IncrementalIgnore>,
    /// The folders whose ignore files may have been read, and which sources each of them had.
    /// `None` if one of them would be read for ever.
    consulted: HashMap<PathBuf, Option<Vec<&'static str>>>,
}

impl<'a> Rules<'a> {
    pub(super) fn new(subject: &'a Subject) -> Self {
        Self { subject, matcher: None, consulted: HashMap::new() }
    }

    /// The journal follows only folders that searches usually enter. They walk the others on disk.
    pub(super) fn detail(&mut self, folder: &Path) -> Detail {
        let is_followed = !folder.file_name().is_some_and(is_version_control)
            && !self.ignores(folder, true)
            && self.can_consult(folder)
            && shows_every_write(folder);
        if is_followed { Detail::Files } else { Detail::Nothing }
    }

    pub(super) fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        let Subject { root, ignores, cwd } = self.subject;
        let Ok(relative) = path.strip_prefix(root) else { return false };
        if *ignores == Ignores::Off || path == root {
            return false;
        }
        if !path.parent().is_some_and(|parent| self.can_consult(parent)) {
            return true;
        }
        if self.matcher.is_none() {
            self.matcher = ignores.walker(root, cwd).build_matchers().pop();
        }
        self.matcher.as_mut().is_some_and(|it| it.matched(relative, is_folder).is_ignore())
    }

    /// Whether the ignore files in and above a folder can be read without hanging.
    fn can_consult(&mut self, folder: &Path) -> bool {
        if self.subject.ignores == Ignores::Off {
            return true;
        }
        if let Some(sources) = self.consulted.get(folder) {
            return sources.is_some();
        }
        let is_there = |name: &&str| folder.join(name).symlink_metadata().is_ok();
        let sources: Vec<_> = source_names().filter(is_there).collect();
        let is_safe = folder.parent().is_none_or(|parent| self.can_consult(parent))
            && (sources.is_empty() || !has_endless_ignore_file(folder));
        self.consulted.insert(folder.to_owned(), is_safe.then_some(sources));
        is_safe
    }

    /// Whether it has met the ignore files that the journal knows, and no others. One that came
    /// after the journal looked might go again before its next look, and so never be reported.
    pub(super) fn agrees_with(&self, journal: &Journal) -> bool {
        let mut known = self.consulted.iter().filter(|(folder, _)| journal.knows(folder));
        known.all(|(folder, sources)| {
            let listed = source_names().filter(|name| journal.stamp(&folder.join(name)).is_some());
            sources.as_ref().is_some_and(|sources| listed.eq(sources.iter().copied()))
        })
    }
}

/// The sources of ignore rules that the journal cannot follow: those above the tree, inside a
/// repository's own folder, behind a link, and the user's global excludes. Each search reads them.
#[derive(Default)]
pub(super) struct Unfollowed {
    folders: Vec<PathBuf>,
    contents: Vec<Option<Vec<u8>>>,
}

impl Unfollowed {
    /// `folders` are those in the tree that are repositories, or have a link for an ignore file.
    pub(super) fn read(subject: &Subject, mut folders: Vec<PathBuf>) -> Self {
        folders.extend(subject.root.ancestors().skip(1).map(Path::to_owned));
        Self { contents: contents(subject, &folders), folders }
    }

    pub(super) fn is_unchanged(&self, subject: &Subject) -> bool {
        self.contents == contents(subject, &self.folders)
    }
}

fn contents(subject: &Subject, folders: &[PathBuf]) -> Vec<Option<Vec<u8>>> {
    let mut contents = Vec::new();
    if subject.ignores == Ignores::Off {
        return contents;
    }
    for folder in folders {
        contents.extend(source_names().map(|name| content(&folder.join(name))));
        contents.push(content(&common_git_folder(folder).join("info/exclude")));
    }
    if subject.ignores == Ignores::LocalAndGlobal {
        contents.push(global_excludes());
    }
    contents
}

/// Whether the user's global excludes have a rule that starts from the working directory.
pub(super) fn global_excludes_depend_on_cwd() -> bool {
    let excludes = global_excludes().unwrap_or_default();
    let excludes = String::from_utf8_lossy(&excludes);
    excludes.lines().any(|rule| rule.trim_end().trim_end_matches('/').contains('/'))
}

fn global_excludes() -> Option<Vec<u8>> {
    content(&ignore::gitignore::gitconfig_excludes_path()?)
}

/// A worktree's `.git` is a file, which leads to the folder that it shares with the others.
fn common_git_folder(folder: &Path) -> PathBuf {
    let first_line = |file: &Path| {
        let text = String::from_utf8(content(file)?).ok()?;
        Some(text.lines().next()?.to_owned())
    };
    let git = folder.join(".git");
    let shared = || {
        let own = PathBuf::from(first_line(&git)?.strip_prefix("gitdir: ")?);
        Some(own.join(first_line(&own.join("commondir"))?))
    };
    shared().unwrap_or(git)
}

/// `None` if nothing is there, and empty for what is not a file that can be read.
fn content(path: &Path) -> Option<Vec<u8>> {
    let is_file = path.metadata().ok()?.is_file();
    Some(if is_file { std::fs::read(path).unwrap_or_default() } else { Vec::new() })
}
