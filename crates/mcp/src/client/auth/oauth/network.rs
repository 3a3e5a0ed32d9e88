//! The requests of a sign-in. A server names their URLs, so each is checked before it is sent.

use std::net::SocketAddr;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue, LOCATION, USER_AGENT};
use reqwest::{StatusCode, Url};
use tokio::time::timeout;
use toolyard_core::support::spawn_blocking;
use toolyard_net::http::{self as clients, is_loopback, root_cause};
use toolyard_net::{AddressClass, classify};

const REQUEST_TIME: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 5;

pub(super) type Request = http::Request<Vec<u8>>;
pub(super) type Response = http::Response<Vec<u8>>;

pub(super) struct Network {
    server: Url,
    /// The entry's own. A gateway in front of the server may want them on every request.
    headers: Vec<(String, String)>,
    /// The entry's `authServerMetadataUrl`. Like the server, it may be wherever the user likes.
    metadata: Option<Url>,
}

impl Network {
    pub(super) fn new(server: &Url, headers: &[(String, String)], metadata: Option<&str>) -> Self {
        Self {
            server: server.clone(),
            headers: headers.to_vec(),
            metadata: metadata.and_then(|url| Url::parse(url).ok()),
        }
    }

    /// With `follows`, it follows the redirects that keep the request and stay within its origin.
    pub(super) async fn send(
        &self,
        mut request: Request,
        follows: bool,
    ) -> Result<Response, String> {
        for _ in 0..MAX_REDIRECTS {
            let url = Url::parse(&request.uri().to_string()).map_err(|error| error.to_string())?;
            let late = |_| Err(format!("it did not answer within {REQUEST_TIME:?}"));
            let answer = timeout(REQUEST_TIME, self.exchange(&url, request.clone())).await;
            let origin = url.origin().ascii_serialization();
            let answer =
                answer.unwrap_or_else(late).map_err(|cause| format!("{origin}: {cause}"))?;

            let is_kept = request.method() == http::Method::GET && answer.status().is_redirection()
                || matches!(answer.status().as_u16(), 307 | 308);
            let location = answer.headers().get(LOCATION).and_then(|it| it.to_str().ok());
            match location.and_then(|location| url.join(location).ok()) {
                Some(next) if follows && is_kept && next.origin() == url.origin() => {
                    *request.uri_mut() = next.as_str().parse().map_err(|_| "a bad redirect")?;
                }
                _ => return Ok(answer),
            }
        }
        Err("it redirects without end".into())
    }

    async fn exchange(&self, url: &Url, mut request: Request) -> Result<Response, String> {
        self.check_scheme(url)?;
        let mut builder = clients::for_service(url);
        let mut is_unresolved = false;
        if url.origin() == self.server.origin() {
            for (name, value) in &self.headers {
                if let (Ok(name), Ok(value)) =
                    (HeaderName::try_from(name), HeaderValue::try_from(value.trim()))
                {
                    request.headers_mut().entry(name).or_insert(value);
                }
            }
        } else {
            // A name that does not resolve here is pinned to nothing, and only a proxy can reach it.
            let addresses = self.checked_addresses(url).await?;
            is_unresolved = addresses.is_empty();
            builder = builder.resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses);
        }
        let agent = HeaderValue::from_static(clients::USER_AGENT);
        request.headers_mut().entry(USER_AGENT).or_insert(agent);

