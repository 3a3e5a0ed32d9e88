//! What the model has been told, as its system prompt and its history show.

use std::sync::Arc;

use toolyard_core::support::estimate_tokens;
use toolyard_core::{Block, Message, Role};

use super::section::{Label, TAG_START};

/// Starts a notice about the directory, platform and date. Stored histories hold this, so it must
/// never change.
pub(super) const SITUATION_START: &str = "Your surroundings are now as follows. ";

/// A section that the model can still see.
#[derive(Debug)]
pub(super) struct Given {
    pub(super) label: Label,
    pub(super) tokens: usize,
}

#[derive(Debug, Default)]
pub(super) struct Told {
    situation: String,
    /// The latest version of each section, oldest first.
    pub(super) sections: Vec<Given>,
}

impl Told {
    pub(super) fn of(system_prompt: &str, history: &[Arc<Message>]) -> Self {
        let mut told = Self::default();
        if let Some(start) = system_prompt.rfind(TAG_START) {
            told.add_section(&system_prompt[start..]);
        }
        if let Some((_, last_paragraph)) = system_prompt.rsplit_once("\n\n") {
            last_paragraph.clone_into(&mut told.situation);
        }
        for message in history.iter().filter(|message| message.role == Role::User) {
            // Only the start of a notice counts. Further in, it may quote a program's output.
            for notice in message.content.iter().filter_map(Block::notice_text) {
                match notice.strip_prefix(SITUATION_START) {
                    Some(situation) => situation.clone_into(&mut told.situation),
                    None => told.add_section(notice),
                }
            }
        }
        told
    }

    fn add_section(&mut self, text: &str) {
        let Some(label) = Label::parse(text) else { return };
        self.sections.retain(|given| given.label.folder != label.folder);
        self.sections.push(Given { label, tokens: estimate_tokens(text) });
    }

    pub(super) fn knows_situation(&self, situation: &str) -> bool {
        self.situation == situation
    }

    /// The section about a folder, or the main one for `None`.
    pub(super) fn section(&self, folder: Option<&str>) -> Option<&Given> {
        self.sections.iter().find(|given| given.label.folder.as_deref() == folder)
    }

    /// The folders that have a section of their own, oldest first.
    pub(super) fn folders(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.sections.iter().filter_map(|given| given.label.folder.as_deref())
    }

    /// How many tokens those sections take together.
    pub(super) fn tokens_of_folders(&self) -> usize {
        let of_folders = self.sections.iter().filter(|given| given.label.folder.is_some());
        of_folders.map(|given| given.tokens).sum()
    }
}
