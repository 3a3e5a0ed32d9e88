//! Keys and tokens.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use toolyard_core::BoxError;

use crate::ConfigError;
use crate::api::Vendor;

pub(crate) type CredentialSource = Arc<
    dyn Fn(CredentialRequest) -> BoxFuture<'static, Result<Credential, BoxError>> + Send + Sync,
>;

/// An API key or a token that authenticates a request. `Debug` never shows it.
#[derive(Clone)]
pub struct Credential {
    secret: String,
    is_bearer: bool,
}

/// What the callback of [`Provider::with_credential`](crate::Provider::with_credential) is told.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct CredentialRequest {
    /// The server has just refused the last credential, so get a new one and not a cached one.
    pub was_refused: bool,
}

impl Credential {
    /// An API key, which goes in the header that the protocol has for it.
    pub fn key(key: &str) -> Self {
        Self { secret: key.trim().to_owned(), is_bearer: false }
    }

    /// A token, such as OAuth's, which goes in `Authorization: Bearer` in every protocol.
    pub fn bearer(token: &str) -> Self {
        Self { secret: token.trim().to_owned(), is_bearer: true }
    }

    pub(crate) fn secret(&self) -> &str {
        &self.secret
    }

    /// Puts it among the headers, in place of any earlier one of its kind.
    pub(crate) fn add_to(
        &self,
        headers: &mut HeaderMap,
        vendor: &Vendor,
    ) -> Result<(), ConfigError> {
        let (name, text) = match vendor.key_header {
            Some(name) if !self.is_bearer => (HeaderName::from_static(name), self.secret.clone()),
            _ => (AUTHORIZATION, format!("Bearer {}", self.secret)),
        };
        let refuse = |_| ConfigError::Header { what: "the API key".into() };
        let mut value = HeaderValue::try_from(text).map_err(refuse)?;
        value.set_sensitive(true);
        headers.insert(name, value);
        Ok(())
    }
}

impl std::fmt::Debug for Credential {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Credential").finish_non_exhaustive()
    }
}
