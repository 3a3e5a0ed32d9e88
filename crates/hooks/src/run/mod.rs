//! Choosing the hooks for an event, and running them.

mod calls;
mod conversation;

pub use conversation::HookFeedback;

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use toolyard_core::BoxError;

use crate::external::{Action, within};
use crate::hooks::{Entry, Handler};
use crate::protocol::output::Heard;
use crate::reply::Decision;
use crate::{HookReply, Occasion};

/// Which hooks a question is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)] // Only toolyard-dispatch runs hooks.
#[allow(clippy::exhaustive_enums, reason = "hidden items are not promised")]
pub enum HookKinds {
    All,
    /// With all that a remote workspace runs, since that is as near to its files.
    Commands,
    HostsCommands,
}

/// A hook that is to run for one event.
struct Chosen<'a> {
    handler: &'a Handler,
    occasion: Occasion,
    timeout: Duration,
    deny_on_failure: bool,
    may_allow: bool,
}

impl<'a> Chosen<'a> {
    fn new(entry: &'a Entry, occasion: Occasion) -> Self {
        Self {
            handler: &entry.handler,
            occasion,
            timeout: occasion.time_limit(entry.options.timeout),
            deny_on_failure: entry.options.deny_on_failure,
            may_allow: entry.may_allow,
        }
    }

    /// A hook that is listed twice runs once.
    fn join(self, chosen: &mut Vec<Self>) {
        match chosen.iter_mut().find(|other| other.handler.is_duplicate_of(self.handler)) {
            Some(first) => first.deny_on_failure |= self.deny_on_failure,
            None => chosen.push(self),
        }
    }

    fn is_one_of(&self, kinds: HookKinds) -> bool {
        let Handler::External(hook) = self.handler else { return kinds == HookKinds::All };
        let is_command = matches!(hook.action, Action::Command(_));
        match kinds {
            HookKinds::All => true,
            HookKinds::Commands => is_command || hook.runs_in_workspace(),
            HookKinds::HostsCommands => is_command && !hook.is_from_workspace,
        }
    }

    async fn in_process(&self, hook: impl Future<Output = Result<HookReply, BoxError>>) -> Heard {
        let running = AssertUnwindSafe(hook).catch_unwind().map(|ended| match ended {
            Ok(reply) => reply.map_err(|error| format!("failed: {error}")),
            Err(_) => Err("panicked".to_owned()),
        });
        match within(self.timeout, running).await {
            Ok(reply) => Heard { reply, fault: None },
            Err(fault) => Heard::failure(fault),
        }
    }

    /// What counts of the hook's reply, and of its failure.
    fn settle(&self, Heard { mut reply, fault }: Heard) -> HookReply {
        if !self.may_allow {
            reply.decision = reply.decision.filter(|decision| *decision != Decision::Allow);
        }
        let Some(fault) = fault else { return reply };
        let name = self.occasion.name();
        reply.messages.push(match self.handler {
            Handler::External(hook) => format!("The {name} hook `{}` {fault}", hook.describe()),
            Handler::InProcess(_) => format!("An in-process {name} hook {fault}"),
        });
        if self.deny_on_failure && reply.decision != Some(Decision::Deny) {
            // The fault is for the host: a crashed redactor may quote what it was to remove.
            let advice = match self.occasion {
                Occasion::UserPromptSubmit | Occasion::PreCompact => "Repair it, or remove it.",
                _ => "Ask the user to repair it.",
            };
            let reason = format!("A required {name} hook failed. {advice}");
            return reply.deciding(Decision::Deny, reason);
        }
        reply
    }
}
