//! Where a run consults the hooks round the conversation.

use std::ops::ControlFlow::{self, Break, Continue};

use toolyard_core::{Block, Message, Role};
use toolyard_dispatch::Milestone;
use toolyard_dispatch::hooks::HookFeedback;

use super::Run;
use crate::history::voice::{as_the_user_sent, is_blank_text, own_words};
use crate::{AgentEvent, End};

impl Run<'_> {
    /// The notes wait for the next request, so that they alone never make the model answer.
    pub(super) async fn run_start_hooks(&mut self) -> ControlFlow<End> {
        let feedback = self.consult(Milestone::start()).await?;
        self.agent.hook_notes.extend(feedback.notices);
        Continue(())
    }

    /// Shows hooks a message before the model sees it, if it has any of the user's own words.
    pub(super) async fn vet(&mut self, message: &Message) -> ControlFlow<End, HookFeedback> {
        if own_words(message).all(is_blank_text) {
            return Continue(HookFeedback::default());
        }
        self.consult(Milestone::prompt(&as_the_user_sent(message).text())).await
    }

    /// The model has answered. Hooks may send it back to work, or the user may have more for it.
    pub(super) async fn after_answer(&mut self) -> ControlFlow<End> {
        if self.turns > 0 {
            let last = self.agent.history().last().filter(|last| last.role == Role::Assistant);
            let text = if last.is_some() { self.text.as_str() } else { "" };
            let feedback = self.consult(Milestone::answer(text)).await?;
            if !feedback.notices.is_empty() {
                self.agent.hook_notes.extend(feedback.notices);
                self.add_hook_notes();
                return Continue(());
            }
        }
        if self.add_follow_up().await? { Continue(()) } else { Break(End::Answered) }
    }

    pub(super) fn take_hook_notes(&mut self) -> Vec<Block> {
        self.agent.hook_notes.drain(..).map(|note| Block::notice(&note)).collect()
    }

    pub(super) fn add_hook_notes(&mut self) {
        let notes = self.take_hook_notes();
        if !notes.is_empty() {
            self.agent.append(Message::new(Role::User, notes));
        }
    }

    async fn consult(&self, milestone: Milestone) -> ControlFlow<End, HookFeedback> {
        let hooks = self.agent.session.run_hooks(milestone.with_history(self.agent.history()));
        let feedback = self.stops.race_unless_ready(hooks).await?;
        for message in &feedback.warnings {
            self.agent.tell(AgentEvent::Warning { message });
        }
        Continue(feedback)
    }
}
