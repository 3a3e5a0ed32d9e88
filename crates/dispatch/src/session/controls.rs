//! What can change while a session lives: its mode, rules and directories.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use toolyard_core::support::lock;
use toolyard_core::{BoxError, ContextChange, Directories, Mode, Verdict};
use toolyard_permissions::{Origin, Permissions, RuleSet, Source};

use super::SessionInner;
use crate::SetupError;
use crate::error::real_directory;

#[derive(Debug)]
pub(super) struct Controls {
    /// For a sub-agent this lacks the parent's part, which can change at any moment.
    own: Arc<Permissions>,
    /// `None` while a sub-agent follows its parent's.
    mode: Option<Mode>,
    pub(super) mode_before_plan: Option<Mode>,
    /// How many of the rule sets were there from the start.
    fixed_sets: usize,
    pub(super) remembered: Vec<(Verdict, String)>,
    granted: Vec<String>,
}

impl Controls {
    pub(super) fn new(own: Permissions, mode: Option<Mode>) -> Self {
        Self {
            fixed_sets: own.rules.len(),
            own: Arc::new(own),
            mode,
            mode_before_plan: None,
            remembered: Vec::new(),
            granted: Vec::new(),
        }
    }

    pub(super) fn with_parent(&self, parent: Option<Arc<Permissions>>) -> Arc<Permissions> {
        let Some(parent) = parent else { return self.own.clone() };
        let mut permissions = Permissions::clone(&self.own);
        permissions.rules.splice(0..0, parent.rules.iter().cloned());
        permissions.mode = self.mode.unwrap_or(parent.mode);
        permissions.parent = Some(parent);
        Arc::new(permissions)
    }

    /// Allow rules follow no links, so an approval touches no file.
    fn follow_links(&mut self, changed: Verdict) {
        if changed != Verdict::Allow {
            Arc::make_mut(&mut self.own).follow_links();
        }
    }

    pub(super) fn recompile(&mut self) -> Result<(), SetupError> {
        let mut rules = RuleSet::default();
        for (verdict, rule) in &self.remembered {
            rules.add(*verdict, rule, &Origin::new(Source::Conversation))?;
        }
        for rule in &self.granted {
            rules.add(Verdict::Allow, rule, &Origin::new(Source::Skill))?;
        }
        let sets = &mut Arc::make_mut(&mut self.own).rules;
        sets.truncate(self.fixed_sets);
        sets.push(Arc::new(rules));
        Ok(())
    }
}

/// Checks a rule by itself, so that a bad one never joins the lists.
fn check(verdict: Verdict, rule: &str) -> Result<Option<String>, SetupError> {
    Ok(RuleSet::default().add(verdict, rule, &Origin::new(Source::Conversation))?)
}

impl SessionInner {
    pub(crate) fn permissions(&self) -> Arc<Permissions> {
        let parent = self.parent.as_ref().map(|parent| parent.permissions());
        lock(&self.controls).with_parent(parent)
    }

    pub(crate) fn directories(&self) -> Arc<Directories> {
        lock(&self.controls).own.directories.clone()
    }

    pub(crate) fn root(&self) -> &Self {
        self.parent.as_deref().map_or(self, Self::root)
    }

    pub(super) fn set_mode(&self, mode: Mode) -> Result<(), SetupError> {
        self.runtime.permit_mode(mode)?;
        let before = self.permissions().mode;
        let mut controls = lock(&self.controls);
        if mode == Mode::Plan && before != Mode::Plan {
            controls.mode_before_plan = Some(before);
        }
        controls.mode = Some(mode);
        Arc::make_mut(&mut controls.own).mode = mode;
        Ok(())
    }

    pub(crate) fn remember(
        &self,
        verdict: Verdict,
        rule: &str,
    ) -> Result<Option<String>, SetupError> {
        let warning = check(verdict, rule)?;
        let (mut controls, rule) = (lock(&self.controls), (verdict, rule.to_owned()));
        if !controls.remembered.contains(&rule) {
            controls.remembered.push(rule);
            controls.recompile()?;
            controls.follow_links(verdict);
            self.pool_is_stale.fetch_or(verdict == Verdict::Deny, Relaxed);
        }
        Ok(warning)
    }

    pub(super) fn forget_rule(&self, verdict: Verdict, rule: &str) -> bool {
        let mut controls = lock(&self.controls);
        let found = controls.remembered.iter().position(|(v, text)| *v == verdict && text == rule);
        let Some(index) = found else { return false };
        controls.remembered.remove(index);
        self.pool_is_stale.fetch_or(verdict == Verdict::Deny, Relaxed);
        let recompiled = controls.recompile().is_ok();
        controls.follow_links(verdict);
        recompiled
    }

    pub(super) fn grant(&self, rules: &[String]) -> Result<(), SetupError> {
        rules.iter().try_for_each(|rule| check(Verdict::Allow, rule).map(drop))?;
        let mut controls = lock(&self.controls);
        controls.granted.extend_from_slice(rules);
        controls.recompile()
    }

    pub(super) fn end_grants(&self) {
        let mut controls = lock(&self.controls);
        if !std::mem::take(&mut controls.granted).is_empty() {
            // What is left has compiled before.
            let _ = controls.recompile();
        }
    }

    pub(super) fn change_directories(&self, change: impl FnOnce(&mut Directories)) {
        change(Arc::make_mut(&mut Arc::make_mut(&mut lock(&self.controls).own).directories));
    }

    /// Makes the change that a call asked for.
    pub(crate) async fn apply(&self, change: &ContextChange) -> Result<(), BoxError> {
        match change {
            ContextChange::WorkingDirectory(path) => {
                let path = self.directories().cwd.join(path);
                let real = tokio::task::spawn_blocking(move || real_directory(&path)).await??;
                let roots = &self.permissions().confined_to;
                if roots.as_ref().is_some_and(|all| !all.iter().any(|root| real.starts_with(root)))
                {
                    return Err("it is outside the folders that this session is confined to".into());
                }
                self.change_directories(|all| all.cwd = real);
            }
            ContextChange::EnterPlanMode => self.set_mode(Mode::Plan)?,
            ContextChange::LeavePlanMode if self.permissions().mode == Mode::Plan => {
                let before = lock(&self.controls).mode_before_plan.take();
                self.set_mode(before.unwrap_or_default())?;
            }
            ContextChange::LeavePlanMode => {}
            ContextChange::Grant(rules) => self.grant(rules)?,
            _ => return Err("this runtime does not know that change".into()),
        }
        Ok(())
    }
}
