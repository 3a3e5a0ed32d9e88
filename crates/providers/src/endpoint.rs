//! Where requests go.

use reqwest::Url;

use crate::ConfigError;
use crate::api::Api;

pub(crate) fn parse_base(base: &str) -> Result<Url, ConfigError> {
    let refuse = |reason: String| ConfigError::BaseUrl { reason };
    let url = Url::parse(base.trim()).map_err(|error| refuse(error.to_string()))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(refuse("it must start with http:// or https://".into()));
    }
    Ok(url)
}

/// The URL of an API's endpoint for a model, on a server whose base URL may or may not hold a
/// version.
pub(crate) fn resolve(base: &Url, api: &dyn Api, model: &str) -> Url {
    let path = api.path(model);
    let given: Vec<_> = base.path().split('/').filter(|segment| !segment.is_empty()).collect();
    let is_whole_endpoint =
        base.path().trim_end_matches('/').ends_with(&format!("/{}", path.join("/")));
    // An Azure deployment has its version in the query. Any other URL with both a path and a query
    // is assumed to do the same.
    let has_version = given.iter().any(|segment| is_version(segment))
        || given.starts_with(&["openai", "deployments"])
        || (!given.is_empty() && base.query().is_some());

    let mut url = base.clone();
    url.set_path(base.path().trim_end_matches('/'));
    if !is_whole_endpoint && let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty();
        if !has_version {
            segments.push(api.vendor().version);
        }
        segments.extend(path);
    }
    if let Some((name, value)) = api.query()
        && !url.query_pairs().any(|(given, _)| given == name)
    {
        url.query_pairs_mut().append_pair(name, value);
    }
    url
}

/// Whether a segment of a path is one such as `v1` or `v1beta`.
fn is_version(segment: &str) -> bool {
    segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// The URL as it may be shown in an error: without its password, or its query, which may hold a key.
pub(crate) fn display(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::anthropic::Anthropic;
    use crate::chat::Chat;
    use crate::gemini::Gemini;

    fn resolved(base: &str, api: &dyn Api, model: &str) -> String {
        resolve(&parse_base(base).unwrap(), api, model).into()
    }

    #[test]
    fn a_base_url_works_with_or_without_its_version() {
        for (base, full) in [
            ("http://h:1", "http://h:1/v1/messages"),
            (" http://h/v1/ ", "http://h/v1/messages"),
            ("http://h/v1/messages", "http://h/v1/messages"),
            ("https://h/vendor", "https://h/vendor/v1/messages"),
            ("https://h/?key=k", "https://h/v1/messages?key=k"),
            ("https://h/v1beta/compat", "https://h/v1beta/compat/messages"),
        ] {
            assert_eq!(resolved(base, &Anthropic, "m"), full);
        }
    }

    #[test]
    fn a_path_with_a_query_gains_no_version() {
        for (base, full) in [
            (
                "https://h/openai/deployments/d?v=1",
                "https://h/openai/deployments/d/chat/completions?v=1",
            ),
            ("https://h/openai/deployments/d", "https://h/openai/deployments/d/chat/completions"),
            ("https://h/deployments/d", "https://h/deployments/d/v1/chat/completions"),
            ("https://h/models/?v=1", "https://h/models/chat/completions?v=1"),
        ] {
            assert_eq!(resolved(base, &Chat, "m"), full);
        }
    }

    #[test]
    fn a_models_name_stays_one_segment_of_geminis_path() {
        let full = "http://h/v1beta/models/g-3:streamGenerateContent?alt=sse";
        for base in ["http://h", "http://h/v1beta", full] {
            assert_eq!(resolved(base, &Gemini, "models/g-3"), full);
        }
        assert_eq!(
            resolved("http://h", &Gemini, "../a?b#c"),
            "http://h/v1beta/models/..%2Fa%3Fb%23c:streamGenerateContent?alt=sse"
        );
    }

    #[test]
    fn a_base_url_must_be_http() {
        for base in ["", "localhost:8080", "127.0.0.1:8080", "file:///v1"] {
            assert!(matches!(parse_base(base), Err(ConfigError::BaseUrl { .. })), "{base}");
        }
    }
}
