//! Questions and answers as the protocol writes them.

use std::collections::HashMap;

use rmcp::model::{ElicitRequest, ElicitRequestParams, InputRequest, ServerResult};
use serde_json::{Value, json};
use toolyard_core::support::clip_bytes;

use super::{ElicitationAnswer, ElicitationMode};

/// Room for an approval that shows a diff.
const MAX_MESSAGE_BYTES: usize = 100_000;
/// Our own addition to a question's parameters. A JSON object may sort its keys, so the order of a
/// form's fields has to travel beside it.
const ORDER: &str = "toolyard/order";

/// The parameters of a question that rmcp has read.
pub(in crate::client) fn params(request: &ElicitRequest) -> Value {
    let mut params = json!(request.params);
    if let ElicitRequestParams::FormElicitationParams { requested_schema, .. } = &request.params {
        params[ORDER] = json!(requested_schema.property_order);
    }
    params
}

/// A result as plain JSON, with any questions in it as [`params`] gives them.
pub(in crate::client) fn plain(result: &ServerResult) -> serde_json::Result<Value> {
    let mut plain = serde_json::to_value(result)?;
    if let ServerResult::InputRequiredResult(wanted) = result {
        for (key, request) in wanted.input_requests.iter().flatten() {
            if let InputRequest::Elicitation(request) = request {
                plain["inputRequests"][key]["params"] = params(request);
            }
        }
    }
    Ok(plain)
}

/// A server's text, made safe to show in a terminal.
pub(super) fn shown(text: &str, mask: &impl Fn(&mut String)) -> String {
    let mut text = text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "");
    // Before it is cut, or half a secret may be left.
    mask(&mut text);
    clip_bytes(&text, MAX_MESSAGE_BYTES)
}

/// Makes a form's titles and descriptions [safe to show](shown). Its values stay as they are, since
/// they go back to the server.
pub(super) fn clean_labels(schema: &mut Value, mask: &impl Fn(&mut String)) {
    let clean = |label: &mut Value| {
        if let Value::String(text) = label {
            *text = shown(text, mask);
        }
    };
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|item| clean_labels(item, mask)),
        Value::Object(keywords) => {
            for (keyword, value) in keywords {
                match (keyword.as_str(), value) {
                    ("title" | "description", label @ Value::String(_)) => clean(label),
                    ("enumNames", Value::Array(labels)) => labels.iter_mut().for_each(clean),
                    (_, inner) => clean_labels(inner, mask),
                }
            }
        }
        _ => {}
    }
}

/// What an `elicitation/create` wants, or why it cannot be shown.
pub(super) fn mode(params: &Value) -> Result<ElicitationMode, &'static str> {
    match params["mode"].as_str() {
        None | Some("form") => match &params["requestedSchema"] {
            schema @ Value::Object(_) => {
                Ok(ElicitationMode::Form { schema: schema.clone(), fields: fields(params) })
            }
            _ => Err("its form has no schema"),
        },
        Some("url") => match params["url"].as_str() {
            Some(url) if is_web_page(url) => Ok(ElicitationMode::Url { url: url.to_owned() }),
            _ => Err("its URL is not an http or https URL"),
        },
        Some(_) => Err("it is neither a form nor a URL"),
    }
}

fn fields(params: &Value) -> Vec<String> {
    let Some(properties) = params["requestedSchema"]["properties"].as_object() else {
        return Vec::new();
    };
    let order = params[ORDER].as_array().into_iter().flatten();
    let places: HashMap<_, _> = order.filter_map(Value::as_str).zip(0..).collect();
    let mut names: Vec<_> = properties.keys().cloned().collect();
    names.sort_by_key(|name| places.get(name.as_str()).copied().unwrap_or(usize::MAX));
    names
}

/// Opening another kind of URL could start a program.
pub(super) fn is_web_page(url: &str) -> bool {
    let Some((scheme, _)) = url.split_once("://") else { return false };
    let is_http = scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https");
    is_http && !url.contains(|c: char| c.is_control() || c.is_whitespace())
}

/// The result that answers an `elicitation/create`.
pub(super) fn result(answer: ElicitationAnswer, mode: &ElicitationMode) -> Value {
    match (answer, mode) {
        (ElicitationAnswer::Accept { mut content }, ElicitationMode::Form { schema, .. }) => {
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
