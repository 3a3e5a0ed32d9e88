//! What a host supplies for signing in.

use serde_json::Value;
use toolyard_core::{BoxError, async_trait};

/// Shows a person the page on which to sign in.
#[async_trait]
pub trait Browser: Send + Sync {
    /// Opens the page, or shows its URL.
    ///
    /// Return `None` if the browser runs on this machine: toolyard listens for its return. Otherwise
    /// return the URL at which it ended, which a person on SSH can paste. If the browser returns
    /// to this machine first, the future is dropped. An error ends the sign-in.
    async fn open(&self, page: SignInPage) -> Result<Option<String>, BoxError>;
}

/// Where a person can sign in.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SignInPage {
    /// The server's name in the configuration.
    pub server: String,
    /// An `http` or `https` URL. The server chose it, so never put it into a shell's command line.
    pub url: String,
}

/// Keeps one record for each server's URL. A record holds tokens, and carries its own version.
///
/// It is loaded before each request, so that a sign-in or sign-out elsewhere counts at once.
#[async_trait]
pub trait TokenStore: Send + Sync {
    /// The record for this URL, if there is one.
    async fn load(&self, url: &str) -> Result<Option<Value>, BoxError>;

    /// Replaces the record for this URL, or with `None` removes it.
    async fn save(&self, url: &str, record: Option<Value>) -> Result<(), BoxError>;

    /// Keeps other processes from changing this URL's record until the result is dropped. A store
    /// that they share needs this, because a refresh token may work only once.
    async fn lock(&self, _url: &str) -> Result<Box<dyn Send>, BoxError> {
        Ok(Box::new(()))
    }
}
