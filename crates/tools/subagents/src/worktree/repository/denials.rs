//! Keeping a worktree from being a way round a deny rule.

use std::path::{MAIN_SEPARATOR, Path};

use toolyard_core::{Access, Context, PathAccess, ToolError, Verdict};

use super::{Repository, failed};
use crate::child::parent_of;

const MAX_RULES: usize = 500;

impl Repository {
    /// A rule with an absolute path does not match a worktree's copy of the file. This gives the
    /// session rules that do, for all worktrees, since one that is kept outlasts its agent.
    pub(crate) async fn extend_denials(&self, cx: &Context) -> Result<(), ToolError> {
        let home = self.home.clone();
        let folder = self.folder();
        cx.blocking(move |cx| {
            let session = parent_of(cx)?;
            let policy = cx.policy();
            let limits = policy.path_limits();
            let kinds = [
                ("Read", limits.unreadable, Access::Read as fn(PathAccess) -> Access),
                ("Edit", limits.read_only, Access::Write),
            ];
            let mut rules = Vec::new();
            for (kind, paths, access) in kinds {
                let is_denied = |path: &Path| {
                    let mut path = PathAccess::file(path);
                    path.resolve(&home, None);
                    policy.check(&access(path)) == Verdict::Deny
                };
                for path in paths.iter().filter(|path| !path.starts_with(&folder)) {
                    let Ok(within) = path.strip_prefix(&home) else { continue };
                    // `dir/**` denies what is in a folder, and not the folder.
                    let is_covered = |path: &Path| is_denied(path) || is_denied(&path.join("any"));
                    if is_covered(path) && !is_covered(&folder.join("any").join(within)) {
                        rules.push(format!("{kind}(//{}/*/{})", pattern(&folder), pattern(within)));
                    }
                }
            }
            if rules.len() > MAX_RULES {
                return Err(failed(format!(
                    "it would copy over {MAX_RULES} paths that rules deny"
                )));
            }
            rules.iter().try_for_each(|rule| {
                session.add_rule(Verdict::Deny, rule).map(drop).map_err(failed)
            })
        })
        .await
    }
}

/// A pattern that matches the path, with `?` for each character that might mean something else.
fn pattern(path: &Path) -> String {
    let plain = |c: char| match c {
        MAIN_SEPARATOR => '/',
        _ if c.is_alphanumeric() || "._-".contains(c) => c,
        _ => '?',
    };
    path.to_string_lossy().trim_start_matches(MAIN_SEPARATOR).chars().map(plain).collect()
}
