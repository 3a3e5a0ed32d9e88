//! URLs with `*` in them, as the lists in settings files have them.

use url::Url;
use wildmatch::WildMatchPattern;

/// Only `*` is special. A `?` starts a query.
type Wildcard = WildMatchPattern<'*', '\0'>;

/// A URL in which `*` stands for any text. It stays within its part, so that `https://*.a.com/*`
/// does not match `https://b.com/.a.com/`. A pattern with no path matches every path.
#[derive(Debug, Clone)]
pub struct UrlPattern {
    scheme: Wildcard,
    host: Wildcard,
    /// `None` stands for the scheme's usual port.
    port: Option<Wildcard>,
    path: Wildcard,
}

impl UrlPattern {
    /// Reads a pattern. One with no scheme matches every scheme.
    pub fn new(pattern: &str) -> Self {
        let pattern = pattern.trim();
        let (scheme, rest) = pattern.split_once("://").unwrap_or(("*", pattern));
        let (authority, path) = match rest.find('/') {
            Some(slash) => rest.split_at(slash),
            None => (rest, "*"),
        };
        let (host, port) = match authority.rsplit_once(':') {
            // The colons of an IPv6 address are inside its brackets.
            Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
            _ if authority.ends_with('*') => (authority, Some("*")),
            _ => (authority, None),
        };
        Self {
            scheme: Wildcard::new(&scheme.to_lowercase()),
            host: Wildcard::new(host.trim_end_matches('.').to_lowercase().as_str()),
            port: port.map(Wildcard::new),
            path: Wildcard::new(path),
        }
    }

    /// Whether a request for this URL would go to a place that the pattern covers.
    pub fn matches(&self, url: &str) -> bool {
        let Ok(url) = Url::parse(url) else { return false };
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        let port_matches = match &self.port {
            Some(port) => port.matches(&url.port_or_known_default().unwrap_or(0).to_string()),
            None => url.port().is_none(),
        };
        let path_and_query = &url[url::Position::BeforePath..url::Position::AfterQuery];
        self.scheme.matches(url.scheme())
            && self.host.matches(host)
            && port_matches
            && (self.path.matches(url.path()) || self.path.matches(path_and_query))
    }
}

#[cfg(test)]
mod tests {
    use super::UrlPattern;

    #[test]
    fn a_star_stays_within_its_part() {
        for (pattern, url, expected) in [
            ("https://a.test/*", "https://A.test./x/y", true),
            ("https://a.test", "https://a.test:443/x", true),
            ("https://a.test", "https://a.test:8443/x", false),
            ("https://a.test/mcp", "https://a.test/mcp?key=1", true),
            ("https://a.test/mcp", "https://a.test/MCP", false),
            ("https://a.test/ok/*", "https://a.test/ok/../other", false),
            ("https://*.a.test/*", "https://x.y.a.test/", true),
            ("https://*.a.test/*", "https://b.test/.a.test/", false),
            ("https://a.test/*", "https://a.test@b.test/", false),
            ("http://localhost:*", "http://localhost:9/x", true),
            ("http://localhost:*", "http://localhost:9@b.test/x", false),
            ("http://[::1]/*", "http://[::1]/x", true),
            ("*://a.test/*", "http://a.test/", true),
            ("https://a.test/*", "http://a.test/", false),
            ("*", "http://b.test:9/x", true),
            ("*", "no URL", false),
        ] {
            assert_eq!(UrlPattern::new(pattern).matches(url), expected, "{pattern} {url}");
        }
    }
}
