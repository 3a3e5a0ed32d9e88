//! Reads instruction files and what they import. Everything here blocks.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use toolyard_core::support::clip_to_line;
use toolyard_core::{PathAccess, Secrets};
use toolyard_disk::{ErrorKind, open_regular};
use toolyard_media::{Kind, sniff};

use super::entry::{Entry, Why};
use super::imports;
use super::project::Project;

const USER_FILES: [&str; 2] = [".claude/CLAUDE.md", ".toolyard/AGENTS.md"];
pub(super) const PROJECT_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];
const MAX_IMPORT_DEPTH: u32 = 5;
/// More than ever fits in a prompt.
const MAX_FILE_BYTES: usize = 256 * 1024;
/// How many words with an `@` are looked up on the file system, for one set of files.
const MAX_LOOKUPS: usize = 1_000;
pub(super) const MAX_NAME_CHARS: usize = 200;

/// The files and the texts that have been given, so that none is given twice.
#[derive(Debug, Clone, Default)]
pub(super) struct Seen {
    real_paths: HashSet<PathBuf>,
    texts: HashSet<blake3::Hash>,
}

/// Whose file is being read, or led to it.
#[derive(Clone, Copy)]
enum Owner<'a> {
    User,
    /// The project with this root.
    Project(&'a Path),
}

pub(super) struct Reader<'a> {
    project: &'a Project,
    secrets: &'a Secrets,
    /// No import is followed once there are this many entries.
    max_entries: usize,
    lookups: usize,
    has_dropped_imports: bool,
    pub(super) seen: Seen,
    pub(super) entries: Vec<Entry>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(project: &'a Project, secrets: &'a Secrets, max_entries: usize) -> Self {
        Self {
            project,
            secrets,
            max_entries,
            lookups: 0,
            has_dropped_imports: false,
            seen: Seen::default(),
            entries: Vec::new(),
        }
    }

    pub(super) fn read_users_files(&mut self) {
        let Some(home) = &self.project.home else { return };
        for name in USER_FILES {
            if self.is_there(&home.join(name)) {
                self.read(&self.project.locate(home, name), Owner::User, 0);
            }
        }
    }

    /// Reads the files of one folder, which is relative to the project's root.
    pub(super) fn read_folder(&mut self, folder: &Path) {
        for name in PROJECT_FILES {
            let file = folder.join(name);
            if let Some(root) = self.checkout_with(&file) {
                self.read(&self.project.locate(root, file), Owner::Project(root), 0);
            }
        }
    }

    pub(super) fn has_files(&self, folder: &Path) -> bool {
        PROJECT_FILES.iter().any(|name| self.checkout_with(&folder.join(name)).is_some())
    }

    /// The root of the checkout that has this file. A worktree lacks the files that were never
    /// committed, so those come from the original.
    fn checkout_with(&self, file: &Path) -> Option<&'a Path> {
        if self.is_there(&self.project.root.join(file)) {
            return Some(&self.project.root);
        }
        self.project.original.as_deref().filter(|original| self.is_there(&original.join(file)))
    }

    fn is_there(&self, path: &Path) -> bool {
        self.project.is_within_confinement(path) && path.symlink_metadata().is_ok()
    }

    /// Why a file must not be read. This does not depend on whether the file exists, so the answer
    /// reveals nothing about it.
    fn objection(&self, path: &PathAccess, owner: Owner<'_>, depth: u32) -> Option<Why> {
        if let Owner::Project(root) = owner
            && !path.resolved().starts_with(root)
        {
            return Some(Why::OutsideProject);
        }
        if !self.project.is_within_confinement(path.resolved()) {
            return Some(Why::OutsideConfinement);
        }
        // The user's own files are configuration, as their settings are. A rule that keeps the
        // model out of `~/.claude` is not meant to turn them off.
        let is_users_own = matches!(owner, Owner::User) && depth == 0;
        if !is_users_own && !self.project.rules_allow(path) {
            return Some(Why::Restricted);
        }
        None
    }

    fn read(&mut self, path: &PathAccess, owner: Owner<'_>, depth: u32) {
        let real = path.resolved();
        if self.seen.real_paths.contains(real) {
            return;
        }
        if let Some(why) = self.objection(path, owner, depth) {
            return self.leave_out(path, why);
        }
        if depth > MAX_IMPORT_DEPTH {
            return self.leave_out(path, Why::TooDeep);
        }
        self.seen.real_paths.insert(real.to_owned());
        let (mut text, is_whole) = match read_text(real) {
            Ok(read) => read,
            Err(why) => return self.leave_out(path, why),
        };
        // Mask before anything is cut, since half a secret would not be recognised.
        self.secrets.mask(&mut text);
        let imported = imports::find(&text);
        let is_new = self.seen.texts.insert(blake3::hash(text.as_bytes()));
        let is_only_imports =
            text.split_whitespace().all(|word| word.starts_with('@') && word.ends_with(".md"));
        if is_new && !is_only_imports {
            self.entries.push(Entry::File { name: self.name_of(path), text, is_whole });
        }
        for word in imported {
            self.import(&word, path, owner, depth + 1);
        }
    }

    fn import(&mut self, word: &str, importer: &PathAccess, owner: Owner<'_>, depth: u32) {
        self.lookups += 1;
        if self.lookups > MAX_LOOKUPS {
            return self.drop_imports();
        }
        let Some(folder) = importer.resolved().parent() else { return };
        let path = self.project.locate(folder, word);
        let is_mention = !imports::is_surely_a_path(word)
            && self.objection(&path, owner, depth).is_none()
            && !path.resolved().is_file();
        if is_mention || self.seen.real_paths.contains(path.resolved()) {
            return;
        }
        if self.entries.len() >= self.max_entries {
            return self.drop_imports();
        }
        self.read(&path, owner, depth);
    }

    fn drop_imports(&mut self) {
        if !self.has_dropped_imports {
            self.has_dropped_imports = true;
            let name = "further imports".to_owned();
            self.entries.push(Entry::LeftOut { name, why: Why::TooMany });
        }
    }

    fn leave_out(&mut self, path: &PathAccess, why: Why) {
        let name = self.name_of(path);
        let is_said =
            |entry: &Entry| matches!(entry, Entry::LeftOut { name: said, .. } if *said == name);
        if !self.entries.iter().any(is_said) {
            self.entries.push(Entry::LeftOut { name, why });
        }
    }

    fn name_of(&self, path: &PathAccess) -> String {
        let mut name = self.project.name_of(path.typed());
        self.secrets.mask(&mut name);
        clip_to_line(&name, MAX_NAME_CHARS)
    }
}

/// A file's text with plain line ends, and whether that is all of it.
fn read_text(real_path: &Path) -> Result<(String, bool), Why> {
    let file = open_regular(real_path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Why::Missing,
        ErrorKind::Directory | ErrorKind::SpecialFile => Why::NotRegular,
        _ => Why::Unreadable,
    })?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES as u64).read_to_end(&mut bytes).map_err(|_| Why::Unreadable)?;
    let Kind::Text { encoding, .. } = sniff(&bytes) else { return Err(Why::NotText) };
    let text = encoding.decode(&bytes).replace("\r\n", "\n");
    let text = text.trim_start_matches('\n').trim_end();
    Ok((text.to_owned(), bytes.len() < MAX_FILE_BYTES))
}
