//! The collection: choosing the hooks for an event and running them.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use serde_json::Value;
use toolyard_core::{AnyTool, Block, Failure, PermissionRequest};

use crate::command::CommandHook;
use crate::equivalent::PartEvent;
use crate::event::{Event, Occasion};
use crate::reply::Decision;
use crate::{
    Hook, HookCall, HookListing, HookOptions, HookOutcome, HookReply, PendingApproval, ToolFailure,
    ToolSuccess, merge,
};

/// Any number of hooks. It is cheap to clone; adding to a clone leaves the original alone.
#[derive(Clone, Default)]
pub struct Hooks(Arc<Vec<Entry>>);

#[derive(Clone)]
struct Entry {
    handler: Handler,
    options: HookOptions,
    may_allow: bool,
}

#[derive(Clone)]
pub(crate) enum Handler {
    InProcess(Arc<dyn Hook>),
    Command(Arc<CommandHook>),
}

/// A hook that is to run for one event.
struct Chosen<'a> {
    handler: &'a Handler,
    timeout: Duration,
    deny_on_failure: bool,
    may_allow: bool,
}

impl Hooks {
    /// Adds a hook for every tool.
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

    /// Each hook that was read from a file.
    #[doc(hidden)] // For `toolyard doctor`.
    pub fn list(&self) -> Vec<HookListing> {
        let mut listed = Vec::new();
        for Entry { handler, options, .. } in self.0.iter() {
            if let Handler::Command(hook) = handler {
                let event = hook.event.to_owned();
                let action = hook.command.clone();
                listed.push(HookListing { event, matcher: options.matcher_text(), action });
            }
        }
        listed
    }

    /// Whether any hook will run. With `only_commands`, those in this process do not count.
    #[doc(hidden)] // Only toolyard-dispatch runs hooks.
    pub fn has_any_for(&self, call: &HookCall, occasion: Occasion, only_commands: bool) -> bool {
        let counts = |hook: &Chosen| !only_commands || matches!(hook.handler, Handler::Command(_));
        let mut calls = call.equivalents.iter().chain([call]);
        calls.any(|call| self.choose(call, occasion, None).iter().any(counts))
    }

    /// Runs the hooks that come before the permission decision.
    #[doc(hidden)] // Only toolyard-dispatch runs hooks.
    pub async fn pre_tool_use(&self, call: &HookCall) -> HookOutcome {
        self.run(Event::Pre(call)).await
    }

    /// Runs the hooks that may answer in a person's place. They cannot allow a request that
    /// [needs a person](PermissionRequest::needs_person).
    #[doc(hidden)] // Only toolyard-dispatch runs hooks.
    pub async fn permission_request(
        &self,
        call: &HookCall,
        request: &PermissionRequest,
    ) -> HookOutcome {
        let pending = PendingApproval { call: call.clone(), request: request.clone() };
        self.run(Event::Approval(&pending)).await
    }

    /// Runs the hooks that follow a success.
    #[doc(hidden)] // Only toolyard-dispatch runs hooks.
    pub async fn post_tool_use(
        &self,
        call: &HookCall,
        data: &Value,
        blocks: &[Block],
        duration: Duration,
    ) -> HookOutcome {
        // A result can be large, so it is copied only if some hook may want it.
        if !call.equivalents.iter().chain([call]).any(|call| self.has_one_for(&call.tool)) {
            return HookOutcome::default();
        }
        let (call, data, blocks) = (call.clone(), data.clone(), blocks.to_vec());
        self.run(Event::Success(&ToolSuccess { call, data, blocks, duration })).await
    }

    /// Runs the hooks that follow the failure of a call that ran.
    #[doc(hidden)] // Only toolyard-dispatch runs hooks.
    pub async fn post_tool_use_failure(&self, call: &HookCall, failure: &Failure) -> HookOutcome {
        let failure = ToolFailure { call: call.clone(), failure: failure.clone() };
        self.run(Event::Failure(&failure)).await
    }

    pub(crate) fn push(&mut self, handler: Handler, options: HookOptions) {
        Arc::make_mut(&mut self.0).push(Entry { handler, options, may_allow: true });
    }

    fn has_one_for(&self, tool: &AnyTool) -> bool {
        self.0.iter().any(|entry| entry.options.matches(tool))
    }

