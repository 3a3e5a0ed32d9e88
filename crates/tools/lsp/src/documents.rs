//! Keeping a server's view of the files in step with the disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;
use toolyard_core::{Context, ToolError};

use crate::confinement::Hold;
use crate::connection::{Connection, Published};
use crate::source::{self, uri_of};
use crate::tree::{Change, Snapshot};
use crate::{LanguageServer, checkout, report};

const MAX_OPEN: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Document {
    pub(crate) path: PathBuf,
    pub(crate) text: Arc<str>,
}

/// What a server has been told.
#[derive(Debug, Clone, Default)]
pub(crate) struct Documents {
    /// The one last asked about comes first.
    open: Vec<Document>,
    pub(crate) tree: Arc<Snapshot>,
    last_version: u64,
}

/// What it should be told next.
pub(crate) struct Update {
    open: Vec<Document>,
    tree: Snapshot,
    changes: Vec<(PathBuf, Change)>,
    /// Source code has changed, so what the server knows of any open file may be stale.
    sources_changed: bool,
}

impl Documents {
    /// Blocks on the file system.
    pub(crate) fn new(root: &Path, cx: &Context) -> Result<Self, ToolError> {
        Ok(Self { tree: Snapshot::take(root, cx)?.into(), ..Self::default() })
    }

    pub(crate) fn is_untouched(&self) -> bool {
        self.open.is_empty()
    }

    /// Looks at the disk before a question about `subject`. Blocks on the file system.
    pub(crate) fn survey(
        &self,
        subject: Document,
        root: &Path,
        config: &LanguageServer,
        hold: &Hold,
        cx: &Context,
    ) -> Result<Update, ToolError> {
        let tree = Snapshot::take(root, cx)?;
        let changes = tree.changes_since(&self.tree);
        let edited = || changes.iter().map(|(path, _)| path).filter(|path| config.serves(path));

        // Edited files are opened too, since some servers index only those afresh.
        let mut open = vec![subject];
        for path in edited().chain(self.open.iter().map(|document| &document.path)) {
            let is_wanted = open.len() < MAX_OPEN
                && open.iter().all(|document| document.path != *path)
                && !report::is_hidden(path, cx)
                && !hold.hides(path)
                // A worktree may lie inside the root, and is no part of this project.
                && checkout::other_than(root, path).is_none();
            if is_wanted && let Ok(text) = source::read(path) {
                open.push(Document { path: path.clone(), text: text.into() });
            }
        }
        let differs = |old: &Document| open.iter().any(|new| new.path == old.path && new != old);
        let sources_changed = edited().next().is_some() || self.open.iter().any(differs);
        Ok(Update { open, tree, changes, sources_changed })
    }

    /// Tells the server, and returns the files that it must parse again.
    pub(crate) fn apply(
        &mut self,
        update: Update,
        config: &LanguageServer,
        connection: &Connection,
    ) -> Vec<PathBuf> {
        // Opening a file again is the one sure way to have what it includes read again.
        let stays = |document: &Document| {
            !update.sources_changed
                && self.open.contains(document)
                && update.open.contains(document)
        };
        for Document { path, .. } in self.open.iter().filter(|document| !stays(document)) {
            connection.news().send_modify(|news| drop(news.diagnostics.remove(path)));
            connection
                .notify("textDocument/didClose", json!({"textDocument": {"uri": uri_of(path)}}));
        }
        if !update.changes.is_empty() {
            let changes: Vec<_> = (update.changes.iter())
                .map(|(path, change)| json!({"uri": uri_of(path), "type": *change as u8}))
                .collect();
            connection.notify("workspace/didChangeWatchedFiles", json!({"changes": changes}));
        }
        let mut opened = Vec::new();
        let version = self.last_version + 1;
        // The subject goes last, so that it is parsed against the others' new text.
        for Document { path, text } in update.open.iter().rev().filter(|document| !stays(document))
        {
            connection.news().send_modify(|news| {
                news.diagnostics.insert(path.clone(), Published { version, items: None });
            });
            let uri = uri_of(path);
            let language = config.language_of(path);
            let item =
                json!({"uri": uri, "languageId": language, "version": version, "text": **text});
            connection.notify("textDocument/didOpen", json!({"textDocument": item}));
            opened.push(path.clone());
        }
        *self = Self { open: update.open, tree: update.tree.into(), last_version: version };
        opened
    }
}
