//! Turns the path rules into concrete paths for a sandbox.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use toolyard_core::{PathLimits, Verdict};

use crate::lookup::Lookup;
use crate::pattern::real;
use crate::rules::kind;
use crate::scope::PathUse;
use crate::tree::{Step, Walk, suspect};
use crate::worktrees::Worktrees;
use crate::{Permissions, protected};

pub(crate) fn path_limits(permissions: &Permissions) -> PathLimits {
    let mut limits = PathLimits::default();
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
        let mut starts = Vec::new();
        for rules in self.denials.path_rules(PathUse::Change) {
            for rule in rules.patterns.iter() {
                let is_exempted = rules.exemptions_from(rule).next().is_some();
                let mut own_starts = rule.pattern.starts(scope);
                for start in own_starts.clone() {
                    own_starts.extend(worktrees.copies(&start));
                }
                // These are listed even if they do not exist, so that they cannot be created.
                for path in own_starts.iter().chain(&rule.pattern.top_level(scope)) {
                    self.visit(path, true, !is_exempted);
                }
                if is_exempted || !rule.pattern.is_fixed() {
                    starts.extend(own_starts);
                }
            }
        }
        // A start beneath another is reached from there, unless the way leads through a link.
        starts.sort();
        starts.dedup_by(|inner, outer| {
            inner == outer || inner.starts_with(&*outer) && real(inner) == *inner
        });
        self.walk(&starts);
    }

    fn walk(&mut self, starts: &[PathBuf]) {
        // Working directories first, in case a pattern such as `//**/x` uses up the walk.
        let is_beneath_a_start = |folder: &&Path| {
            starts.iter().any(|start| folder.starts_with(start) && start != folder)
        };
        let directories = &self.denials.scope.permissions.directories;
        let first: Vec<_> = directories.iter().filter(is_beneath_a_start).collect();
        let takes_whole_folders =
            self.denials.path_rules(PathUse::Change).all(|rules| rules.exemptions.is_empty());
        let mut walk = Walk::new();
        for start in first.iter().copied().chain(starts.iter().map(PathBuf::as_path)) {
            let outcome = walk.beneath(start, |path, file_type| {
                let is_dir = file_type.is_dir() || file_type.is_symlink() && path.is_dir();
                let still_sought = self.visit(path, is_dir, is_dir && takes_whole_folders);
                let enters = is_dir
                    && !first.contains(&path)
                    && still_sought
                        .is_some_and(|usage| suspect(self.denials, usage, path).is_some());
                ControlFlow::<(), _>::Continue(if enters { Step::Enter } else { Step::Skip })
            });
            self.limits.incomplete |= outcome.is_break();
        }
    }

    /// Lists a path if a rule matches it, and says whose rules could still matter beneath it.
    fn visit(&mut self, path: &Path, is_dir: bool, as_contents: bool) -> Option<PathUse> {
        let denies = |usage| self.denials.path(usage, path, is_dir, as_contents).is_some();
        if !denies(PathUse::Change) {
            return Some(PathUse::Change);
        }
        if denies(PathUse::Read) {
            self.limits.unreadable.push(real(path));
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
