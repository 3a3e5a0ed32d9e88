use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use toolyard_core::{BoxError, async_trait};

use crate::{Endpoint, Notification, Notifier};

/// Posts the message as plain text, as an ntfy topic takes it. A title goes in the query parameter
/// `title`.
#[derive(Debug, Clone)]
pub struct Webhook(Endpoint);

impl Webhook {
    /// Posts to this endpoint.
    pub fn new(endpoint: Endpoint) -> Self {
        Self(endpoint)
    }
}

#[async_trait]
impl Notifier for Webhook {
    async fn notify(&self, notification: Notification) -> Result<(), BoxError> {
        let mut url = self.0.url.clone();
        if let Some(title) = &notification.title {
            url.query_pairs_mut().append_pair("title", title);
        }
        let sent = self.0.send(Method::POST, url, |request| {
            request.header(CONTENT_TYPE, "text/plain; charset=utf-8").body(notification.message)
        });
        match sent.await?.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("the webhook answered HTTP {status}").into()),
        }
    }
}
