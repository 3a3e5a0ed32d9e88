//! Finding a server's authorization server.

use std::sync::Arc;

use reqwest::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{StatusCode, Url};
use rmcp::transport::auth::{AuthorizationManager, AuthorizationMetadata};

use super::Account;
use super::relay::Relay;

const PING: &str = r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#;

impl Account {
    /// Returns a manager that has the metadata, and the metadata.
    pub(super) async fn discover(
        &self,
        challenge: Option<&str>,
        relay: &Arc<Relay>,
    ) -> Result<(AuthorizationManager, AuthorizationMetadata), String> {
        let challenge = match challenge {
            Some(challenge) => Some(challenge.to_owned()),
            None => self.provoke_challenge().await?,
        };
        let manager =
            AuthorizationManager::new_with_oauth_http_client(self.url.clone(), relay.clone());
        let mut manager = manager.await.map_err(|error| relay.describe(&error))?;
        // Even with metadata from the entry, this finds the server's name for itself and its scopes.
        let found = manager.resolve_metadata_from_challenge(challenge.as_deref()).await;

        let metadata = if let Some(url) = &self.settings.metadata_url {
            let given = self.fetch_metadata(url).await;
            given.map_err(|cause| format!("`oauth.authServerMetadataUrl` is of no use: {cause}"))?
        } else {
            let remedy = match relay.seen().metadata_url {
                Some(url) => format!("set `oauth.authServerMetadataUrl` in its entry to {url}"),
                None => "name its metadata in `oauth.authServerMetadataUrl`".to_owned(),
            };
            let found = found.map_err(|error| {
                let cause = relay.describe(&error);
                format!("{cause}; if you trust its authorization server, {remedy}")
            })?;
            if !found.source.is_discovered() && challenge.is_none() {
                return Err("it neither asks for a sign-in nor offers one".into());
            }
            if found.source.is_discovered()
                && found.metadata.code_challenge_methods_supported.is_none()
            {
                return Err(format!(
                    "its authorization server does not say that it supports PKCE; if it does, \
                     {remedy}"
                ));
            }
            found.metadata
        };
        for endpoint in [&metadata.authorization_endpoint, &metadata.token_endpoint] {
            let url = Url::parse(endpoint).map_err(|error| error.to_string());
            let checked = url.and_then(|url| self.network.check_scheme(&url));
            checked.map_err(|cause| format!("its metadata names {endpoint:?}, but {cause}"))?;
        }
        manager.set_metadata(metadata.clone());
        Ok((manager, metadata))
    }

    /// The challenge with which the server refuses a request that has no token, if it does.
    async fn provoke_challenge(&self) -> Result<Option<String>, String> {
        let request = http::Request::post(self.url.as_str())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream")
            .body(PING.into())
            .map_err(|error| error.to_string())?;
        let answer = self.network.send(request, true).await;
        let answer = answer.map_err(|cause| format!("it cannot be reached: {cause}"))?;
        let challenges = answer.headers().get_all(WWW_AUTHENTICATE);
        let challenges: Vec<_> = challenges.iter().filter_map(|it| it.to_str().ok()).collect();
        Ok((answer.status() == StatusCode::UNAUTHORIZED).then(|| challenges.join(", ")))
    }

    async fn fetch_metadata(&self, url: &str) -> Result<AuthorizationMetadata, String> {
        let request = http::Request::get(url).body(Vec::new()).map_err(|it| it.to_string())?;
        let answer = self.network.send(request, true).await?;
        if !answer.status().is_success() {
            return Err(format!("HTTP {}", answer.status()));
        }
        serde_json::from_slice(answer.body()).map_err(|error| error.to_string())
    }
}
