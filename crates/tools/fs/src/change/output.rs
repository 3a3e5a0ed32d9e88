//! What the model and the host are told about a change.

use std::path::Path;

use serde::Serialize;
use toolyard_core::Context;
use toolyard_core::support::diff;

use super::Plan;
use crate::target;
use crate::text::counted;

/// What Edit, Write, NotebookEdit or [`Edit::apply`](crate::Edit::apply) did. As JSON: `file_path`,
/// `created`, `lines_added`, `lines_removed`, `diff` (unified; a long one is cut) and `notes`. After
/// a removal it also has `removed`, and no lines are shown or counted.
#[derive(Clone, Debug, Serialize)]
pub struct ChangeOutput {
    file_path: String,
    created: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    removed: bool,
    lines_added: usize,
    lines_removed: usize,
    diff: String,
    notes: Vec<String>,
    #[serde(skip)]
    headline: String,
}

impl ChangeOutput {
    pub(super) fn written(path: &Path, plan: &Plan, cx: &Context) -> Self {
        let old = plan.old_text.as_deref().unwrap_or_default();
        let diff = diff::Bounded::between(old, &plan.text, cx.cancellation());
        let headline =
            headline(&target::shown(path, cx), plan.old_text.as_deref(), &plan.text, &diff);
        Self {
            file_path: path.display().to_string(),
            created: plan.old_text.is_none(),
            removed: false,
            lines_added: diff.added,
            lines_removed: diff.removed,
            diff: diff.text,
            notes: plan.notes.clone(),
            headline,
        }
    }

    /// It says nothing of the content, since removing a file needs no permission to read it.
    pub(super) fn removed(path: &Path, cx: &Context) -> Self {
        Self {
            file_path: path.display().to_string(),
            created: false,
            removed: true,
            lines_added: 0,
            lines_removed: 0,
            diff: String::new(),
            notes: Vec::new(),
            headline: format!("Removed {}.", target::shown(path, cx)),
        }
    }

    pub(crate) fn summary(&self) -> String {
        let mut text = self.headline.clone();
        for note in &self.notes {
            text.push(' ');
            text.push_str(note);
        }
        text
    }

    pub(crate) fn with_diff(&self) -> String {
        if self.created || self.diff.is_empty() {
            return self.summary();
        }
        format!("{}\n{}", self.summary(), self.diff)
    }
}

/// One sentence about a file that was given the text `new`. `old` is `None` if it was created.
pub(crate) fn headline(shown: &str, old: Option<&str>, new: &str, diff: &diff::Bounded) -> String {
    match old {
        None => format!("Created {shown} ({}).", counted(diff.added, "line")),
        Some(old) if old == new => format!("{shown} already has this content."),
        Some(_) => format!("Updated {shown} (+{} -{}).", diff.added, diff.removed),
    }
}
