//! One sign-in, from discovery to stored tokens.

use reqwest::Url;
use rmcp::transport::auth::{AuthorizationManager, AuthorizationMetadata, OAuthClientConfig};
use tokio::time::timeout;
use toolyard_core::support::random_id;

use super::grant::{self, Client, Grant, Issuer, Tokens};
use super::redirect::{Redirect, parameter};
use super::relay::Relay;
use super::{Account, SignInPage};
use crate::client::auth::{LOGIN_TIME, keep_secret};

const CLIENT_NAME: &str = "toolyard";
/// The scope without which an OpenID provider gives no refresh token.
const OFFLINE: &str = "offline_access";

impl Account {
    pub(super) async fn sign_in(&self, challenge: Option<&str>) -> Result<(), String> {
        let browser = self.oauth.browser.as_ref().ok_or("there is no browser to sign in with")?;
        // A store that cannot be used should fail before the person has gone to any trouble.
        let earlier = self.load().await?;
        let relay = Relay::new(&self.network, None);
        let (mut manager, metadata) = self.discover(challenge, &relay).await?;
        let issuer = Issuer::of(&metadata);
        let earlier = self.check_issuer(earlier, &issuer)?;
        let scopes = self.scopes(&manager, &metadata, earlier.as_ref()).await;
        let scope_names: Vec<_> = scopes.iter().map(String::as_str).collect();

        let redirect = Redirect::new(self.oauth.redirect_url.as_deref(), &self.settings).await?;
        let config = match self.known_client(&metadata, earlier, redirect.url()) {
            Some(config) => config,
            None => self.register(&mut manager, &metadata, &redirect, &scope_names).await?,
        };
        let mut client = Client {
            id: config.client_id.clone(),
            secret: config.client_secret.clone(),
            posts_secret: grant::wants_secret_posted(&metadata),
            redirect_url: redirect.url().to_owned(),
        };
        if let Some(secret) = &client.secret {
            keep_secret(&self.secrets, secret);
        }
        manager.configure_client(config).map_err(|error| relay.describe(&error))?;

        let url = manager.get_authorization_url(&scope_names).await;
        let url = url.map_err(|error| relay.describe(&error))?;
        let mut url = Url::parse(&url).map_err(|error| error.to_string())?;
        let offline = offline_parameters(&url, &scope_names);
        url.query_pairs_mut().extend_pairs(offline);
        let state = parameter(&url, "state").unwrap_or_default();
        let page = SignInPage { server: self.name.clone(), url: url.to_string() };
        let returned = timeout(LOGIN_TIME, redirect.wait(browser.open(page), &state)).await;
        let returned = returned.map_err(|_| "nobody signed in within ten minutes")??;

        let code = code_in(&returned, &metadata)?;
        let named_issuer = parameter(&returned, "iss").filter(|_| metadata.issuer.is_some());
        let response =
            manager.exchange_code_for_token_with_issuer(&code, &state, named_issuer.as_deref());
        let response = response.await.map_err(|error| relay.describe(&error))?;
        client.posts_secret |= relay.seen().has_posted_secret;
        let tokens = Tokens::of(&response)?;
        if let Some(seconds) = tokens.expires_in.filter(|_| tokens.refresh.is_none()) {
            let name = &self.name;
            let minutes = seconds.div_ceil(60);
            tracing::warn!(
                "MCP server {name:?} gave no refresh token, so this sign-in ends within {minutes} min"
            );
        }
        let grant = Grant {
            version: grant::VERSION,
            id: random_id(),
            issuer,
            client,
            resource: parameter(&url, "resource").unwrap_or_else(|| self.url.to_string()),
            scopes,
            wanted_scopes: Vec::new(),
            tokens: Some(tokens),
        };
        grant.keep_secret(&self.secrets);
        let mut turn = self.take_turn().await?;
        self.save(Some(&grant), &mut turn).await
    }

    /// Returns the earlier grant if it is from this issuer. Nothing of it may go to another.
    fn check_issuer(
        &self,
        earlier: Option<Grant>,
        issuer: &Issuer,
    ) -> Result<Option<Grant>, String> {
        // Metadata from the entry can claim to be any issuer's, since discovery has not checked it.
        let is_same = |known: &Issuer| match self.settings.metadata_url {
            Some(_) => known.id == issuer.id && known.token_endpoint == issuer.token_endpoint,
            None => known.id == issuer.id,
        };
        match earlier {
            Some(grant) if is_same(&grant.issuer) => Ok(Some(grant)),
            Some(grant) if self.settings.client_id.is_some() => Err(format!(
                "its `oauth.clientId` was registered with {}, but it now names {}; if that is \
                 right, sign out of it first",
                grant.issuer.token_endpoint, issuer.token_endpoint
            )),
            _ => Ok(None),
        }
    }

