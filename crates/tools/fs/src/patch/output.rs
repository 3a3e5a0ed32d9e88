//! What a patch did, for the model and for the host.

use std::path::Path;

use serde::Serialize;
use toolyard_core::support::diff;
use toolyard_core::{Context, Preview};

use super::plan::FileChange;
use crate::change::headline;
use crate::target;

/// What ApplyPatch did. As JSON: `files`, each with `file_path`, `action` (`created`, `updated`,
/// `moved` or `deleted`), `moved_from`, `lines_added`, `lines_removed`, `diff` (unified; a long one
/// is cut, and a deleted file has none) and `notes`.
#[derive(Clone, Debug, Serialize)]
pub struct ApplyPatchOutput {
    files: Vec<PatchedFile>,
}

#[derive(Clone, Debug, Serialize)]
struct PatchedFile {
    file_path: String,
    action: Action,
    moved_from: Option<String>,
    lines_added: usize,
    lines_removed: usize,
    diff: String,
    notes: Vec<String>,
    #[serde(skip)]
    headline: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Created,
    Updated,
    Moved,
    Deleted,
}

impl ApplyPatchOutput {
    pub(super) fn new(changes: &[FileChange], cx: &Context) -> Self {
        Self { files: changes.iter().map(|change| PatchedFile::new(change, cx)).collect() }
    }

    /// The model wrote the patch, so it sees a diff only where there is something to check.
    pub(super) fn for_model(&self) -> String {
        self.text(|file| !file.notes.is_empty())
    }

    pub(super) fn for_person(&self) -> String {
        self.text(|_| true)
    }

    fn text(&self, shows_diff: impl Fn(&PatchedFile) -> bool) -> String {
        let mut lines = Vec::new();
        for file in &self.files {
            lines.push(file.headline.as_str());
            lines.extend(file.notes.iter().map(String::as_str));
            if shows_diff(file) && file.action != Action::Created && !file.diff.is_empty() {
                lines.push(&file.diff);
            }
        }
        lines.join("\n")
    }
}

impl PatchedFile {
    fn new(change: &FileChange, cx: &Context) -> Self {
        let Preview { path, old, new, moved_from, .. } = &change.preview;
        let mut diff = diff::Bounded::between(
            old.as_deref().unwrap_or(""),
            new.as_deref().unwrap_or(""),
            cx.cancellation(),
        );
        let shown = target::shown(path, cx);
        let (action, headline) = match (old.as_deref(), new.as_deref(), moved_from) {
            (_, None, _) => (Action::Deleted, format!("Deleted {shown}.")),
            (None, Some(new), _) => (Action::Created, headline(&shown, None, new, &diff)),
            (.., Some(from)) => {
                let from = target::shown(from, cx);
                let counts = format!("(+{} -{})", diff.added, diff.removed);
                (Action::Moved, format!("Moved {from} to {shown} {counts}."))
            }
            (old, Some(new), None) => (Action::Updated, headline(&shown, old, new, &diff)),
        };
        if action == Action::Deleted {
            // Deleting a file needs no permission to read it.
            diff.text.clear();
        }
        let text_of = |path: &Path| path.display().to_string();
        Self {
            file_path: text_of(path),
            action,
            moved_from: moved_from.as_deref().map(text_of),
            lines_added: diff.added,
            lines_removed: diff.removed,
            diff: diff.text,
            notes: change.notes.clone(),
            headline,
        }
    }
}
