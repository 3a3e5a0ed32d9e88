//! All the working directories that a session and its sub-agents have had.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use toolyard_core::StateDir;
use toolyard_disk::observer::{Audience, Observer};
use toolyard_journal::Stamp;

use crate::copies::Copies;
use crate::scope::is_never_entered;
use crate::tree::Tree;

pub(crate) struct Trees {
    /// One may lie beneath another, which then does not follow its files.
    trees: Vec<Tree>,
    copies: Copies,
}

impl Trees {
    pub(crate) fn new(budget: u64) -> Self {
        Self { trees: Vec::new(), copies: Copies::new(budget) }
    }

    /// What the tree at `root` must not enter.
    fn left_out_of(&self, root: &Path, left_out: &[PathBuf]) -> Vec<PathBuf> {
        let other_roots = self.trees.iter().map(|tree| &tree.root).filter(|other| *other != root);
        left_out.iter().chain(other_roots).cloned().collect()
    }
}

impl Observer for Trees {
    fn cover(&mut self, directories: &[PathBuf], left_out: &[PathBuf], state_dir: &StateDir) {
        // First, since the state folder may lie in a working directory.
        self.copies.open_in(state_dir);
        self.copies.measure_disk();
        // Such as the worktree of a sub-agent that has finished.
        self.trees.retain(|tree| !tree.is_gone() || directories.contains(&tree.root));
        let mut outermost_first = Vec::from_iter(directories);
        outermost_first.sort();
        for directory in outermost_first {
            let is_covered = |tree: &Tree| tree.root == *directory || tree.follows(directory);
            if !is_never_entered(directory) && !self.trees.iter().any(is_covered) {
                let left_out = self.left_out_of(directory, left_out);
                self.trees.push(Tree::open(directory, left_out, &mut self.copies));
            }
        }
        for index in 0..self.trees.len() {
            let left_out = self.left_out_of(&self.trees[index].root, left_out);
            self.trees[index].leave_out(left_out);
        }
    }

    fn look(&mut self, audience: &mut dyn Audience) {
        self.copies.measure_disk();
        let changes: Vec<_> = self.trees.iter_mut().map(Tree::changes).collect();
        let earlier = changes.iter().flatten().filter_map(|change| change.before);
        let earlier: HashMap<_, _> = earlier.map(|stamp| (stamp.inode, stamp)).collect();
        let was_followed =
            |stamp: &Stamp| earlier.get(&stamp.inode).is_some_and(|it| it.is_same_entry(stamp));
        for (tree, changes) in self.trees.iter_mut().zip(changes) {
            tree.report(changes, &was_followed, &mut self.copies, audience);
        }
    }

    fn unkept_at(&self, path: &Path) -> Option<PathBuf> {
        let around = self.trees.iter().filter(|tree| path.starts_with(&tree.root));
        match around.max_by_key(|tree| tree.root.as_os_str().len()) {
            Some(tree) => tree.unkept_at(path),
            None => Some(path.to_owned()),
        }
    }
}
