//! What each protocol must supply.

use serde_json::Value;
use toolyard_core::Dialect;

use crate::failure::Failure;
use crate::history::Demands;
use crate::outgoing::Outgoing;
use crate::reply::Decoder;

/// One protocol. Retries, limits and credentials are the same for all, and are not here.
pub(crate) trait Api: Sync {
    /// The vendor whose own service speaks it.
    fn vendor(&self) -> &'static Vendor;

    /// The shape of its tool definitions.
    fn dialect(&self) -> Dialect;

    /// The segments of its path after the version, for the model of this name.
    fn path(&self, model: &str) -> Vec<String>;

    /// A query parameter, as name and value, that every URL must have.
    fn query(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    /// What it requires of the ids and names of the calls in a history.
    fn demands(&self, model: &str) -> Demands;

    /// A request's body, with the host's own fields.
    fn body(&self, outgoing: &Outgoing<'_>) -> Result<Value, Failure>;

    /// The headers that this body needs.
    fn headers(&self, _body: &Value) -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    /// Whether, for this request, the end of the reply may still declare its calls invalid. If so,
    /// no call is passed on before the end.
    fn may_take_back_calls(&self, _body: &Value) -> bool {
        false
    }

    /// A reader for one reply.
    fn decoder(&self) -> Box<dyn Decoder>;
}

/// A company that runs a service.
pub(crate) struct Vendor {
    pub(crate) host: &'static str,
    /// The start of every path, such as `v1`.
    pub(crate) version: &'static str,
    /// The environment variable for its key.
    pub(crate) key_variable: &'static str,
    /// The header for its key; `None` if the key is a bearer token.
    pub(crate) key_header: Option<&'static str>,
}

pub(crate) const ANTHROPIC: Vendor = Vendor {
    host: "api.anthropic.com",
    version: "v1",
    key_variable: "ANTHROPIC_API_KEY",
    key_header: Some("x-api-key"),
};

pub(crate) const OPENAI: Vendor = Vendor {
    host: "api.openai.com",
    version: "v1",
    key_variable: "OPENAI_API_KEY",
    key_header: None,
};

pub(crate) const GOOGLE: Vendor = Vendor {
    host: "generativelanguage.googleapis.com",
    version: "v1beta",
    key_variable: "GEMINI_API_KEY",
    key_header: Some("x-goog-api-key"),
};
