//! What stands between rmcp and an authorization server, for one sign-in or one renewal.
//!
//! rmcp takes only answers that are exactly as the standards say, and many servers' are not.

use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};
use reqwest::{Method, StatusCode};
use rmcp::transport::auth::{
    AuthError, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRedirectPolicy, OAuthHttpRequest,
};
use serde_json::{Value, json};
use toolyard_core::support::lock;
use toolyard_net::http::root_cause;
use url::form_urlencoded::{Serializer, parse};

use super::network::{Network, Request, Response};

pub(super) const FORM: &str = "application/x-www-form-urlencoded";

pub(super) struct Relay {
    network: Arc<Network>,
    /// Replaces the one in a request for tokens. rmcp adds a slash to a bare origin, which some
    /// issuers take for another resource.
    resource: Option<String>,
    seen: Mutex<Seen>,
}

/// What rmcp does not pass on.
#[derive(Clone, Default)]
pub(super) struct Seen {
    /// Where an authorization server's metadata was found.
    pub(super) metadata_url: Option<String>,
    /// Why a request for tokens failed, if it was for a reason that may pass.
    pub(super) outage: Option<String>,
    /// The client's secret was refused in a header, and taken in the form.
    pub(super) has_posted_secret: bool,
}

impl Relay {
    pub(super) fn new(network: &Arc<Network>, resource: Option<&str>) -> Arc<Self> {
        let resource = resource.map(str::to_owned);
        Arc::new(Self { network: network.clone(), resource, seen: Mutex::default() })
    }

    pub(super) fn seen(&self) -> Seen {
        lock(&self.seen).clone()
    }

    /// One of rmcp's errors, with its cause.
    pub(super) fn describe(&self, error: &AuthError) -> String {
        if let AuthError::DiscoveryRequestFailed { .. } = error {
            return format!("{error}: {}", root_cause(error));
        }
        match self.seen().outage {
            Some(cause) => format!("the request for tokens failed: {cause}"),
            None => error.to_string(),
        }
    }

    async fn pass_on(&self, request: Request, follows: bool) -> Result<Response, String> {
        let url = request.uri().to_string();
        let is_registration = request.method() == Method::POST;
        let mut answer = self.network.send(request, follows).await?;
        let mut body: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
        if body["token_endpoint"].is_string() {
            lock(&self.seen).metadata_url = Some(url);
        }
        if is_registration && body["client_id"].is_string() && body["redirect_uris"].is_null() {
            body["redirect_uris"] = json!([]);
            *answer.body_mut() = body.to_string().into();
        }
        Ok(answer)
    }

    async fn ask_for_tokens(&self, mut request: Request) -> Result<Response, String> {
        if let Some(resource) = &self.resource {
            let others = parse(request.body()).filter(|(name, _)| name != "resource");
            let mut form = Serializer::new(String::new());
            form.extend_pairs(others).append_pair("resource", resource);
            *request.body_mut() = form.finish().into();
        }
        let mut answer = in_standard_form(&self.network.send(request.clone(), false).await?)?;
        // Metadata lists the ways that some client may use, and not the one that this client must.
        let may_blame_client = answer["error"].as_str().is_some_and(|it| it != "invalid_grant");
        if may_blame_client && let Some(request) = with_secret_in_form(request) {
            let second = in_standard_form(&self.network.send(request, false).await?)?;
            if second["error"].is_null() {
                lock(&self.seen).has_posted_secret = true;
                answer = second;
            }
        }
        let mut response = Response::new(answer.to_string().into());
        if !answer["error"].is_null() {
            *response.status_mut() = StatusCode::BAD_REQUEST;
        }
        Ok(response)
    }
}

impl OAuthHttpClient for Relay {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        let follows = request.redirect_policy == OAuthHttpRedirectPolicy::Follow;
        let request = request.request;
        Box::pin(async move {
            if request.headers().get(CONTENT_TYPE).is_none_or(|kind| kind != FORM) {
                return Ok(self.pass_on(request, follows).await?);
            }
            let answer = self.ask_for_tokens(request).await;
            lock(&self.seen).outage = answer.as_ref().err().cloned();
            Ok(answer?)
        })
    }
}

/// The tokens or the refusal in a token endpoint's answer. Fails if it has neither.
///
/// All other fields are dropped, since rmcp would log them and they may hold further tokens.
fn in_standard_form(answer: &Response) -> Result<Value, String> {
    let status = answer.status();
    let body: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
    let text = |name: &str| body[name].as_str().filter(|text| !text.is_empty());
    if status.is_success()
        && let Some(access) = text("access_token")
    {
        let life = body["expires_in"].as_f64().or_else(|| text("expires_in")?.parse().ok());
        return Ok(json!({
            "token_type": "Bearer",
            "access_token": access,
            "refresh_token": text("refresh_token"),
            "expires_in": life.map(|seconds| seconds as u64),
        }));
    }
    let is_refusal = match status.as_u16() {
        _ if matches!(text("error"), Some("temporarily_unavailable" | "server_error")) => false,
        400 | 401 => true,
        408 | 429 => false,
        // What is not JSON may be from a firewall or a proxy.
        200..300 | 402..500 => body.is_object(),
        _ => false,
    };
    let error = text("error").map_or_else(|| format!("HTTP {status}"), str::to_owned);
    if !is_refusal {
        return Err(error);
    }
    Ok(json!({"error": error, "error_description": text("error_description").or(text("message"))}))
}

/// `None` unless the request has a client's secret in its header.
fn with_secret_in_form(mut request: Request) -> Option<Request> {
    let header = request.headers_mut().remove(AUTHORIZATION)?;
    let pair = BASE64_STANDARD.decode(header.as_bytes().strip_prefix(b"Basic ")?).ok()?;
    // In the header, both are already encoded as for a form.
    let (id, secret) = str::from_utf8(&pair).ok()?.split_once(':')?;
    request.body_mut().extend(format!("&client_id={id}&client_secret={secret}").bytes());
    Some(request)
}
