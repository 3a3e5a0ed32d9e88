//! An HTTP client that sends a sign-in's token with each request.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use tokio::time::timeout;
use toolyard_core::support::lock;

use super::Account;
use super::account::Refusal;
use super::grant::{Grant, Tokens};
use super::renewal::Failure;
use crate::client::http::is_bare_401;

/// How long a request whose token is still good waits for the next one.
const EARLY_RENEWAL_TIME: Duration = Duration::from_secs(2);

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T, C> = Result<T, StreamableHttpError<<C as StreamableHttpClient>::Error>>;

/// Without an account, it adds nothing.
#[derive(Clone)]
pub(in crate::client) struct Signed<C> {
    pub(in crate::client) client: C,
    pub(in crate::client) account: Option<Arc<Account>>,
}

/// What one request knows of the sign-in.
#[derive(Default)]
struct Held {
    grant: Option<Grant>,
    problem: Option<Failure>,
    was_renewed: bool,
}

impl Held {
    async fn load(account: &Arc<Account>) -> Self {
        let mut held = match account.load().await {
            Ok(grant) => Self { grant, ..Self::default() },
            Err(cause) => {
                Self { problem: Some(Failure { cause, is_outage: false }), ..Self::default() }
            }
        };
        match held.tokens().filter(|tokens| tokens.refresh.is_some()) {
            Some(tokens) if tokens.has_expired() => held.renew(account).await,
            Some(tokens) if tokens.is_due() => {
                let _ = timeout(EARLY_RENEWAL_TIME, held.renew(account)).await;
            }
            _ => {}
        }
        held
    }

    fn tokens(&self) -> Option<&Tokens> {
        self.grant.as_ref()?.tokens.as_ref()
    }

    fn token(&self) -> Option<String> {
        self.tokens().map(|tokens| tokens.access.clone())
    }

    async fn renew(&mut self, account: &Arc<Account>) {
        let Some(stale) = self.token() else { return };
        match account.renew(&stale).await {
            Ok(grant) => self.grant = grant,
            Err(problem) => self.problem = Some(problem),
        }
        self.was_renewed = true;
    }
}

impl<C: StreamableHttpClient + Sync> Signed<C> {
    /// Sends a request, and after a 401 sends it once more with a renewed token. A refusal that
    /// remains comes back as `AuthRequired`, also if it is for lack of scope.
    async fn send<T, F: Future<Output = Outcome<T, C>>>(
        &self,
        given: Option<String>,
        is_call: bool,
        request: impl Fn(Option<String>) -> F,
    ) -> Outcome<T, C> {
        let Some(account) = &self.account else { return request(given).await };
        let mut held = Held::load(account).await;
        loop {
            let sent = held.token();
            let error = match request(sent.clone()).await {
                Ok(answer) => {
                    // A refusal of an earlier sign-in says nothing about this one.
                    let id = held.grant.as_ref().map(|grant| &grant.id);
                    let is_over = |it: &mut Refusal| it.is_outage || it.grant_id.as_ref() != id;
                    lock(&account.state).refusal.take_if(is_over);
                    return Ok(answer);
                }
                Err(error) => error,
            };
            let Some(challenge) = challenge_of(&error, account) else { return Err(error) };
            let lacks_scope = account.missing_scopes(Some(&challenge)).is_some();
            if !held.was_renewed && !lacks_scope {
                held.renew(account).await;
                if held.token().is_some_and(|token| Some(token) != sent) {
                    continue;
                }
            }
            if !is_call {
                // A stream may carry the answer to a call that has run. That call must not be taken
                // for one that was refused, and be sent again.
                let refused = "it refused the token for its stream of events";
                return Err(StreamableHttpError::UnexpectedServerResponse(refused.into()));
            }
            account.note_refusal(Refusal {
                is_outage: held.problem.as_ref().is_some_and(|it| it.is_outage) && !lacks_scope,
                grant_id: held.grant.map(|grant| grant.id),
                cause: held.problem.map(|problem| problem.cause),
                challenge: challenge.clone(),
            });
            return Err(match error {
                StreamableHttpError::InsufficientScope(_) => {
                    StreamableHttpError::AuthRequired(AuthRequiredError::new(challenge))
                }
                other => other,
            });
        }
    }
}

/// The challenge, which may be empty, of an answer that another token could change.
fn challenge_of<E: std::error::Error + Send + Sync>(
    error: &StreamableHttpError<E>,
    account: &Account,
) -> Option<String> {
    match error {
        _ if is_bare_401(error) => Some(String::new()),
        StreamableHttpError::AuthRequired(it) => Some(it.www_authenticate_header.clone()),
        StreamableHttpError::InsufficientScope(it) => {
            let challenge = &it.www_authenticate_header;
            account.missing_scopes(Some(challenge)).map(|_| challenge.clone())
        }
        _ => None,
    }
}

impl<C: StreamableHttpClient + Sync> StreamableHttpClient for Signed<C> {
    type Error = C::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse, C> {
        let post = |token| {
            self.client.post_message(
                uri.clone(),
                message.clone(),
                session.clone(),
                token,
                headers.clone(),
            )
        };
        self.send(token, true, post).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        mut token: Option<String>,
        headers: Headers,
    ) -> Outcome<(), C> {
        // A goodbye is not worth a renewal, which the end of the process might cut short.
        if let Some(account) = &self.account
            && let Ok(Some(Grant { tokens: Some(tokens), .. })) = account.load().await
        {
            token = Some(tokens.access);
        }
        self.client.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<BoxedSseResponse, C> {
        let get = |token| {
            self.client.get_stream(
                uri.clone(),
                session.clone(),
                last_event.clone(),
                token,
                headers.clone(),
            )
        };
        self.send(token, false, get).await
    }
}
