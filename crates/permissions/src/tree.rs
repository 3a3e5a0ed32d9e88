//! Looking inside a tree for what path rules match.

use std::collections::{HashSet, VecDeque};
use std::fs::FileType;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use toolyard_core::{Access, Extent, PathAccess};

use crate::lookup::Lookup;
use crate::pattern::Spelling;
use crate::rules::Entry;
use crate::scope::{PathUse, is_known, spellings};
use crate::worktrees;

/// A walk gives up after this many entries.
const MAX_ENTRIES: usize = if cfg!(test) { 10 } else { 200_000 };

/// How a walk goes on from an entry.
pub(crate) enum Step {
    Skip,
    Enter,
}

/// A bounded walk, shallowest entries first. It follows no link.
pub(crate) struct Walk {
    entries_left: usize,
}

impl Walk {
    pub(crate) fn new() -> Self {
        Self { entries_left: MAX_ENTRIES }
    }

    /// Visits what is beneath `root`. It breaks with `None` if there is too much.
    pub(crate) fn beneath<T>(
        &mut self,
        root: &Path,
        mut visit: impl FnMut(&Path, FileType) -> ControlFlow<T, Step>,
    ) -> ControlFlow<Option<T>> {
        let mut folders = VecDeque::from([root.to_owned()]);
        while let Some(folder) = folders.pop_front() {
            // What this process cannot list, the tool cannot walk either.
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let Some(left) = self.entries_left.checked_sub(1) else {
                    return ControlFlow::Break(None);
                };
                self.entries_left = left;
                let (path, Ok(file_type)) = (entry.path(), entry.file_type()) else { continue };
                if let Step::Enter = visit(&path, file_type).map_break(Some)?
                    && file_type.is_dir()
                {
                    folders.push_back(path);
                }
            }
        }
        ControlFlow::Continue(())
    }
}

/// A rule that could match something in `folder`. It touches no file.
pub(crate) fn suspect<'a>(rules: Lookup<'a>, usage: PathUse, folder: &Path) -> Option<&'a Entry> {
    rules.path_rules(usage).next()?;
    let reaching = |folder: &Path| {
        let folder = Spelling::of(folder);
        let names: Vec<_> = folder.names().collect();
        rules.path_rules(usage).find_map(|each| each.reach.find(&names, rules.scope))
    };
    let reaching_a_copy = || match folder.parent() {
        Some(checkout) if worktrees::is_agent_folder(folder) => reaching(checkout),
        _ => None,
    };
    reaching(folder)
        .or_else(reaching_a_copy)
        .or_else(|| worktrees::originals(folder).find_map(|original| reaching(&original)))
}

/// A rule that matches something in a tree or, if the tree is too large to tell, might.
#[derive(Clone, Copy)]
pub(crate) struct Sighting<'a> {
    pub(crate) entry: &'a Entry,
    pub(crate) is_certain: bool,
}

/// A search that a call needs, because it takes a whole tree that a rule reaches into.
pub(crate) struct TreeSearch<'a> {
    rules: Lookup<'a>,
    usage: PathUse,
    tree: &'a PathAccess,
    suspect: &'a Entry,
}

impl<'a> TreeSearch<'a> {
    /// Touches no file.
    pub(crate) fn new(rules: Lookup<'a>, access: &'a Access) -> Option<Self> {
        let (usage, tree) =
            PathUse::of(access).filter(|_| !rules.scope.permissions.is_elsewhere)?;
        let is_filtered = tree.is_filtered() && usage == PathUse::Read;
        if tree.extent() != Extent::Tree || is_filtered || !is_known(tree) {
            return None;
        }
        let suspect = spellings(tree).find_map(|folder| suspect(rules, usage, folder))?;
        Some(Self { rules, usage, tree, suspect })
    }

    pub(crate) fn run(self) -> Option<Sighting<'a>> {
        let typed = self.tree.typed();
        let real = self.tree.resolved();
        let matching = |path: &Path, is_dir| self.rules.path(self.usage, path, is_dir, false);
        let is_worth_entering = |path: &Path| suspect(self.rules, self.usage, path).is_some();
        let mut walk = Walk::new();
        let mut roots = vec![real.to_owned()];
        let mut seen = HashSet::<PathBuf>::new();
        while let Some(root) = roots.pop() {
            let outcome = walk.beneath(&root, |path, file_type| {
                let as_typed = path
                    .strip_prefix(real)
                    .ok()
                    .filter(|_| typed != real)
                    .map(|rest| typed.join(rest));
                // Some readers follow links, as `grep -R` does.
                let follows = file_type.is_symlink() && self.usage == PathUse::Read;
                let target = follows.then(|| path.canonicalize().ok()).flatten();
                let is_dir = file_type.is_dir() || target.as_deref().is_some_and(Path::is_dir);
                let mut places =
                    [Some(path), as_typed.as_deref(), target.as_deref()].into_iter().flatten();
                if let Some(entry) = places.clone().find_map(|place| matching(place, is_dir)) {
                    return ControlFlow::Break(entry);
                }
                if !is_dir || !places.any(is_worth_entering) {
                    return ControlFlow::Continue(Step::Skip);
                }
                roots.extend(
                    target
                        .clone()
                        .filter(|target| !target.starts_with(real) && seen.insert(target.clone())),
                );
                ControlFlow::Continue(Step::Enter)
            });
            if let ControlFlow::Break(found) = outcome {
                return Some(Sighting {
                    entry: found.unwrap_or(self.suspect),
                    is_certain: found.is_some(),
                });
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use toolyard_core::{Directories, Prepared, Verdict};

    use super::*;
    use crate::{Permissions, RuleSet, Source, Subject, ToolName};

    #[test]
    fn a_tree_too_large_to_check_asks_and_leaves_the_sandbox_limits_incomplete() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let mut rules = RuleSet::default();
        rules.add(Verdict::Deny, "Read(*.pem)", &Source::User.into()).unwrap();
        let mut session = Permissions::new(Directories::new(&root));
        session.rules.push(Arc::new(rules));
        let tool = ToolName::new("Bash");
        let prepared = Prepared::new([Access::Read(PathAccess::tree(&root))]);
        let subject = Subject::new(&tool, &serde_json::Value::Null, &prepared);
        let outcome = || {
            (
                session.decide(&subject).verdict,
                session.policy(tool.clone(), &[]).path_limits().incomplete,
            )
        };

        for n in 0..MAX_ENTRIES {
            std::fs::write(root.join(n.to_string()), "").unwrap();
        }
        assert_eq!(outcome(), (Verdict::Allow, false));
        std::fs::write(root.join("one more"), "").unwrap();
        assert_eq!(outcome(), (Verdict::Ask, true));
    }
}
