//! Streaming clients for Anthropic and OpenAI-style model servers.
