//! Signing in over OAuth.
//!
//! An `Account` is one server's sign-in. `flow` gets its `Grant` with a person's help, `renewal`
//! keeps that fresh, and `Signed` puts its token on each request.

mod account;
mod discovery;
mod file;
mod flow;
mod grant;
mod host;
mod network;
mod prompting;
mod redirect;
mod relay;
mod renewal;
mod signed;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use toolyard_core::Secrets;

pub(super) use self::account::Account;
use self::file::TokenFile;
pub use self::host::{Browser, SignInPage, TokenStore};
pub(super) use self::signed::Signed;
use crate::McpConfig;

/// Signs in to HTTP servers over OAuth, keeps their tokens, and renews them.
///
/// Give it to [`McpClientBuilder::oauth`](crate::McpClientBuilder::oauth). Without a
/// [`browser`](Self::browser), the client uses the tokens that are stored and never waits for a person.
///
/// ```no_run
/// use toolyard_core::{BoxError, async_trait};
/// use toolyard_mcp::{Browser, McpClient, McpConfig, OAuth, SignInPage};
///
/// struct Terminal;
///
/// #[async_trait]
/// impl Browser for Terminal {
///     async fn open(&self, page: SignInPage) -> Result<Option<String>, BoxError> {
///         eprintln!("To sign in to {}, open {}", page.server, page.url);
///         Ok(None)
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let config = McpConfig::read(".mcp.json")?;
/// let client = McpClient::builder(config).oauth(OAuth::new().browser(Terminal)).connect();
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct OAuth {
    store: Arc<dyn TokenStore>,
    /// `toolyard login` writes to the default store, so it is of no help with another.
    has_default_store: bool,
    browser: Option<Arc<dyn Browser>>,
    redirect_url: Option<String>,
    client_metadata_url: Option<String>,
    /// By server URL. A host's store may have no lock, and clones must still take turns.
    turns: Arc<Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>>,
}

/// Why a sign-in or a sign-out has failed. Tokens are masked in it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("MCP server {server:?}: {cause}")]
pub struct SignInError {
    server: String,
    cause: String,
}

impl OAuth {
    /// Keeps tokens in `~/.toolyard/credentials`, as `toolyard login` does.
    pub fn new() -> Self {
        Self {
            store: Arc::new(TokenFile::new(std::env::home_dir().as_deref())),
            has_default_store: true,
            browser: None,
            redirect_url: None,
            client_metadata_url: None,
            turns: Arc::default(),
        }
    }

    /// Keeps tokens in `.toolyard/credentials` under this folder instead. It must be the runtime's
    /// home folder, since that is where tools are kept away from them.
    pub fn home(mut self, folder: impl AsRef<Path>) -> Self {
        self.store = Arc::new(TokenFile::new(Some(folder.as_ref())));
        self.has_default_store = true;
        self
    }

    /// Keeps tokens in a store of your own, such as a keychain or a database.
    pub fn store(mut self, store: impl TokenStore + 'static) -> Self {
        self.store = Arc::new(store);
        self.has_default_store = false;
        self
    }

    /// Sets how a person is shown the page on which to sign in.
    pub fn browser(mut self, browser: impl Browser + 'static) -> Self {
        self.browser = Some(Arc::new(browser));
        self
    }

    /// Has the person sent back to a page of yours, instead of a port on this machine. Your
    /// [`Browser`] must then return the URL with which that page was requested.
    pub fn redirect_url(mut self, url: impl Into<String>) -> Self {
        self.redirect_url = Some(url.into());
        self
    }

    /// Sets the HTTPS URL of your program's client ID metadata document. An authorization server
    /// that supports those gets it in place of a registration.
    pub fn client_metadata_url(mut self, url: impl Into<String>) -> Self {
        self.client_metadata_url = Some(url.into());
        self
    }

    /// Signs in to a server afresh, and stores its tokens. Running clients notice that by themselves.
    ///
    /// # Errors
    ///
    /// If there is no such HTTP server or no [`browser`](Self::browser), if the server or the person
    /// refuses, if the store cannot be used, or after ten minutes.
    pub async fn sign_in(&self, config: &McpConfig, server: &str) -> Result<(), SignInError> {
        let account = self.account(config, server)?;
        account.sign_in(None).await.map_err(|cause| account.error(cause))
    }

    /// Forgets a server's tokens, and asks its authorization server to revoke them. Says whether
    /// there were any.
    ///
    /// # Errors
    ///
    /// If there is no such HTTP server, or the store cannot be changed.
    pub async fn sign_out(&self, config: &McpConfig, server: &str) -> Result<bool, SignInError> {
        // Tokens may be left from before the entry got a header of its own.
        let mut config = config.clone();
        if let Some(entry) = config.servers.get_mut(server) {
            entry.allow_sign_in();
        }
        let account = self.account(&config, server)?;
        account.sign_out().await.map_err(|cause| account.error(cause))
    }

    fn account(&self, config: &McpConfig, server: &str) -> Result<Arc<Account>, SignInError> {
        let account = match config.servers.get(server) {
            Some(entry) => Account::new(self, server, entry, &Secrets::default()),
            None => Err("there is no such server".into()),
        };
        account.map_err(|cause| SignInError { server: server.to_owned(), cause })
    }
}

impl Default for OAuth {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for OAuth {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OAuth").finish_non_exhaustive()
    }
}
