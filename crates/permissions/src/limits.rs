//! Turns the path rules into concrete paths for a sandbox.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use toolyard_core::{PathLimits, Verdict};

use crate::lookup::Lookup;
use crate::pattern::real;
use crate::rules::{Entry, kind};
use crate::scope::PathUse;
use crate::tree::{Step, Walk, suspect};
use crate::worktrees::Worktrees;
use crate::{Permissions, Source, protected};

pub(crate) fn path_limits(permissions: &Permissions) -> PathLimits {
    let mut limits = PathLimits::default();
    if permissions.is_elsewhere {
        limits.incomplete = true;
        limits.credentials = permissions.credentials.first().cloned();
        return limits;
    }
    for scope in permissions.scopes() {
        let denials = scope.rules(Verdict::Deny);
        let folders = || permissions.directories.iter().map(Path::to_owned);
        if denials.exact_name(kind::READ).is_some() {
            limits.unreadable.extend(folders());
        }
        if denials.exact_name(kind::EDIT).is_some() {
            limits.read_only.extend(folders());
        }
        Expansion::new(denials, &mut limits).run();
    }

    limits.credentials = permissions.credentials.first().cloned();

    let directories = &permissions.directories;
    let home = permissions.home.as_deref();
    let home_inside = home.filter(|home| directories.contains(home));
    for folder in directories.iter().chain(home_inside) {
        protected::list_in(folder, Some(folder) == home, &mut limits.read_only);
    }
    for folder in directories.iter() {
        // Committing in a subfolder needs the repository above it.
        let mut above = folder.ancestors().skip(1);
        if let Some(checkout) = above.find(|each| each.join(".git/HEAD").exists()) {
            protected::list_git(checkout, &mut limits.read_only);
        }
    }
    if permissions.project_dir != directories.cwd {
        // A worktree shares the hooks and configuration of the repository that it came from.
        protected::list_git(&permissions.project_dir, &mut limits.read_only);
    }

    keep_outermost(&mut limits.unreadable);
    keep_outermost(&mut limits.read_only);
    limits
}

/// The search for what one session's deny rules match.
struct Expansion<'a> {
    denials: Lookup<'a>,
    limits: &'a mut PathLimits,
    /// Folders already listed as read-only, as they were reached.
    closed: HashSet<PathBuf>,
}

impl<'a> Expansion<'a> {
    fn new(denials: Lookup<'a>, limits: &'a mut PathLimits) -> Self {
        Self { denials, limits, closed: HashSet::new() }
    }

    fn run(mut self) {
        let scope = self.denials.scope;
        let worktrees = std::cell::LazyCell::new(|| Worktrees::around(scope));
        let mut starts = BTreeSet::new();
        for rules in self.denials.path_rules(PathUse::Change) {
            for rule in rules.patterns.iter() {
                let is_exempted = rules.exemptions_from(rule).next().is_some();
                let mut own_starts = rule.pattern.starts(scope);
                for start in own_starts.clone() {
                    own_starts.extend(worktrees.copies(&start));
                }
                // These are listed even if they do not exist, so that they cannot be created.
                for path in own_starts.iter().chain(&rule.pattern.top_level(scope)) {
                    self.visit(path, Some(&rule.entry), true, !is_exempted);
                }
                if is_exempted || !rule.pattern.is_fixed() {
                    starts.extend(own_starts);
                }
            }
        }
        self.walk(starts);
    }

    /// A stranger's rule must not make anything appear outside the project.
    fn may_cause_a_placeholder(&self, rule: &Entry, path: &Path) -> bool {
        let permissions = self.denials.scope.permissions;
        let is_a_projects = matches!(rule.origin.source, Source::Project | Source::Local);
        if !is_a_projects || permissions.trusts_project || path.exists() {
            return true;
        }
        let path = real(path);
        path.starts_with(&permissions.project_dir) || path.starts_with(&permissions.directories.cwd)
    }

    /// Each start has a walk of its own, so that a large tree cannot use up another rule's.
    fn walk(&mut self, mut starts: BTreeSet<PathBuf>) {
        for folder in self.denials.scope.permissions.directories.iter() {
            if folder.ancestors().any(|above| starts.contains(above)) {
                starts.insert(folder.to_owned());
            }
        }
        let takes_whole_folders =
            self.denials.path_rules(PathUse::Change).all(|rules| rules.exemptions.is_empty());
        for start in &starts {
            let outcome = Walk::new().beneath(start, |path, file_type| {
                let is_dir = file_type.is_dir() || file_type.is_symlink() && path.is_dir();
                let still_sought = self.visit(path, None, is_dir, is_dir && takes_whole_folders);
                let enters = is_dir
                    && !starts.contains(path)
                    && still_sought
                        .is_some_and(|usage| suspect(self.denials, usage, path).is_some());
                ControlFlow::<(), _>::Continue(if enters { Step::Enter } else { Step::Skip })
            });
            self.limits.incomplete |= outcome.is_break();
        }
    }

    /// Lists a path if a rule matches it, and says whose rules could still matter beneath it.
    /// `named_by` is the rule that led to the path, if no walk did.
    fn visit(
        &mut self,
        path: &Path,
        named_by: Option<&Entry>,
        is_dir: bool,
        as_contents: bool,
    ) -> Option<PathUse> {
        let denial = |usage| self.denials.path(usage, path, is_dir, as_contents);
        let Some(matching) = denial(PathUse::Change) else { return Some(PathUse::Change) };
        if denial(PathUse::Read).is_some() {
            self.limits.unreadable.push(real(path));
            return None;
        }
        if !self.may_cause_a_placeholder(named_by.unwrap_or(matching), path) {
            self.limits.unheld.push(real(path));
            return None;
        }
        if !path.parent().is_some_and(|parent| self.closed.contains(parent)) {
            self.limits.read_only.push(real(path));
        }
        if is_dir {
            self.closed.insert(path.to_owned());
        }
        Some(PathUse::Read)
    }
}

fn keep_outermost(paths: &mut Vec<PathBuf>) {
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use toolyard_core::Directories;

    use super::*;
    use crate::RuleSet;

    #[test]
    fn a_large_tree_leaves_other_rules_their_search() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        for folder in ["work", "z/keys"] {
            std::fs::create_dir_all(root.join(folder)).unwrap();
        }
        std::fs::write(root.join("z/keys/a.pem"), "").unwrap();
        for number in 0..20 {
            std::fs::write(root.join(format!("work/{number}")), "").unwrap();
        }
        let mut rules = RuleSet::default();
        for pattern in ["**/.env", "z/keys/*.pem"] {
            let rule = format!("Read(/{}/{pattern})", root.display());
            rules.add(Verdict::Deny, &rule, &Source::User.into()).unwrap();
        }
        let mut session = Permissions::new(Directories::new(root.join("work")));
        session.rules.push(Arc::new(rules));
        let limits = path_limits(&session);
        assert!(limits.incomplete);
        assert!(limits.unreadable.contains(&root.join("z/keys/a.pem")), "{limits:?}");
    }
}
