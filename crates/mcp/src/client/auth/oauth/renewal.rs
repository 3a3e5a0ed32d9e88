//! Renewing tokens, and giving them up.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
    StoredCredentials,
};
use tokio::time::timeout;
use toolyard_core::support::lock;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::Account;
use super::grant::{Grant, Tokens};
use super::relay::{FORM, Relay};

const REVOCATION_TIME: Duration = Duration::from_secs(5);

/// Why a renewal has failed. The refresh token is as it was.
pub(super) struct Failure {
    pub(super) cause: String,
    /// It may pass, so a sign-in is not called for.
    pub(super) is_outage: bool,
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self { cause, is_outage: true }
    }
}

impl Account {
    /// Replaces the access token `stale`, unless that has been done meanwhile, and returns the grant
    /// as it then is.
    pub(super) async fn renew(self: &Arc<Self>, stale: &str) -> Result<Option<Grant>, Failure> {
        let account = self.clone();
        let stale = stale.to_owned();
        // The issuer may end the old refresh token at once, so the new one must be stored even if
        // the caller is cancelled.
        let renewal = tokio::spawn(async move { account.renew_in_turn(stale).await });
        renewal.await.map_err(|crash| crash.to_string())?
    }

    async fn renew_in_turn(&self, stale: String) -> Result<Option<Grant>, Failure> {
        let mut turn = self.take_turn().await?;
        let Some(mut grant) = self.load().await? else { return Ok(None) };
        let is_renewable = |tokens: &&Tokens| tokens.access == stale && tokens.refresh.is_some();
        let Some(tokens) = grant.tokens.as_ref().filter(is_renewable) else {
            return Ok(Some(grant));
        };
        let relay = Relay::new(&self.network, Some(&grant.resource));
        grant.tokens = match self.refresh(&grant, tokens, relay.clone()).await {
            Ok(tokens) => Some(tokens),
            Err(AuthError::TokenRefreshRejected(_)) => None,
            // Other processes may yet use the token, as when only this entry's secret is wrong.
            Err(error) => {
                let is_outage = relay.seen().outage.is_some();
                return Err(Failure { cause: relay.describe(&error), is_outage });
            }
        };
        grant.keep_secret(&self.secrets);
        let saved = self.save(Some(&grant), &mut turn).await;
        let earlier = lock(&self.state).unsaved.take();
        if let Err(cause) = saved {
            let cause = self.fit_to_show(&cause);
            tracing::warn!("the new token of MCP server {:?} is not stored: {cause}", self.name);
            let still_stored = match earlier {
                Some((stored, unsaved)) if unsaved.id == grant.id => stored,
                _ => stale,
            };
            lock(&self.state).unsaved = Some((still_stored, grant.clone()));
        }
        Ok(Some(grant))
    }

    async fn refresh(
        &self,
        grant: &Grant,
        tokens: &Tokens,
        relay: Arc<Relay>,
    ) -> Result<Tokens, AuthError> {
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(self.url.clone(), relay).await?;
        manager.set_metadata(grant.metadata());

        let client = &grant.client;
        let mut config = OAuthClientConfig::new(&client.id, &client.redirect_url);
        config.client_secret = self.client_secret(grant).cloned();
        manager.configure_client(config)?;

        let response = tokens.response().map_err(|it| AuthError::InternalError(it.to_string()))?;
        let held = StoredCredentials::new(client.id.clone(), Some(response), Vec::new(), None);
        let memory = InMemoryCredentialStore::new();
        memory.save(held.with_issuer(Some(grant.issuer.id.clone()))).await?;
        manager.set_credential_store(memory);
        Tokens::of(&manager.refresh_token().await?).map_err(AuthError::TokenRefreshFailed)
    }

    /// The entry's comes first, since the user may have changed it.
    fn client_secret<'a>(&'a self, grant: &'a Grant) -> Option<&'a String> {
        let given = self.settings.client_id.as_ref().and(self.settings.client_secret.as_ref());
        given.or(grant.client.secret.as_ref())
    }

    /// Says whether anything was stored.
    pub(super) async fn sign_out(&self) -> Result<bool, String> {
        let store = &self.oauth.store;
        if store.load(self.url.as_str()).await.map_err(|error| error.to_string())?.is_none() {
            return Ok(false);
        }
        let mut turn = self.take_turn().await?;
        let grant = self.load().await;
        self.save(None, &mut turn).await?;
        drop(turn);
        if let Ok(Some(grant)) = grant
            && timeout(REVOCATION_TIME, self.revoke(&grant)).await != Ok(true)
        {
            let name = &self.name;
            tracing::warn!("the tokens of MCP server {name:?} are forgotten, but were not revoked");
        }
        Ok(true)
    }

    /// False if the issuer offers to revoke tokens, and then does not.
    async fn revoke(&self, grant: &Grant) -> bool {
        let (Some(endpoint), Some(tokens)) = (&grant.issuer.revocation_endpoint, &grant.tokens)
        else {
            return true;
        };
        let mut request = http::Request::post(endpoint);
        let mut fields = vec![
            ("token", tokens.refresh.as_ref().unwrap_or(&tokens.access).as_str()),
            ("client_id", &grant.client.id),
        ];
        match self.client_secret(grant) {
            Some(secret) if !grant.client.posts_secret => {
                let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
                let pair = format!("{}:{}", encoded(&grant.client.id), encoded(secret));
                let login = format!("Basic {}", BASE64_STANDARD.encode(pair));
                request = request.header(AUTHORIZATION, login);
            }
            // An empty one stands for none, and the Python SDK's servers insist on the field.
            secret => fields.push(("client_secret", secret.map_or("", String::as_str))),
        }
        let form = Serializer::new(String::new()).extend_pairs(fields).finish();
        let request = request.header(CONTENT_TYPE, FORM);
        let Ok(request) = request.body(form.into_bytes()) else { return false };
        self.network.send(request, false).await.is_ok_and(|answer| answer.status().is_success())
    }
}
