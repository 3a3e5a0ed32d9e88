//! Gives a forced undo checkpoints of its own.

use std::path::Path;

use toolyard_core::SessionState;
use toolyard_core::support::lock;

use super::ForcedUndo;
use super::plan::Plan;
use crate::Fingerprint;
use crate::checkpoints::Checkpoints;
use crate::checkpoints::author::{Author, Lineage};
use crate::checkpoints::change::{Change, Observed};
use crate::checkpoints::node::{Found, Node};
use crate::checkpoints::room::Keeper;
use crate::checkpoints::unfinished::UnderWay;
use crate::error::{Error, ErrorKind, Fault};
use crate::whole::read_if_unchanged;

pub(super) struct Forcing<'a> {
    checkpoints: &'a Checkpoints,
    author: Author,
    mark: u64,
    keeper: Keeper<'a>,
    /// After a kill, this is what leads to the content that was overwritten.
    under_way: Option<UnderWay>,
}

impl<'a> Forcing<'a> {
    pub(super) fn begin(checkpoints: &'a Checkpoints, to: u64, session: &'a SessionState) -> Self {
        let mark = checkpoints.mark();
        let mut author = Author::of(&Lineage::default().leading_to(&format!("undo-{mark}"), mark));
        author.origin.forced_to = Some(to);
        Self {
            checkpoints,
            under_way: UnderWay::begin(&[], &session.state_dir, &author.call_id).ok(),
            author,
            mark,
            keeper: Keeper::new(&session.state_dir, &session.budget),
        }
    }

    pub(super) fn finish(self) -> ForcedUndo {
        ForcedUndo { mark: self.mark, call_id: self.author.call_id }
    }

    /// Keeps what the plan will overwrite, and returns the mark of its checkpoint.
    ///
    /// # Errors
    /// If that cannot be kept.
    pub(super) fn record(&mut self, plan: &Plan) -> Result<u64, Error> {
        let path = plan.chain.path;
        let now = &plan.chain.now;
        let mut was = now.node.clone();
        let mut kept = None;
        if let Some(stamp) = now.stamp.filter(|_| plan.is_moved_away) {
            was = Node::unkept(&stamp);
        } else if plan.replaces_content() && !now.node.is_folder() {
            kept = now.node.content().and_then(|fingerprint| {
                let content = read_if_unchanged(path, fingerprint)?;
                self.keeper.keep(content, fingerprint, path, &self.author.call_id)
            });
            if kept.is_none() && !matches!(now.node, Node::Absent | Node::Link(_)) {
                let words = "was left as it is, because a forced undo must keep what it overwrites, \
                             and could not. Move it away, then undo again.";
                return Err(Fault::Worded(ErrorKind::NotKept, words).at(path));
            }
        }
        let became = plan.target.node.clone();
        let observed = Observed { was, became, kept, in_place: true, moved_in: false };
        Ok(self.add(path, Change::Observed(Box::new(observed))))
    }

    pub(super) fn record_move(&mut self, from: &Path, to: &Path, content: Fingerprint) {
        self.add(to, Change::Moved { moved_from: from.to_owned(), content, created_parents: 0 });
    }

    fn add(&mut self, path: &Path, change: Change) -> u64 {
        let checkpoint = lock(&self.checkpoints.history).add(path.to_owned(), change, &self.author);
        if let Some(under_way) = &mut self.under_way {
            under_way.add(&checkpoint);
        }
        checkpoint.mark
    }

    /// Drops the checkpoint of a plan that failed, unless the path has changed even so.
    pub(super) fn withdraw(&mut self, mark: Option<u64>, plan: &Plan) {
        let is_as_it_was =
            Found::at(plan.chain.path).is_ok_and(|now| now.agrees_with(&plan.chain.now.node));
        if let Some(mark) = mark.filter(|_| is_as_it_was)
            && let Some(mut checkpoint) = lock(&self.checkpoints.history).remove(mark)
            && let Some(stored) = checkpoint.change.stored_mut()
        {
            stored.discard();
        }
    }
}
