//! Works out every step of a patch before any is taken.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use toolyard_core::{Context, Preview};
use toolyard_disk::{Fingerprint, Step, Transaction};

use super::section::{Hunk, Section};
use super::tree::{File, Tree};
use super::{ApplyPatchOutput, update};
use crate::change::Plan;
use crate::text::Document;
use crate::{notebook, target, write};

/// The old and the new content of all sections, which is in memory at once.
const MAX_TOTAL_BYTES: usize = 256 << 20;

/// A patch that fits the files as they are.
pub(super) struct PatchPlan {
    pub(super) steps: Vec<Step>,
    pub(super) output: ApplyPatchOutput,
    /// The content that the plan was made from.
    pub(super) seen: Vec<(PathBuf, Fingerprint)>,
    /// The files whose whole content the model will know.
    pub(super) known: Vec<(PathBuf, Fingerprint)>,
}

impl PatchPlan {
    /// Whether the locked files are those that it was made from, and its new names are still free.
    /// Planning again would take as much time and memory once more.
    pub(super) fn still_fits(&self, locked: &Transaction) -> bool {
        let is_same =
            |(path, content): &(PathBuf, Fingerprint)| locked.fingerprint(path) == Some(*content);
        let has_room = |step: &Step| match step {
            Step::Write { old: Some(_), .. } | Step::Remove { .. } => true,
            Step::Write { path, .. } | Step::Move { to: path, .. } => {
                path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
            }
            _ => false,
        };
        self.seen.iter().all(is_same) && self.steps.iter().all(has_room)
    }
}

/// What one section does.
pub(super) struct FileChange {
    pub(super) preview: Preview,
    pub(super) notes: Vec<String>,
}

/// The error is for the model. Blocks on the file system.
pub(super) fn plan(
    sections: &[Section<PathBuf>],
    locked: Option<&Transaction>,
    cx: &Context,
) -> Result<(PatchPlan, Vec<Preview>), String> {
    let mut planner = Planner {
        cx,
        tree: Tree::new(locked, cx),
        steps: Vec::new(),
        changes: Vec::new(),
        deleted: BTreeMap::new(),
        total_bytes: 0,
    };
    for section in sections {
        let (path, outcome) = match section {
            Section::Add { path, text } => (path, planner.add(path, text)),
            Section::Delete { path } => (path, planner.delete(path)),
            Section::Update { path, move_to, hunks } => {
                (path, planner.update(path, move_to.as_deref(), hunks))
            }
        };
        outcome.map_err(|problem| {
            format!("No file was changed, because of {}: {problem}", target::shown(path, cx))
        })?;
    }
    planner.put_off_deletions();
    let Planner { tree, steps, changes, .. } = planner;
    let known = tree.changed.into_iter().filter_map(|(path, file)| {
        file.filter(|file| file.is_known).map(|file| (path, file.fingerprint))
    });
    let known = known.collect();
    // The diffs can take seconds, so they are made while the call can still be cancelled.
    let output = ApplyPatchOutput::new(&changes, cx);
    let previews = changes.into_iter().map(|change| change.preview).collect();
    Ok((PatchPlan { steps, output, seen: tree.seen, known }, previews))
}

struct Planner<'a> {
    cx: &'a Context,
    tree: Tree<'a>,
    steps: Vec<Step>,
    changes: Vec<FileChange>,
    /// Each deleted file whose place nothing has taken.
    deleted: BTreeMap<PathBuf, File>,
    total_bytes: usize,
}

