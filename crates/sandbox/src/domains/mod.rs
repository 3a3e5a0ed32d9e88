//! Which hosts the proxy lets through, and by which way.

mod gate;
mod pattern;

pub(crate) use gate::Gate;
use pattern::Pattern;

use crate::{Error, Policy};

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

    fn allows(&self, host: &str, port: u16) -> bool {
        self.allowed.iter().any(|pattern| pattern.matches(host, port))
    }

    fn denies(&self, host: &str, port: u16) -> bool {
        self.denied.iter().any(|pattern| pattern.matches(host, port))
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
            hosts
                .into_iter()
                .filter(|h| domains.allows(h, port) && !domains.denies(h, port))
                .collect::<Vec<_>>()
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
