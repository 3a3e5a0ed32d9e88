use url::{Host, Url};

/// A host, with an optional path beneath it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Site {
    pub(crate) host: String,
    /// Empty, or starting with `/` and not ending with one.
    pub(crate) path: String,
}

impl Site {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (host, path) = text.split_at(text.find('/').unwrap_or(text.len()));
        if text.contains(['*', '?', '#']) || host.starts_with('.') {
            return None;
        }
        let host = Host::parse(host.trim_end_matches('.')).ok()?.to_string();
        let path = Url::parse(&format!("https://{host}{path}"))
            .ok()?
            .path()
            .trim_end_matches('/')
            .to_owned();
        Some(Self { host, path })
    }

    /// Whether the URL is on exactly this host, at its scheme's own port, and beneath the path.
    pub(crate) fn holds(&self, url: &Url) -> bool {
        url.host_str() == Some(&self.host) && url.port().is_none() && self.holds_path(url.path())
    }

    /// Like [`Self::holds`], for subdomains and any port too.
    pub(crate) fn spans(&self, url: &Url) -> bool {
        url.host_str().is_some_and(|host| is_within(host.trim_end_matches('.'), &self.host))
            && self.holds_path(url.path())
    }

    fn holds_path(&self, path: &str) -> bool {
        // The URL parser has removed dot segments, but a server that decodes or strips more could find new ones.
        let is_plain = |rest: &str| {
            let rest = rest.to_ascii_lowercase();
            !["%2f", "%5c", "%2e", "%25", "/.."].iter().any(|trick| rest.contains(trick))
        };
        self.path.is_empty()
            || path
                .strip_prefix(&self.path)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/') && is_plain(rest))
    }
}

impl std::fmt::Display for Site {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.host, self.path)
    }
}

pub(super) fn is_within(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|front| front.is_empty() || front.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_matches_whole_segments_after_normalisation() {
        let site = Site::parse("Example.com./org/").unwrap();
        let holds =
            |rest: &str| site.holds(&Url::parse(&format!("https://example.com{rest}")).unwrap());
        for rest in ["/org", "/org/", "/org/a/../b?x=/..", "/x/../org/a", ":443/org"] {
            assert!(holds(rest), "{rest}");
        }
        let outside = "/ /org-other /org/../x /org/%2e%2e/x /org/..%2fx /org/%252e%252e/x /org/..;/x /org\\..\\x \
                       /Org :8443/org .evil.test/org";
        for rest in outside.split_whitespace() {
            assert!(!holds(rest), "{rest}");
        }
    }

    #[test]
    fn every_built_in_entry_parses_to_itself() {
        for line in crate::domains::BUILT_IN.lines() {
            assert_eq!(Site::parse(line).map(|site| site.to_string()).as_deref(), Some(line));
        }
    }
}
