//! One entry of the allowed or the denied domains.

use std::net::IpAddr;

use toolyard_net::parse_address;

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    host: Host,
    port: Option<u16>,
}

#[derive(Clone, Debug)]
enum Host {
    Any,
    Localhost,
    Address(IpAddr),
    Name(String),
    /// With its leading dot.
    Suffix(String),
}

impl Pattern {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if parse_address(&text).is_none() => {
                (host, Some(port.parse().ok()?))
            }
            _ => (text.as_str(), None),
        };
        let is_label = |label: &str| {
            !label.is_empty()
                && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        };
        let host = match (parse_address(host), host.strip_suffix('.').unwrap_or(host)) {
            (Some(address), _) => Host::Address(address.to_canonical()),
            (_, "*") => Host::Any,
            (_, "localhost") => Host::Localhost,
            (_, name) if name.split('.').all(is_label) => Host::Name(name.to_owned()),
            (_, name) if name.strip_prefix("*.")?.split('.').all(is_label) => {
                Host::Suffix(name[1..].to_owned())
            }
            _ => return None,
        };
        Some(Self { host, port })
    }

    pub(super) fn matches(&self, host: &str, port: u16) -> bool {
        let by_name = match &self.host {
            Host::Any => true,
            Host::Localhost => host == "localhost",
            Host::Address(_) => false,
            Host::Name(name) => host == name,
            Host::Suffix(suffix) => host.ends_with(suffix),
        };
        by_name && self.covers(port)
            || parse_address(host).is_some_and(|address| self.names(address, port))
    }

    /// Whether it spells out this address, as a wildcard does not.
    pub(super) fn names(&self, address: IpAddr, port: u16) -> bool {
        self.covers(port)
            && match self.host {
                Host::Address(own) => own == address.to_canonical(),
                Host::Localhost => address.is_loopback(),
                _ => false,
            }
    }

    fn covers(&self, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
    }

    pub(super) fn is_loopback(&self) -> bool {
        matches!(self.host, Host::Localhost)
            || matches!(self.host, Host::Address(address) if address.is_loopback())
    }
}
