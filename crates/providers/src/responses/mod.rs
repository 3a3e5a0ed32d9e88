//! OpenAI Responses, used without state: the server stores nothing, and gets every item back.

mod events;
mod items;
mod request;

use serde_json::Value;
use toolyard_core::Dialect;

use crate::api::{self, Api, Vendor};
use crate::failure::Failure;
use crate::history::Demands;
use crate::outgoing::Outgoing;
use crate::reply::Decoder;

pub(crate) struct Responses;

impl Api for Responses {
    fn vendor(&self) -> &'static Vendor {
        &api::OPENAI
    }

    fn dialect(&self) -> Dialect {
        Dialect::OpenAiResponses
    }

    fn path(&self, _: &str) -> Vec<String> {
        vec!["responses".into()]
    }

    fn demands(&self, _: &str) -> Demands {
        Demands {
            plain_names: true,
            plain_ids: true,
            spares_ids_of: Some(self.dialect().protocol()),
        }
    }

    fn body(&self, outgoing: &Outgoing<'_>) -> Result<Value, Failure> {
        Ok(request::body(outgoing))
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<events::Events>::default()
    }
}
