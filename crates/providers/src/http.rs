//! One request, up to its response's headers.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap};
use reqwest::{Client, Response, Url};
use tokio::sync::OnceCell;
use tokio::time::timeout;
use toolyard_core::ModelErrorKind;
use toolyard_net::http::{self, USER_AGENT};

use crate::endpoint;
use crate::failure::Failure;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ERROR_BODY: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct Http {
    pub(crate) start_timeout: Duration,
    pub(crate) stall_timeout: Duration,
    /// Made on first use, since it reads the system's certificates.
    client: Arc<OnceCell<Client>>,
}

impl Http {
    pub(crate) fn new() -> Self {
        Self {
            start_timeout: Duration::from_secs(15 * 60),
            stall_timeout: Duration::from_secs(10 * 60),
            client: Arc::default(),
        }
    }

    /// A client is set up for one server, so another server needs another.
    pub(crate) fn forget_client(&mut self) {
        self.client = Arc::default();
    }

    /// Gives the response only if it is the start of a stream.
    pub(crate) async fn post(
        &self,
        url: Url,
        headers: HeaderMap,
        body: String,
    ) -> Result<Response, Failure> {
        let place = endpoint::display(&url);
        let client = self.client.get_or_try_init(|| client_for(&url)).await?;
        let request = client.post(url).header(CONTENT_TYPE, "application/json");
        let request = request.header(ACCEPT, "text/event-stream").headers(headers);
        let response = timeout(self.start_timeout, request.body(body).send())
            .await
            .map_err(|_| Failure::silence(self.start_timeout))?
            .map_err(|error| Failure::transport(&format!("{place} did not answer"), error))?;
        let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let is_document =
            media_type.is_some_and(|name| name.contains("json") || name.contains("html"));
        if response.status().is_success() && !is_document {
            return Ok(response);
        }
        let status = response.status();
        let headers = response.headers().clone();
        let body = start_of_body(response).await;
        Err(Failure::of_response(&place, status, &headers, &body))
    }
}

async fn client_for(url: &Url) -> Result<Client, Failure> {
    let builder = http::for_service(url).user_agent(USER_AGENT).connect_timeout(CONNECT_TIMEOUT);
    http::build(builder).await.map_err(|cause| {
        Failure::new(ModelErrorKind::Connection, format!("HTTP could not be set up: {cause}"))
    })
}

async fn start_of_body(mut response: Response) -> String {
    let body = http::start_of_body(&mut response, MAX_ERROR_BODY, ERROR_BODY_TIMEOUT).await;
    String::from_utf8_lossy(&body).into_owned()
}
