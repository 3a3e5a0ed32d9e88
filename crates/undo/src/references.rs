//! Where a repository's `HEAD`, branches and stash are. Undo only says that they have moved.

use std::collections::BTreeMap;
use std::path::Path;

use gix::ObjectId;
use toolyard_disk::observer::read_whole;

/// A remark names so many branches, and counts the rest.
const MAX_NAMED: usize = 10;

#[derive(PartialEq)]
pub(crate) enum References {
    Known {
        /// The commit and the branch, in words.
        head: String,
        branch: Option<String>,
        /// Those of the branches and of the stash, by name.
        commits: BTreeMap<String, ObjectId>,
    },
    /// The library cannot read a reftable. This list of the tables changes with any reference.
    InTables(Vec<u8>),
}

impl References {
    pub(crate) fn of(git: &gix::Repository) -> Option<Self> {
        if let Ok(list) = git.git_dir().join("reftable/tables.list").canonicalize() {
            return read_whole(&list).ok().map(Self::InTables);
        }
        let head = git.head().ok()?;
        let branch = head.referent_name().map(|name| name.shorten().to_string());
        let commit = head.id().map_or_else(|| "no commit".into(), |id| id.to_string());
        let head = branch.as_ref().map_or(commit.clone(), |branch| format!("{commit} ({branch})"));

        let all = git.references().ok()?;
        let stash = git.try_find_reference("refs/stash").ok().flatten();
        let found = all.local_branches().into_iter().flatten().flatten().chain(stash);
        let commits = found
            .filter_map(|it| Some((it.name().shorten().to_string(), it.try_id()?.detach())))
            .collect();
        Some(Self::Known { head, branch, commits })
    }

    /// Sentences on what has moved or gone since, with the old commits.
    pub(crate) fn remarks(&self, later: &Self, work_tree: &Path) -> Vec<String> {
        let place = work_tree.display();
        let (
            Self::Known { head, branch, commits },
            Self::Known { head: new_head, commits: new, .. },
        ) = (self, later)
        else {
            return Vec::from_iter((self != later).then(|| {
                format!(
                    "Git's references in {place} changed. Undo does not move HEAD back; if it has \
                     moved, `git reflog` shows the old commit."
                )
            }));
        };
        let mut remarks = Vec::new();
        if head != new_head {
            remarks.push(format!(
                "Git's HEAD in {place} moved from {head} to {new_head}. Undo does not move it back."
            ));
        }
        // The old commit of the branch that was checked out has just been given.
        let others = commits.iter().filter(|(name, _)| Some(*name) != branch.as_ref());
        let moved = others.filter(|(name, commit)| new.get(*name) != Some(commit));
        let mut moved: Vec<_> =
            moved.map(|(name, commit)| format!("{name} was {commit}")).collect();
        if moved.len() > MAX_NAMED {
            let rest = moved.drain(MAX_NAMED..).count();
            moved.push(format!("and {rest} more"));
        }
        if !moved.is_empty() {
            remarks.push(format!(
                "Git references in {place} moved or were removed, and undo does not put them back: {}.",
                moved.join(", ")
            ));
        }
        remarks
    }
}
