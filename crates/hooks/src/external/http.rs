//! Running a hook that is a request to a server.

use reqwest::Url;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use toolyard_core::SessionState;
use toolyard_net::http::{USER_AGENT, body_within, build, for_service, root_cause};

use super::command::MAX_OUTPUT_MIB;
use crate::protocol::output::{self, Heard};
use crate::{HookSession, Occasion};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct HttpHook {
    pub(crate) url: Url,
    pub(crate) headers: Vec<(HeaderName, String)>,
    /// The only variables that the headers may name.
    pub(crate) variables: Vec<String>,
}

impl HttpHook {
    /// The URL without the parts that may hold a key.
    pub(crate) fn describe(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    pub(super) async fn post(
        &self,
        event: Occasion,
        session: &HookSession,
        input: &Value,
    ) -> Result<Heard, String> {
        let unanswered =
            |error: reqwest::Error| format!("got no reply: {}", root_cause(&error.without_url()));
        let client = build(for_service(&self.url).user_agent(USER_AGENT)).await;
        let client = client.map_err(|cause| format!("was not sent: {cause}"))?;
        let request = client.post(self.url.clone()).headers(self.filled_headers(&session.state)?);
        let mut reply = request.body(input.to_string()).send().await.map_err(unanswered)?;
        if !reply.status().is_success() {
            return Err(format!("got the status {}", reply.status()));
        }
        let body = body_within(&mut reply, MAX_OUTPUT_MIB << 20).await.map_err(unanswered)?;
        let body = body.ok_or_else(|| format!("replied with more than {MAX_OUTPUT_MIB} MiB"))?;
        Ok(output::of_body(event, &String::from_utf8_lossy(&body)))
    }

    fn filled_headers(&self, session: &SessionState) -> Result<HeaderMap, String> {
        // The file has named these, so it gets them even if they look like secrets.
        let mut policy = session.child_env_policy();
        for name in &self.variables {
            policy = policy.pass(name);
        }
        let env = policy.current();
        let value_of = |name: &str| {
            let is_allowed = self.variables.iter().any(|allowed| allowed == name);
            let found = env.iter().find(|(other, _)| is_allowed && other == name);
            found.map(|(_, value)| value.to_string_lossy().into_owned()).unwrap_or_default()
        };

        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, template) in &self.headers {
            let mut value = HeaderValue::try_from(fill(template, value_of)).map_err(|_| {
                format!("was not sent: its header `{name}` would hold a control character")
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

/// Replaces each `$NAME` and `${NAME}`.
pub(crate) fn fill(template: &str, mut value_of: impl FnMut(&str) -> String) -> String {
    let mut filled = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('$') {
        filled += before;
        rest = after;
        match split_name(after) {
            Some((name, after)) => {
                filled += &value_of(name);
                rest = after;
            }
            None => filled.push('$'),
        }
    }
    filled + rest
}

/// The variable's name at the start of `text`, and what follows it.
fn split_name(text: &str) -> Option<(&str, &str)> {
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    let (name, after) = match text.strip_prefix('{') {
        Some(inside) => inside.split_once('}')?,
        None => text.split_at(text.find(ends_name).unwrap_or(text.len())),
    };
    let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
    (starts_well && !name.contains(ends_name)).then_some((name, after))
}
