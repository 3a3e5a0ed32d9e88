//! Where requests go.

use std::net::IpAddr;

use reqwest::Url;

use crate::ConfigError;

/// The URL of `path` (such as `/messages`) on a server whose base URL may or may not hold a version.
pub(crate) fn resolve(base: &str, path: &str) -> Result<Url, ConfigError> {
    let refuse = |reason: String| ConfigError::BaseUrl { reason };
    let mut url = Url::parse(base.trim()).map_err(|error| refuse(error.to_string()))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(refuse("it must start with http:// or https://".into()));
    }
    let given = url.path().trim_end_matches('/');
    let is_version = |segment: &str| {
        segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let full = if given.ends_with(path) {
        given.to_owned()
    } else if given.split('/').any(is_version) {
        format!("{given}{path}")
    } else {
        format!("{given}/v1{path}")
    };
    url.set_path(&full);
    Ok(url)
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|a: IpAddr| a.is_loopback())
}

/// The URL for a message: without a password or a query, which may hold a key.
pub(crate) fn display(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_works_with_or_without_its_version() {
        for (base, full) in [
            ("http://h:1", "http://h:1/v1/messages"),
            (" http://h/v1/ ", "http://h/v1/messages"),
            ("http://h/v1/messages", "http://h/v1/messages"),
            ("https://h/vendor?a=b", "https://h/vendor/v1/messages?a=b"),
            ("https://h/v1beta/compat", "https://h/v1beta/compat/messages"),
        ] {
            assert_eq!(resolve(base, "/messages").unwrap().as_str(), full);
        }
    }

    #[test]
    fn a_base_url_must_be_http() {
        for base in ["", "localhost:8080", "127.0.0.1:8080", "file:///v1"] {
            assert!(
                matches!(resolve(base, "/messages"), Err(ConfigError::BaseUrl { .. })),
                "{base}"
            );
        }
    }
}
