//! Streaming clients for Anthropic and OpenAI-style model servers.
//!
//! A [`Provider`] is a [`Model`](toolyard_core::Model) that speaks Anthropic Messages or OpenAI Chat
//! Completions. Build one by hand, or from a name such as `openai/qwen3` with [`model`].
//!
//! ```no_run
//! use toolyard_core::{Model, ModelRequest};
//! use toolyard_providers::Provider;
//!
//! # async fn ask() -> Result<(), Box<dyn std::error::Error>> {
//! let model = Provider::openai("qwen3").with_base_url("http://localhost:11434")?;
//! let reply = model.complete(&ModelRequest::new("Be brief.", "What is a monad?")).await?;
//! println!("{}", reply.message.text());
//! # Ok(())
//! # }
//! ```
//!
//! Each tool call is emitted as soon as it is complete. A request is retried only until the first
//! of its reply has been passed on, so nothing is ever seen or run twice.

mod anthropic;
mod endpoint;
mod error;
mod failure;
mod history;
mod http;
mod openai;
mod provider;
mod reply;
mod spec;

pub use error::ConfigError;
pub use provider::Provider;
pub use spec::model;

/// Stands for the arguments of a call that was cut off before they began. As no text at all, they
/// would mean `{}`, and the call would run.
const CUT_OFF_ARGUMENTS: &str = "{";
