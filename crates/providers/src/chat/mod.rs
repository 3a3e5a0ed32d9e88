//! OpenAI Chat Completions, and the servers that copy it.

mod attachments;
mod calls;
mod chunks;
mod request;

pub(crate) use attachments::attachments_in;
use serde_json::Value;
use toolyard_core::Dialect;

use crate::api::{self, Api, Vendor};
use crate::failure::Failure;
use crate::history::Demands;
use crate::outgoing::Outgoing;
use crate::reply::Decoder;

pub(crate) struct Chat;

impl Api for Chat {
    fn vendor(&self) -> &'static Vendor {
        &api::OPENAI
    }

    fn dialect(&self) -> Dialect {
        Dialect::OpenAi
    }

    fn path(&self, _: &str) -> Vec<String> {
        vec!["chat".into(), "completions".into()]
    }

    fn demands(&self, _: &str) -> Demands {
        Demands { plain_names: true, plain_ids: false, spares_ids_of: None }
    }

    fn body(&self, outgoing: &Outgoing<'_>) -> Result<Value, Failure> {
        Ok(request::body(outgoing))
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<chunks::Chunks>::default()
    }
}
