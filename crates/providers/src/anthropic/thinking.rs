//! A thinking block is signed together with all that came before it. If any of that changes, the
//! API refuses the request, and the way on is to leave the block out for good.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

use toolyard_core::{Block, ModelError, ModelErrorKind, ModelRequest};

/// Past this the list starts again, which costs each affected conversation one refused request.
const MAX_REMEMBERED: usize = 200_000;

/// The blocks to leave out. Going by block keeps other conversations' thinking, and later
/// thinking, which is signed over the history as it was then sent.
#[derive(Default)]
pub(crate) struct StaleThinking {
    hasher: RandomState,
    blocks: Mutex<HashSet<u64>>,
}

impl StaleThinking {
    /// Marks the request's thinking as stale if the error says so, and says whether it did.
    pub(crate) fn learn_from(&self, error: &ModelError, request: &ModelRequest) -> bool {
        if error.kind != ModelErrorKind::Request
            || !error.message.contains("bound to a different conversation")
        {
            return false;
        }
        let blocks = request.messages.iter().flat_map(|message| &message.content);
        let stale: Vec<_> = blocks.filter_map(|block| self.key(block)).collect();
        let mut known = self.blocks();
        if known.len() > MAX_REMEMBERED {
            known.clear();
        }
        known.extend(&stale);
        !stale.is_empty()
    }

    pub(super) fn contains(&self, block: &Block) -> bool {
        self.key(block).is_some_and(|key| self.blocks().contains(&key))
    }

    fn key(&self, block: &Block) -> Option<u64> {
        let (Block::Other(fields), "thinking" | "redacted_thinking") = (block, block.kind()) else {
            return None;
        };
        Some(self.hasher.hash_one((fields["signature"].as_str(), fields["data"].as_str())))
    }

    fn blocks(&self) -> MutexGuard<'_, HashSet<u64>> {
        self.blocks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
