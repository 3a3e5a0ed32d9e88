//! Changing a live session's mode, rules and directories.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use toolyard_core::support::{lock, spawn_blocking};
use toolyard_core::{BoxError, ContextChange, Directories, Mode, Verdict};
use toolyard_permissions::{Origin, Source};

use super::session::SessionInner;
use crate::error::SetupError;

impl SessionInner {
    /// Checks a rule by itself, so that a bad one never joins the lists.
    fn check(&self, verdict: Verdict, rule: &str) -> Result<Option<String>, SetupError> {
        let mut alone = lock(&self.controls).empty_set();
        Ok(alone.add(verdict, rule, &Origin::new(Source::Conversation))?)
    }

    pub(crate) fn set_mode(&self, mode: Mode) -> Result<(), SetupError> {
        self.runtime.permit_mode(&self.state, mode)?;
        let before = self.permissions().mode;
        let mut controls = lock(&self.controls);
        if mode == Mode::Plan && before != Mode::Plan {
            controls.mode_before_plan = Some(before);
        }
        controls.mode = Some(mode);
        Arc::make_mut(&mut controls.own).mode = mode;
        self.pool_is_stale.fetch_or([before, mode].contains(&Mode::DontAsk), Relaxed);
        Ok(())
    }

    pub(crate) fn remember(
        &self,
        verdict: Verdict,
        rule: &str,
    ) -> Result<Option<String>, SetupError> {
        let warning = self.check(verdict, rule)?;
        let rule = (verdict, rule.to_owned());
        let mut controls = lock(&self.controls);
        if !controls.remembered.contains(&rule) {
            controls.remembered.push(rule);
            controls.recompile()?;
            controls.follow_links(verdict);
            self.pool_is_stale.fetch_or(verdict == Verdict::Deny, Relaxed);
        }
        Ok(warning)
    }

    pub(crate) fn forget_rule(&self, verdict: Verdict, rule: &str) -> bool {
        let mut controls = lock(&self.controls);
        let rule = (verdict, rule.to_owned());
        let found = controls.remembered.iter().position(|other| *other == rule);
        let Some(index) = found else { return false };
        controls.remembered.remove(index);
        self.pool_is_stale.fetch_or(verdict == Verdict::Deny, Relaxed);
        let recompiled = controls.recompile().is_ok();
        controls.follow_links(verdict);
        recompiled
    }

    pub(crate) fn grant(&self, rules: &[String]) -> Result<(), SetupError> {
        for rule in rules {
            self.check(Verdict::Allow, rule)?;
        }
        let mut controls = lock(&self.controls);
        controls.granted.extend_from_slice(rules);
        controls.recompile()
    }

    /// The pool stays as it is, since a change of its definitions would lose the prompt cache.
    pub(crate) fn deny_until_next_message(&self, rules: &[String]) -> Result<(), SetupError> {
        for rule in rules {
            self.check(Verdict::Deny, rule)?;
        }
        let mut controls = lock(&self.controls);
        controls.denied_for_now.extend_from_slice(rules);
        controls.recompile()?;
        controls.follow_links(Verdict::Deny);
        Ok(())
    }

    pub(crate) fn end_denials(&self) {
        let mut controls = lock(&self.controls);
        if !controls.denied_for_now.is_empty() {
            controls.denied_for_now.clear();
            // This cannot fail, because the rules that are left have compiled before.
            let _ = controls.recompile();
            controls.follow_links(Verdict::Deny);
            // A pool that was assembled meanwhile lacks the tools that were denied.
            self.pool_is_stale.store(true, Relaxed);
        }
    }

    pub(crate) fn end_grants(&self) {
        let mut controls = lock(&self.controls);
        if !controls.granted.is_empty() {
            controls.granted.clear();
            // This cannot fail, because the rules that are left have compiled before.
            let _ = controls.recompile();
        }
    }

    pub(crate) fn change_directories(&self, change: impl FnOnce(&mut Directories)) {
        let mut controls = lock(&self.controls);
        let permissions = Arc::make_mut(&mut controls.own);
        let directories = Arc::make_mut(&mut permissions.directories);
        let before = directories.cwd.clone();
        change(directories);
        let cwd = directories.cwd.clone();
        drop(controls);
        if cwd != before {
            self.state.moved_to(&cwd);
            if let Some(far) = &self.far {
                far.directories_changed();
            }
        }
    }

    /// Makes the change that a call asked for.
    pub(crate) async fn apply(self: &Arc<Self>, change: &ContextChange) -> Result<(), BoxError> {
        match change {
            ContextChange::WorkingDirectory(path) => {
                let path = self.directories().cwd.join(path);
                let session = self.clone();
                let real = spawn_blocking(move || session.real_directory(&path)).await??;
                if let Some(roots) = &self.permissions().confined_to
                    && !roots.iter().any(|root| real.starts_with(root))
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
