use toolyard_core::{BoxError, async_trait};

/// Counts tokens as the host's model does, in place of [`Read`](crate::Read)'s estimate.
#[async_trait]
pub trait TokenCounter: Send + Sync {
    /// How many tokens the text takes. After an error, the estimate is used.
    async fn count(&self, request: TokenRequest<'_>) -> Result<usize, BoxError>;
}

/// What a [`TokenCounter`] is asked.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TokenRequest<'a> {
    /// The result's text.
    pub text: &'a str,
    /// The model that will read it; empty if the host has not said.
    pub model: &'a str,
}