    async fn run(&self, event: Event<'_>) -> HookOutcome {
        let mut replies = self.replies(event, None).await;
        // One file after another, so that a large patch does not start hundreds of processes.
        for part in event.call().equivalents.iter().filter(|part| self.has_one_for(&part.tool)) {
            let Some(part) = PartEvent::new(event, part) else { continue };
            let about_part = self.replies(part.as_event(), Some(&event.call().tool)).await;
            replies.extend(about_part.into_iter().map(|reply| part.for_whole_call(reply)));
        }
        merge::merge(event, &replies)
    }

    async fn replies(&self, event: Event<'_>, whole: Option<&AnyTool>) -> Vec<HookReply> {
        let chosen = self.choose(event.call(), event.occasion(), whole);
        join_all(chosen.into_iter().map(|hook| hook.reply(event))).await
    }

    /// If the event is about a part of a call, `whole` is that call's tool.
    fn choose(
        &self,
        call: &HookCall,
        occasion: Occasion,
        whole: Option<&AnyTool>,
    ) -> Vec<Chosen<'_>> {
        let mut chosen: Vec<Chosen<'_>> = Vec::new();
        for Entry { handler, options, may_allow } in self.0.iter() {
            let has_seen_it = whole.is_some_and(|tool| options.matches(tool));
            if !handler.hears(occasion) || !options.matches(&call.tool) || has_seen_it {
                continue;
            }
            let may_allow = match (&options.condition, &call.matches_rule) {
                (Some(rule), Some(matches)) if !matches(rule) => continue,
                (Some(_), None) => false,
                _ => *may_allow,
            };
            let (timeout, deny_on_failure) = (options.timeout, options.deny_on_failure);
            match chosen.iter_mut().find(|other| other.handler.is_duplicate_of(handler)) {
                Some(first) => first.deny_on_failure |= deny_on_failure,
                None => chosen.push(Chosen { handler, timeout, deny_on_failure, may_allow }),
            }
        }
        chosen
    }
}

impl Handler {
    fn hears(&self, occasion: Occasion) -> bool {
        match self {
            Self::InProcess(_) => true,
            Self::Command(command) => command.event == occasion.name(),
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::InProcess(one), Self::InProcess(other)) => Arc::ptr_eq(one, other),
            (Self::Command(one), Self::Command(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }

    fn is_duplicate_of(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Command(one), Self::Command(other)) if one == other)
    }
}

impl Chosen<'_> {
    async fn reply(self, event: Event<'_>) -> HookReply {
        let (mut reply, fault) = match self.handler {
            Handler::Command(command) => command.run(event, self.timeout).await,
            Handler::InProcess(hook) => match in_process(&**hook, event, self.timeout).await {
                Ok(reply) => (reply, None),
                Err(fault) => (HookReply::none(), Some(fault)),
            },
        };
        if !self.may_allow {
            reply.decision = reply.decision.filter(|decision| *decision != Decision::Allow);
        }
        let Some(fault) = fault else { return reply };
        let name = event.name();
        reply.messages.push(match self.handler {
            Handler::Command(command) => format!("The {name} hook `{}` {fault}", command.command),
            Handler::InProcess(_) => format!("An in-process {name} hook {fault}"),
        });
        if self.deny_on_failure && reply.decision != Some(Decision::Deny) {
            // The fault is for the host: a crashed redactor may quote what it was to remove.
            let reason = format!("A required {name} hook failed. Ask the user to repair it.");
            return reply.deciding(Decision::Deny, reason);
        }
        reply
    }
}

async fn in_process(
    hook: &dyn Hook,
    event: Event<'_>,
    limit: Duration,
) -> Result<HookReply, String> {
    let running = async {
        match event {
            Event::Pre(call) => hook.pre_tool_use(call).await,
            Event::Approval(pending) => hook.permission_request(pending).await,
            Event::Success(success) => hook.post_tool_use(success).await,
            Event::Failure(failure) => hook.post_tool_use_failure(failure).await,
        }
    };
    match tokio::time::timeout(limit, AssertUnwindSafe(running).catch_unwind()).await {
        Ok(Ok(reply)) => reply.map_err(|error| format!("failed: {error}")),
        Ok(Err(_)) => Err("panicked".to_owned()),
        Err(_) => Err(format!("timed out after {limit:?}")),
    }
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hooks").field("len", &self.len()).finish()
    }
}
