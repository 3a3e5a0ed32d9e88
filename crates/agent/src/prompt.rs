//! The system prompt: how it is put together, and how a saved one is taken up again.

use toolyard_dispatch::Session;

use crate::{Agent, ProjectInstructions};

pub(crate) const ADVICE: &str = include_str!("system_prompt.md");
const CWD_SENTENCE: &str = "The working directory is";

impl Agent {
    /// Starts the system prompt with this text, in place of toolyard's own advice.
    #[doc(hidden)] // For sub-agents.
    #[must_use]
    pub fn advice(mut self, advice: &'static str) -> Self {
        self.advice = advice;
        self
    }

    /// Uses the system prompt of a saved conversation. It must stay exactly as it was sent, so if
    /// the working directory has changed since, the model is told so in a notice instead.
    pub(crate) fn with_saved_system_prompt(self, prompt: &str) -> Self {
        let state = self.session.state();
        let cwd = where_it_works(&self.session);
        let has_moved = prompt.contains(CWD_SENTENCE) && !prompt.contains(&cwd);
        // With project instructions, the model hears of a move along with the date.
        if has_moved && state.extensions.get::<ProjectInstructions>().is_none() {
            state.inbox.push(format!("This conversation has moved. {cwd}"));
        }
        self.system_prompt(prompt)
    }

    /// The system prompt, which is built now if there is none yet.
    pub(crate) fn settled_system_prompt(&mut self) -> String {
        if let Some(prompt) = &self.system_prompt {
            return prompt.clone();
        }
        let prompt = self.build_system_prompt(&where_it_works(&self.session));
        self.system_prompt = Some(prompt.clone());
        prompt
    }

    /// What differs most between conversations comes last, in `ending`, so that they can share the
    /// start of the prompt in a provider's cache.
    pub(crate) fn build_system_prompt(&self, ending: &str) -> String {
        let tool_texts = self.session.system_prompt();
        let mut parts = Vec::new();
        for part in [self.advice, &tool_texts, &self.instructions, ending] {
            if !part.trim().is_empty() {
                parts.push(part.trim());
            }
        }
        parts.join("\n\n")
    }
}

pub(crate) fn where_it_works(session: &Session) -> String {
    format!("{CWD_SENTENCE} {}. Relative paths start there.", session.directories().cwd.display())
}
