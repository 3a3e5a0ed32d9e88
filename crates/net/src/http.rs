//! How toolyard's own crates set up an HTTP client, and read what it gets.
//!
//! No client follows redirects unless its user adds a policy, because a redirect would carry keys
//! and bodies to wherever it points.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, ClientBuilder, Response, Url};

/// The name that toolyard gives to servers.
pub const USER_AGENT: &str = concat!("toolyard/", env!("CARGO_PKG_VERSION"));

/// Starts a client for a server that the host has chosen. It obeys the proxy variables, unless the
/// server is on this machine: a proxy cannot reach such a server, and must not see its key.
pub fn for_service(url: &Url) -> ClientBuilder {
    if is_loopback(url) { direct(url, &[]) } else { proxied(&[]) }
}

/// Starts a client that uses no proxy, for URLs with the same scheme as `url`. For HTTPS it trusts
/// the system's certificate authorities and `extra_roots`.
pub fn direct(url: &Url, extra_roots: &[Certificate]) -> ClientBuilder {
    let builder = Client::builder().redirect(Policy::none()).no_proxy();
    if url.scheme() == "https" {
        builder.tls_certs_merge(extra_roots.to_vec())
    } else {
        // Loading the system's certificates fails on a machine that has none, such as a slim
        // container. Plain HTTP must work there.
        builder.tls_certs_only([])
    }
}

/// Starts a client that obeys the proxy variables. It trusts the system's certificate authorities
/// and `extra_roots`, and loads them even for plain HTTP, since the proxy itself may use TLS.
pub fn proxied(extra_roots: &[Certificate]) -> ClientBuilder {
    Client::builder().redirect(Policy::none()).tls_certs_merge(extra_roots.to_vec())
}

/// Builds the client on a blocking thread, since that may read the system's certificates.
///
/// # Errors
///
/// Gives the cause if TLS cannot be set up, as when the system has no certificates.
pub async fn build(builder: ClientBuilder) -> Result<Client, String> {
    match tokio::task::spawn_blocking(move || builder.build()).await {
        Ok(Ok(client)) => Ok(client),
        Ok(Err(error)) => Err(root_cause(&error)),
        Err(crash) => Err(crash.to_string()),
    }
}

/// The innermost cause of an error. The outer ones say only that a request failed.
pub fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

/// The whole body, or `None` as soon as it is over `limit` bytes.
///
/// # Errors
///
/// If the body breaks off.
pub async fn body_within(
    response: &mut Response,
    limit: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// What arrives of a refusal's body within `time`, until there are `enough` bytes. The status says
/// enough if the body breaks off or never ends.
pub async fn start_of_body(response: &mut Response, enough: usize, time: Duration) -> Vec<u8> {
    let mut body = Vec::new();
    let reading = async {
        while body.len() < enough
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    };
    let _ = tokio::time::timeout(time, reading).await;
    body
}

/// Whether a URL names this machine.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_localhost_and_loopback_addresses_are_on_this_machine() {
        for (url, expected) in [
            ("http://LOCALHOST:1", true),
            ("http://127.9.9.9", true),
            ("https://[::1]", true),
            ("http://localhost.test", false),
            ("http://192.0.2.1", false),
        ] {
            assert_eq!(Url::parse(url).map(|url| is_loopback(&url)), Ok(expected), "{url}");
        }
    }
}
