//! Takes out of a message the blocks that a server would refuse.

use std::borrow::Cow;

use toolyard_core::wire::Protocol;
use toolyard_core::{Block, Message, Role};

use crate::lessons::Lessons;

pub(crate) struct Filter<'a> {
    pub(crate) protocol: Protocol,
    pub(crate) takes_images: bool,
    pub(crate) lessons: &'a Lessons,
}

impl Filter<'_> {
    /// In the model's own messages, another protocol's blocks are removed. In the others, a block
    /// that cannot be sent is replaced by a note, so that the model knows that something is missing.
    pub(crate) fn apply(&self, message: &mut Cow<'_, Message>) {
        if message.role == Role::Assistant {
            if message.content.iter().any(|block| self.is_foreign(block)) {
                message.to_mut().content.retain(|block| !self.is_foreign(block));
            }
        } else if message.content.iter().any(|block| self.needs_change(block)) {
            for block in &mut message.to_mut().content {
                self.change(block);
            }
        }
    }

    fn is_foreign(&self, block: &Block) -> bool {
        block.private_to().is_some_and(|owner| owner != self.protocol)
    }

    fn is_refused_media(&self, block: &Block) -> bool {
        (block.kind() == "image" && !self.takes_images)
            || (block.as_media().is_some() && self.lessons.refuses(block))
    }

    fn needs_change(&self, block: &Block) -> bool {
        match block {
            Block::ToolResult(result) => {
                result.content.iter().any(|inner| self.is_refused_media(inner))
            }
            other => self.is_refused_media(other) || self.is_foreign(other),
        }
    }

    fn change(&self, block: &mut Block) {
        if let Block::ToolResult(result) = block {
            for inner in &mut result.content {
                if self.is_refused_media(inner) {
                    *inner = note_for(inner);
                }
            }
        } else if self.needs_change(block) {
            *block = note_for(block);
        }
    }
}

fn note_for(block: &Block) -> Block {
    Block::text(format!("[One {} is left out: this model cannot view it.]", block.kind()))
}
