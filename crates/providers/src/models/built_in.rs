//! The built-in rows, as of December 2026. Claude's limits are from Anthropic's documentation, and
//! the others from the model list of LiteLLM 1.114. Where a vendor limits the input to less than
//! the whole window, the row has that limit.

use super::ModelFacts;
use super::Thinking::{self, Budget, ByDefault, Never, OnRequest};

pub(super) const ROWS: &[(&str, ModelFacts)] = &[
    // A Claude model that matches none of the longer names below is most likely a newer one.
    ("claude", model(1_000_000, 128_000, ByDefault).deferring()),
    ("claude-opus-4-8", model(1_000_000, 128_000, OnRequest)),
    ("claude-opus-4-7", model(1_000_000, 128_000, OnRequest)),
    ("claude-opus-4-6", model(1_000_000, 128_000, OnRequest)),
    ("claude-opus-4-5", model(200_000, 64_000, Budget)),
    ("claude-opus-4", model(200_000, 32_000, Budget)),
    ("claude-sonnet-4-8", model(1_000_000, 128_000, OnRequest)),
    ("claude-sonnet-4-7", model(1_000_000, 128_000, OnRequest)),
    ("claude-sonnet-4-6", model(1_000_000, 128_000, OnRequest)),
    ("claude-sonnet-4", model(200_000, 64_000, Budget)),
    ("claude-haiku-4", model(200_000, 64_000, Budget)),
    // Some gateways put the version first.
    ("claude-4-8", model(1_000_000, 128_000, OnRequest)),
    ("claude-4-7", model(1_000_000, 128_000, OnRequest)),
    ("claude-4-6", model(1_000_000, 128_000, OnRequest)),
    ("claude-4", model(200_000, 32_000, Budget)),
    ("claude-3-7", model(200_000, 64_000, Budget)),
    ("claude-3-5", model(200_000, 8_192, Never)),
    ("claude-3", model(200_000, 4_096, Never)),
    // OpenAI.
    ("gpt-6", model(922_000, 128_000, ByDefault).needing_responses()),
    ("gpt-5.6", model(922_000, 128_000, ByDefault).needing_responses()),
    ("gpt-5.6-cyber", model(272_000, 128_000, ByDefault).needing_responses()),
    ("gpt-5.5", model(922_000, 128_000, OnRequest).needing_responses()),
    ("gpt-5.5-pro", model(922_000, 128_000, ByDefault).needing_responses()),
    ("gpt-5.4", model(922_000, 128_000, OnRequest).needing_responses()),
    ("gpt-5.4-pro", model(922_000, 128_000, ByDefault).needing_responses()),
    ("gpt-5.4-mini", model(272_000, 128_000, OnRequest).needing_responses()),
    ("gpt-5.4-nano", model(272_000, 128_000, OnRequest).needing_responses()),
    ("gpt-5.3-codex", model(272_000, 128_000, ByDefault).needing_responses()),
    ("gpt-5.2", model(272_000, 128_000, OnRequest)),
    ("gpt-5.2-codex", model(272_000, 128_000, ByDefault).needing_responses()),
    ("gpt-5.2-pro", model(272_000, 128_000, ByDefault).needing_responses()),
    ("gpt-5.1", model(272_000, 128_000, OnRequest)),
    ("gpt-5.1-codex", model(272_000, 128_000, ByDefault).needing_responses()),
    ("gpt-5", model(272_000, 128_000, ByDefault)),
    ("gpt-5-codex", model(272_000, 128_000, ByDefault).needing_responses()),
    ("gpt-5-pro", model(272_000, 128_000, ByDefault).needing_responses()),
    ("gpt-daybreak-blue", model(922_000, 128_000, ByDefault).needing_responses()),
    ("gpt-daybreak-red", model(272_000, 128_000, ByDefault).needing_responses()),
    ("gpt-rosalind", ModelFacts { thinking: ByDefault, ..ModelFacts::UNKNOWN }.needing_responses()),
    ("gpt-4.1", model(1_047_576, 32_768, Never)),
    ("gpt-4o", model(128_000, 16_384, Never)),
    ("o4-mini", model(200_000, 100_000, ByDefault)),
    ("o3", model(200_000, 100_000, ByDefault)),
    ("o3-mini", model(200_000, 100_000, ByDefault).text_only()),
    ("o3-pro", model(200_000, 100_000, ByDefault).needing_responses()),
    ("o1", model(200_000, 100_000, ByDefault)),
    ("o1-pro", model(200_000, 100_000, ByDefault).needing_responses()),
    // Google.
    ("gemini", model(1_048_576, 65_536, ByDefault)),
    ("gemini-omni", model(131_072, 65_536, ByDefault)),
    ("gemini-2.5", model(1_048_576, 65_536, Budget).with_media_after_results()),
    ("gemini-2.0", model(1_048_576, 8_192, Never).with_media_after_results()),
];

/// A model that takes images and PDFs.
const fn model(window: u64, output: u32, thinking: Thinking) -> ModelFacts {
    ModelFacts {
        context_tokens: Some(window),
        max_output_tokens: Some(output),
        pdfs: true,
        thinking,
        ..ModelFacts::UNKNOWN
    }
}

impl ModelFacts {
    const fn deferring(self) -> Self {
        Self { deferred_tools: true, ..self }
    }

    const fn needing_responses(self) -> Self {
        Self { tools_need_responses: true, ..self }
    }

    const fn text_only(self) -> Self {
        Self { images: false, pdfs: false, ..self }
    }

    const fn with_media_after_results(self) -> Self {
        Self { media_follows_results: true, ..self }
    }
}
