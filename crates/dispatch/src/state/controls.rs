//! What can change while a session lives: its mode, rules, hooks and directories.

use std::sync::Arc;

use toolyard_core::{Mode, Verdict};
use toolyard_hooks::Hooks;
use toolyard_permissions::{Origin, Permissions, RuleSet, Source};

use crate::error::SetupError;

#[derive(Debug)]
pub(crate) struct Controls {
    /// A sub-agent's permissions leave out its parent's rules. Those can change at any moment, so
    /// they are added for each decision.
    pub(super) own: Arc<Permissions>,
    /// `None` while a sub-agent follows its parent's mode.
    pub(super) mode: Option<Mode>,
    pub(crate) mode_before_plan: Option<Mode>,
    /// How many of the rule sets were there from the start.
    fixed_sets: usize,
    /// Rules that were added during the conversation.
    pub(crate) remembered: Vec<(Verdict, String)>,
    /// Allow rules that last until the model has answered the user.
    pub(super) granted: Vec<String>,
    /// Those of `granted` that came from a remote workspace.
    granted_by_workspace: Vec<String>,
    /// Lasting allow rules that came from a remote workspace.
    pub(crate) allowed_by_workspace: Vec<String>,
    /// Deny rules that last until the user's next message.
    pub(crate) denied_for_now: Vec<String>,
    /// Hooks that were added during the conversation.
    pub(crate) added_hooks: Hooks,
    /// `own` came from a host, and has its parents in it already.
    is_from_host: bool,
}

impl Controls {
    pub(crate) fn new(own: Permissions, mode: Option<Mode>) -> Self {
        Self {
            fixed_sets: own.rules.len(),
            own: Arc::new(own),
            mode,
            mode_before_plan: None,
            remembered: Vec::new(),
            granted: Vec::new(),
            granted_by_workspace: Vec::new(),
            allowed_by_workspace: Vec::new(),
            denied_for_now: Vec::new(),
            added_hooks: Hooks::default(),
            is_from_host: false,
        }
    }

    /// In a worker, takes the permissions of the host's session.
    pub(crate) fn replace_with(&mut self, hosts: Permissions) {
        self.own = Arc::new(hosts);
        self.is_from_host = true;
    }

    /// A set whose rules look at no file of the wrong machine.
    pub(super) fn empty_set(&self) -> RuleSet {
        if self.own.is_elsewhere { RuleSet::elsewhere() } else { RuleSet::default() }
    }

    pub(crate) fn with_parent(&self, parent: Option<Arc<Permissions>>) -> Arc<Permissions> {
        let Some(parent) = parent.filter(|_| !self.is_from_host) else { return self.own.clone() };
        let mut permissions = Permissions::clone(&self.own);
        permissions.rules.splice(0..0, parent.rules.iter().cloned());
        permissions.mode = self.mode.unwrap_or(parent.mode);
        permissions.parent = Some(parent);
        Arc::new(permissions)
    }

    /// Deny and ask rules also bind where their links lead, which takes a look at the disk. Allow
    /// rules do not, so an approval costs nothing here.
    pub(super) fn follow_links(&mut self, changed: Verdict) {
        if changed != Verdict::Allow {
            Arc::make_mut(&mut self.own).follow_links();
        }
    }

    /// Adds allow rules that count only for a remote workspace's tools. Unless they are `lasting`,
    /// they end with the other grants.
    pub(crate) fn allow_far_tools(
        &mut self,
        rules: &[String],
        lasting: bool,
    ) -> Result<(), SetupError> {
        for rule in rules {
            RuleSet::from_workspace().add(Verdict::Allow, rule, &Origin::new(Source::Skill))?;
        }
        for rule in rules {
            if lasting && !self.allowed_by_workspace.contains(rule) {
                self.allowed_by_workspace.push(rule.clone());
            } else if !lasting && !self.granted.contains(rule) {
                self.granted.push(rule.clone());
                self.granted_by_workspace.push(rule.clone());
            }
        }
        self.recompile()
    }

    pub(crate) fn recompile(&mut self) -> Result<(), SetupError> {
        let mut rules = self.empty_set();
        for (verdict, rule) in &self.remembered {
            rules.add(*verdict, rule, &Origin::new(Source::Conversation))?;
        }
        self.granted_by_workspace.retain(|rule| self.granted.contains(rule));
        let mut grants = self.empty_set();
        let mut for_far_tools = RuleSet::from_workspace();
        for rule in &self.granted {
            let is_far = self.granted_by_workspace.contains(rule);
            let set = if is_far { &mut for_far_tools } else { &mut grants };
            set.add(Verdict::Allow, rule, &Origin::new(Source::Skill))?;
        }
        for rule in &self.allowed_by_workspace {
            for_far_tools.add(Verdict::Allow, rule, &Origin::new(Source::Skill))?;
        }
        for rule in &self.denied_for_now {
            rules.add(Verdict::Deny, rule, &Origin::new(Source::Skill))?;
        }
        let sets = &mut Arc::make_mut(&mut self.own).rules;
        sets.truncate(self.fixed_sets);
        sets.push(Arc::new(rules));
        for set in [grants, for_far_tools] {
            if !set.is_empty() {
                sets.push(Arc::new(set));
            }
        }
        Ok(())
    }
}
