//! One working directory: what has changed in it, and what was there before.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use toolyard_disk::observer::{Audience, Entry, Holds, Sighting};
use toolyard_journal::{Change, Detail, Journal, Kind, Stamp};

use crate::copies::Copies;
use crate::holdings::Holdings;
use crate::scope::Scope;

const CHANGED_INSIDE: &str =
    "was not taken back: something in it changed, and no copy is kept of a large ignored folder.";
const CLOSED: &str = "may not be as it was inside: the call changed something there and then took \
                      away the permission to look.";
const BEYOND_LIMIT: &str = "was not watched, so any change in it stays: its working directory has \
                            more than 500,000 files, or 200 levels of folders. Other folders there \
                            may be left out too.";
/// The sandbox marks with this mode what it puts in the place of a protected path that is missing.
const PLACEHOLDER_MODE: u32 = 0o1700;

pub(crate) struct Tree {
    pub(crate) root: PathBuf,
    journal: Journal,
    scope: Scope,
    holdings: Holdings,
    /// The folders whose entries are not followed one by one.
    opaque: HashSet<PathBuf>,
}

impl Tree {
    pub(crate) fn open(root: &Path, left_out: Vec<PathBuf>, copies: &mut Copies) -> Self {
        let mut scope = Scope::new(root, left_out);
        let journal = Journal::open(root, &mut |folder| scope.detail(folder));
        let mut opaque = HashSet::new();
        let mut entries = Vec::new();
        for (path, stamp) in journal.entries() {
            if stamp.kind != Kind::Folder {
                entries.push((path, stamp));
            } else if journal.detail(&path) != Detail::Files {
                opaque.insert(path);
            }
        }
        entries.retain(|(path, _)| !is_among(path, &scope.left_out));
        let mut holdings = Holdings::default();
        holdings.fill(root, entries, &mut scope, copies);
        Self { root: root.to_owned(), journal, scope, holdings, opaque }
    }

    pub(crate) fn leave_out(&mut self, paths: Vec<PathBuf>) {
        self.scope.left_out = paths;
    }

    pub(crate) fn follows(&self, folder: &Path) -> bool {
        self.journal.detail(folder) == Detail::Files
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.journal.stamp(&self.root).is_none()
    }

    /// The changes that [`report`](Self::report) must be given next.
    pub(crate) fn changes(&mut self) -> Vec<Change> {
        let mut changes = self.journal.changes(&mut |folder| self.scope.detail(folder));
        changes.retain(|change| !is_among(&change.path, &self.scope.left_out));
        changes
    }

    /// `was_followed` says whether an entry was in any working directory before.
    pub(crate) fn report(
        &mut self,
        mut changes: Vec<Change>,
        was_followed: &dyn Fn(&Stamp) -> bool,
        copies: &mut Copies,
        audience: &mut dyn Audience,
    ) {
        let outgrown = self.scope.take_outgrown(changes.iter().map(|change| change.path.as_path()));
        let is_outgrown = |path: &Path| path.ancestors().any(|folder| outgrown.contains(folder));
        changes.retain(|change| change.before.is_some() || !is_outgrown(&change.path));
        // If there is not room for all the old content, what git has too is what goes without.
        changes.sort_by_cached_key(|change| self.holdings.is_borrowed(&change.path));
        for change in changes {
            self.report_one(change, was_followed, copies, audience);
        }

        if !outgrown.is_empty() {
            for (path, _) in self.journal.entries().filter(|(path, _)| is_outgrown(path)) {
                self.holdings.release(&path, copies);
            }
        }
        for folder in outgrown {
            self.journal.reduce_to_outline(&folder);
            tell(audience, &folder, Sighting::Uncovered(CHANGED_INSIDE.into()));
            self.opaque.insert(folder);
        }
        if let Some(folder) = self.journal.beyond_limit().next() {
            tell(audience, folder, Sighting::Uncovered(BEYOND_LIMIT.into()));
        }
        for repository in &mut self.scope.repositories {
            for remark in repository.remarks() {
                // The top of the repository may lie above the working directory.
                let is_inside = repository.work_tree.starts_with(&self.root);
                let place = if is_inside { &repository.work_tree } else { &self.root };
                tell(audience, &place.join(".git"), Sighting::Remark(remark));
            }
        }
    }

    fn report_one(
        &mut self,
        Change { path, before, after, is_inside, .. }: Change,
        was_followed: &dyn Fn(&Stamp) -> bool,
        copies: &mut Copies,
        audience: &mut dyn Audience,
    ) {
        let is_wanted = audience.wants(&path);
        let was_opaque = self.opaque.remove(&path);
        let (old, old_content) = match before {
            Some(stamp) if stamp.kind == Kind::Folder && !was_opaque => (Holds::Entries, None),
            Some(_) if is_wanted => self.holdings.fetch(&path, &self.scope, copies),
            _ => (Holds::Unknown, None),
        };
        self.holdings.release(&path, copies);
        let new = self.take_in(&path, after, copies);

        if is_wanted {
            let entry = |stamp: Option<Stamp>, holds| {
                Some(Entry {
                    stamp: stamp.filter(|it| it.mode & 0o1777 != PLACEHOLDER_MODE)?,
                    holds,
                })
            };
            let sighting = Sighting::Changed {
                before: entry(before, old),
                old_content,
                after: entry(after, new),
                was_followed: after.as_ref().is_some_and(was_followed),
            };
            audience.hear(&path, sighting);
            if is_inside {
                let words = if was_opaque { CHANGED_INSIDE } else { CLOSED };
                audience.hear(&path, Sighting::Uncovered(words.into()));
            }
        }
    }

    fn take_in(&mut self, path: &Path, stamp: Option<Stamp>, copies: &mut Copies) -> Holds {
        let Some(stamp) = stamp else {
            self.scope.forget(path);
            return Holds::Unknown;
        };
        if path.ends_with(".git")
            && let Some(work_tree) = path.parent()
        {
            self.scope.add_repository(work_tree);
        }
        if stamp.kind != Kind::Folder {
            return self.holdings.take_in(path, &stamp, &mut self.scope, copies);
        }
        if self.follows(path) {
            return Holds::Entries;
        }
        self.opaque.insert(path.to_owned());
        Holds::Unknown
    }

    pub(crate) fn unkept_at(&self, path: &Path) -> Option<PathBuf> {
        if path.ancestors().any(|folder| self.opaque.contains(folder)) {
            return Some(path.to_owned());
        }
        let is_unkept = |path: &Path, stamp: Stamp| match stamp.kind {
            Kind::Folder => self.opaque.contains(path),
            _ => !self.holdings.has(path),
        };
        let stamp = self.journal.stamp(path)?;
        if stamp.kind != Kind::Folder {
            return is_unkept(path, stamp).then(|| path.to_owned());
        }
        let beneath = self.journal.entries().filter(|(entry, _)| entry.starts_with(path));
        beneath.filter(|(entry, stamp)| is_unkept(entry, *stamp)).map(|(entry, _)| entry).min()
    }
}

fn is_among(path: &Path, paths: &[PathBuf]) -> bool {
    paths.iter().any(|other| other.as_os_str() == path.as_os_str())
}

fn tell(audience: &mut dyn Audience, path: &Path, sighting: Sighting) {
    if audience.wants(path) {
        audience.hear(path, sighting);
    }
}
