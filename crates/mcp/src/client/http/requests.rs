//! Makes the HTTP requests of rmcp's transport.
//!
//! rmcp sends a request a second time in one case: if this reports [`HttpError::SessionExpired`]
//! for it. So that is reported only for a request that cannot have run.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, ErrorData, JsonRpcRequest, ServerJsonRpcMessage,
};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpPostResponse as Reply,
};
use serde_json::{Value, json};
use tokio::sync::Notify;
use toolyard_core::support::random_id;

use super::reply::{self, Refusal};
use super::{HttpError, events};

const SESSION: &str = "mcp-session-id";
const METHOD: &str = "mcp-method";
const PING_TIME: Duration = Duration::from_secs(5);

type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub(in crate::client) struct Requests {
    client: Client,
    /// Told of each session after the first.
    renewed: Arc<Notify>,
    has_had_session: Arc<AtomicBool>,
    /// The server has refused to open a stream that belongs to no request.
    lacks_own_stream: Arc<AtomicBool>,
}

/// What the requests of one session have in common.
#[derive(Clone)]
struct Target {
    client: Client,
    url: Arc<str>,
    headers: HeaderMap,
}

impl Requests {
    pub(super) fn new(client: Client, renewed: Arc<Notify>) -> Self {
        Self { client, renewed, has_had_session: Arc::default(), lacks_own_stream: Arc::default() }
    }

    fn target(
        &self,
        url: Arc<str>,
        session: Option<&str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Target, HttpError> {
        let mut headers = HeaderMap::from_iter(headers);
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream, application/json"));
        if let Some(session) = session {
            headers.insert(SESSION, secret(session)?);
        }
        if let Some(token) = token {
            headers.insert(AUTHORIZATION, secret(&format!("Bearer {token}"))?);
        }
        Ok(Target { client: self.client.clone(), url, headers })
    }

    async fn request(
        &self,
        target: &Target,
        request: &JsonRpcRequest<ClientRequest>,
    ) -> Result<Reply, HttpError> {
        let response = target.post(serde_json::to_vec(request)?).await?;
        let is_initialize = matches!(request.request, ClientRequest::InitializeRequest(_));
        if !response.status().is_success() {
            let refusal = Refusal::read(response).await;
            // rmcp hands this error to the calls that wait for the new session. They have not run.
            if is_initialize && self.has_had_session.load(SeqCst) && !refusal.is_about_access() {
                return Err(HttpError::SessionExpired);
            }
            return refused(target, request, refusal).await;
        }
        if is_initialize && self.has_had_session.swap(true, SeqCst) {
            self.renewed.notify_one();
        }
        // A few servers only accept a request, and answer it on their own stream.
        let has_own_stream = target.has_session() && !self.lacks_own_stream.load(SeqCst);
        if response.status() == StatusCode::ACCEPTED && has_own_stream {
            return Ok(Reply::Accepted);
        }
        let session = reply::header(&response, SESSION).map(str::to_owned);
        if reply::is_event_stream(&response) {
            return Ok(Reply::Sse(events::of(response, json!(request.id)), session));
        }
        Ok(Reply::Json(reply::answer(response, &request.id).await?, session))
    }
}

fn secret(text: &str) -> Result<HeaderValue, HttpError> {
    let mut value = HeaderValue::try_from(text).map_err(std::io::Error::other)?;
    value.set_sensitive(true);
    Ok(value)
}

async fn refused(
    target: &Target,
    request: &JsonRpcRequest<ClientRequest>,
    refusal: Refusal,
) -> Result<Reply, HttpError> {
    let is_discovery = matches!(request.request, ClientRequest::DiscoverRequest(_));
    let is_initialize = matches!(request.request, ClientRequest::InitializeRequest(_));
    let is_call = matches!(request.request, ClientRequest::CallToolRequest(_));
    if !is_discovery && !is_initialize && target.has_lost_session(&refusal, request).await {
        return Err(HttpError::SessionExpired);
    }
    let error = match refusal.error {
        _ if refusal.is_about_access() => return Err(refusal.into_error()),
        Some(error) => error,
        // An error makes rmcp try the older protocol.
        None if is_discovery && refusal.status.is_client_error() => {
            ErrorData::invalid_request(refusal.into_error().to_string(), None)
        }
        None if is_call && refusal.status.is_server_error() => {
            let text = format!(
                "{refusal}\nThe call may have taken effect, so check before you call again."
            );
            ErrorData::internal_error(text, None)
        }
        None => return Err(refusal.into_error()),
    };
    Ok(Reply::Json(ServerJsonRpcMessage::error(error, Some(request.id.clone())), None))
}

impl Target {
    fn has_session(&self) -> bool {
        self.headers.contains_key(SESSION)
    }

