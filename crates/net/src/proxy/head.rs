//! Reads and rewrites the heads of HTTP/1 messages.

use std::io;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use super::Destination;
use super::body::Body;

const MAX_HEAD_BYTES: u64 = 64 * 1024;
const MAX_HEADERS: usize = 200;
const NOT_FORWARDED: [&str; 5] =
    ["connection", "host", "keep-alive", "proxy-authorization", "proxy-connection"];

pub(super) struct Request {
    pub(super) destination: Destination,
    /// A tunnel has none.
    pub(super) plain: Option<PlainRequest>,
}

pub(super) struct PlainRequest {
    method: String,
    authority: String,
    /// The path and the protocol's version.
    rest_of_line: String,
    headers: Vec<u8>,
    pub(super) body: Body,
}

impl PlainRequest {
    pub(super) fn for_server(&self) -> Vec<u8> {
        let Self { method, rest_of_line, .. } = self;
        [format!("{method} {rest_of_line}\r\n").as_bytes(), &self.headers].concat()
    }

    /// `login` is a whole header line, or empty.
    pub(super) fn for_proxy(&self, login: &str) -> Vec<u8> {
        let Self { method, authority, rest_of_line, .. } = self;
        let start = format!("{method} http://{authority}{rest_of_line}\r\n{login}");
        [start.as_bytes(), &self.headers].concat()
    }
}

pub(super) async fn read(stream: impl AsyncBufRead + Unpin) -> io::Result<Vec<u8>> {
    let mut stream = stream.take(MAX_HEAD_BYTES);
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if stream.read_until(b'\n', &mut head).await? == 0 {
            return Err(io::Error::other("the message's head is incomplete or over 64 KiB"));
        }
    }
    Ok(head)
}

pub(super) fn parse_request(head: &[u8]) -> Option<Request> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(head).ok()?;
    let method = request.method?;
    let target = request.path?;
    let version = request.version?;
    if method == "CONNECT" {
        let (host, port) = split_authority(target)?;
        let destination = Destination { host, port: port?, is_tunnel: true };
        return Some(Request { destination, plain: None });
    }
    let rest = target.get(7..).filter(|_| target[..7].eq_ignore_ascii_case("http://"))?;
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (host, port) = split_authority(authority)?;
    let slash = if path.starts_with('/') { "" } else { "/" };
    let plain = PlainRequest {
        method: method.to_owned(),
        authority: authority.to_owned(),
        rest_of_line: format!("{slash}{path} HTTP/1.{version}"),
        // The server is told the name that was checked, whatever the client's own Host header says.
        headers: closing(format!("Host: {authority}\r\n"), request.headers),
        body: Body::of(request.headers)?,
    };
    let destination = Destination { host, port: port.unwrap_or(80), is_tunnel: false };
    Some(Request { destination, plain: Some(plain) })
}

pub(super) fn status(head: &[u8]) -> io::Result<u16> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut response = httparse::Response::new(&mut headers);
    response.parse(head).map_err(io::Error::other)?;
    Ok(response.code.unwrap_or(502))
}

/// The head to pass on for a final response, or `None` for an interim (1xx) one.
pub(super) fn final_response(head: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut response = httparse::Response::new(&mut headers);
    response.parse(head).map_err(io::Error::other)?;
    let code = response.code.unwrap_or(502);
    let reason = response.reason.unwrap_or_default();
    let start = format!("HTTP/1.{} {code} {reason}\r\n", response.version.unwrap_or(1));
    Ok((code >= 200).then(|| closing(start, response.headers)))
}

/// A connection serves one request, because the client's next one could be meant for another host.
fn closing(start: String, headers: &[httparse::Header<'_>]) -> Vec<u8> {
    let mut head = start.into_bytes();
    for header in headers {
        if !NOT_FORWARDED.iter().any(|name| header.name.eq_ignore_ascii_case(name)) {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    head.extend(b"Connection: close\r\n\r\n");
    head
}

fn split_authority(authority: &str) -> Option<(String, Option<u16>)> {
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, Some(port.parse().ok()?)),
        _ => (authority, None),
    };
    if let Some(address) = crate::parse_address(host) {
        return Some((address.to_string(), port));
    }
    let name = host.strip_suffix('.').unwrap_or(host);
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    (name.len() <= 253 && name.split('.').all(is_label)).then(|| (name.to_ascii_lowercase(), port))
}
