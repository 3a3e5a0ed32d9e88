//! Token counts as OpenAI and Gemini give them, in which the cached tokens are part of the input.

use toolyard_core::Usage;

/// A count that the server leaves out is 0.
pub(crate) struct Counts {
    pub(crate) input: u64,
    pub(crate) cache_read: u64,
    pub(crate) cache_write: u64,
    pub(crate) output: u64,
    pub(crate) reasoning: u64,
    pub(crate) total: u64,
}

impl Counts {
    pub(crate) fn into_usage(self) -> Usage {
        let mut usage = Usage::default();
        usage.cache_read_tokens = self.cache_read.min(self.input);
        let uncached = self.input - usage.cache_read_tokens;
        usage.cache_write_tokens = self.cache_write.min(uncached);
        usage.input_tokens = uncached - usage.cache_write_tokens;
        // Some servers count reasoning only in the total, though they charge for it as output.
        let unlisted = self.total.saturating_sub(self.input.saturating_add(self.output));
        usage.output_tokens = self.output.saturating_add(unlisted);
        usage.reasoning_tokens = self.reasoning.max(unlisted).min(usage.output_tokens);
        usage
    }
}

pub(crate) fn count(value: &serde_json::Value) -> u64 {
    value.as_u64().unwrap_or_default()
}
