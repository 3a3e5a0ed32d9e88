//! The collection.

use std::fmt;
use std::sync::Arc;

use crate::external::External;
use crate::{Hook, HookOptions, Occasion};

/// Any number of hooks. It is cheap to clone; adding to a clone leaves the original alone.
#[derive(Clone, Default)]
pub struct Hooks(pub(crate) Arc<Vec<Entry>>);

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) handler: Handler,
    pub(crate) options: HookOptions,
    pub(crate) may_allow: bool,
}

#[derive(Clone)]
pub(crate) enum Handler {
    InProcess(Arc<dyn Hook>),
    External(Arc<External>),
}

impl Hooks {
    /// Adds a hook for every tool and event.
    pub fn add(&mut self, hook: impl Hook) {
        self.add_with(hook, HookOptions::default());
    }

    /// Adds a hook with a matcher, a timeout, or denial on failure.
    pub fn add_with(&mut self, hook: impl Hook, options: HookOptions) {
        self.push(Handler::InProcess(Arc::new(hook)), options);
    }

    /// Adds all the hooks of another collection.
    pub fn extend(&mut self, other: &Self) {
        Arc::make_mut(&mut self.0).extend(other.0.iter().cloned());
    }

    /// The same hooks, but an allow from one of them counts for nothing. It suits a sub-agent's
    /// own, which must not let it do more than its parent.
    #[must_use]
    pub fn never_allowing(mut self) -> Self {
        for entry in Arc::make_mut(&mut self.0) {
            entry.may_allow = false;
        }
        self
    }

    /// How many hooks there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds those hooks of another collection that have not been added from it before.
    #[doc(hidden)] // For toolyard-dispatch.
    pub fn extend_once(&mut self, other: &Self) {
        let is_new = |entry: &&Entry| !self.0.iter().any(|own| own.handler.is(&entry.handler));
        let new: Vec<Entry> = other.0.iter().filter(is_new).cloned().collect();
        Arc::make_mut(&mut self.0).extend(new);
    }

    /// A line for each hook that was read from a file.
    #[doc(hidden)] // For `toolyard doctor`.
    pub fn list(&self) -> Vec<String> {
        let mut listed = Vec::new();
        for Entry { handler, options, .. } in self.0.iter() {
            if let Handler::External(hook) = handler {
                let event = hook.occasion.name();
                let action = hook.describe();
                listed.push(match options.matcher_text().as_str() {
                    "" => format!("{event}: {action}"),
                    matcher => format!("{event} ({matcher}): {action}"),
                });
            }
        }
        listed
    }

    /// Whether a remote workspace has named any of them.
    #[doc(hidden)] // For toolyard-dispatch.
    pub fn has_any_from_workspace(&self) -> bool {
        self.0.iter().any(|entry| entry.handler.is_from_workspace())
    }

    /// Those that a sub-agent gets from the session that starts it.
    #[doc(hidden)] // For toolyard-dispatch.
    #[must_use]
    pub fn inherited(&self) -> Self {
        let mut inherited = self.clone();
        let is_own = |entry: &Entry| match &entry.handler {
            Handler::External(hook) => hook.is_agents_own,
            Handler::InProcess(_) => false,
        };
        if self.0.iter().any(is_own) {
            Arc::make_mut(&mut inherited.0).retain(|entry| !is_own(entry));
        }
        inherited
    }

    /// The `Stop` hooks of a skill that a sub-agent has loaded, as hooks for that agent's own stop.
    #[doc(hidden)] // For toolyard-dispatch.
    #[must_use]
    pub fn stops_of_sub_agent(&self) -> Self {
        let mut stops = Self::default();
        for Entry { handler, options, .. } in self.0.iter() {
            if let Handler::External(hook) = handler
                && hook.occasion == Occasion::Stop
            {
                let hook = External { occasion: Occasion::SubagentStop, ..External::clone(hook) };
                stops.push(Handler::External(Arc::new(hook)), options.clone());
            }
        }
        stops
    }

    pub(crate) fn push(&mut self, handler: Handler, options: HookOptions) {
        Arc::make_mut(&mut self.0).push(Entry { handler, options, may_allow: true });
    }
}

impl Handler {
    pub(crate) fn hears(&self, occasion: Occasion) -> bool {
        match self {
            Self::InProcess(_) => true,
            Self::External(hook) => hook.occasion == occasion,
        }
    }

    pub(crate) fn is_from_workspace(&self) -> bool {
        matches!(self, Self::External(hook) if hook.is_from_workspace)
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::InProcess(one), Self::InProcess(other)) => Arc::ptr_eq(one, other),
            (Self::External(one), Self::External(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }

    pub(crate) fn is_duplicate_of(&self, other: &Self) -> bool {
        matches!((self, other), (Self::External(one), Self::External(other)) if one == other)
    }
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hooks").field("len", &self.len()).finish()
    }
}
