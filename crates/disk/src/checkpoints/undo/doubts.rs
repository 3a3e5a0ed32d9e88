//! The changes that only a forced undo takes back, since that might destroy something.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::chain::{Chain, Link};
use super::plan::Plan;
use crate::Fingerprint;
use crate::checkpoints::Checkpoint;
use crate::checkpoints::author::Lineage;
use crate::checkpoints::change::Change;
use crate::checkpoints::node::Node;

/// What has no copy has megabytes as a rule, so a smaller file is no backup or archive of it.
const MIN_BACKUP_BYTES: u64 = 64 << 10;

type Call<'a> = (&'a str, &'a Lineage);

pub(super) struct Doubts<'a> {
    /// Those that have changes from long after their call.
    jobs: &'a BTreeSet<String>,
    /// The calls that removed something which cannot be restored, each with one such path.
    removals: HashMap<Call<'a>, &'a Path>,
    /// The last change that removed or overwrote something which cannot be restored.
    last_loss: Option<&'a Checkpoint>,
    /// Old content that is not going back to its path, such as one that someone has changed since.
    stranded: HashMap<Fingerprint, &'a Path>,
}

impl<'a> Doubts<'a> {
    pub(super) fn new(jobs: &'a BTreeSet<String>) -> Self {
        Self { jobs, removals: HashMap::new(), last_loss: None, stranded: HashMap::new() }
    }

    /// Notes that this change's call may have removed `path` for good.
    pub(super) fn add_removal(&mut self, checkpoint: &'a Checkpoint, path: &'a Path) {
        self.removals.insert(call_of(checkpoint), path);
    }

    /// Notes what a plan will not bring back.
    pub(super) fn add_losses(&mut self, plan: &Plan<'a>) {
        for link in &plan.chain.links[..plan.target.first_undone] {
            let has_no_copy = match &link.was {
                was if was.holds_the_same(&link.became) => false,
                Node::File { content, .. } if *content != Fingerprint::of(b"") => {
                    self.stranded.insert(*content, plan.chain.path);
                    link.kept.is_none()
                }
                Node::Unkept { identity, .. } => identity.is_folder || identity.size > 0,
                _ => false,
            };
            if has_no_copy && link.became == Node::Absent {
                self.add_removal(link.checkpoint, plan.chain.path);
            }
            if has_no_copy && self.last_loss.is_none_or(|last| last.mark < link.checkpoint.mark) {
                self.last_loss = Some(link.checkpoint);
            }
        }
    }

    /// Why only a forced undo may take this link of a chain back.
    pub(super) fn about(&self, link: &Link, chain: &Chain) -> Option<String> {
        let origin = &link.checkpoint.origin;
        if let Some(job) = origin.job.as_ref().filter(|job| self.jobs.contains(*job))
            && origin.is_late
        {
            return Some(format!(
                "it changed while the job {job} ran in the background, and that may have been \
                 someone else's work"
            ));
        }
        if matches!(&link.checkpoint.change, Change::Observed(it) if it.moved_in) {
            return Some("it was moved here from elsewhere, so this may be its only copy".into());
        }
        let lost = self.lost_original(link, chain).filter(|lost| *lost != chain.path)?;
        Some(format!("it may be all that is left of {}, which is not restored", lost.display()))
    }

    /// A path that will not come back, and of which this link may have made a copy.
    fn lost_original(&self, link: &Link, chain: &Chain) -> Option<&'a Path> {
        if let Some(content) = link.became.content().filter(|new| link.was.content() != Some(*new))
            && let Some(home) = self.stranded.get(&content)
        {
            return Some(home);
        }
        if link.was != Node::Absent || link.became.is_folder() {
            return None;
        }
        let call = call_of(link.checkpoint);
        if let Some(removed) = self.removals.get(&call) {
            return Some(removed);
        }
        let loss = self.last_loss?;
        let may_be_backup = link.is_observed()
            && chain.now.stamp.is_some_and(|stamp| stamp.size >= MIN_BACKUP_BYTES)
            && (link.checkpoint.mark < loss.mark || call == call_of(loss));
        may_be_backup.then_some(&loss.path)
    }
}

fn call_of(checkpoint: &Checkpoint) -> Call<'_> {
    (&checkpoint.call_id, &checkpoint.origin.calls)
}