        let client = clients::build(builder).await?;
        let request = request.try_into().map_err(|error| root_cause(&error))?;
        let mut answer = client.execute(request).await.map_err(|error| match is_unresolved {
            true => format!("its name cannot be resolved ({})", root_cause(&error)),
            false => root_cause(&error),
        })?;
        let mut response = Response::default();
        *response.status_mut() = answer.status();
        *response.headers_mut() = std::mem::take(answer.headers_mut());
        // The server itself may answer with a stream of events, which never ends.
        let kind = response.headers().get("content-type").map(HeaderValue::as_bytes);
        if response.status() == StatusCode::OK
            && kind.is_some_and(|kind| kind.starts_with(b"text/event-stream"))
        {
            return Ok(response);
        }
        let body = clients::body_within(&mut answer, MAX_BODY_BYTES).await;
        let body = body.map_err(|error| root_cause(&error))?;
        *response.body_mut() = body.ok_or("its answer is over 1 MiB")?;
        Ok(response)
    }

    fn chosen_by_user(&self) -> impl Iterator<Item = &Url> {
        std::iter::once(&self.server).chain(&self.metadata)
    }

    /// Plain HTTP will do only for a host that the user has named with it, or within this machine.
    pub(super) fn check_scheme(&self, url: &Url) -> Result<(), String> {
        let vouches = |chosen: &Url| {
            chosen.scheme() == "http" && chosen.host() == url.host()
                || is_loopback(chosen) && is_loopback(url)
        };
        match url.scheme() {
            "https" => Ok(()),
            "http" if self.chosen_by_user().any(vouches) => Ok(()),
            _ => Err("it is not an https URL".into()),
        }
    }

    async fn checked_addresses(&self, url: &Url) -> Result<Vec<SocketAddr>, String> {
        let addresses = addresses_of(url).await;
        let mut classes: Vec<_> = addresses.iter().map(|it| classify(it.ip())).collect();
        classes.retain(|class| !class.is_public());
        if classes.is_empty() {
            return Ok(addresses);
        }
        let mut chosen = Vec::new();
        for url in self.chosen_by_user() {
            chosen.extend(addresses_of(url).await.iter().map(|it| classify(it.ip())));
        }
        match classes.into_iter().find(|class| !may_reach(&chosen, *class)) {
            None => Ok(addresses),
            Some(class) => Err(format!(
                "that is a {class} address, and the server's is not; if you trust it, name its \
                 metadata in `oauth.authServerMetadataUrl`"
            )),
        }
    }
}

/// A server may send us only to places that are no further inside than those that the user chose.
fn may_reach(chosen: &[AddressClass], target: AddressClass) -> bool {
    match target {
        AddressClass::Public => true,
        AddressClass::Metadata | AddressClass::LinkLocal => false,
        AddressClass::Private if chosen.contains(&AddressClass::Loopback) => true,
        _ => chosen.contains(&target),
    }
}

async fn addresses_of(url: &Url) -> Vec<SocketAddr> {
    let url = url.clone();
    let found = spawn_blocking(move || url.socket_addrs(|| None)).await;
    found.ok().and_then(Result::ok).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use AddressClass::*;

    use super::*;

    #[test]
    fn a_server_cannot_name_a_place_further_inside_than_itself() {
        for (server, allowed) in [
            (Public, vec![Public]),
            (Private, vec![Public, Private]),
            (Loopback, vec![Public, Private, Loopback]),
            (Metadata, vec![Public]),
        ] {
            for target in [Public, Private, Loopback, LinkLocal, Metadata, Reserved] {
                assert_eq!(may_reach(&[server], target), allowed.contains(&target), "{target}");
            }
        }
    }

    #[test]
    fn plain_http_needs_the_users_word() -> Result<(), url::ParseError> {
        for (server, named, is_allowed) in [
            ("https://a.test/mcp", "https://b.test/token", true),
            ("https://a.test/mcp", "http://a.test/token", false),
            ("https://a.test/mcp", "http://localhost/token", false),
            ("https://a.test/mcp", "javascript:void(0)", false),
            ("http://a.test/mcp", "http://a.test:81/token", true),
            ("http://a.test/mcp", "http://b.test/token", false),
            ("http://127.0.0.1:1/mcp", "http://localhost:2/token", true),
            ("http://127.0.0.1:1/mcp", "file://localhost/x", false),
        ] {
            let network = Network::new(&Url::parse(server)?, &[], None);
            assert_eq!(network.check_scheme(&Url::parse(named)?).is_ok(), is_allowed, "{named}");
        }
        Ok(())
    }
}
