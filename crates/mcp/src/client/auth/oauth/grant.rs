//! What is stored for one server: its tokens, and all that it takes to renew them.

use std::time::SystemTime;

use rmcp::transport::auth::{AuthorizationMetadata, OAuthTokenResponse};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::Secrets;

use crate::client::auth::keep_secret;

pub(super) const VERSION: u64 = 1;
/// A token is renewed this many seconds before it expires, or half way through a shorter life.
const MARGIN: u64 = 60;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    pub(super) version: u64,
    /// Tells one sign-in from the next. A renewal keeps it.
    pub(super) id: String,
    /// The only place to which the refresh token and the client's secret go.
    pub(super) issuer: Issuer,
    pub(super) client: Client,
    /// What the server calls itself, exactly as it was sent when signing in.
    pub(super) resource: String,
    /// Those that the person was asked for.
    pub(super) scopes: Vec<String>,
    /// Those that the server has demanded since. The next sign-in asks for them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) wanted_scopes: Vec<String>,
    /// `None` once they are known to be of no more use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) tokens: Option<Tokens>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Issuer {
    /// Its identifier or, if it publishes none, its token endpoint.
    pub(super) id: String,
    authorization_endpoint: String,
    pub(super) token_endpoint: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) revocation_endpoint: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Client {
    pub(super) id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) secret: Option<String>,
    /// The secret goes into the form, instead of an `Authorization` header.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) posts_secret: bool,
    pub(super) redirect_url: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tokens {
    pub(super) access: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) refresh: Option<String>,
    /// In seconds since 1970.
    received_at: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) expires_in: Option<u64>,
}

impl Grant {
    pub(super) fn parse(record: Value) -> Result<Self, String> {
        if record["version"].as_u64() > Some(VERSION) {
            return Err("its tokens were stored by a newer toolyard; use that one".into());
        }
        // The parser's message is left out, since it may quote a token.
        serde_json::from_value(record)
            .map_err(|_| "its stored tokens are damaged; sign out of it first".into())
    }

    pub(super) fn keep_secret(&self, secrets: &Secrets) {
        let mut values = vec![self.client.secret.as_ref()];
        if let Some(tokens) = &self.tokens {
            values.extend([Some(&tokens.access), tokens.refresh.as_ref()]);
        }
        for value in values.into_iter().flatten() {
            keep_secret(secrets, value);
        }
    }

    /// As much of the issuer's metadata as a renewal needs.
    pub(super) fn metadata(&self) -> AuthorizationMetadata {
        let mut metadata = AuthorizationMetadata::default();
        metadata.issuer = Some(self.issuer.id.clone());
        metadata.authorization_endpoint.clone_from(&self.issuer.authorization_endpoint);
        metadata.token_endpoint.clone_from(&self.issuer.token_endpoint);
        if self.client.posts_secret {
            metadata.additional_fields.insert(AUTH_METHODS.into(), json!([SECRET_IN_FORM]));
        }
        metadata
    }
}

const AUTH_METHODS: &str = "token_endpoint_auth_methods_supported";
const SECRET_IN_FORM: &str = "client_secret_post";

/// Whether an issuer takes a client's secret only in the form.
pub(super) fn wants_secret_posted(metadata: &AuthorizationMetadata) -> bool {
    let methods = metadata.additional_fields.get(AUTH_METHODS).and_then(Value::as_array);
    let has = |method: &str| methods.is_some_and(|all| all.iter().any(|each| each == method));
    has(SECRET_IN_FORM) && !has("client_secret_basic")
}

impl Issuer {
    pub(super) fn of(metadata: &AuthorizationMetadata) -> Self {
        let revocation = metadata.additional_fields.get("revocation_endpoint");
        Self {
            id: metadata.issuer.clone().unwrap_or_else(|| metadata.token_endpoint.clone()),
            authorization_endpoint: metadata.authorization_endpoint.clone(),
            token_endpoint: metadata.token_endpoint.clone(),
            revocation_endpoint: revocation.and_then(Value::as_str).map(str::to_owned),
        }
    }
}

impl Tokens {
    pub(super) fn of(response: &OAuthTokenResponse) -> Result<Self, String> {
        let response = json!(response);
        let text = |key: &str| response[key].as_str().filter(|text| !text.is_empty());
        let access = text("access_token").filter(|token| !token.contains(char::is_control));
        Ok(Self {
            access: access.ok_or("the authorization server gave no usable token")?.to_owned(),
            refresh: text("refresh_token").map(str::to_owned),
            received_at: now(),
            // Some issuers write 0 for a token that never expires.
            expires_in: response["expires_in"].as_u64().filter(|seconds| *seconds > 0),
        })
    }

    pub(super) fn response(&self) -> serde_json::Result<OAuthTokenResponse> {
        serde_json::from_value(
            json!({"token_type": "bearer", "access_token": self.access, "refresh_token": self.refresh}),
        )
    }

    pub(super) fn is_due(&self) -> bool {
        self.expires_in.is_some_and(|life| self.age() >= life - MARGIN.min(life / 2))
    }

    pub(super) fn has_expired(&self) -> bool {
        self.expires_in.is_some_and(|life| self.age() >= life)
    }

    fn age(&self) -> u64 {
        now().saturating_sub(self.received_at)
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
