//! The four events round a call.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use serde_json::Value;
use toolyard_core::{AnyTool, Block, BoxError, Failure, PermissionRequest};

use super::{Chosen, HookKinds};
use crate::equivalent::PartEvent;
use crate::event::Event;
use crate::far::reach;
use crate::far::share::Share;
use crate::hooks::Handler;
use crate::protocol::{input, response};
use crate::{
    Hook, HookCall, HookOutcome, HookReply, HookSession, Hooks, Occasion, PendingApproval,
    ToolFailure, ToolSuccess, late, merge,
};

impl Hooks {
    /// Whether any hook of these kinds will run.
    #[doc(hidden)] // Only toolyard-dispatch runs hooks.
    pub fn has_any_for(&self, call: &HookCall, occasion: Occasion, kinds: HookKinds) -> bool {
        let counts = |hook: &Chosen| hook.is_one_of(kinds);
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
        late::release_held(call.cx.session());
        // A result can be large, so it is copied only if some hook may want it.
        let is_wanted = |call: &HookCall| self.has_one_for(&call.tool, Occasion::Success);
        if !call.equivalents.iter().chain([call]).any(is_wanted) {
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

    fn has_one_for(&self, tool: &AnyTool, occasion: Occasion) -> bool {
        self.0.iter().any(|entry| entry.handler.hears(occasion) && entry.options.matches(tool))
    }

    async fn run(&self, event: Event<'_>) -> HookOutcome {
        late::release_held(event.call().cx.session());
        let share = Share::new();
        let mut replies = self.replies(event, None, &share).await;
        // One file after another, so that a large patch does not start hundreds of processes.
        for part in &event.call().equivalents {
            if share.is_used_up() {
                // A denial is among the replies.
                break;
            }
            if !self.has_one_for(&part.tool, event.occasion()) {
                continue;
            }
            let Some(part) = PartEvent::new(event, part) else { continue };
            let about_part = self.replies(part.as_event(), Some(&event.call().tool), &share).await;
            replies.extend(about_part.into_iter().map(|reply| part.for_whole_call(reply)));
        }
        merge::merge(event, &replies)
    }

    async fn replies(
        &self,
        event: Event<'_>,
        whole: Option<&AnyTool>,
        share: &Share,
    ) -> Vec<HookReply> {
        let chosen = self.choose(event.call(), event.occasion(), whole);
        join_all(chosen.into_iter().map(|hook| reply(hook, event, share))).await
    }

    /// If the event is about a part of a call, `whole` is that call's tool.
    fn choose(
        &self,
        call: &HookCall,
        occasion: Occasion,
        whole: Option<&AnyTool>,
    ) -> Vec<Chosen<'_>> {
        let mut chosen = Vec::new();
        for entry in self.0.iter().filter(|entry| entry.handler.hears(occasion)) {
            let has_seen_it = whole.is_some_and(|tool| entry.options.matches(tool));
            if !entry.options.matches(&call.tool) || has_seen_it {
                continue;
            }
            let mut hook = Chosen::new(entry, occasion);
            match (&entry.options.condition, &call.matches_rule) {
                (Some(rule), Some(matches)) if !matches(rule) => continue,
                (Some(_), None) => hook.may_allow = false,
                _ => {}
            }
            hook.join(&mut chosen);
        }
        chosen
    }
}

async fn reply(chosen: Chosen<'_>, event: Event<'_>, share: &Share) -> HookReply {
    let _place = share.place_for(chosen.handler).await;
    let heard = match chosen.handler {
        Handler::InProcess(hook) => chosen.in_process(call_method(&**hook, event)).await,
        Handler::External(hook) => {
            let session = HookSession::of(event.call());
            let is_far = hook.runs_in_workspace();
            let fields = if is_far { reach::fields(event) } else { input::about_call(event) };
            let (mut heard, _) = hook.run(session, fields, chosen.timeout).boxed().await;
            if is_far {
                heard.reply = reach::confine(event, heard.reply);
            }
            if let Event::Success(success) = event {
                let output = heard.reply.output.take();
                heard.reply.output = output.and_then(|new| response::replacement(success, new));
            }
            heard
        }
    };
    share.keep(chosen.handler, chosen.settle(heard))
}

async fn call_method(hook: &dyn Hook, event: Event<'_>) -> Result<HookReply, BoxError> {
    match event {
        Event::Pre(call) => hook.pre_tool_use(call).await,
        Event::Approval(pending) => hook.permission_request(pending).await,
        Event::Success(success) => hook.post_tool_use(success).await,
        Event::Failure(failure) => hook.post_tool_use_failure(failure).await,
    }
}
