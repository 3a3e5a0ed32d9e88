//! Which hosts the proxy lets through.

use std::io;
use std::net::{IpAddr, TcpListener};

use toolyard_net::{Pinned, Proxy, parse_address};

use crate::{Error, Invocation, Policy};

#[derive(Clone, Debug)]
pub(crate) struct Domains {
    allowed: Vec<Pattern>,
    denied: Vec<Pattern>,
}

impl Domains {
    pub(crate) fn new(policy: &Policy) -> Result<Self, Error> {
        let parse = |patterns: &[String]| {
            let one = |text: &String| {
                Pattern::parse(text).ok_or_else(|| Error::Domain { pattern: text.clone() })
            };
            patterns.iter().map(one).collect::<Result<_, _>>()
        };
        Ok(Self {
            allowed: parse(&policy.allowed_domains)?,
            denied: parse(&policy.denied_domains)?,
        })
    }

    pub(crate) fn serve(self, listener: TcpListener) -> io::Result<Proxy> {
        Proxy::start(listener, move |host, port| {
            self.pin(host, port)
                .map_err(|reason| format!("the sandbox refused {host}:{port}: {reason}"))
        })
    }

    /// Points the usual variables at the proxy.
    pub(crate) fn announce(&self, port: u16, invocation: &mut Invocation) {
        let url = format!("http://127.0.0.1:{port}");
        // Unless the machine's loopback is allowed, `localhost` is for servers that the command starts itself.
        let outer_loopback = self.allowed.iter().any(|pattern| pattern.host.is_loopback());
        let direct = if outer_loopback { "" } else { "localhost,127.0.0.1,::1" };
        for (name, value) in [
            ("http_proxy", &*url),
            ("https_proxy", &url),
            ("all_proxy", &url),
            ("no_proxy", direct),
        ] {
            invocation.env.insert(name.into(), value.into());
            invocation.env.insert(name.to_ascii_uppercase().into(), value.into());
        }
        invocation.env.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    }

    /// The name is judged before it is looked up, since a look-up alone can carry data out.
    fn pin(&self, host: &str, port: u16) -> Result<Pinned, String> {
        self.check_name(host, port)?;
        let listed = |patterns: &[Pattern], address| {
            patterns.iter().any(|pattern| pattern.names(address, port))
        };
        let pinned = Pinned::resolve(host, port, |address| listed(&self.allowed, address))
            .map_err(|error| error.to_string())?;
        match pinned.addresses().iter().find(|address| listed(&self.denied, address.ip())) {
            Some(address) => Err(format!("its address {} is denied", address.ip())),
            None => Ok(pinned),
        }
    }

    fn check_name(&self, host: &str, port: u16) -> Result<(), &'static str> {
        if self.denied.iter().any(|pattern| pattern.matches(host, port)) {
            Err("it is a denied domain")
        } else if self.allowed.iter().any(|pattern| pattern.matches(host, port)) {
            Ok(())
        } else {
            Err("it is not an allowed domain")
        }
    }
}

#[derive(Clone, Debug)]
struct Pattern {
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
    fn parse(text: &str) -> Option<Self> {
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

    fn matches(&self, host: &str, port: u16) -> bool {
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
    fn names(&self, address: IpAddr, port: u16) -> bool {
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
}

impl Host {
    fn is_loopback(&self) -> bool {
        matches!(self, Self::Localhost)
            || matches!(self, Self::Address(address) if address.is_loopback())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_whole_labels_and_ports() {
        let policy = Policy::new()
            .allow_domain("*.A.test")
            .allow_domain("b.test.:443")
            .deny_domain("bad.a.test");
        let domains = Domains::new(&policy.allow_domain("[::1]:80")).unwrap();
        let hosts = [
            "x.a.test",
            "x.y.a.test",
            "a.test",
            "xa.test",
            "bad.a.test",
            "b.test",
            "x.b.test",
            "::1",
        ];
        let allowed = |port| {
            hosts.into_iter().filter(|h| domains.check_name(h, port).is_ok()).collect::<Vec<_>>()
        };
        assert_eq!(allowed(443), ["x.a.test", "x.y.a.test", "b.test"]);
        assert_eq!(allowed(80), ["x.a.test", "x.y.a.test", "::1"]);
    }

    #[test]
    fn malformed_patterns_are_errors() {
        for text in
            ["", "https://a.test", "a.test/path", "a.*.test", "*a.test", "a.test:http", "a..test"]
        {
            assert!(Domains::new(&Policy::new().deny_domain(text)).is_err(), "{text}");
        }
    }
}
