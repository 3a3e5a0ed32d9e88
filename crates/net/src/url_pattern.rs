//! URLs with `*` in them, as the lists in settings files have them.

use url::{Host, Position, Url};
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
        let (authority, path) = match rest.find(['/', '?', '#']) {
            Some(end) => (&rest[..end], path_as_sent(&rest[end..])),
            None => (rest, "*".to_owned()),
        };
        let authority = authority.rsplit_once('@').map_or(authority, |(_user, rest)| rest);
        let (host, port) = match authority.rsplit_once(':') {
            // The colons of an IPv6 address are inside its brackets.
            Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
            _ if authority.ends_with('*') => (authority, Some("*")),
            _ => (authority, None),
        };
        // A URL's host is compared in the form in which it is sent, as its path is.
        let host = Host::parse(host).map_or_else(|_| host.to_lowercase(), |it| it.to_string());
        Self {
            scheme: Wildcard::new(&scheme.to_lowercase()),
            host: Wildcard::new(host.trim_end_matches('.')),
            port: port.map(Wildcard::new),
            path: Wildcard::new(&path),
        }
    }

    /// If the pattern names no port, makes it cover them all. A denial should not be that narrow.
    #[must_use]
    pub fn on_any_port(mut self) -> Self {
        self.port.get_or_insert_with(|| Wildcard::new("*"));
        self
    }

    /// Whether a request for this URL would go to a place that the pattern covers.
    pub fn matches(&self, url: &str) -> bool {
        let Ok(url) = Url::parse(url) else { return false };
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        let port_matches = match &self.port {
            Some(port) => port.matches(&url.port_or_known_default().unwrap_or(0).to_string()),
            None => url.port().is_none(),
        };
        let path_and_query = &url[Position::BeforePath..Position::AfterQuery];
        self.scheme.matches(url.scheme())
            && self.host.matches(host)
            && port_matches
            && (self.path.matches(url.path()) || self.path.matches(path_and_query))
    }
}

/// A path and its query, with the escapes that a request would have.
fn path_as_sent(path: &str) -> String {
    match Url::parse(&format!("http://host{path}")) {
        Ok(url) => url[Position::BeforePath..Position::AfterQuery].to_owned(),
        Err(_) => path.to_owned(),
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
            ("https://*.bücher.test/*", "https://x.bücher.test/", true),
            ("http://10.*.0.1/*", "http://10.9.0.1/", true),
        ] {
            assert_eq!(UrlPattern::new(pattern).matches(url), expected, "{pattern} {url}");
        }
    }

    #[test]
    fn a_url_matches_itself_however_it_is_written() {
        for url in [
            "https://me:word@a.test/mcp",
            "https://bücher.test/größe/my tools",
            "https://a.test?key=1",
            "https://a.test/x/../mcp#top",
            "http://[0:0:0:0:0:0:0:1]:9/",
        ] {
            assert!(UrlPattern::new(url).matches(url), "{url}");
        }
    }
}
