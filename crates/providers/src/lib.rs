//! Streaming clients for the model APIs of Anthropic, OpenAI and Gemini.
//!
//! A [`Provider`] is a [`Model`](toolyard_core::Model) that speaks Anthropic Messages, OpenAI Chat
//! Completions, OpenAI Responses or Gemini's own API. Build one by hand, or from a name such as
//! `openai/qwen3` with [`model`]. A history that one of them wrote can go on with any other.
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
//! Each tool call is emitted as soon as it is complete. A request is retried only while none of its
//! reply has been passed on, so nothing is ever seen or run twice.

// The way of one request: `send` builds an `outgoing` request, whose `history` is made to fit the
// protocol. That protocol's `api` (`anthropic`, `chat`, `responses` or `gemini`) writes the body,
// `http` posts it, and `reply` turns the response into events. If the server refuses the request,
// `remedy` proposes a change, and `lessons` remembers the changes that worked.

mod anthropic;
mod api;
mod chat;
mod credential;
mod endpoint;
mod error;
mod failure;
mod gemini;
mod history;
mod http;
mod json;
mod lessons;
mod models;
mod outgoing;
mod provider;
mod remedy;
mod reply;
mod responses;
mod send;
mod split_pairs;
mod truncation;
mod usage;

pub use credential::{Credential, CredentialRequest};
pub use error::ConfigError;
pub use models::{ModelFacts, ModelTable, Thinking};
pub use provider::{Provider, model};
