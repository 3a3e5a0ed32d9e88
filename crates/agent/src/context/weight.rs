//! Estimates what the parts of a request weigh, without asking the model's server.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde_json::json;
use toolyard_core::support::{estimate_tokens, last_chars};
use toolyard_core::wire::Protocol;
use toolyard_core::{Block, Message, ModelRequest};

const PDF: &str = "application/pdf";
/// An image costs by its size on screen, which its bytes do not tell.
const IMAGE_TOKENS: u64 = 1_500;
/// Most APIs show the model a page's text and also a picture of it.
const PAGE_TOKENS: u64 = 2_000;
const GEMINI_PAGE_TOKENS: u64 = 560;
/// For the role, ids and marks that surround a block.
const FRAME: Weight = Weight { tokens: 8, bytes: 100, images: 0, pages: 0 };

/// Everything that an API limits in one request.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Weight {
    pub(super) tokens: u64,
    pub(super) bytes: u64,
    pub(super) images: u64,
    pub(super) pages: u64,
}

impl Weight {
    pub(super) fn without(self, part: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_sub(part.tokens),
            bytes: self.bytes.saturating_sub(part.bytes),
            images: self.images.saturating_sub(part.images),
            pages: self.pages.saturating_sub(part.pages),
        }
    }

    fn of_text(text: &str) -> Self {
        // JSON needs a little more for quotes and line breaks.
        let bytes = text.len() + text.len() / 16;
        Self { tokens: estimate_tokens(text) as u64, bytes: bytes as u64, ..Self::default() }
    }
}

impl std::ops::Add for Weight {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            tokens: self.tokens + more.tokens,
            bytes: self.bytes + more.bytes,
            images: self.images + more.images,
            pages: self.pages + more.pages,
        }
    }
}

impl std::iter::Sum for Weight {
    fn sum<I: Iterator<Item = Self>>(weights: I) -> Self {
        weights.fold(Self::default(), |total, more| total + more)
    }
}

/// Roughly how many tokens a block takes. A PDF counts as one page.
#[doc(hidden)] // For the tools that show the model its context.
pub fn estimate_block_tokens(block: &Block) -> usize {
    Scales::new(Protocol::Anthropic).block(block).tokens as usize
}

pub(super) struct Scales {
    page_tokens: u64,
    /// The number of pages of each PDF in the latest request, by [`pdf_key`].
    pages: HashMap<u64, u64>,
}

impl Scales {
    pub(super) fn new(protocol: Protocol) -> Self {
        let page_tokens =
            if protocol == Protocol::Gemini { GEMINI_PAGE_TOKENS } else { PAGE_TOKENS };
        Self { page_tokens, pages: HashMap::new() }
    }

    /// Opens the PDFs that are new. Call it before weighing these messages.
    pub(super) async fn count_pages(&mut self, messages: &[Arc<Message>]) {
        let mut counted = HashMap::new();
        for block in messages.iter().flat_map(|message| all_blocks(message)) {
            let Some((PDF, data)) = block.as_media() else { continue };
            let key = pdf_key(data);
            let pages = match self.pages.get(&key) {
                Some(pages) => *pages,
                None => pages_in(data).await.unwrap_or(1),
            };
            counted.insert(key, pages);
        }
        self.pages = counted;
    }

    pub(super) fn request(&self, request: &ModelRequest) -> Weight {
        self.before_messages(request) + self.messages(&request.messages)
    }

    /// The system prompt and the tools.
    pub(super) fn before_messages(&self, request: &ModelRequest) -> Weight {
        let mut total = Weight::of_text(&request.system);
        for tool in &request.tools {
            let mut weight = Weight::of_text(&tool.to_string());
            // A deferred definition is sent, but is not in the context until it is loaded.
            if tool["defer_loading"] == true {
                weight.tokens = 0;
            }
            total = total + weight;
        }
        total
    }

    pub(super) fn messages(&self, messages: &[Arc<Message>]) -> Weight {
        self.blocks(messages.iter().flat_map(|message| &message.content))
    }

    pub(super) fn blocks<'a>(&self, blocks: impl IntoIterator<Item = &'a Block>) -> Weight {
        blocks.into_iter().map(|block| self.block(block) + FRAME).sum()
    }

    pub(super) fn block(&self, block: &Block) -> Weight {
        if let Some((media_type, data)) = block.as_media() {
            let bytes = data.len() as u64;
            if media_type != PDF {
                return Weight { tokens: IMAGE_TOKENS, bytes, images: 1, pages: 0 };
            }
            let pages = self.pages.get(&pdf_key(data)).copied().unwrap_or(1);
            return Weight { tokens: pages * self.page_tokens, bytes, images: 0, pages };
        }
        match block {
            Block::Text { text, .. } => Weight::of_text(text),
            Block::ToolResult(result) => result.content.iter().map(|inner| self.block(inner)).sum(),
            _ => Weight::of_text(&json!(block).to_string()),
        }
    }
}

/// A message's blocks, with the content of each result in its place.
pub(super) fn all_blocks(message: &Message) -> impl Iterator<Item = &Block> {
    message.content.iter().flat_map(|block| match block {
        Block::ToolResult(result) => &result.content[..],
        _ => std::slice::from_ref(block),
    })
}

/// A PDF ends with a table of where its parts are, so its length and its end tell it from others.
fn pdf_key(data: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    (data.len(), last_chars(data, 2_000)).hash(&mut hasher);
    hasher.finish()
}

#[cfg(feature = "pdf")]
async fn pages_in(data: &str) -> Option<u64> {
    use base64::Engine;

    let data = data.to_owned();
    let count = move || {
        let file = base64::engine::general_purpose::STANDARD.decode(data).ok()?;
        Some(toolyard_media::Pdf::open(&file).ok()?.page_count() as u64)
    };
    toolyard_core::support::spawn_blocking(count).await.ok()?
}

#[cfg(not(feature = "pdf"))]
async fn pages_in(_: &str) -> Option<u64> {
    None
}
