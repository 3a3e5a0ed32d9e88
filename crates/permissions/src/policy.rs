use std::path::{Path, PathBuf};

use serde_json::Value;
use toolyard_core::{Access, Mode, Opinion, PathLimits, Policy, Verdict};

use crate::rules::kind;
use crate::scope::{PathUse, spellings};
use crate::{Permissions, Subject, ToolName};

/// A running call's view of its session's permissions.
pub(crate) struct CallPolicy {
    permissions: Permissions,
    tool: ToolName,
    /// A bare `Read` rule denies every file.
    hides_all: bool,
    /// Without a `Read` deny rule or confinement, there is no need to look at a path.
    hides_any: bool,
    /// There is a `Read` ask rule with a pattern.
    asks_any: bool,
    /// What the call reads that such a rule matches, and that somebody has therefore approved.
    asked_for: Vec<PathBuf>,
}

impl CallPolicy {
    pub(crate) fn new(permissions: Permissions, tool: ToolName, approved: &[Access]) -> Self {
        let denials = || permissions.scopes().map(|scope| scope.rules(Verdict::Deny));
        let hides_all = denials().any(|rules| rules.exact_name(kind::READ).is_some());
        let hides_any = denials().any(|rules| rules.path_rules(PathUse::Read).next().is_some())
            || permissions.lineage().any(|each| each.confined_to.is_some());
        let asks = || permissions.scopes().map(|scope| scope.rules(Verdict::Ask));
        let asks_any = asks().any(|rules| rules.path_rules(PathUse::Read).next().is_some());
        let was_asked = |access: &&Access| {
            matches!(access, Access::Read(_))
                && asks().any(|rules| rules.access(access, &tool).is_some())
        };
        let asked = approved.iter().filter(was_asked).filter_map(Access::path);
        let asked_for = asked.flat_map(spellings).map(Path::to_owned).collect();
        Self { permissions, tool, hides_all, hides_any, asks_any, asked_for }
    }

    fn verdict(&self, access: &Access, tool_opinion: Opinion) -> Verdict {
        let read_only = *access != Access::Unknown;
        let mut subject =
            Subject::touching(&self.tool, &Value::Null, std::slice::from_ref(access), read_only);
        subject.tool_opinion = tool_opinion;
        self.permissions.decide(&subject).verdict
    }

    /// A walk cannot stop to ask, so it leaves out what an ask rule matches.
    fn lacks_approval(&self, path: &Path, is_dir: bool) -> bool {
        self.asks_any
            && !self.asked_for.iter().any(|asked| path.starts_with(asked))
            && self.permissions.scopes().any(|scope| {
                scope.rules(Verdict::Ask).path(PathUse::Read, path, is_dir, false).is_some()
            })
    }
}

impl Policy for CallPolicy {
    fn mode(&self) -> Mode {
        if self.permissions.any_in_mode(Mode::Plan) { Mode::Plan } else { self.permissions.mode }
    }

    fn check(&self, access: &Access) -> Verdict {
        self.verdict(access, Opinion::none())
    }

    fn check_vouched(&self, access: &Access) -> Verdict {
        self.verdict(access, Opinion::allow(""))
    }

    fn hides(&self, path: &Path, is_dir: bool) -> bool {
        self.hides_all
            || self.permissions.is_a_credential(path)
            || self.lacks_approval(path, is_dir)
            || self.hides_any
                && self.permissions.scopes().any(|scope| {
                    scope.is_out_of_bounds(path, true)
                        || scope
                            .rules(Verdict::Deny)
                            .path(PathUse::Read, path, is_dir, false)
                            .is_some()
                })
    }

    fn allow_rule_names_host(&self, host: &str) -> bool {
        self.permissions
            .scopes()
            .all(|scope| scope.rules(Verdict::Allow).host(host, true).is_some())
    }

    fn path_limits(&self) -> PathLimits {
        crate::limits::path_limits(&self.permissions)
    }

    fn confined_to(&self) -> Option<Vec<PathBuf>> {
        let all_roots = self.permissions.lineage().filter_map(|each| each.confined_to.clone());
        all_roots.reduce(|ours, theirs| {
            let is_within = |root: &&PathBuf, roots: &[PathBuf]| {
                roots.iter().any(|each| root.starts_with(each))
            };
            let shared = ours.iter().filter(|root| is_within(root, &theirs));
            let narrower =
                theirs.iter().filter(|root| is_within(root, &ours) && !ours.contains(root));
            shared.chain(narrower).cloned().collect()
        })
    }

    fn trusts_project(&self) -> bool {
        self.permissions.lineage().all(|each| each.trusts_project)
    }
}
