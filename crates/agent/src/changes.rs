//! Every change to an agent's history, and everyone who must hear of it: the session's tools, the
//! transcripts, the classifier and the observers.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use toolyard_core::support::spawn_blocking;
use toolyard_core::{Block, Forgotten, Message, Role, ToolResult};
use toolyard_disk::Checkpoints;

use crate::history::moment::Moment;
use crate::history::rewrite::forget_lost_results;
use crate::history::voice::is_from_user;
use crate::history::{Cause, History};
use crate::stubs::Stubs;
use crate::{Agent, AgentEvent};

const INTERRUPTED_CALL: &str =
    "This call was interrupted, and may or may not have run. Check before repeating it.";
const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(1);

impl Agent {
    pub(crate) fn append(&mut self, message: impl Into<Arc<Message>>) {
        let message = message.into();
        self.history.push(message.clone(), || Some(Moment::of(&self.session)));
        for transcript in &self.transcripts {
            transcript.record(|saved| saved.put_new_message(&message, &self.session));
        }
        if is_from_user(&message) {
            self.steering.tell_classifier(self.history());
        }
        self.tell(AgentEvent::Message(&message));
    }

    /// Takes the history of a transcript, with the points that it can be rewound to.
    pub(crate) fn start_from(&mut self, history: History) {
        forget_lost_results(&self.session, self.history(), history.messages());
        self.history = history;
    }

    /// The one way in which the history changes other than by growing.
    pub(crate) fn rewrite(&mut self, cause: Cause, messages: Vec<Arc<Message>>) {
        forget_lost_results(&self.session, self.history(), &messages);
        for transcript in &self.transcripts {
            transcript.record(|saved| {
                // First, so that after a crash Read cannot count on a result that is gone.
                saved.put_snapshot(&self.session);
                saved.put_rewrite(cause, &messages);
            });
        }
        self.history.rewrite(cause, messages);
        self.steering.tell_classifier(self.history());
        // The host knows of a history that it has given itself.
        if !matches!(cause, Cause::Replaced) {
            self.tell(AgentEvent::Rewritten { history: self.history() });
        }
    }

    /// Makes the replacements that tools have asked for.
    pub(crate) fn apply_stubs(&mut self) {
        let Some(stubs) = self.session.state().extensions.get::<Stubs>() else { return };
        if let Some(messages) = stubs.apply(self.history()) {
            self.rewrite(Cause::Shrunk, messages);
        }
    }

    /// Waits for a turn's calls, and meanwhile saves what they change in the session. A turn with a
    /// sub-agent may take hours, and a kill would otherwise lose the checkpoints of all its edits.
    pub(crate) async fn save_during<T>(&self, calls: impl Future<Output = T>) -> T {
        if self.transcripts.is_empty() {
            return calls.await;
        }
        let mut calls = pin!(calls);
        loop {
            if let Ok(outcome) = tokio::time::timeout(SNAPSHOT_INTERVAL, &mut calls).await {
                return outcome;
            }
            for transcript in &self.transcripts {
                transcript.record(|saved| saved.put_snapshot(&self.session));
            }
        }
    }

    /// If an earlier process was killed while it changed files, makes those changes undoable.
    /// Returns the notices that tell the model what is left.
    pub(crate) async fn recover_killed_changes(&self) -> Vec<String> {
        if self.session.is_remote() {
            return self.recover_in_workspace().await;
        }
        let session = self.session.handle();
        let recover = move || Checkpoints::recover(session.state());
        // If it fails, the next change to a file is refused with the same words.
        spawn_blocking(recover).await.unwrap_or_default()
    }

    /// A worker recovers by itself when the session is opened there, and tells the inbox.
    async fn recover_in_workspace(&self) -> Vec<String> {
        // This makes a new link if the last was lost.
        self.session.mark().await;
        let inbox = &self.session.state().inbox;
        let mut reports = Vec::new();
        for notice in inbox.take() {
            if Checkpoints::is_report_of_recovery(&notice) {
                reports.push(notice);
            } else {
                inbox.push(notice);
            }
        }
        reports
    }

    /// Answers the calls that a dropped run, a crash or an abandoned suspension left open.
    pub(crate) fn close_open_calls(&mut self) {
        let Some(last) = self.history().last() else { return };
        let open_ids: Vec<_> = last.calls().map(|call| call.id.clone()).collect();
        if open_ids.is_empty() {
            return;
        }
        let mut results = Vec::new();
        for id in &open_ids {
            let result = ToolResult::new(id, vec![Block::text(INTERRUPTED_CALL)], true);
            results.push(Block::ToolResult(result));
        }
        self.append(Message::new(Role::User, results));
        // Some of the calls may have finished, but the model has not seen their real results.
        self.session.forget(&Forgotten::Calls(open_ids));
    }
}
