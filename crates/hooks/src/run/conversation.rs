//! The events round a conversation.

use futures_util::FutureExt;
use futures_util::future::join_all;
use toolyard_core::BoxError;

use super::{Chosen, HookKinds};
use crate::external::EnvCode;
use crate::far::share::Share;
use crate::hooks::Handler;
use crate::merge::{denial, or};
use crate::protocol::input;
use crate::rounds::{self, Rounds};
use crate::{ConversationEvent, Hook, HookReply, Hooks, Occasion, late};

/// What the hooks for an event of the conversation said, together. Secrets are masked in it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HookFeedback {
    /// Why a prompt must be dropped, or a summary not be written. It is for the person.
    pub refusal: Option<String>,
    /// Notes for the model. Add each to the history as a
    /// [`Block::notice`](toolyard_core::Block::notice), so that it does not count as the user's words.
    /// If there are any after an answer, ask the model again.
    pub notices: Vec<String>,
    /// For the person: what hooks want them to see, and reports of hooks that failed.
    pub warnings: Vec<String>,
}

impl Hooks {
    /// Whether any hook of these kinds will run for this event.
    #[doc(hidden)] // Only toolyard-dispatch runs hooks.
    pub fn has_any_at(&self, event: &ConversationEvent, kinds: HookKinds) -> bool {
        self.choose_at(event).iter().any(|hook| hook.is_one_of(kinds))
    }

    /// Runs the hooks for an event of the conversation.
    #[doc(hidden)] // Only toolyard-dispatch runs hooks.
    pub async fn run_at(&self, mut event: ConversationEvent) -> HookFeedback {
        let state = event.session.state.clone();
        let rounds = state.extensions.get_or_default::<Rounds>();
        if event.occasion == Occasion::UserPromptSubmit {
            rounds.note_prompt();
        }
        event.was_sent_back = event.occasion.is_a_stop() && rounds.any();

        let chosen = self.choose_at(&event);
        let mut replies = Vec::new();
        let share = Share::new();
        let running = chosen.into_iter().map(|hook| reply(hook, &event, &share));
        for (mut reply, env_file) in join_all(running).await {
            // In the order of the settings, since each file builds on the one before.
            if let Some(file) = env_file {
                reply.messages.extend(file.apply(&state).boxed().await);
            }
            replies.push(reply);
        }

        let mut feedback = merge(event.occasion, &replies);
        if event.occasion.is_a_stop() {
            if replies.iter().all(|reply| reply.stop.is_none()) {
                feedback.notices.extend(late::take_objections(&state));
            }
            feedback.count(&rounds);
        }
        if event.occasion == Occasion::UserPromptSubmit && feedback.refusal.is_none() {
            feedback.notices.splice(..0, late::take_held(&state));
        }
        let texts = feedback.notices.iter_mut().chain(&mut feedback.warnings);
        for text in texts.chain(&mut feedback.refusal) {
            state.secrets.mask(text);
        }
        feedback
    }

    fn choose_at(&self, event: &ConversationEvent) -> Vec<Chosen<'_>> {
        let names = event.names();
        let mut chosen = Vec::new();
        for entry in self.0.iter().filter(|entry| entry.handler.hears(event.occasion)) {
            if event.occasion.has_matcher()
                && !names.iter().any(|name| entry.options.matches_name(name))
            {
                continue;
            }
            let mut hook = Chosen::new(entry, event.occasion);
            // The model cannot repair a hook, so it is told of a broken one only once.
            hook.deny_on_failure &= !event.was_sent_back;
            hook.join(&mut chosen);
        }
        chosen
    }
}

impl HookFeedback {
    fn count(&mut self, rounds: &Rounds) {
        if !self.notices.is_empty() && !rounds.send_back() {
            self.warnings.push(rounds::overruled(&self.notices.join("\n")));
            self.notices.clear();
        }
        if self.notices.is_empty() {
            rounds.note_stop();
        }
    }
}

fn merge(occasion: Occasion, replies: &[HookReply]) -> HookFeedback {
    let mut feedback = HookFeedback::default();
    let mut notes = Vec::new();
    for reply in replies {
        notes.extend(reply.context.iter().filter(|note| !note.trim().is_empty()).cloned());
        feedback.warnings.extend_from_slice(&reply.messages);
    }
    let denial = denial(replies).map(|reason| or(reason, "It gave no reason."));
    let stop = replies.iter().find_map(|reply| reply.stop.clone());
    let stop = stop.map(|reason| or(reason, "It gave no reason."));
    match occasion {
        Occasion::SessionStart | Occasion::SubagentStart => {
            feedback.notices = notes;
            if let Some(reason) = denial.or(stop) {
                let name = occasion.name();
                feedback
                    .warnings
                    .push(format!("A {name} hook objects, but cannot block. {reason}"));
            }
        }
        Occasion::UserPromptSubmit => match denial.or(stop) {
            Some(reason) => feedback.refusal = Some(format!("A hook refused the prompt. {reason}")),
            None => feedback.notices = notes,
        },
        Occasion::Stop | Occasion::SubagentStop => match stop {
            Some(reason) => feedback.warnings.push(format!("A hook ended the run. {reason}")),
            None => {
                let sent_back =
                    |reason| format!("A hook says that you must not stop yet. {reason}");
                feedback.notices = denial.map(sent_back).into_iter().chain(notes).collect();
            }
        },
        Occasion::PreCompact => {
            feedback.refusal = denial.map(|reason| format!("A hook refused the summary. {reason}"));
        }
        _ => {}
    }
    feedback
}

async fn reply(
    chosen: Chosen<'_>,
    event: &ConversationEvent,
    share: &Share,
) -> (HookReply, Option<EnvCode>) {
    let _place = share.place_for(chosen.handler).await;
    let (heard, env_file) = match chosen.handler {
        Handler::InProcess(hook) => (chosen.in_process(call_method(&**hook, event)).await, None),
        Handler::External(hook) => {
            let fields = input::about_conversation(event);
            hook.run(event.session.clone(), fields, chosen.timeout).boxed().await
        }
    };
    (share.keep(chosen.handler, chosen.settle(heard)), env_file)
}

async fn call_method(hook: &dyn Hook, event: &ConversationEvent) -> Result<HookReply, BoxError> {
    match event.occasion {
        Occasion::SessionStart => hook.session_start(event).await,
        Occasion::UserPromptSubmit => hook.user_prompt_submit(event).await,
        Occasion::Stop => hook.stop(event).await,
        Occasion::SubagentStart => hook.subagent_start(event).await,
        Occasion::SubagentStop => hook.subagent_stop(event).await,
        Occasion::PreCompact => hook.pre_compact(event).await,
        Occasion::PostCompact => hook.post_compact(event).await,
        Occasion::SessionEnd => hook.session_end(event).await,
        Occasion::Notification => hook.notification(event).await,
        Occasion::Pre | Occasion::Approval | Occasion::Success | Occasion::Failure => {
            Ok(HookReply::none())
        }
    }
}
