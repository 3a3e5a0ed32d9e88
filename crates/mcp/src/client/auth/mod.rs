//! The tokens that HTTP servers want: the host's own, or those of a sign-in.

mod authorizer;
#[cfg(feature = "client-oauth")]
mod oauth;

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::timeout;
use toolyard_core::support::lock;
use toolyard_core::{Context, Secrets, ToolError};

pub use self::authorizer::{AuthRequest, Authorizer};
#[cfg(feature = "client-oauth")]
pub use self::oauth::{Browser, OAuth, SignInError, SignInPage, TokenStore};
use super::config::{Endpoint, Entry};
use super::fault::Fault;
use super::server::{Phase, Server};
use super::{ServerState, ServerStatus, Shared};

/// How long a person has to sign in.
const LOGIN_TIME: Duration = Duration::from_secs(600);
/// Masking anything shorter would garble ordinary words.
const MIN_SECRET_BYTES: usize = 8;

/// What one server is sent to show who is calling.
pub(super) struct Credentials {
    name: String,
    /// The one that the [`Authorizer`] gave.
    token: Mutex<Option<String>>,
    secrets: Secrets,
    has_own_header: bool,
    #[cfg(feature = "client-oauth")]
    account: Option<std::sync::Arc<oauth::Account>>,
    #[cfg(feature = "client-oauth")]
    has_authorizer: bool,
}

impl Credentials {
    /// From now on, the entry's secrets include all tokens.
    pub(super) fn new(name: &str, entry: &mut Entry, shared: &Shared) -> Self {
        entry.secrets = entry.secrets.copy();
        entry.secrets.follow(&shared.secrets);
        if let Some(secret) = &entry.sign_in.client_secret {
            keep_secret(&shared.secrets, secret);
        }
        Self {
            name: name.to_owned(),
            token: Mutex::default(),
            secrets: shared.secrets.clone(),
            has_own_header: entry.has_authorization(),
            #[cfg(feature = "client-oauth")]
            account: (shared.oauth.as_ref())
                .and_then(|oauth| oauth::Account::new(oauth, name, entry, &shared.secrets).ok()),
            #[cfg(feature = "client-oauth")]
            has_authorizer: shared.authorizer.is_some(),
        }
    }

    #[cfg(feature = "client-http")]
    pub(super) fn token(&self) -> Option<String> {
        lock(&self.token).clone()
    }

    /// Makes an HTTP client send the tokens of a sign-in, and renew them.
    #[cfg(feature = "client-oauth")]
    pub(super) fn signed<C>(&self, client: C) -> oauth::Signed<C> {
        let account = self.account.clone().filter(|_| self.token().is_none());
        oauth::Signed { client, account }
    }

    #[cfg(all(feature = "client-http", not(feature = "client-oauth")))]
    pub(super) fn signed<C>(&self, client: C) -> C {
        client
    }

    /// Tries to meet a server's challenge, and says what the server should do next.
    pub(super) async fn authorize(&self, server: &Server, challenge: Option<String>) -> Phase {
        if let Some(token) = self.ask_the_host(server, challenge.clone()).await {
            keep_secret(&self.secrets, &token);
            *lock(&self.token) = Some(token);
            return Phase::Connecting;
        }
        #[cfg(feature = "client-oauth")]
        if let Some(account) = &self.account {
            // The host's token was refused, and would stand in the way of a sign-in's.
            if lock(&self.token).take().is_some() {
                return Phase::Connecting;
            }
            if let Some(reason) = account.outage() {
                return Fault::Lost(reason).into();
            }
            if account.meet(challenge.as_deref(), None).await {
                return Phase::Connecting;
            }
        }
        Phase::NeedsAuth
    }

    async fn ask_the_host(&self, server: &Server, challenge: Option<String>) -> Option<String> {
        let authorizer = server.shared.authorizer.as_ref()?;
        let Endpoint::Http { url, .. } = &server.entry.endpoint else { return None };
        let request = AuthRequest { server: self.name.clone(), url: url.clone(), challenge };
        match timeout(LOGIN_TIME, authorizer.token(request)).await.ok()? {
            Ok(token) => token,
            Err(error) => {
                let mut error = error.to_string();
                self.secrets.mask(&mut error);
                tracing::warn!("no token for MCP server {:?}: {error}", self.name);
                None
            }
        }
    }

    /// Whether another sign-in might satisfy a server that has refused a new token.
    pub(super) async fn wants_another(&self, _challenge: Option<&str>) -> bool {
        #[cfg(feature = "client-oauth")]
        if let Some(account) = &self.account {
            return account.missing_scopes(_challenge).is_some()
                || account.has_moved(_challenge).await;
        }
        false
    }

