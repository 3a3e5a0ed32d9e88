//! Gemini's own API, `generateContent`.

mod events;
mod request;
mod text;

use serde_json::Value;
use toolyard_core::Dialect;

use crate::api::{self, Api, Vendor};
use crate::failure::Failure;
use crate::history::Demands;
use crate::outgoing::Outgoing;
use crate::reply::Decoder;

const SIGNATURE: &str = "thoughtSignature";

pub(crate) struct Gemini;

impl Api for Gemini {
    fn vendor(&self) -> &'static Vendor {
        &api::GOOGLE
    }

    fn dialect(&self) -> Dialect {
        Dialect::Gemini
    }

    fn path(&self, model: &str) -> Vec<String> {
        // Google's own lists have the prefix in each name.
        let model = model.strip_prefix("models/").unwrap_or(model);
        vec!["models".into(), format!("{model}:streamGenerateContent")]
    }

    fn query(&self) -> Option<(&'static str, &'static str)> {
        Some(("alt", "sse"))
    }

    fn demands(&self, _: &str) -> Demands {
        Demands { plain_names: true, plain_ids: false, spares_ids_of: None }
    }

    fn body(&self, outgoing: &Outgoing<'_>) -> Result<Value, Failure> {
        request::body(outgoing)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<events::Events>::default()
    }
}
