//! The Model Context Protocol, both ways, in versions 2025-11-25 and 2026-07-28.
//!
//! An [`McpConfig`] lists servers, and an [`McpClient`] connects to them in the background. It is a
//! [`ToolSource`](toolyard_core::ToolSource), so their tools join the pool as `mcp__server__tool`
//! and go through the same rules and hooks as any other.
//!
//! ```no_run
//! use std::sync::Arc;
//! use toolyard_dispatch::Runtime;
//! use toolyard_mcp::{McpClient, McpConfig};
//!
//! # #[tokio::main] async fn main() -> Result<(), toolyard_core::BoxError> {
//! let client = McpClient::builder(McpConfig::read(".mcp.json")?).connect();
//! let runtime = Runtime::builder().source(Arc::new(client.clone())).allow("mcp__docs").build()?;
//! client.settled().await; // optional: a late server's tools arrive between turns
//! let session = runtime.session(".")?;
//! // …
//! runtime.shutdown().await; // ends the servers
//! # Ok(()) }
//! ```
//!
//! An [`McpServer`] offers a pool to MCP clients, each in a session of its own.
//!
//! ```no_run
//! use toolyard_core::Cancellation;
//! use toolyard_dispatch::Runtime;
//! use toolyard_mcp::McpServer;
//!
//! # #[tokio::main] async fn main() -> Result<(), toolyard_core::BoxError> {
//! let runtime = Runtime::builder().build()?;
//! let server = McpServer::new(move || Ok(runtime.session_builder(".")));
//! server.serve_stdio(&Cancellation::new()).await?;
//! # Ok(()) }
//! ```
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |-|-|-|
//! | `client` | yes | [`McpClient`], for stdio servers |
//! | `image` | yes | Images in their results |
//! | `client-http` | | Streamable HTTP servers |
//! | `client-oauth` | | Signing in to them, with [`OAuth`] |
//! | `server` | | [`McpServer`], on stdio |
//! | `server-http` | | [`HttpServer`] |
#![cfg_attr(
    not(all(feature = "client-oauth", feature = "server-http")),
    allow(rustdoc::broken_intra_doc_links)
)]

#[cfg(feature = "client")]
mod client;
#[cfg(any(feature = "client", feature = "server"))]
mod odd_json;
#[cfg(feature = "server")]
mod server;

#[cfg(feature = "client")]
#[doc(hidden)] // For the facade, which reads the lists of servers in settings files.
pub use client::ServerPattern;
#[cfg(feature = "client")]
pub use client::{
    AuthRequest, Authorizer, ConfigError, McpClient, McpClientBuilder, McpConfig, ServerState,
    ServerStatus,
};
#[cfg(feature = "client-oauth")]
pub use client::{Browser, OAuth, SignInError, SignInPage, TokenStore};
#[cfg(feature = "client")]
pub use client::{
    Elicitation, ElicitationAnswer, ElicitationMode, Elicitor, McpPrompt, McpPromptArgument,
    PromptError,
};
#[cfg(feature = "server")]
pub use server::McpServer;
#[cfg(feature = "server-http")]
pub use server::http::{HttpOptions, HttpServer};

#[cfg(any(feature = "client", feature = "server"))]
fn implementation() -> rmcp::model::Implementation {
    rmcp::model::Implementation::new("toolyard", env!("CARGO_PKG_VERSION"))
}