impl Planner<'_> {
    fn add(&mut self, path: &Path, text: &str) -> Result<(), String> {
        self.make_room(path)?;
        // Deleting a file and adding it again is how a patch rewrites one. As with Write, the
        // file keeps its encoding, line endings and mode.
        let old = self.cancel_deletion(path);
        let plan = write::plan(text, path, old.as_ref().map(|file| &*file.bytes), self.cx)?;
        let change = self.write(path, old.as_ref(), plan, true)?;
        self.changes.push(change);
        Ok(())
    }

    fn delete(&mut self, path: &Path) -> Result<(), String> {
        let file = self.read(path)?;
        self.steps.push(Step::remove(path, file.fingerprint));
        let text = Document::text_or_note(&file.bytes, path, self.cx);
        let preview = Preview::new(path, Some(text), None);
        self.changes.push(FileChange { preview, notes: Vec::new() });
        self.tree.changed.insert(path.into(), None);
        self.deleted.insert(path.into(), file);
        Ok(())
    }

    fn update(
        &mut self,
        from: &Path,
        move_to: Option<&Path>,
        hunks: &[Hunk],
    ) -> Result<(), String> {
        let file = self.read(from)?;
        if let Some(to) = move_to {
            // Before the file leaves, since one rename cannot turn its name into a folder.
            self.make_room(to)?;
            self.deleted.remove(to);
            self.steps.push(Step::rename(from, to, file.fingerprint));
            self.tree.changed.insert(from.into(), None);
            self.tree.changed.insert(to.into(), Some(file.clone()));
        }
        let path = move_to.unwrap_or(from);
        let mut change = if hunks.is_empty() {
            let text = Some(Document::text_or_note(&file.bytes, from, self.cx));
            FileChange { preview: Preview::new(path, text.clone(), text), notes: Vec::new() }
        } else {
            let document = Document::decode(&file.bytes, from, self.cx)
                .ok_or("It is not a text file, so it can only be moved or deleted.")?;
            let plan = update::apply(&document, hunks)?;
            notebook::check_still_valid(path, &document.text, &plan.text)?;
            self.write(path, Some(&file), plan, file.is_known)?
        };
        change.preview.moved_from = move_to.map(|_| from.to_owned());
        self.changes.push(change);
        Ok(())
    }

    fn read(&mut self, path: &Path) -> Result<File, String> {
        let file = self.tree.read(path)?;
        self.count(file.bytes.len())?;
        Ok(file)
    }

    fn write(
        &mut self,
        path: &Path,
        old: Option<&File>,
        plan: Plan,
        is_known: bool,
    ) -> Result<FileChange, String> {
        plan.check(self.cx)?;
        self.count(plan.bytes.len())?;
        let file = File::new(&plan.bytes, is_known);
        let old = old.map(|old| old.fingerprint);
        if old != Some(file.fingerprint) {
            self.steps.push(Step::write(path, old, plan.bytes));
        }
        self.tree.changed.insert(path.into(), Some(file));
        let preview = Preview::new(path, plan.old_text, Some(plan.text));
        Ok(FileChange { preview, notes: plan.notes })
    }

    fn make_room(&mut self, path: &Path) -> Result<(), String> {
        let folders = self.tree.make_room(path)?;
        self.steps.extend(folders.into_iter().map(Step::remove_folder));
        // If a deleted file is a folder of `path`, or lies in a folder at `path`, its deletion
        // makes the room. So that deletion can no longer be cancelled or put off.
        self.deleted
            .retain(|gone, _| gone == path || !(path.starts_with(gone) || gone.starts_with(path)));
        Ok(())
    }

    /// Takes a file's deletion out of the plan, and returns the file.
    fn cancel_deletion(&mut self, path: &Path) -> Option<File> {
        let file = self.deleted.remove(path)?;
        take_deletion(&mut self.steps, path);
        self.changes.remove(self.changes.iter().rposition(|it| it.preview.path == path)?);
        Some(file)
    }

    /// Deletions that make no room go last, so that a failure or a kill seldom comes after one. A
    /// file that is restored has lost its hard links.
    fn put_off_deletions(&mut self) {
        for path in self.deleted.keys() {
            let deletion = take_deletion(&mut self.steps, path);
            self.steps.extend(deletion);
        }
    }

    fn count(&mut self, bytes: usize) -> Result<(), String> {
        self.total_bytes += bytes;
        if self.total_bytes > MAX_TOTAL_BYTES {
            return Err("With it, the old and new files are over the limit of 256 MiB in all. \
                        Send several patches."
                .to_owned());
        }
        Ok(())
    }
}

fn take_deletion(steps: &mut Vec<Step>, path: &Path) -> Option<Step> {
    let is_it = |step: &Step| matches!(step, Step::Remove { path: it, .. } if it == path);
    Some(steps.remove(steps.iter().rposition(is_it)?))
}
