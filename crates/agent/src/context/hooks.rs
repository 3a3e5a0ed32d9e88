//! The hooks round a summary.

use std::sync::Arc;

use toolyard_core::{Block, Message, Role};
use toolyard_dispatch::Milestone;
use toolyard_dispatch::hooks::HookFeedback;

use super::compaction::is_summary;
use super::{ContextError, NextRequest, Occasion};

impl NextRequest<'_> {
    /// They run once, however many questions the summary takes.
    pub(super) async fn run_hooks_before_summary(&mut self) -> Result<(), ContextError> {
        if self.summary.is_some() {
            return Ok(());
        }
        if let Some(reason) = self.consult(Milestone::before_summary(self.trigger())).await.refusal
        {
            return Err(ContextError::Refused(reason));
        }
        self.summary = Some(String::new());
        Ok(())
    }

    /// Their notes join the summary. A message at the end would be one more for the model to answer.
    pub(super) async fn run_hooks_after_summary(&mut self) {
        let Some(mut summary) = self.summary.take().filter(|text| !text.is_empty()) else { return };
        self.session().state().secrets.mask(&mut summary);
        let feedback = self.consult(Milestone::after_summary(self.trigger(), &summary)).await;
        if feedback.notices.is_empty() {
            return;
        }
        let notices = feedback.notices.iter().map(|notice| Block::notice(notice));
        let messages = &mut self.request.messages;
        let place = messages.iter().rposition(|message| is_summary(message)).unwrap_or(0);
        match messages.get_mut(place).filter(|message| message.role == Role::User) {
            Some(message) => Arc::make_mut(message).content.extend(notices),
            None => messages.insert(0, Arc::new(Message::new(Role::User, notices.collect()))),
        }
    }

    fn trigger(&self) -> &'static str {
        if self.occasion == Occasion::Demand { "manual" } else { "auto" }
    }

    async fn consult(&mut self, milestone: Milestone) -> HookFeedback {
        let milestone = milestone.with_history(&self.request.messages);
        let mut feedback = self.with.session.run_hooks(milestone).await;
        self.warnings.append(&mut feedback.warnings);
        feedback
    }
}