    /// Makes a request, and makes it again if it was refused and the person has signed in since. A
    /// refused request did not run.
    ///
    /// If the sign-in falls short, that is the outer error. The connection then stays, for the
    /// calls that are still pending on it.
    pub(super) async fn retrying<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        cx: Option<&Context>,
        request: impl Fn() -> F,
    ) -> Result<Result<T, Fault>, ToolError> {
        if let Some(cx) = cx {
            cx.session().secrets.follow(&self.secrets);
        }
        #[cfg(feature = "client-oauth")]
        if let Some(account) = &self.account {
            let mut has_signed_in = false;
            loop {
                let refusals = account.refusals();
                let outcome = request().await;
                // A call that was refused in a later round may have run in part, and is not repeated.
                if let Err(Fault::Answered(problem)) = &outcome
                    && let Some(challenge) = account.challenge_after(refusals)
                    && !account.meet(Some(&challenge), cx).await
                    && let Some(advice) = account.advice()
                {
                    let problem = format!("{problem} Tell the user: it {advice}.");
                    return Ok(Err(Fault::Answered(problem)));
                }
                let Err(Fault::Unauthorized(challenge)) = &outcome else {
                    account.note_answer();
                    return Ok(outcome);
                };
                let challenge = challenge.as_deref();
                let is_for_authorizer = self.has_authorizer
                    && account.outage().is_none()
                    && account.missing_scopes(challenge).is_none();
                if self.token().is_some() || is_for_authorizer {
                    return Ok(outcome);
                }
                let is_futile = has_signed_in && !self.wants_another(challenge).await;
                if is_futile || !account.meet(challenge, cx).await {
                    return Err(self.error());
                }
                has_signed_in = true;
            }
        }
        Ok(request().await)
    }

    /// Waits for a connection. While that waits for a person to sign in, the call's clock stops.
    pub(super) async fn waiting<T>(
        &self,
        _cx: Option<&Context>,
        wait: impl Future<Output = T>,
    ) -> T {
        #[cfg(feature = "client-oauth")]
        if let (Some(account), Some(cx)) = (&self.account, _cx) {
            return tokio::select! {
                ended = wait => ended,
                never = account.stop_the_clock(cx) => match never {},
            };
        }
        wait.await
    }

    /// Says whether someone has signed in since the last refusal, as with `toolyard login`. That
    /// sign-in then takes the place of the host's token.
    pub(super) async fn adopt_new_sign_in(&self) -> bool {
        #[cfg(feature = "client-oauth")]
        if let Some(account) = &self.account
            && account.has_new_grant().await
        {
            *lock(&self.token) = None;
            return true;
        }
        false
    }

    /// Ends when there is a new sign-in to adopt.
    pub(super) async fn stored_anew(&self) {
        #[cfg(feature = "client-oauth")]
        if let Some(account) = &self.account {
            account.stored_anew().await;
            *lock(&self.token) = None;
            return;
        }
        std::future::pending().await
    }

    /// Waits for a renewal that is under way, since its new refresh token may be the only valid one.
    pub(super) async fn finish(&self) {
        #[cfg(feature = "client-oauth")]
        if let Some(account) = &self.account {
            account.finish().await;
        }
    }

    /// What the user can do about the last refusal, as the end of a sentence about the server.
    fn advice(&self) -> Option<String> {
        #[cfg(feature = "client-oauth")]
        if let Some(account) = &self.account {
            return account.advice();
        }
        None
    }

    /// The error of a call that was refused.
    pub(super) fn error(&self) -> ToolError {
        let next = match self.advice() {
            Some(advice) => format!("Tell the user: it {advice}"),
            None => {
                let sends_own_header = self.has_own_header && lock(&self.token).is_none();
                let remedy = match sends_own_header {
                    true => "check the Authorization header in its entry",
                    false => "log in to it",
                };
                format!("Try once more; if that fails too, ask the user to {remedy}")
            }
        };
        ToolError::failed(format!(
            "The MCP server {:?} needs authorization, so the call did not run. {next}.",
            self.name
        ))
    }

    /// Adds what is known here to a server's status.
    pub(super) fn amend(&self, status: &mut ServerStatus) {
        if let Some(advice) = self.advice()
            && matches!(status.state, ServerState::NeedsAuth | ServerState::Connected { .. })
        {
            status.state = ServerState::NeedsAuth;
            status.advice = Some(advice);
        }
    }
}

fn keep_secret(secrets: &Secrets, secret: &str) {
    if secret.len() >= MIN_SECRET_BYTES {
        secrets.add(secret);
    }
}
