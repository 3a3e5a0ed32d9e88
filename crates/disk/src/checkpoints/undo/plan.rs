//! Works out what each path is to become, before anything is written.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::Path;

use super::Undo;
use super::chain::{Chain, Circumstances, Link, Target};
use crate::checkpoints::Checkpoint;
use crate::checkpoints::author::Lineage;
use crate::checkpoints::change::Change;
use crate::checkpoints::node::{Found, Node};
use crate::error::{Error, ErrorKind, Fault};

pub(super) struct Plan<'a> {
    pub(super) chain: Chain<'a>,
    pub(super) target: Target<'a>,
    /// Why the path will not go all the way back.
    pub(super) obstacle: Option<Error>,
    /// What is there now belongs at another path, and will be moved.
    pub(super) is_moved_away: bool,
}

impl Plan<'_> {
    pub(super) fn changes_anything(&self) -> bool {
        self.target.move_from.is_some()
            || !self.chain.now.agrees_with(&self.target.node)
            || self.splits_hard_link()
    }

    /// Whether a command has linked this name to another file. Writing through it would then change
    /// that one, so it must become a file of its own again.
    pub(super) fn splits_hard_link(&self) -> bool {
        let replaced_it =
            |link: &Link| matches!(&link.checkpoint.change, Change::Observed(it) if !it.in_place);
        self.target.node.content().is_some()
            && self.chain.now.stamp.is_some_and(|stamp| stamp.has_other_names)
            && self.chain.links[self.target.first_undone..].iter().any(replaced_it)
    }

    /// Whether what is there now will be gone, and not just get other attributes.
    pub(super) fn replaces_content(&self) -> bool {
        let now = &self.chain.now;
        match &self.target.node {
            Node::File { content, .. } => now.node.content() != Some(*content),
            Node::Folder(_) => !now.node.is_folder(),
            Node::Unkept { .. } => self.target.move_from.is_some(),
            other => now.node != *other,
        }
    }

    /// Nobody asked about such a folder, so nothing is reported of it.
    pub(super) fn is_only_a_parent(&self) -> bool {
        self.chain.links.iter().all(|link| link.is_parent)
    }

    /// Gives the plan up.
    pub(super) fn fail(&mut self, error: Error) {
        self.target = Target {
            node: self.chain.now.node.clone(),
            kept: None,
            move_from: None,
            first_undone: self.chain.links.len(),
        };
        self.obstacle = Some(error);
    }
}

