//! The hooks round a conversation.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;
use toolyard_core::support::lock;
use toolyard_core::{Context, Message};
use toolyard_hooks::{ConversationEvent, HookFeedback, HookKinds, Hooks, Occasion};

use super::Session;
use crate::call::checked::call_of;
use crate::call::watch;
use crate::milestone::{Milestone, Point};
use crate::workspace::AfterRun;

impl Session {
    /// Runs the hooks for a point of the conversation. The ready-made loop does this by itself; with
    /// a loop of your own, call it and act on the feedback:
    ///
    /// ```
    /// use toolyard_core::BoxError;
    /// use toolyard_dispatch::hooks::{HookReply, on_stop};
    /// use toolyard_dispatch::{Milestone, Runtime};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let insist = on_stop(|event| async move {
    ///     Ok(if event.was_sent_back { HookReply::none() } else { HookReply::deny("Test it.") })
    /// });
    /// let session = Runtime::builder().hook(insist).build()?.session(".")?;
    ///
    /// let feedback = session.run_hooks(Milestone::answer("Done.")).await;
    /// assert!(feedback.notices[0].ends_with("Test it.")); // Send these, and ask the model again.
    ///
    /// let feedback = session.run_hooks(Milestone::answer("Done, and tested.")).await;
    /// assert!(feedback.notices.is_empty());
    /// # Ok(()) }
    /// ```
    pub async fn run_hooks(&self, milestone: Milestone) -> HookFeedback {
        let Milestone { point, kind, text, history } = milestone;
        if let Some(history) = history {
            self.show_hooks(&history);
        }
        let is_root = self.inner.parent.is_none();
        match point {
            Point::Start => self.start().await,
            Point::Prompt if is_root => {
                let feedback = self.fire(Occasion::UserPromptSubmit, "", &text).await;
                if feedback.refusal.is_none() {
                    self.inner.end_denials();
                }
                feedback
            }
            Point::Answer if is_root => self.fire(Occasion::Stop, "", &text).await,
            Point::Answer => self.fire(Occasion::SubagentStop, "", &text).await,
            Point::BeforeSummary => self.fire(Occasion::PreCompact, &kind, "").await,
            Point::AfterSummary => {
                let mut feedback = self.fire(Occasion::PostCompact, &kind, &text).await;
                if is_root {
                    let again = self.fire(Occasion::SessionStart, "compact", "").await;
                    feedback.notices = again.notices;
                    feedback.warnings.extend(again.warnings);
                }
                feedback
            }
            Point::Notification => self.fire(Occasion::Notification, &kind, &text).await,
            Point::End if is_root => self.end(&kind).await,
            // A sub-agent's prompts are another model's, and its end is not the conversation's.
            Point::Prompt | Point::End => HookFeedback::default(),
        }
    }

    /// Gives later hooks the conversation so far, also those that run at the session's end.
    #[doc(hidden)] // For `toolyard-agent`.
    pub fn show_hooks(&self, history: &[Arc<Message>]) {
        if self.inner.has_hooks() {
            *lock(&self.inner.course.history) = Some(history.into());
        }
    }

    /// Runs the hooks for a milestone, and leaves their notes in the inbox.
    #[doc(hidden)] // For the hosts that do not hold the history: `exec` and the MCP server.
    pub async fn run_hooks_into_inbox(&self, milestone: Milestone) {
        for notice in self.run_hooks(milestone).await.notices {
            self.inner.state.inbox.push(notice);
        }
    }

    /// Adds hooks for the rest of the session and its sub-agents. Adding them again changes nothing.
    #[doc(hidden)] // For a skill's `hooks`.
    pub fn add_hooks(&self, hooks: &Hooks) {
        lock(&self.inner.controls).added_hooks.extend_once(hooks);
    }

    /// What a worker must do for a call's hooks once it has run the call.
    #[doc(hidden)] // For `toolyard-remote`.
    pub fn after_run(cx: &Context) -> AfterRun {
        call_of(cx).and_then(|call| call.after_run.get().cloned()).unwrap_or_default()
    }

    pub(super) async fn run_end_hooks_if_due(&self) {
        if self.inner.course.needs_end.load(Relaxed) {
            // Nothing more may start while those hooks tidy up.
            self.cancel_turns();
            self.end("other").await;
        }
    }

    async fn start(&self) -> HookFeedback {
        let course = &self.inner.course;
        let mut has_started = course.has_started.lock().await;
        if *has_started {
            return HookFeedback::default();
        }
        let feedback = if self.inner.parent.is_some() {
            self.fire(Occasion::SubagentStart, "", "").await
        } else {
            course.needs_end.store(true, Relaxed);
            let source = if course.is_restored { "resume" } else { "startup" };
            self.fire(Occasion::SessionStart, source, "").await
        };
        *has_started = true;
        feedback
    }

    async fn end(&self, reason: &str) -> HookFeedback {
        let mut has_ended = self.inner.course.has_ended.lock().await;
        if std::mem::replace(&mut *has_ended, true) {
            return HookFeedback::default();
        }
        self.fire(Occasion::SessionEnd, reason, "").await
    }

    async fn fire(&self, occasion: Occasion, kind: &str, text: &str) -> HookFeedback {
        let mut hooks = self.inner.all_hooks();
        if hooks.is_empty() {
            return HookFeedback::default();
        }
        if occasion == Occasion::SubagentStop {
            hooks.extend(&lock(&self.inner.controls).added_hooks.stops_of_sub_agent());
        }
        let mut event = ConversationEvent::new(occasion, self.inner.for_hooks(), kind, text);

        // A formatter that runs when the model stops is a part of its work, and an undo takes both back.
        let is_a_stop = matches!(occasion, Occasion::Stop | Occasion::SubagentStop);
        let mut watch = is_a_stop.then(|| watch::of_stop(&self.inner));
        let mut kinds = HookKinds::Commands;
        if self.inner.far.is_some() {
            // The worker watches its own hooks.
            event.session.watch = json!(watch);
            kinds = HookKinds::HostsCommands;
        }
        watch = watch.filter(|_| hooks.has_any_at(&event, kinds));
        let feedback = watch::during(&self.inner, watch, Box::pin(hooks.run_at(event))).await;
        for warning in &feedback.warnings {
            tracing::warn!("{warning}");
        }
        feedback
    }
}
