//! What a server's refusals teach about the requests that it takes.
//!
//! Something in a history that a server refuses would end its conversation for good. So a refused
//! request is changed and sent again, and the change is remembered if the server then answers.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::json;
use toolyard_core::Block;

/// Past this the memory starts again, which costs each affected conversation one refused request.
const MAX_REMEMBERED: usize = 200_000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Lesson {
    /// The model takes no images.
    NoImages,
    /// The account may not see summaries of thinking.
    NoSummaries,
    /// The server takes no free-form tools, only functions.
    NoFreeForm,
    /// The server has offered to drop thinking that no longer fits its history.
    DropBlockOffered,
    /// It then refused that too, as happens behind a gateway that removes the beta header.
    DropBlockRefused,
    /// The limit on a reply must be called `max_completion_tokens`.
    MaxCompletionTokens,
    /// Every reply in the history needs `reasoning_content`, even one from another model.
    ReasoningRequired,
    /// The server attaches this field to its replies, and does not take it back.
    RefusedField(String),
    /// The server refuses this one signed block, image or document. Going by block spares other
    /// conversations, and the later blocks of this one.
    RefusedBlock(u64),
}

impl Lesson {
    pub(crate) fn refused(block: &Block) -> Self {
        let mut hasher = DefaultHasher::new();
        match block {
            Block::Other(value) => value.hash(&mut hasher),
            other => json!(other).hash(&mut hasher),
        }
        Self::RefusedBlock(hasher.finish())
    }
}

/// The lessons that apply to one request. It is cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Lessons(Arc<HashSet<Lesson>>);

impl Lessons {
    pub(crate) fn has(&self, lesson: &Lesson) -> bool {
        self.0.contains(lesson)
    }

    pub(crate) fn refuses(&self, block: &Block) -> bool {
        // Most providers never learn anything, and need not hash their images.
        !self.0.is_empty() && self.has(&Lesson::refused(block))
    }

    pub(crate) fn add(&mut self, lessons: &[Lesson]) {
        Arc::make_mut(&mut self.0).extend(lessons.iter().cloned());
    }
}

/// The lessons that have proved true, shared by a provider's conversations.
#[derive(Default)]
pub(crate) struct Memory(Mutex<Lessons>);

impl Memory {
    pub(crate) fn recall(&self) -> Lessons {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn keep(&self, lessons: &[Lesson]) {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if known.0.len() > MAX_REMEMBERED {
            *known = Lessons::default();
        }
        known.add(lessons);
    }
}
