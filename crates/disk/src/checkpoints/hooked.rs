//! What hooks do to the files that their call has just written, as a formatter does.

use std::path::PathBuf;
use std::sync::Arc;

use toolyard_core::SessionState;
use toolyard_core::support::lock;
use toolyard_journal::Stamp;

use super::Checkpoints;
use super::author::{Author, Lineage};
use super::change::{Change, Observed};
use super::commands::Claim;
use super::node::{Found, Node};
use super::room::Keeper;
use crate::dir::Attributes;
use crate::whole::read_whole;
use crate::{FilesRead, Fingerprint};

/// As much as one patch can write.
const MAX_BYTES: usize = 256 << 20;

/// Files as a tool has left them. Making it and ending it block on the file system.
#[derive(Debug)]
pub struct BeforeHooks {
    checkpoints: Arc<Checkpoints>,
    files: Vec<(PathBuf, Stamp, Vec<u8>)>,
    _claim: Option<Claim>,
}

/// A file whose content a hook has changed.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rewritten {
    /// Its real path.
    pub path: PathBuf,
    /// What the tool had written.
    pub old: Vec<u8>,
    /// What it holds now; `None` if it is gone or cannot be read.
    pub new: Option<Vec<u8>>,
}

impl BeforeHooks {
    /// Reads those of the paths that are files.
    pub fn read(real_paths: Vec<PathBuf>, session: &SessionState) -> Self {
        let checkpoints = session.extensions.get_or_default::<Checkpoints>();
        let mut files = Vec::new();
        let mut bytes = 0;
        for path in real_paths {
            if bytes < MAX_BYTES
                && let Some(stamp) = Stamp::at(&path)
                && let Ok(content) = read_whole(&path)
            {
                bytes += content.len();
                files.push((path, stamp, content));
            }
        }
        let claim = checkpoints.claim(files.iter().map(|(path, ..)| path.clone()));
        Self { checkpoints, files, _claim: claim }
    }

    /// Adds what has happened to them since to the call's changes. If the model `will_be_told`, a
    /// file that it knew counts as known in its new state.
    pub fn settle(
        self,
        lineage: &Lineage,
        session: &SessionState,
        will_be_told: bool,
    ) -> Vec<Rewritten> {
        let author = Author::of(lineage);
        let files_read = session.extensions.get_or_default::<FilesRead>();
        let mut keeper = Keeper::new(&session.state_dir, &session.budget);
        let mut rewritten = Vec::new();
        for (path, stamp, old) in self.files {
            let content = Fingerprint::of(&old);
            let was = Node::File { content, attributes: Some(Attributes::in_stamp(&stamp)) };
            let Ok(now) = Found::at(&path) else { continue };
            if now.node == was {
                continue;
            }
            let mut kept = None;
            if now.node.content() != Some(content) {
                kept = keeper.keep(old.clone(), content, &path, &author.call_id);
                let new = read_whole(&path).ok();
                if let Some(new) = &new
                    && will_be_told
                    && files_read.check(&path, content).is_ok()
                {
                    files_read.record(&path, Fingerprint::of(new));
                }
                rewritten.push(Rewritten { path: path.clone(), old, new });
            }
            let in_place = now.stamp.is_some_and(|now| now.is_same_entry(&stamp));
            let observed = Observed { was, became: now.node, kept, in_place, moved_in: false };
            lock(&self.checkpoints.history).add(
                path,
                Change::Observed(Box::new(observed)),
                &author,
            );
        }
        lock(&self.checkpoints.history).make_way(&session.state_dir);
        rewritten
    }
}
