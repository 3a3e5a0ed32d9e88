//! One server's entry.

use std::time::Duration;

use serde_json::{Map, Value};
use toolyard_core::Secrets;

use super::oauth::SignInSettings;
use super::variables::{expand, value_of};

const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);
const FIELDS: &[&str] = &[
    "alwaysLoad",
    "args",
    "command",
    "cwd",
    "description",
    "disabled",
    "env",
    "headers",
    "oauth",
    "timeout",
    "type",
    "url",
];

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) endpoint: Endpoint,
    /// How long one call may take.
    pub(crate) timeout: Option<Duration>,
    pub(crate) always_load: bool,
    /// Whether its tools that say they only read count as read-only.
    pub(crate) trusts_hints: bool,
    pub(crate) sign_in: SignInSettings,
    /// What else a list of servers may call it.
    pub(super) other_names: Vec<String>,
    /// What to mask in the reason for a failure, which quotes its command and its stderr.
    pub(crate) secrets: Secrets,
}

#[derive(Clone)]
pub(crate) enum Endpoint {
    Stdio(Program),
    Http { url: String, headers: Vec<(String, String)> },
}

#[derive(Clone)]
pub(crate) struct Program {
    pub(crate) command: String,
    pub(crate) args: Vec<String>,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) cwd: Option<String>,
}

impl Entry {
    /// `None` if it is switched off.
    pub(super) fn parse(
        value: &Value,
        variables: &[(String, String)],
        warn: &mut dyn FnMut(String),
    ) -> Result<Option<Self>, String> {
        let all = value.as_object().ok_or("it must be an object with `command` or `url`")?;
        let mut fields = Fields { all, variables, warn };
        if fields.flag("disabled")? {
            return Ok(None);
        }
        let entry = Self {
            endpoint: fields.endpoint()?,
            timeout: fields.timeout(),
            always_load: fields.flag("alwaysLoad")?,
            trusts_hints: false,
            sign_in: SignInSettings::read(&mut fields),
            other_names: Vec::new(),
            secrets: Secrets::default(),
        };
        // Keys such as `//` and `_note` stand in for comments.
        let is_unknown =
            |key: &&String| !FIELDS.contains(&key.as_str()) && key.starts_with(char::is_alphabetic);
        for key in all.keys().filter(is_unknown) {
            (fields.warn)(format!("has the field {key:?}, which is ignored"));
        }
        Ok(Some(entry))
    }

    /// Whether it brings a token of its own.
    pub(crate) fn has_authorization(&self) -> bool {
        let Endpoint::Http { headers, .. } = &self.endpoint else { return false };
        headers.iter().any(|(name, _)| is_authorization(name))
    }

    /// Takes away what would keep a sign-in from being used.
    #[cfg(feature = "client-oauth")]
    pub(crate) fn allow_sign_in(&mut self) {
        self.sign_in = SignInSettings::default();
        if let Endpoint::Http { headers, .. } = &mut self.endpoint {
            headers.retain(|(name, _)| !is_authorization(name));
        }
    }
}

fn is_authorization(header: &str) -> bool {
    header.eq_ignore_ascii_case("authorization")
}

pub(super) struct Fields<'a> {
    all: &'a Map<String, Value>,
    /// They come before this process's own.
    variables: &'a [(String, String)],
    pub(super) warn: &'a mut dyn FnMut(String),
}

impl<'a> Fields<'a> {
    pub(super) fn get(&self, key: &str) -> Option<&'a Value> {
        self.all.get(key).filter(|value| !value.is_null())
    }

    fn endpoint(&mut self) -> Result<Endpoint, String> {
        let is_http = match self.get("type").map(|kind| kind.as_str().unwrap_or_default()) {
            None => self.get("command").is_none() && self.get("url").is_some(),
            Some("stdio") => false,
            Some("http" | "streamable-http" | "streamableHttp") => true,
            Some(other) => {
                return Err(format!("the type {other:?} is not supported; use `stdio` or `http`"));
            }
        };
        if is_http {
            let url = self.text("url")?.ok_or("it has no `url`")?;
            return Ok(Endpoint::Http { url, headers: self.pairs("headers")? });
        }
        let command = self.text("command")?.ok_or("it has neither `command` nor `url`")?;
        let args = match self.get("args") {
            None => Vec::new(),
            Some(Value::Array(items)) => {
                items.iter().map(|item| self.expanded("args", item)).collect::<Result<_, _>>()?
            }
            Some(_) => return Err("`args` must be a list, with one string per argument".into()),
        };
        Ok(Endpoint::Stdio(Program {
            command,
            args,
            env: self.pairs("env")?,
            cwd: self.text("cwd")?,
        }))
    }

    fn flag(&self, key: &str) -> Result<bool, String> {
        let value = self.get(key).map_or(Some(false), Value::as_bool);
        value.ok_or_else(|| format!("`{key}` must be true or false"))
    }

    fn timeout(&mut self) -> Option<Duration> {
        let value = self.get("timeout")?;
        let millis = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        // Some clients count in seconds, and their 60 would fail every call here.
        let Some(millis) = millis.filter(|millis| *millis >= 1000.0) else {
            (self.warn)("keeps the default `timeout`; give milliseconds, at least 1000".into());
            return None;
        };
        Some(Duration::try_from_secs_f64(millis / 1000.0).unwrap_or(MAX_TIMEOUT).min(MAX_TIMEOUT))
    }

    fn text(&mut self, key: &str) -> Result<Option<String>, String> {
        let text = self.get(key).map(|value| self.expanded(key, value)).transpose()?;
        Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    fn pairs(&mut self, key: &str) -> Result<Vec<(String, String)>, String> {
        let Some(value) = self.get(key) else { return Ok(Vec::new()) };
        let pairs = value.as_object().ok_or_else(|| format!("`{key}` must be an object"))?;
        let given = pairs.iter().filter(|(_, value)| !value.is_null());
        given.map(|(name, value)| Ok((name.clone(), self.expanded(key, value)?))).collect()
    }

    pub(super) fn expanded(&mut self, key: &str, value: &Value) -> Result<String, String> {
        let text = match value {
            Value::String(text) => text,
            Value::Number(_) | Value::Bool(_) => return Ok(value.to_string()),
            _ => return Err(format!("`{key}` takes only strings")),
        };
        let (text, unset) = expand(text, |name| value_of(name, self.variables));
        for name in unset {
            (self.warn)(format!(
                "uses ${{{name}}} in `{key}`, which is not set and stays as it is"
            ));
        }
        Ok(text)
    }
}
