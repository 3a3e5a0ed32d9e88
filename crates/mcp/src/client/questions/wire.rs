//! Questions and answers as the protocol writes them.

use serde_json::{Value, json};
use toolyard_core::support::clip_bytes;

use super::{ElicitationAnswer, ElicitationMode};

/// Room for an approval that shows a diff.
const MAX_MESSAGE_BYTES: usize = 100_000;

/// The message of an `elicitation/create`, made safe for a terminal.
pub(super) fn message(params: &Value) -> String {
    let message = params["message"].as_str().unwrap_or_default();
    message.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}

/// Cuts a message. Mask it first, or half a secret may be left.
pub(super) fn bounded(message: &str) -> String {
    clip_bytes(message, MAX_MESSAGE_BYTES)
}

/// What an `elicitation/create` wants, or why it cannot be shown.
pub(super) fn mode(params: &Value) -> Result<ElicitationMode, &'static str> {
    match params["mode"].as_str() {
        None | Some("form") => match &params["requestedSchema"] {
            schema @ Value::Object(_) => Ok(ElicitationMode::Form { schema: schema.clone() }),
            _ => Err("its form has no schema"),
        },
        Some("url") => match params["url"].as_str() {
            Some(url) if is_web_page(url) => Ok(ElicitationMode::Url { url: url.to_owned() }),
            _ => Err("its URL is not an http or https URL"),
        },
        Some(_) => Err("it is neither a form nor a URL"),
    }
}

/// Opening another kind of URL could start a program.
fn is_web_page(url: &str) -> bool {
    let Some((scheme, _)) = url.split_once("://") else { return false };
    let is_http = scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https");
    is_http && !url.contains(|c: char| c.is_control() || c.is_whitespace())
}

/// The result that answers an `elicitation/create`.
pub(super) fn result(answer: ElicitationAnswer, mode: &ElicitationMode) -> Value {
    match (answer, mode) {
        (ElicitationAnswer::Accept { mut content }, ElicitationMode::Form { schema }) => {
            // A form has no null, so that means a field which was left blank.
            content.retain(|_, value| !value.is_null());
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                if !field["default"].is_null() && !content.contains_key(name) {
                    content.insert(name.clone(), field["default"].clone());
                }
            }
            json!({"action": "accept", "content": content})
        }
        (ElicitationAnswer::Accept { .. }, ElicitationMode::Url { .. }) => {
            json!({"action": "accept"})
        }
        (other, _) => json!(other),
    }
}
