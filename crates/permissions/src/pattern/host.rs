use std::borrow::Cow;
use std::net::Ipv6Addr;

use super::fold;
use super::glob::{Segment, Token, match_names, name_pieces};

/// The `h` of `WebFetch(domain:h)`.
#[derive(Debug, Clone)]
pub(crate) struct HostPattern {
    labels: Vec<Segment>,
    is_exact: bool,
}

impl HostPattern {
    /// The error says why no host could match.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        if !text.is_ascii() {
            return Err("write an international name in its `xn--` form");
        }
        let host = normal_host(text);
        let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.*".contains(c));
        if !is_name && host.parse::<Ipv6Addr>().is_err() {
            return Err("give the host alone, with no scheme, port or path");
        }
        if host.split('.').any(str::is_empty) {
            return Err("a host has no empty label; `*.example.com` matches subdomains");
        }
        let label = |label: &str| Segment::Name(label.chars().map(Token::star_or_char).collect());
        let mut labels: Vec<_> = host.split('.').map(label).collect();
        if host == "*" || host.starts_with("*.") {
            labels.insert(1, Segment::AnyDepth);
        }
        Ok(Self { labels, is_exact: !host.contains('*') })
    }

    /// `host` has been through [`normal_host`].
    pub(crate) fn matches(&self, host: &str) -> bool {
        match_names(&self.labels, host.split('.'), false)
    }

    pub(crate) fn is_exact(&self) -> bool {
        self.is_exact
    }

    pub(crate) fn pieces(&self) -> Vec<String> {
        name_pieces(&self.labels, '.')
    }
}

/// Lower case, with no trailing dot or brackets, and an IPv6 address in its shortest form.
pub(crate) fn normal_host(host: &str) -> Cow<'_, str> {
    let host = host.trim_end_matches('.');
    let host = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
    match host.parse::<Ipv6Addr>() {
        Ok(address) => Cow::Owned(address.to_canonical().to_string()),
        Err(_) => fold(host),
    }
}
