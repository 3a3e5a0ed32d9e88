//! Works out what each path is to become, before anything is written.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::Undo;
use super::chain::{Chain, Circumstances, Link, Target};
use super::doubts::Doubts;
use super::folders::Folders;
use crate::checkpoints::Checkpoint;
use crate::checkpoints::change::Change;
use crate::checkpoints::node::{Identity, Node};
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
        self.target = self.chain.as_it_is();
        self.obstacle = Some(error);
    }
}

impl Undo<'_> {
    /// Undoes changes among which there is no move by a tool.
    pub(super) fn take_back(&mut self, changes: &[Checkpoint]) {
        let chains = self.chains(changes);
        let mut plans = self.plans(chains);
        super::apply::all(&mut plans, self.forcing.as_mut());
        self.note_homes(&plans);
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

    /// Notes where the things without a copy have gone that changes had put at other paths.
    fn note_homes(&mut self, plans: &[Plan]) {
        let homes = plans.iter().filter(|plan| plan.target.move_from.is_some());
        let homes: HashMap<_, _> =
            homes.filter_map(|it| Some((it.target.node.identity()?, it.chain.path))).collect();
        for Plan { chain, .. } in plans {
            for identity in chain.links.iter().filter_map(|link| link.became.identity()) {
                if let Some(home) = homes.get(&identity) {
                    self.homes.insert(chain.path.to_owned(), home.to_path_buf());
                }
            }
        }
    }

    fn plans<'a>(&self, chains: Vec<Chain<'a>>) -> Vec<Plan<'a>> {
        let mut circumstances = Circumstances {
            forced_from: self.forced_from,
            doubts: Doubts::new(&self.doubtful_jobs),
            folders: Folders::default(),
            movable: HashMap::new(),
        };
        if let Some((oldest, forgotten)) = self.cut_off {
            circumstances.doubts.add_removal(oldest, forgotten);
        }
        let mut plans = Vec::new();
        for chain in chains {
            let (target, obstacle) = chain.walk_back(&circumstances);
            plans.push(Plan { chain, target, obstacle, is_moved_away: false });
        }

        let missed = missed(&plans);
        for plan in plans.iter().filter(|plan| plan.replaces_content()) {
            if let Some(identity) = plan.chain.now.identity().filter(|it| missed.contains_key(it)) {
                circumstances.movable.insert(identity, plan.chain.path);
            }
        }
        if !circumstances.movable.is_empty() {
            walk_again(&mut plans, &circumstances);
        }
        settle(&mut plans, &mut circumstances);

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
                plan.fail(only_copy(path, home));
            }
        }
        plans
    }
}

pub(super) fn only_copy(path: &Path, home: &Path) -> Error {
    let words = format!("was left as it is: it is the only copy of {}.", home.display());
    Fault::Explained(ErrorKind::NotKept, words).at(path)
}

/// One path that stays can be a reason for another to stay, so this goes on until none is added.
fn settle<'a: 'c, 'c>(plans: &mut [Plan<'a>], circumstances: &mut Circumstances<'c>) {
    let mut earlier = None;
    loop {
        circumstances.folders.learn(plans);
        let staying: usize = plans.iter().map(|plan| plan.target.first_undone).sum();
        let progress = Some((circumstances.folders.count(), staying));
        if progress <= earlier {
            return;
        }
        earlier = progress;
        for plan in plans.iter() {
            circumstances.doubts.add_losses(plan);
        }
        walk_again(plans, circumstances);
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

/// Where each thing without a copy was, which a change has taken from its place.
fn missed<'a>(plans: &[Plan<'a>]) -> HashMap<Identity, &'a Path> {
    let mut missed = HashMap::new();
    for Plan { chain, .. } in plans {
        let identities = chain.links.iter().filter_map(|link| link.was.identity());
        for identity in identities.filter(Identity::is_unique) {
            missed.entry(identity).or_insert(chain.path);
        }
    }
    missed
}