impl Undo<'_> {
    /// Undoes changes among which there is no move by a tool.
    pub(super) fn take_back(&mut self, changes: &[Checkpoint]) {
        let chains = self.chains(changes);
        let mut plans = self.plans(chains);
        super::apply::all(&mut plans, self.forcing.as_mut());
        for plan in plans.into_iter().rev() {
            let undone = &plan.chain.links[plan.target.first_undone..];
            let own = undone.iter().filter(|link| !link.is_parent);
            self.done.extend(own.map(|link| link.checkpoint.mark));
            if !plan.is_only_a_parent()
                && let Some(obstacle) = plan.obstacle
            {
                self.refuse(obstacle);
            }
        }
    }

    /// They are sorted, so a folder comes before what is in it.
    fn chains<'a>(&mut self, changes: &'a [Checkpoint]) -> Vec<Chain<'a>> {
        let mut by_path: BTreeMap<&Path, Vec<Link>> = BTreeMap::new();
        for checkpoint in changes {
            let Some((was, became)) = checkpoint.change.states() else { continue };
            if let Change::Wrote { created_parents, .. } = checkpoint.change {
                for parent in checkpoint.path.ancestors().skip(1).take(created_parents) {
                    let (was, became) = (Node::Absent, Node::Folder(None));
                    let link = Link { checkpoint, was, became, kept: None, is_parent: true };
                    by_path.entry(parent).or_default().push(link);
                }
            }
            // A removal may be half of a move. The other half must stay if this copy is damaged.
            let kept = checkpoint.change.stored().filter(|stored| match became {
                Node::Absent => stored.read(&checkpoint.path).is_ok(),
                _ => !stored.has_expired(),
            });
            let link = Link { checkpoint, was, became, kept, is_parent: false };
            by_path.entry(&checkpoint.path).or_default().push(link);
        }

        let mut chains = Vec::new();
        for (path, links) in by_path {
            if self.stuck.contains(path) {
                continue;
            }
            let should_be_gone = links.last().is_some_and(|link| link.became == Node::Absent);
            match Found::at(path) {
                Ok(now) => chains.push(Chain { path, links, now }),
                Err(error) if should_be_gone && is_beneath_no_folder(&error) => {
                    chains.push(Chain { path, links, now: Found::NOTHING });
                }
                Err(_) if links.iter().all(|link| link.is_parent) => {}
                Err(error) => self.refuse(error),
            }
        }
        chains
    }

    fn plans<'a>(&self, chains: Vec<Chain<'a>>) -> Vec<Plan<'a>> {
        let mut circumstances = Circumstances {
            forced_from: self.forced_from,
            doubtful_jobs: &self.doubtful_jobs,
            movable: HashMap::new(),
            losses: HashMap::new(),
        };
        let mut plans = Vec::new();
        for chain in chains {
            let (target, obstacle) = chain.walk_back(&circumstances);
            plans.push(Plan { chain, target, obstacle, is_moved_away: false });
        }

        // Where each thing without a copy was, which a change has taken from its place.
        let mut missed = HashMap::new();
        for Plan { chain, .. } in &plans {
            for link in &chain.links {
                if let Node::Unkept { identity, .. } = link.was
                    && identity.is_unique()
                {
                    missed.entry(identity).or_insert(chain.path);
                }
            }
        }
        for plan in plans.iter().filter(|plan| plan.replaces_content()) {
            if let Some(identity) = plan.chain.now.identity().filter(|it| missed.contains_key(it)) {
                circumstances.movable.insert(identity, plan.chain.path);
            }
        }
        if !circumstances.movable.is_empty() {
            walk_again(&mut plans, &circumstances);
        }
        circumstances.losses = plans.iter().flat_map(losses).collect();
        if !circumstances.losses.is_empty() {
            walk_again(&mut plans, &circumstances);
        }

        let sources: HashSet<_> =
            plans.iter().filter_map(|it| it.target.move_from.clone()).collect();
        for plan in &mut plans {
            let path = plan.chain.path;
            plan.is_moved_away = sources.contains(path);
            if !plan.is_moved_away
                && plan.replaces_content()
                && let Some(&home) = plan.chain.now.identity().and_then(|it| missed.get(&it))
                && home != path
            {
                let words =
                    format!("was left as it is: it is the only copy of {}.", home.display());
                plan.fail(Fault::Explained(ErrorKind::NotKept, words).at(path));
            }
        }
        plans
    }
}

/// What is going to be moved back to its place is not in doubt, and keeps its plan.
fn walk_again(plans: &mut [Plan], circumstances: &Circumstances) {
    for plan in plans {
        let identity = plan.chain.now.identity();
        if identity.is_none_or(|identity| !circumstances.movable.contains_key(&identity)) {
            (plan.target, plan.obstacle) = plan.chain.walk_back(circumstances);
        }
    }
}

/// The calls that removed content from this path which will not come back for want of a copy.
fn losses<'a>(plan: &Plan<'a>) -> Vec<((&'a str, &'a Lineage), &'a Path)> {
    let is_lost = |link: &&Link| match &link.was {
        _ if link.became != Node::Absent => false,
        Node::File { .. } => link.kept.is_none(),
        Node::Unkept { identity, .. } => identity.is_folder || identity.size > 0,
        _ => false,
    };
    let staying = &plan.chain.links[..plan.target.first_undone];
    staying.iter().filter(is_lost).map(|link| (link.call(), plan.chain.path)).collect()
}

/// Whether one of the path's folders is now a file or a link.
fn is_beneath_no_folder(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|it| it.downcast_ref::<io::Error>());
    error.kind() == ErrorKind::Symlink
        || cause.is_some_and(|cause| cause.kind() == io::ErrorKind::NotADirectory)
}
