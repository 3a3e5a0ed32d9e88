//! A URL that the host has chosen, with its credentials.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response};
use tokio::sync::OnceCell;
use toolyard_core::Secrets;
use toolyard_net::http::{self, USER_AGENT, root_cause};
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(30);
/// A shorter part of a URL is taken for an ordinary word.
const MIN_SECRET_CHARS: usize = 8;

/// An HTTP address that the host has chosen, with its credentials. Neither is ever shown to the
/// model. Requests time out after 30 seconds, and no redirect takes them to another server.
#[derive(Clone)]
pub struct Endpoint {
    pub(crate) url: Url,
    headers: HeaderMap,
    secrets: Secrets,
    client: Arc<OnceCell<Client>>,
}

/// What is wrong with an [`Endpoint`]. It quotes neither the URL nor a credential.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EndpointError(&'static str);

impl Endpoint {
    /// An `https://` or `http://` URL.
    ///
    /// # Errors
    ///
    /// If the text is not such a URL.
    pub fn new(url: &str) -> Result<Self, EndpointError> {
        let url = Url::parse(url.trim()).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        let url = url.ok_or(EndpointError("the URL must start with https:// or http://"))?;
        let secrets = secrets_in(&url);
        Ok(Self { url, headers: HeaderMap::new(), secrets, client: Arc::default() })
    }

    /// Sends `Authorization: Bearer` with this token.
    ///
    /// # Errors
    ///
    /// If the token has a character that HTTP forbids.
    pub fn bearer(self, token: &str) -> Result<Self, EndpointError> {
        let endpoint = self.header("authorization", &format!("Bearer {}", token.trim()))?;
        endpoint.secrets.add(token);
        Ok(endpoint)
    }

    /// Sends a header whose value is secret.
    ///
    /// # Errors
    ///
    /// If the name or the value has a character that HTTP forbids.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, EndpointError> {
        const FORBIDDEN: EndpointError =
            EndpointError("a header's name or value has a character that HTTP forbids");
        let name = HeaderName::try_from(name).map_err(|_| FORBIDDEN)?;
        let mut header = HeaderValue::try_from(value.trim()).map_err(|_| FORBIDDEN)?;
        header.set_sensitive(true);
        self.headers.insert(name, header);
        self.secrets = self.secrets.copy();
        self.secrets.add(value);
        Ok(self)
    }

    /// `url` must be on this endpoint's server. No error holds it.
    pub(crate) async fn send(
        &self,
        method: Method,
        url: Url,
        finish: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, String> {
        if url.origin() != self.url.origin() {
            return Err("the reply pointed to another server, which is not followed".to_owned());
        }
        let request = self.client().await?.request(method, url).headers(self.headers.clone());
        let (client, request) = finish(request).build_split();
        let request = request.map_err(cause)?;
        // A name and password in the URL travel encoded, as this header.
        let login = request.headers().get(AUTHORIZATION).and_then(|it| it.to_str().ok());
        if let Some((_, credentials)) = login.and_then(|it| it.split_once(' ')) {
            self.secrets.add(credentials);
        }
        client.execute(request).await.map_err(cause)
    }

    async fn client(&self) -> Result<&Client, String> {
        let build =
            || http::build(http::for_service(&self.url).user_agent(USER_AGENT).timeout(TIMEOUT));
        self.client.get_or_try_init(build).await
    }

    /// The start of a reply, as text without this endpoint's secrets.
    pub(crate) async fn excerpt(&self, response: Response, chars: usize) -> String {
        // With room to spare, so that the cut cannot leave half a secret unmasked.
        let body = read_body(response, chars * 4 + (64 << 10)).await.unwrap_or_default();
        let mut text = String::from_utf8_lossy(&body).into_owned();
        self.secrets.mask(&mut text);
        crate::clip_and_mark(text.trim(), chars)
    }
}

impl std::fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Endpoint").field("host", &self.url.host_str()).finish_non_exhaustive()
    }
}

/// Stops reading once it has more than `limit` bytes.
pub(crate) async fn read_body(mut response: Response, limit: usize) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await.map_err(cause)?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return format!("no answer came within {} seconds", TIMEOUT.as_secs());
    }
    root_cause(&error.without_url())
}

/// The parts of a URL that may be a key. Many services put it there, and an error page may quote it.
fn secrets_in(url: &Url) -> Secrets {
    let secrets = Secrets::default();
    let add = |part: &str| {
        if part.len() >= MIN_SECRET_CHARS {
            secrets.add(part);
        }
    };
    add(url.as_str());
    add(url.path());
    add(url.password().unwrap_or_default());
    for part in url.query().unwrap_or_default().split(['&', '=']) {
        add(part);
    }
    for part in url.path().split('/').chain([url.username()]) {
        let is_word = part.len() < 16 && part.chars().all(|c| c.is_ascii_lowercase());
        if !is_word {
            add(part);
        }
    }
    for (_, decoded_value) in url.query_pairs() {
        add(&decoded_value);
    }
    secrets
}
