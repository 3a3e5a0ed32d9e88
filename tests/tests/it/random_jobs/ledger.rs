//! What must have become of each of the user's messages, worked out from what the user did and from
//! the agent's events.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard::{Block, Message, Role};

use super::tools::{Files, read_files};

/// How a message was sent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Lane {
    /// It started a run.
    Prompt,
    NextStep,
    AfterAnswer,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) folder: PathBuf,
    pub(super) now: Conversation,
    /// The conversation after each change to its history, since the last crash.
    pub(super) timeline: Vec<Conversation>,
    /// Every message ever sent, in order.
    pub(super) sent: Vec<(Lane, Message)>,
    /// The messages that have not entered the history yet, as indices into `sent`.
    pub(super) waiting: Vec<usize>,
}

#[derive(Clone, Default)]
pub(super) struct Conversation {
    pub(super) history: Vec<Arc<Message>>,
    pub(super) entered: Vec<Entered>,
}

/// A message that has entered the history, and what a rewind to it must bring back.
#[derive(Clone)]
pub(super) struct Entered {
    /// Its index in [`Ledger::sent`].
    pub(super) number: usize,
    pub(super) history: Vec<Arc<Message>>,
    pub(super) files: Files,
    pub(super) trail: Trail,
}

/// Whether the checkpoints still lead back to the files as they were at a message.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trail {
    Whole,
    /// The files have been rewound to before that message. A rewind must say so if it falls short.
    Overshot,
    /// A crash may have lost checkpoints.
    Lost,
}

impl Ledger {
    pub(super) fn count_sent(&self) -> usize {
        self.sent.len()
    }

    pub(super) fn expect(&mut self, message: Message, lane: Lane) {
        self.waiting.push(self.sent.len());
        self.sent.push((lane, message));
    }

    pub(super) fn number_of(&self, message: &Message) -> Option<usize> {
        self.sent.iter().position(|(_, sent)| sent == message)
    }

    /// The messages that have entered and have not been rewound, in order.
    pub(super) fn entered(&self) -> Vec<Message> {
        self.now.entered.iter().map(|entered| self.sent[entered.number].1.clone()).collect()
    }

    pub(super) fn add_message(&mut self, message: &Message) {
        let blocks: Vec<_> = message.content.iter().filter(|it| !it.is_notice()).cloned().collect();
        let has_results = matches!(blocks.first(), Some(Block::ToolResult(_)));
        if message.role == Role::User && !has_results && !blocks.is_empty() {
            let number = self.number_of(&Message::new(Role::User, blocks));
            self.enter(number.unwrap_or_else(|| panic!("the user never sent {message:?}")));
        }
        self.now.history.push(Arc::new(message.clone()));
        self.timeline.push(self.now.clone());
    }

    pub(super) fn rewrite(&mut self, history: &[Arc<Message>]) {
        self.now.history = history.to_vec();
        self.timeline.push(self.now.clone());
    }

    fn enter(&mut self, number: usize) {
        assert!(self.waiting.contains(&number), "message {number} has entered twice");
        let lane = self.sent[number].0;
        for earlier in self.waiting.iter().take_while(|other| **other != number) {
            let may_be_overtaken =
                self.sent[*earlier].0 == Lane::AfterAnswer && lane != Lane::AfterAnswer;
            assert!(may_be_overtaken, "message {number} has overtaken message {earlier}");
        }
        if lane == Lane::AfterAnswer {
            let is_in_a_turn = self.now.history.last().is_some_and(|last| last.calls().count() > 0);
            assert!(!is_in_a_turn, "message {number} has not waited for the answer");
        }
        self.waiting.retain(|other| *other != number);
        self.now.entered.push(Entered {
            number,
            history: self.now.history.clone(),
            files: read_files(&self.folder.join("project")),
            trail: Trail::Whole,
        });
    }

    /// Whether this message was too large for the window, and its text is in a file instead.
    pub(super) fn is_set_aside(&self, message: &Message) -> bool {
        message.text().len() > 1_000 && stored_messages(&self.folder).contains(&message.text())
    }
}

fn stored_messages(folder: &Path) -> Vec<String> {
    let mut texts = Vec::new();
    let Ok(files) = std::fs::read_dir(folder.join("state/tool-results")) else { return texts };
    for file in files.map(Result::unwrap) {
        if file.file_name().to_string_lossy().starts_with("message") {
            texts.push(std::fs::read_to_string(file.path()).unwrap());
        }
    }
    texts
}
