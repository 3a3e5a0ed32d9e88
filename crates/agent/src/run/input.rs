//! What a run is given: its first message or a suspension, and what the user writes meanwhile.

use std::ops::ControlFlow::{self, Break, Continue};

use toolyard_core::{Answer, Block, Conversation, Message, Role, ToolCall};
use toolyard_dispatch::hooks::HookFeedback;
use toolyard_dispatch::{Stop, Suspension};

use super::{Run, Start};
use crate::history::voice::is_blank_text;
use crate::repetition::Repetition;
use crate::{AgentEvent, End, instructions};

impl Run<'_> {
    pub(super) async fn begin(&mut self) -> ControlFlow<End> {
        self.run_start_hooks().await?;
        match std::mem::replace(&mut self.start, Start::Wake) {
            Start::Message(message) => self.add_user_message(message.content).await,
            Start::Wake => self.add_user_message(Vec::new()).await,
            Start::Resume(suspension, answers) => self.resume(suspension, answers).await,
        }
    }

    /// Adds the waiting notices and the user's blocks to the history. The run ends here if that
    /// leaves the model nothing to answer.
    async fn add_user_message(&mut self, mut from_user: Vec<Block>) -> ControlFlow<End> {
        let feedback = self.vet(&Message::new(Role::User, from_user.clone())).await?;
        if let Some(reason) = feedback.refusal {
            return Break(End::Interrupted { reason });
        }
        let has_open_calls =
            self.agent.history().last().is_some_and(|last| last.calls().next().is_some());
        // What a lost worker has changed must have its checkpoints before a point to rewind to.
        let may_have_lost_a_worker = self.agent.session.is_remote()
            && !from_user.is_empty()
            && !self.agent.history().is_empty();
        if has_open_calls || may_have_lost_a_worker {
            let recovering = self.agent.recover_killed_changes();
            let notices = if self.agent.session.is_remote() {
                // A run that is stopped meanwhile still keeps the user's message.
                self.stops.race(recovering).await.continue_value().unwrap_or_default()
            } else {
                recovering.await
            };
            for notice in notices {
                self.agent.session.state().inbox.push(notice);
            }
        }
        self.agent.close_open_calls();
        // The last run has not ended its grants if it was dropped or left suspended.
        self.agent.session.end_only_grants();
        // These were sent before the message that starts this run.
        self.add_steering().await?;

        if let Some(call) = self.opening.take() {
            let notices = self.run_opening(call, &from_user).await?;
            from_user.extend(notices);
        }
        let mut blocks =
            instructions::at_run_start(self.agent, &from_user, &self.stops.cancellation).await;
        let state = self.agent.session.state();
        for mut notice in state.inbox.take() {
            state.secrets.mask(&mut notice);
            blocks.push(Block::notice(&notice));
        }
        blocks.extend(from_user);
        blocks.extend(notes_on_message(&feedback));
        blocks.retain(|block| !is_blank_text(block));
        if !blocks.is_empty() {
            blocks.splice(..0, self.take_hook_notes());
            self.agent.append(Message::new(Role::User, blocks));
        }
        match self.agent.history().last() {
            Some(last) if last.role == Role::User => Continue(()),
            _ => Break(End::Answered),
        }
    }

    /// Runs the call that the user has asked for, and returns what the model is to read of it.
    async fn run_opening(
        &mut self,
        call: ToolCall,
        from_user: &[Block],
    ) -> ControlFlow<End, Vec<Block>> {
        instructions::prepare(self.agent, &self.stops.cancellation).await;
        let mut request = self.agent.request();
        request.messages.push(Message::new(Role::User, from_user.to_vec()).into());
        let conversation = Conversation::new(request);
        // No model has written the call, and a tool that waits for the reply must not hang.
        conversation.set_reply(Message::new(Role::Assistant, Vec::new()));
        let turn = self.configure(self.agent.session.turn([call]), conversation);
        let outcome = self.agent.save_during(turn.into_future()).await;
        let reason = match (outcome.stop(), outcome.results()) {
            (Stop::Finished, [result]) if !result.is_error() => {
                let mut blocks = vec![Block::notice(&result.text())];
                blocks.extend(outcome.notices().iter().map(|notice| Block::notice(notice)));
                return Continue(blocks);
            }
            (Stop::Finished, [result]) => result.text(),
            (Stop::Interrupted { reason, .. }, _) => reason.clone(),
            (Stop::Budget(limit), _) => return Break(End::Budget(*limit)),
            _ if outcome.suspension().is_some() => {
                "it needs an approval that cannot be put off. Add an allow rule for it.".to_owned()
            }
            _ => return Break(End::Cancelled),
        };
        // They may be from jobs, and the model has not seen them.
        for notice in outcome.notices() {
            self.agent.session.state().inbox.push(notice);
        }
        Break(End::Interrupted { reason })
    }

    /// Adds the messages that wait for the next step.
    pub(super) async fn add_steering(&mut self) -> ControlFlow<End> {
        while let Some(message) = self.agent.steering.first_for_next_step() {
            self.add_waiting(message).await?;
        }
        Continue(())
    }

    /// Once the model has answered, adds a message that is waiting, and says whether one was.
    pub(super) async fn add_follow_up(&mut self) -> ControlFlow<End, bool> {
        if self.stops.cancellation.is_cancelled() || self.turns == self.agent.max_turns {
            return Continue(false);
        }
        while let Some(message) = self.agent.steering.first_after_answer() {
            if self.add_waiting(message).await? {
                self.agent.session.end_only_grants();
                return Continue(true);
            }
        }
        Continue(false)
    }

    /// Moves a waiting message into the history, unless a hook refuses it. It goes on waiting while
    /// the hooks run, so that it is not lost if the run ends then.
    async fn add_waiting(&mut self, mut message: Message) -> ControlFlow<End, bool> {
        let feedback = self.vet(&message).await?;
        if !self.agent.steering.take(&message) {
            return Continue(false);
        }
        if let Some(reason) = &feedback.refusal {
            tracing::warn!("{reason}");
            self.agent.tell(AgentEvent::Warning { message: reason });
            return Continue(false);
        }
        message.content.splice(..0, self.take_hook_notes());
        message.content.extend(notes_on_message(&feedback));
        self.agent.append(message);
        // The user may well want a call to be made again.
        self.repetition = Repetition::default();
        Continue(true)
    }

    async fn resume(
        &mut self,
        suspension: Suspension,
        answers: Vec<(String, Answer)>,
    ) -> ControlFlow<End> {
        instructions::prepare(self.agent, &self.stops.cancellation).await;
        // Without its last message, this is the request that the suspended reply answered.
        let mut request = self.agent.request();
        let reply = match request.messages.pop() {
            Some(last) if holds_suspended_calls(&last, &suspension) => last,
            _ => {
                let why =
                    "the history does not end with the suspended calls, so they were not run.";
                return Break(End::Interrupted { reason: why.to_owned() });
            }
        };
        let conversation = Conversation::new(request);
        conversation.set_reply(reply.clone());
        let turn = self.agent.session.resume(suspension, answers);
        let turn = self.configure(turn, conversation);
        let outcome = self.agent.save_during(turn.into_future()).await;
        self.add_results(&reply, &outcome).await
    }
}

/// They follow the user's words, so that a rewind drops them with those.
fn notes_on_message(feedback: &HookFeedback) -> impl Iterator<Item = Block> {
    feedback.notices.iter().map(|notice| Block::notice(notice))
}

fn holds_suspended_calls(reply: &Message, suspension: &Suspension) -> bool {
    suspension.requests().all(|request| reply.calls().any(|call| call.id == request.call_id))
}