    fn begin(&self, method: Method) -> RequestBuilder {
        self.client.request(method, &*self.url).headers(self.headers.clone())
    }

    async fn post(&self, body: Vec<u8>) -> Result<Response, HttpError> {
        let kind =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let response = self.begin(Method::POST).headers(kind).body(body).send().await?;
        reply::check_challenge(&response)?;
        Ok(response)
    }

    /// Servers word this in many ways. But if a harmless request is refused in the same way, the
    /// fault is in the session, or in the protocol version, and not in the request.
    async fn has_lost_session(
        &self,
        refusal: &Refusal,
        request: &JsonRpcRequest<ClientRequest>,
    ) -> bool {
        if !refusal.may_mean_lost_session() {
            return false;
        }
        // Only 2026-07-28 has this header. It has neither sessions nor a ping.
        let other = if self.headers.contains_key(METHOD) {
            self.refusal_of_discovery(request).await
        } else if refusal.status == StatusCode::NOT_FOUND && refusal.id != json!(request.id) {
            return self.has_session();
        } else {
            self.refusal_of_ping().await
        };
        other.is_some_and(|other| other.has_same_cause(refusal))
    }

    async fn refusal_of_ping(&self) -> Option<Refusal> {
        self.refusal_of(json!({"jsonrpc": "2.0", "id": random_id(), "method": "ping"})).await
    }

    async fn refusal_of_discovery(&self, like: &JsonRpcRequest<ClientRequest>) -> Option<Refusal> {
        let method = "server/discover";
        let mut target = self.clone();
        target.headers.insert(METHOD, HeaderValue::from_static(method));
        target.headers.remove("mcp-name");
        let params = json!({"_meta": json!(like)["params"]["_meta"]});
        let request =
            json!({"jsonrpc": "2.0", "id": random_id(), "method": method, "params": params});
        target.refusal_of(request).await
    }

    async fn refusal_of(&self, request: Value) -> Option<Refusal> {
        let asking = tokio::time::timeout(PING_TIME, self.post(request.to_string().into()));
        let response = asking.await.ok()?.ok().filter(|it| !it.status().is_success())?;
        Some(Refusal::read(response).await).filter(Refusal::may_mean_lost_session)
    }
}

impl StreamableHttpClient for Requests {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Reply, HttpError> {
        let target = self.target(url, session.as_deref(), token, headers)?;
        if let ClientJsonRpcMessage::Request(request) = &message {
            return self.request(&target, request).await;
        }
        let response = target.post(serde_json::to_vec(&message)?).await?;
        if response.status().is_success() {
            return Ok(Reply::Accepted);
        }
        let refusal = Refusal::read(response).await;
        // A server that has read a notification and does not know it may still be usable.
        if refusal.error.is_some() && !refusal.is_about_access() {
            return Ok(Reply::Accepted);
        }
        Err(refusal.into_error())
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, HttpError> {
        let target = self.target(url, session.as_deref(), token, headers)?;
        let mut request = target.begin(Method::GET);
        if let Some(last_event) = &last_event {
            request = request.header("last-event-id", last_event);
        }
        let response = request.send().await?;
        reply::check_challenge(&response)?;
        let is_open = response.status().is_success() && reply::is_event_stream(&response);
        if last_event.is_none() {
            self.lacks_own_stream.store(!is_open, SeqCst);
        }
        if is_open {
            return Ok(events::of(response, Value::Null));
        }
        let refusal = Refusal::read(response).await;
        // A web framework that has no route for GET answers 404 too.
        if refusal.may_mean_lost_session()
            && target.has_session()
            && target.refusal_of_ping().await.is_some()
        {
            return Err(HttpError::SessionExpired);
        }
        match refusal.status.as_u16() {
            200..=299 | 404 | 405 => Err(HttpError::ServerDoesNotSupportSse),
            _ => Err(refusal.into_error()),
        }
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        // A server may refuse this, and there is nothing more to do about it.
        self.target(url, Some(&session), token, headers)?.begin(Method::DELETE).send().await?;
        Ok(())
    }
}
