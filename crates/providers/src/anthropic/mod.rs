//! Anthropic Messages.

mod events;
mod request;
mod thinking;

use serde_json::Value;
use toolyard_core::Dialect;

use crate::api::{self, Api, Vendor};
use crate::failure::Failure;
use crate::history::Demands;
use crate::json::elements;
use crate::outgoing::Outgoing;
use crate::reply::Decoder;

pub(crate) struct Anthropic;

impl Api for Anthropic {
    fn vendor(&self) -> &'static Vendor {
        &api::ANTHROPIC
    }

    fn dialect(&self) -> Dialect {
        Dialect::Anthropic
    }

    fn path(&self, _: &str) -> Vec<String> {
        vec!["messages".into()]
    }

    fn demands(&self, model: &str) -> Demands {
        // Other models behind this protocol may need their own ids back.
        Demands { plain_names: false, plain_ids: model.contains("claude-"), spares_ids_of: None }
    }

    fn body(&self, outgoing: &Outgoing<'_>) -> Result<Value, Failure> {
        request::body(outgoing)
    }

    fn headers(&self, body: &Value) -> Vec<(&'static str, &'static str)> {
        if body["thinking"]["block_binding"].is_null() {
            return Vec::new();
        }
        vec![("anthropic-beta", "thinking-binding-controls-2026-08-01")]
    }

    /// A reply can end in `schema_enforcement_failed` only if the request has a strict schema.
    fn may_take_back_calls(&self, body: &Value) -> bool {
        elements(&body["tools"]).iter().any(|tool| tool["strict"] == true)
            || !body["output_config"]["format"].is_null()
            || !body["output_format"].is_null()
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<events::Events>::default()
    }
}
