//! One request, to an address that has been checked.

use std::io::Read;

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use reqwest::Client;
use reqwest::header::{
    ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, HeaderName, LOCATION,
};
use toolyard_core::{Context, ToolError};
use toolyard_net::http::root_cause;
use toolyard_net::{ResolveError, classify};
use url::Url;

use super::content::Content;
use crate::Network;
use crate::network::read_body;
use crate::target::explain;

const MAX_BODY_BYTES: usize = 10 << 20;
const TOO_LARGE: &str =
    "it is over the limit of 10 MiB. Look for a smaller version, or download it with a command";

#[derive(Clone)]
pub(super) struct Response {
    /// What was asked for, after any upgrade.
    pub(super) url: Url,
    /// False if it took a rule to reach the host.
    pub(super) is_public: bool,
    pub(super) body: Body,
}

#[derive(Clone)]
pub(super) enum Body {
    Content(Content),
    Redirect(Url),
}

impl Response {
    pub(super) fn size(&self) -> usize {
        self.url.as_str().len()
            + match &self.body {
                Body::Content(Content::Text(text)) => text.len(),
                Body::Content(Content::Image(bytes) | Content::Pdf(bytes)) => bytes.len(),
                Body::Redirect(location) => location.as_str().len(),
            }
    }
}

pub(super) async fn download(
    network: &Network,
    url: Url,
    named_by_rule: bool,
    cx: &Context,
) -> Result<Response, ToolError> {
    let network = network.clone();
    let (client, url, is_public) =
        cx.blocking(move |_| connect(&network, url, named_by_rule)).await?;
    let failed =
        |url: &Url, reason: &str| ToolError::failed(format!("Could not fetch {url}: {reason}."));
    let broken =
        |reason: String| failed(&url, &format!("{reason}. Check the URL, or try again later"));

    let request =
        client.get(url.clone()).header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8");
    let response = request
        .header(ACCEPT_ENCODING, "gzip")
        .send()
        .await
        .map_err(|error| broken(root_cause(&error)))?;
    let header = |name: HeaderName| {
        response.headers().get(name).map(|v| String::from_utf8_lossy(v.as_bytes()).into_owned())
    };
    let status = response.status();
    if let (301..=303 | 307 | 308, Some(location)) = (status.as_u16(), header(LOCATION)) {
        let location =
            url.join(&location).map_err(|_| broken("it redirects to a malformed URL".into()))?;
        return Ok(Response { url, is_public, body: Body::Redirect(location) });
    }
    if !status.is_success() {
        return Err(failed(&url, &format!("HTTP {status}. {}", advice(status.as_u16()))));
    }

    let media_type = header(CONTENT_TYPE).unwrap_or_default();
    let coding = header(CONTENT_ENCODING).unwrap_or_default();
    let bytes = read_body(response, MAX_BODY_BYTES)
        .await
        .map_err(broken)?
        .ok_or_else(|| failed(&url, TOO_LARGE))?;
    cx.blocking(move |cx| {
        let bytes = decompress(bytes, &coding).map_err(|reason| failed(&url, &reason))?;
        let content = Content::new(bytes, &media_type, &url, cx.cancellation())
            .map_err(|reason| failed(&url, &reason))?;
        Ok(Response { url, is_public, body: Body::Content(content) })
    })
    .await
}

fn connect(
    network: &Network,
    mut url: Url,
    named_by_rule: bool,
) -> Result<(Client, Url, bool), ToolError> {
    let pinned = network.pin(url.host_str().unwrap_or_default(), 0, named_by_rule);
    let is_public = match &pinned {
        Ok(pinned) => pinned.addresses().iter().all(|address| classify(address.ip()).is_public()),
        // Behind a proxy, outside names often do not resolve here.
        Err(ResolveError::Lookup { .. }) => !named_by_rule,
        Err(error) => return Err(ToolError::denied(explain(error))),
    };
    if is_public {
        let _ = url.set_scheme("https");
    }
    let client = if network.is_proxied(&url) {
        network.client(&url)
    } else {
        network.pinned_client(&url, pinned.map_err(|error| ToolError::failed(explain(&error)))?)
    };
    let client =
        client.map_err(|error| format!("Could not set up HTTP: {error}. Tell the user."))?;
    Ok((client, url, is_public))
}

fn advice(status: u16) -> &'static str {
    match status {
        401 | 403 | 407 => "It needs a login or refuses programs, so use another source",
        404 | 410 => "Check the URL, or search for the page",
        408 | 429 | 500.. => "Try again later, or use another source",
        _ => "Check the URL, or use another source",
    }
}

fn decompress(bytes: Vec<u8>, coding: &str) -> Result<Vec<u8>, String> {
    let decoder: Box<dyn Read> = match coding.trim().to_ascii_lowercase().as_str() {
        _ if bytes.is_empty() => return Ok(bytes),
        "" | "identity" | "none" | "utf-8" => return Ok(bytes),
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&bytes[..])),
        // Servers disagree on whether `deflate` has a zlib header.
        "deflate" if bytes[0] & 0x0f == 8 => Box::new(ZlibDecoder::new(&bytes[..])),
        "deflate" => Box::new(DeflateDecoder::new(&bytes[..])),
        other => {
            return Err(format!(
                "it is compressed with {other:.40}, which is not supported. Use another source"
            ));
        }
    };
    let mut plain = Vec::new();
    let read = decoder.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut plain);
    read.map_err(|error| format!("its compressed body is damaged ({error}). Try again later"))?;
    if plain.len() > MAX_BODY_BYTES { Err(TOO_LARGE.into()) } else { Ok(plain) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Building a client connects to nothing.
    #[test]
    #[ignore = "needs the system's CA certificates"]
    fn http_is_upgraded_for_public_hosts_only() {
        let network = Network::new()
            .direct()
            .resolver(|host| vec![[if host == "a.test" { 11 } else { 10 }, 0, 0, 1].into()]);
        let asked = |url| connect(&network, Url::parse(url).unwrap(), true).unwrap().1.to_string();
        assert_eq!(
            ["http://a.test/x", "http://a.test:80/", "http://a.test:8080/", "http://b.test/"]
                .map(asked),
            ["https://a.test/x", "https://a.test/", "https://a.test:8080/", "http://b.test/"]
        );
    }
}
