//! Turns the path rules into concrete paths for a sandbox.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use toolyard_core::{PathAccess, PathLimits, Verdict};

use crate::lookup::Lookup;
use crate::rules::kind;
use crate::scope::{PathUse, Scope};
use crate::tree::{Step, Walk, reaching_into};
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
        expand(scope, &mut limits);
    }

    let (directories, home) = (&permissions.directories, permissions.home.as_deref());
    let home_inside = home.filter(|home| directories.contains(home));
    for folder in directories.iter().chain(home_inside) {
        protected::list_in(folder, Some(folder) == home, &mut limits.read_only);
    }
    if permissions.project_dir != directories.cwd {
        // A worktree shares the hooks and configuration of the repository that it came from.
        protected::list_git(&permissions.project_dir, &mut limits.read_only);
    }

    keep_outermost(&mut limits.unreadable);
    keep_outermost(&mut limits.read_only);
    limits
}

fn expand(scope: Scope<'_>, limits: &mut PathLimits) {
    let denials = scope.rules(Verdict::Deny);
    let mut globs = Vec::new();
    let mut starts = Vec::new();
    for rules in denials.path_rules(PathUse::Change) {
        for rule in rules.patterns.iter() {
            let is_exempted = rules.exemptions_from(rule).next().is_some();
            // These are listed even if they do not exist, so that they cannot be created.
            for path in rule.pattern.starts(scope).iter().chain(&rule.pattern.top_level(scope)) {
                list_if_matched(denials, path, true, !is_exempted, limits);
            }
            if is_exempted || !rule.pattern.is_fixed() {
                starts.extend(rule.pattern.starts(scope));
                globs.push(rule);
            }
        }
    }

    // A start beneath another is reached from there, unless the way leads through a link.
    starts.sort();
    starts.dedup_by(|inner, outer| {
        inner == outer || inner.starts_with(&*outer) && real(inner) == *inner
    });
    // Working directories first, in case a pattern such as `//**/x` uses up the walk.
    let is_above =
        |folder: &&Path| starts.iter().any(|start| folder.starts_with(start) && start != folder);
    let first: Vec<_> = scope.permissions.directories.iter().filter(is_above).collect();
    let mut walk = Walk::new();
    for start in first.iter().copied().chain(starts.iter().map(PathBuf::as_path)) {
        let outcome = walk.beneath(start, |path, file_type| {
            let is_dir = file_type.is_dir() || file_type.is_symlink() && path.is_dir();
            let is_whole = is_dir
                && denials.path_rules(PathUse::Change).all(|rules| rules.exemptions.is_empty());
            let is_hidden = list_if_matched(denials, path, is_dir, is_whole, limits);
            let enters = is_dir
                && !is_hidden
                && !first.contains(&path)
                && reaching_into(globs.iter().copied(), path, scope).is_some();
            ControlFlow::<(), _>::Continue(if enters { Step::Enter } else { Step::Skip })
        });
        limits.incomplete |= outcome.is_break();
    }
}

/// Lists a path under the rule that matches it, and says whether that made it unreadable.
fn list_if_matched(
    denials: Lookup<'_>,
    path: &Path,
    is_dir: bool,
    as_contents: bool,
    limits: &mut PathLimits,
) -> bool {
    if denials.path(PathUse::Change, path, is_dir, as_contents).is_none() {
        return false;
    }
    let is_hidden = denials.path(PathUse::Read, path, is_dir, as_contents).is_some();
    if is_hidden {
        limits.unreadable.push(real(path));
    } else if !limits.read_only.last().is_some_and(|listed| path.starts_with(listed)) {
        limits.read_only.push(real(path));
    }
    is_hidden
}

fn real(path: &Path) -> PathBuf {
    let mut access = PathAccess::file(path);
    access.resolve(path, None);
    access.resolved().to_owned()
}

fn keep_outermost(paths: &mut Vec<PathBuf>) {
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
}
