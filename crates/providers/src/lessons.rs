//! What a server's refusals teach about the requests that it takes.
//!
//! Each request holds the whole history, so one block that a server refuses would make every later
//! request fail. A refused request is therefore changed and sent again. If the server then answers,
//! the change is remembered as a lesson.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use serde_json::json;
use toolyard_core::Block;
use toolyard_core::support::lock;

/// With more lessons than this, all are forgotten. A conversation that needed one learns it again,
/// at the cost of one refused request.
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
    /// The server refused when we took up that offer, as happens behind a gateway that removes the
    /// beta header.
    DropBlockRefused,
    /// The limit on a reply must be called `max_completion_tokens`.
    MaxCompletionTokens,
    /// Every reply in the history needs `reasoning_content`, even one from another model.
    ReasoningRequired,
    /// The server attaches this field to its replies, and does not take it back.
    RefusedField(String),
    /// The server refuses the signed block, image or document that has this hash. Remembering single
    /// blocks leaves other conversations alone, and also the later blocks of this one.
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
        lock(&self.0).clone()
    }

    pub(crate) fn keep(&self, lessons: &[Lesson]) {
        let mut known = lock(&self.0);
        if known.0.len() > MAX_REMEMBERED {
            *known = Lessons::default();
        }
        known.add(lessons);
    }
}
