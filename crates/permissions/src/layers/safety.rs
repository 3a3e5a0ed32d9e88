//! The checks that no rule, hook or mode can lift.

use std::path::Path;

use toolyard_core::{Access, Confinement, Mode, Verdict};

use super::Review;
use super::wording::{Action, Cited, sentence};
use crate::pattern::{Spelling, same_but_for_case};
use crate::protected::is_protected;
use crate::scope::{PathUse, is_known, spellings};
use crate::tree::TreeSearch;
use crate::{Decision, Layer};

impl<'a> Review<'a> {
    pub(super) fn credentials(self) -> Option<Decision> {
        let own = self.scope.permissions;
        let access = self.subject.find(|access| {
            spellings(access.path()?).any(|path| own.is_a_credential(path)).then_some(access)
        })?;
        let reason = sentence(format!(
            "{} reaches the user's tokens, which no tool may read or change; the user manages \
             them with `toolyard login` and `toolyard logout`",
            Action(access, self.subject.tool)
        ));
        Some(Decision::new(Layer::Safety, Verdict::Deny, reason))
    }

    /// A tree that would take the folder of tokens with it. A sandbox hides that folder, but one
    /// that holds only in part may fail to.
    pub(super) fn tree_around_credentials(self) -> Option<&'a Access> {
        let own = self.scope.permissions;
        let tree = self.subject.find(|access| own.takes_in_credentials(access).then_some(access));
        tree.filter(|_| !self.subject.all_commands(|run| run.confinement == Confinement::Full))
    }

    fn might_take_credentials(self) -> Option<Decision> {
        let tree =
            self.tree_around_credentials().filter(|_| self.scope.permissions.has_credentials())?;
        let action = Action(tree, self.subject.tool);
        let reason = sentence(format!("{action} takes in the user's tokens; name a narrower path"));
        Some(Decision::new(Layer::Safety, Verdict::Ask, reason))
    }

    pub(super) fn confinement(self) -> Option<Decision> {
        let roots = self.scope.permissions.confined_to.as_ref()?;
        let (access, fault) = self.subject.find(|access| {
            let fault = match (access, PathUse::of(access)) {
                (Access::Run(run), _) if run.confinement == Confinement::None => {
                    "would not be sandboxed"
                }
                (_, Some((_, path))) if !is_known(path) => {
                    (!self.subject.is_sandboxed()).then_some("might reach outside")?
                }
                (_, Some((usage, path))) => {
                    let is_outside =
                        self.scope.is_out_of_bounds(path.resolved(), usage == PathUse::Read);
                    is_outside.then_some("reaches outside")?
                }
                (Access::Unknown, _) => {
                    let vouched_for = &self.scope.permissions.stay_confined;
                    let mut names = self.subject.tool.names().chain(self.subject.tool.servers());
                    let is_trusted = names.any(|name| vouched_for.iter().any(|each| each == name));
                    (!is_trusted).then_some("does not say what it touches")?
                }
                _ => return None,
            };
            Some((access, fault))
        })?;
        let roots: Vec<_> = roots.iter().map(|root| root.to_string_lossy()).collect();
        let roots = if roots.is_empty() { "no folder at all".to_owned() } else { roots.join(", ") };
        let action = Action(access, self.subject.tool);
        let reason = format!("This session is confined to {roots}, and {action} {fault}.");
        Some(Decision::new(Layer::Safety, Verdict::Deny, reason))
    }

    pub(super) fn safety_checks(self) -> Option<Decision> {
        let found = (self.subject.find(|access| self.dangerous_change(access)))
            .or_else(|| self.subject.find(|access| self.might_evade_a_rule(access)))
            .or_else(|| self.might_take_credentials());
        found.map(Decision::for_a_person)
    }

    fn dangerous_change(self, access: &Access) -> Option<Decision> {
        let (PathUse::Change, path) = PathUse::of(access)? else { return None };
        let holds_a_home = || is_known(path) && spellings(path).any(|each| self.holds_a_home(each));
        let is_top_level = || {
            is_known(path) && spellings(path).any(|each| Spelling::of(each).names().count() <= 1)
        };
        let danger = if matches!(access, Access::Remove(_)) && (holds_a_home() || is_top_level()) {
            "could take away a working directory, the home folder or a part of the system"
        } else if spellings(path).any(is_protected) {
            "changes a protected path, which holds settings or code that runs by itself"
        } else {
            return None;
        };
        let reason = sentence(format!("{} {danger}", Action(access, self.subject.tool)));
        Some(Decision::new(Layer::Safety, Verdict::Ask, reason))
    }

    /// Whether `path` is the user's home or one of the session's directories, or lies above one.
    pub(super) fn holds_a_home(self, path: &Path) -> bool {
        let own = self.scope.permissions;
        let path = Spelling::of(path);
        let others = [Some(self.scope.caller_cwd), Some(&*own.project_dir), own.home.as_deref()];
        own.directories.iter().chain(others.into_iter().flatten()).any(|home| {
            let home = Spelling::of(home);
            let mut names = home.names();
            path.names()
                .all(|name| names.next().is_some_and(|other| same_but_for_case(name, other)))
        })
    }

    fn might_evade_a_rule(self, access: &Access) -> Option<Decision> {
        let denials = self.scope.rules(Verdict::Deny);
        if let Some(search) = TreeSearch::new(denials, access) {
            return Some(self.tree_decision(Layer::Safety, access, search.run()?));
        }
        let entry = denials.might_hide_from(access).or_else(|| {
            let heeds_asks = self.mode() != Mode::BypassPermissions;
            self.scope.rules(Verdict::Ask).might_hide_from(access).filter(|_| heeds_asks)
        })?;
        let reason = format!(
            "It is not clear from the text what {} comes to, so it cannot be checked against rules \
             such as the {}. Spell it out if you can.",
            Action(access, self.subject.tool),
            Cited(entry)
        );
        Some(Decision::new(Layer::Safety, Verdict::Ask, reason).by_rule(entry))
    }
}