    /// The entry's if it has any. Otherwise those that the server asks for now, and all earlier ones.
    async fn scopes(
        &self,
        manager: &AuthorizationManager,
        metadata: &AuthorizationMetadata,
        earlier: Option<&Grant>,
    ) -> Vec<String> {
        let offered = metadata.scopes_supported.as_deref().unwrap_or_default();
        let mut wanted = self.settings.scopes.clone();
        if wanted.is_empty() {
            if let Some(grant) = earlier {
                wanted.extend(grant.scopes.iter().chain(&grant.wanted_scopes).cloned());
            }
            wanted.extend(manager.select_initial_scopes(&[]).await);
        }
        // A public issuer's whole list may hold scopes for administrators, but the user chose this one.
        if wanted.is_empty() && self.settings.metadata_url.is_some() {
            wanted.extend_from_slice(offered);
        }
        if !wanted.is_empty() && offered.iter().any(|scope| scope == OFFLINE) {
            wanted.push(OFFLINE.into());
        }
        let mut scopes = Vec::new();
        for scope in wanted {
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
        scopes
    }

    /// A client that needs no registration. An earlier registration is not used again: if the issuer
    /// has forgotten it, the browser ends at an error page and never comes back.
    fn known_client(
        &self,
        metadata: &AuthorizationMetadata,
        earlier: Option<Grant>,
        redirect_url: &str,
    ) -> Option<OAuthClientConfig> {
        if let Some(id) = &self.settings.client_id {
            let mut config = OAuthClientConfig::new(id, redirect_url);
            let stored_secret = earlier.and_then(|grant| grant.client.secret);
            config.client_secret = self.settings.client_secret.clone().or(stored_secret);
            return Some(config);
        }
        let takes_urls = metadata.additional_fields.get("client_id_metadata_document_supported")?;
        let url = self.oauth.client_metadata_url.as_ref().filter(|_| *takes_urls == true)?;
        Some(OAuthClientConfig::new(url, redirect_url))
    }

    async fn register(
        &self,
        manager: &mut AuthorizationManager,
        metadata: &AuthorizationMetadata,
        redirect: &Redirect,
        scopes: &[&str],
    ) -> Result<OAuthClientConfig, String> {
        const REMEDY: &str = "register an app with it, and put its `clientId` and `callbackPort` \
                              into `oauth` in the entry";
        if metadata.registration_endpoint.is_none() {
            return Err(format!("its authorization server registers no clients; {REMEDY}"));
        }
        if !redirect.is_on_this_machine() {
            // This is rmcp's only way to set the type of the application.
            let config = OAuthClientConfig::new("", redirect.url()).with_application_type("web");
            manager.configure_client(config).map_err(|error| error.to_string())?;
        }
        let registered = manager.register_client(CLIENT_NAME, redirect.url(), scopes).await;
        registered.map_err(|error| format!("toolyard could not register; {REMEDY}. {error}"))
    }
}

/// What else an issuer must be told, if it is to give a refresh token.
fn offline_parameters(page: &Url, scopes: &[&str]) -> Vec<(&'static str, &'static str)> {
    let mut parameters = match page.host_str().unwrap_or_default() {
        // Google knows no scope for it.
        "accounts.google.com" => vec![("access_type", "offline"), ("prompt", "consent")],
        // There, asking for consent locks out all who need an administrator's.
        host if host.starts_with("login.microsoftonline.") => Vec::new(),
        // Without this, OpenID Connect lets a provider ignore the scope.
        _ if scopes.contains(&OFFLINE) => vec![("prompt", "consent")],
        _ => Vec::new(),
    };
    parameters.retain(|(name, _)| parameter(page, name).is_none());
    parameters
}

fn code_in(returned: &Url, metadata: &AuthorizationMetadata) -> Result<String, String> {
    let named_issuer = parameter(returned, "iss");
    // Not even the error of an answer from another issuer may be believed.
    if named_issuer.is_some() && metadata.issuer.is_some() && named_issuer != metadata.issuer {
        return Err("the answer came from another authorization server than the one asked".into());
    }
    if let Some(error) = parameter(returned, "error") {
        let description = parameter(returned, "error_description").unwrap_or_default();
        let mut cause = format!("the sign-in was refused: {error} {description}").trim().to_owned();
        if error == "invalid_scope" {
            cause += "; sign out, which forgets earlier scopes, or choose them in `oauth.scopes`";
        }
        return Err(cause);
    }
    parameter(returned, "code").ok_or_else(|| "the browser came back without a code".into())
}
