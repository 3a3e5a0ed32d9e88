//! The allow-lists and deny-lists of servers that settings files keep.

use serde_json::Value;

use super::variables::{expand, value_of};
use super::{Endpoint, Entry, McpConfig};

/// One entry of such a list.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerPattern {
    /// The name that the server has in its file.
    Name(String),
    /// A program and all its arguments.
    Command(Vec<String>),
    /// A URL, in which `*` stands for any text.
    Url(String),
}

impl ServerPattern {
    /// Reads an object with `serverName`, `serverCommand` or `serverUrl`, or else a bare name or
    /// URL.
    ///
    /// `${VAR}` is filled in from `variables`, and then from this process's environment.
    pub fn from_json(value: &Value, variables: &[(String, String)]) -> Option<Self> {
        let filled = |value: &Value| Some(expand(value.as_str()?, |it| value_of(it, variables)).0);
        if let Some(name) = value.as_str() {
            let kind = if name.contains("://") { Self::Url } else { Self::Name };
            return Some(kind(name.to_owned()));
        }
        let mut fields = value.as_object()?.iter().filter(|(key, _)| key.starts_with("server"));
        let (Some((key, value)), None) = (fields.next(), fields.next()) else { return None };
        match key.as_str() {
            "serverName" => Some(Self::Name(value.as_str()?.to_owned())),
            "serverCommand" => {
                value.as_array()?.iter().map(filled).collect::<Option<_>>().map(Self::Command)
            }
            "serverUrl" => filled(value).map(Self::Url),
            _ => None,
        }
    }

    fn matches(&self, name: &str, entry: &Entry) -> bool {
        match (self, &entry.endpoint) {
            (Self::Name(listed), _) => listed == name || entry.other_names.contains(listed),
            (Self::Command(words), Endpoint::Stdio(program)) => {
                words.split_first() == Some((&program.command, &program.args))
            }
            #[cfg(feature = "client-http")]
            (Self::Url(pattern), Endpoint::Http { url, .. }) => {
                toolyard_net::UrlPattern::new(pattern).matches(url)
            }
            _ => false,
        }
    }

    /// Another port of a denied host is denied too, unless the pattern names one.
    fn denies(&self, name: &str, entry: &Entry) -> bool {
        #[cfg(feature = "client-http")]
        if let (Self::Url(pattern), Endpoint::Http { url, .. }) = (self, &entry.endpoint) {
            return toolyard_net::UrlPattern::new(pattern).on_any_port().matches(url);
        }
        self.matches(name, entry)
    }

    fn is_address_for(&self, endpoint: &Endpoint) -> bool {
        matches!(
            (self, endpoint),
            (Self::Command(_), Endpoint::Stdio(_)) | (Self::Url(_), Endpoint::Http { .. })
        )
    }
}

impl McpConfig {
    /// Believes this server where it says that a tool only reads, so that plan mode and read-only
    /// agents can use the tool. Its calls still need an allow rule or an approval.
    pub fn trust_read_only_hints(&mut self, server: &str) {
        match self.servers.get_mut(server) {
            Some(entry) => entry.trusts_hints = true,
            None => self.warn(format!("there is no MCP server {server:?} to trust the hints of")),
        }
    }
}

#[doc(hidden)] // For the facade, which reads the lists.
impl McpConfig {
    /// As [`trust_read_only_hints`](Self::trust_read_only_hints), for the servers that match.
    pub fn trust_hints_of(&mut self, patterns: &[ServerPattern]) {
        for (name, entry) in &mut self.servers {
            entry.trusts_hints |= patterns.iter().any(|pattern| pattern.matches(name, entry));
        }
    }

    /// Leaves out the servers that match, each with a warning that ends in `why`.
    pub fn deny(&mut self, patterns: &[ServerPattern], why: &str) {
        self.leave_out(why, |name, entry| patterns.iter().any(|it| it.denies(name, entry)));
    }

    /// Leaves out all other servers. A server can take any name, so names count only if the list
    /// gives no command (for a stdio server) or no URL (for the others).
    pub fn allow_only(&mut self, patterns: &[ServerPattern], why: &str) {
        self.leave_out(why, |name, entry| {
            let is_address = |pattern: &ServerPattern| pattern.is_address_for(&entry.endpoint);
            let names_count = !patterns.iter().any(is_address);
            let mut counting = patterns.iter().filter(|it| names_count || is_address(it));
            !counting.any(|pattern| pattern.matches(name, entry))
        });
    }

    fn leave_out(&mut self, why: &str, is_unwanted: impl Fn(&str, &Entry) -> bool) {
        for (name, _) in self.servers.extract_if(.., |name, entry| is_unwanted(name, entry)) {
            self.warnings.push(format!("MCP server {name:?} is left out: {why}"));
        }
    }
}
