//! The URLs that may be asked for, and the address rule.

use toolyard_core::{Access, Context, HostAccess, Opinion, Policy, Reply, ToolError, Verdict};
use toolyard_net::{AddressClass, ResolveError, classify, parse_address};
use url::Url;

const MAX_URL_CHARS: usize = 2000;

/// An `http` or `https` URL with a host that has no trailing dot, and no credentials.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Target(Url);

impl Target {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let length = text.chars().count();
        if length > MAX_URL_CHARS {
            return Err(format!(
                "The URL has {length} characters, and the limit is 2,000. Use a shorter one."
            ));
        }
        let invalid = |error| {
            format!(
                "The URL is not valid ({error}). Give a full one, such as https://example.com/a."
            )
        };
        Self::new(Url::parse(text).map_err(invalid)?)
    }

    pub(crate) fn new(mut url: Url) -> Result<Self, String> {
        match url.scheme() {
            "http" | "https" => {}
            "file" => return Err("file: URLs are refused. Use Read for a local file.".into()),
            other => {
                return Err(format!(
                    "{other}: URLs are refused. Give one that starts with https:// or http://."
                ));
            }
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err("URLs with a user name or password are refused. Leave them out.".into());
        }
        if let Some(bare) = url
            .domain()
            .filter(|name| name.ends_with('.'))
            .map(|n| n.trim_end_matches('.').to_owned())
        {
            url.set_host(Some(&bare))
                .map_err(|error| format!("The URL's host is not valid ({error})."))?;
        }
        // A rule suggested for such a host would be a wildcard.
        if url.host_str().is_none_or(|host| host.contains('*')) {
            return Err("The URL's host is not valid. Name one host.".into());
        }
        Ok(Self(url))
    }

    pub(crate) fn url(&self) -> &Url {
        &self.0
    }

    pub(crate) fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub(crate) fn access(&self) -> Access {
        Access::Host(HostAccess::new(
            self.host(),
            self.0.port_or_known_default().unwrap_or_default(),
            self.0.path(),
        ))
    }

    /// The address rule's refusal, where it can be told without a look-up.
    pub(crate) fn refusal_on_sight(&self, policy: &dyn Policy) -> Option<String> {
        let host = self.host();
        let class = self.class_on_sight()?;
        (!class.is_public() && !policy.allow_rule_names_host(host))
            .then(|| not_public(host, &format!("{host} is a {class} address")))
    }

    fn class_on_sight(&self) -> Option<AddressClass> {
        let host = self.host();
        let is_localhost = host == "localhost" || host.ends_with(".localhost");
        parse_address(host).map(classify).or(is_localhost.then_some(AddressClass::Loopback))
    }

    /// A model that has started a server in a remote workspace would take this for that one.
    fn note_on_whose_it_is(&self, cx: &Context) -> Option<String> {
        let is_misleading = cx.session().elsewhere.is_some()
            && self.class_on_sight() == Some(AddressClass::Loopback);
        is_misleading.then(|| {
            format!(
                "This tool runs on the host, so {} is not the remote workspace. To reach a server \
                 that runs there, use a command such as curl.",
                self.host()
            )
        })
    }

    /// Adds that note to a refusal.
    pub(crate) fn explain_opinion(&self, mut opinion: Opinion, cx: &Context) -> Opinion {
        if opinion.verdict == Some(Verdict::Deny)
            && let Some(note) = self.note_on_whose_it_is(cx)
        {
            opinion.reason = format!("{} {note}", opinion.reason);
        }
        opinion
    }

    /// Adds it to what a call has come to.
    pub(crate) fn explain_result<T>(
        &self,
        result: Result<Reply<T>, ToolError>,
        cx: &Context,
    ) -> Result<Reply<T>, ToolError> {
        let Some(note) = self.note_on_whose_it_is(cx) else { return result };
        let with_note = |error: ToolError| ToolError::new(error.kind(), format!("{error}\n{note}"));
        let mut reply = result.map_err(with_note)?;
        reply.follow_ups.push(note);
        Ok(reply)
    }
}

pub(crate) fn explain(error: &ResolveError) -> String {
    match error {
        ResolveError::NotPublic { host, .. } => not_public(host, &error.to_string()),
        _ => format!("Could not connect: {error}. Check the spelling of the host."),
    }
}

fn not_public(host: &str, fact: &str) -> String {
    format!(
        "Access is denied: {fact}. To permit it, the user must add the allow rule WebFetch(domain:{host})."
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_normalised_before_any_rule_sees_them() {
        let host = |text| Target::parse(text).map(|target| target.host().to_owned()).ok();
        let spelt = [
            "HTTP://Example.COM./a",
            "http://0x7f.1",
            "http://①②⑦.0.0.1",
            "https://a.test\\@b.test",
            "http://[0::1]",
        ];
        assert_eq!(
            spelt.map(|text| host(text).unwrap()),
            ["example.com", "127.0.0.1", "127.0.0.1", "a.test", "[::1]"]
        );
        for text in [
            "a.test",
            "ftp://a.test",
            "https://:p@a.test",
            "https://u@a.test",
            "http://*.test",
            "http://.",
        ] {
            assert_eq!(host(text), None, "{text}");
        }
    }
}
