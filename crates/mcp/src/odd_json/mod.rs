//! Mends messages that are not quite JSON, or not quite JSON-RPC.
//!
//! rmcp skips a message that it cannot read, so whoever waits for it would wait for ever. Here such
//! a message is repaired. One that cannot be is turned into an error that has its id.

mod pipes;
#[cfg(test)]
mod tests;
mod text;

use rmcp::model::{ErrorCode, RequestId};
use rmcp::service::{RxJsonRpcMessage, ServiceRole};
use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_core::support::{clip_bytes, json, spawn_blocking};

pub(crate) use self::pipes::Pipes;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const LARGE_BYTES: usize = 64 << 10;
const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;

/// What becomes of a message that rmcp cannot read.
#[derive(Debug, PartialEq)]
pub(crate) enum Mended {
    /// This takes its place.
    Message(Value),
    /// It is a request that must not run. Its sender gets this error.
    Refusal(Value),
}

/// Reads a message of `size` bytes, on another thread if that would hold up this one.
pub(crate) async fn aside_if_large<T: Send + 'static>(
    size: usize,
    read: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<T> {
    if size < LARGE_BYTES {
        return Ok(read());
    }
    Ok(spawn_blocking(read).await?)
}

/// What to make of the body of a request to our server. `None` if it can be left to rmcp.
#[cfg(feature = "server-http")]
pub(crate) fn mend_request(body: &[u8]) -> Option<Mended> {
    let is_batch = body.trim_ascii_start().starts_with(b"[");
    if is_batch || serde_json::from_slice::<rmcp::model::ClientJsonRpcMessage>(body).is_ok() {
        return None;
    }
    mend::<rmcp::RoleServer>(body).into_iter().next()
}

/// The messages in a line, a body or an event, as `Role` receives them. Other text is left out.
pub(crate) fn mend<Role: ServiceRole>(text: &[u8]) -> Vec<Mended> {
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).trim_ascii();
    let mut messages = Vec::new();
    let mut at = 0;
    // Stray text may open a brace that it never closes. Each such brace costs one more pass.
    let mut false_starts = 0;
    while let Some(start) = next_object(text, at).filter(|_| false_starts < 8) {
        let mut object = text::object(&text[start..]);
        let follows_text = start > 0;
        match json::parse(&object.json) {
            Ok(message) => {
                at = start + object.length;
                // A stray brace ends an object early, and what is left of it follows.
                if follows_text || at < text.len() {
                    object.damage.get_or_insert("It is not alone on its line.".into());
                }
                // Only a server's output has logs in it.
                let is_log = !is_message(&message) || follows_text && is_ours(&message);
                if !(Role::IS_CLIENT && is_log) {
                    messages.extend(reshape::<Role>(message, object.damage));
                }
            }
            Err(error) => {
                at = start + 1;
                false_starts += 1;
                // After stray text it may be a log's excerpt of a message that is still to come.
                if !follows_text && let Some(failure) = unreadable(&object, &error) {
                    return vec![failure];
                }
            }
        }
    }
    // A whole message that was passed over on purpose is not broken.
    let is_broken = || json::parse(&text[next_object(text, 0).unwrap_or_default()..]).is_err();
    if messages.is_empty()
        && let Some(id) = id_at_end(text)
        && is_broken()
    {
        if is_request(text) {
            let why = "The request is not valid JSON.";
            messages.extend(refusal(&id, ErrorCode::PARSE_ERROR, why));
        } else {
            messages.push(failed_answer(&id, "it is not valid JSON"));
        }
    }
    messages
}

/// The place of the next `{` that a key follows.
fn next_object(text: &[u8], from: usize) -> Option<usize> {
    (from..text.len())
        .find(|&at| text[at] == b'{' && text[at + 1..].trim_ascii_start().starts_with(b"\""))
}

/// Tells a message from a log that is written in JSON.
fn is_message(object: &Value) -> bool {
    let is_answer = object["result"].is_object() || object["error"]["code"].is_number();
    let is_call = object["method"].is_string() && object["params"].is_object();
    object.get("jsonrpc").is_some() || object.get("id").is_some() && (is_answer || is_call)
}

/// Whether a client could have sent it. Some servers log what they receive on stdout.
fn is_ours(message: &Value) -> bool {
    if let Some(method) = message["method"].as_str() {
        let is_news = method.starts_with("notifications/") && method != "notifications/cancelled";
        let questions = ["elicitation/create", "roots/list", "sampling/createMessage"];
        return !is_news && !questions.contains(&method);
    }
    let result = &message["result"];
    *result == json!({}) || result.get("action").or(result.get("roots")).is_some()
}

fn reshape<Role: ServiceRole>(mut message: Value, damage: Option<String>) -> Option<Mended> {
    message["jsonrpc"] = "2.0".into();
    if let Some(id) = message["id"].as_f64().filter(|_| message["id"].is_f64())
        && id.fract() == 0.0
        && id.abs() < MAX_EXACT_INTEGER
    {
        message["id"] = (id as i64).into();
    }
    // Some libraries write every field that a message can have.
    let fields = message.as_object_mut()?;
    fields.retain(|name, value| !value.is_null() || name == "result");
    let has_method = fields.contains_key("method");
    if has_method || fields.contains_key("error") {
        fields.remove("result");
    }
    if let Some(error) = fields.get_mut("error") {
        *error = error_object(error.take());
    }
    let id = message["id"].clone();
    if !Role::IS_CLIENT && !is_id(&id) && message["method"] == "tools/call" {
        let why = "A call needs an id that is a string or an integer. It did not run.";
        return Some(Mended::Refusal(error(&Value::Null, ErrorCode::INVALID_REQUEST, why)));
    }
    // A call must not run with data that its sender never wrote.
    if let Some(damage) = damage.filter(|_| message["method"] == "tools/call") {
        return refusal(&id, ErrorCode::INVALID_PARAMS, &format!("{damage} The call did not run."));
    }
    if RxJsonRpcMessage::<Role>::deserialize(&message).is_ok() {
        Some(Mended::Message(message))
    } else if has_method || !Role::IS_CLIENT {
        refusal(&id, ErrorCode::INVALID_REQUEST, "The request does not have JSON-RPC's shape.")
    } else {
        is_id(&id).then(|| failed_answer(&id, "it has neither a result nor an error"))
    }
}

/// The error with the code and the message that JSON-RPC demands.
fn error_object(mut error: Value) -> Value {
    let code = error["code"].as_i64().and_then(|code| i32::try_from(code).ok());
    let message = match error["message"].as_str().or(error.as_str()) {
        Some(message) => message.to_owned(),
        None => error.to_string(),
    };
    let data = error.get_mut("data").map(Value::take);
    json!({"code": code.unwrap_or(ErrorCode::INTERNAL_ERROR.0), "message": message, "data": data})
}

/// The failure of a message that is not JSON, if its id can be made out.
fn unreadable(object: &text::Object, error: &serde_json::Error) -> Option<Mended> {
    let id = object.id()?;
    if object.field("method").is_some() {
        let why = format!("The request is not valid JSON: {error}.");
        return refusal(&id, ErrorCode::PARSE_ERROR, &why);
    }
    object.field("jsonrpc").or(object.field("result"))?;
    Some(failed_answer(&id, &format!("it is not valid JSON: {error}")))
}

/// The id of a broken message that ends as those of the TypeScript SDK do: `"jsonrpc":"2.0","id":7}`.
fn id_at_end(text: &[u8]) -> Option<Value> {
    let end = String::from_utf8_lossy(&text[text.len().saturating_sub(64)..]).replace(' ', "");
    let (_, id) = end.strip_suffix('}')?.rsplit_once(r#"},"jsonrpc":"2.0","id":"#)?;
    serde_json::from_str(id).ok().filter(is_id)
}

/// Whether the text starts as a request does.
fn is_request(text: &[u8]) -> bool {
    head(text).field("method").is_some()
}

fn head(text: &[u8]) -> text::Object {
    text::object(text[..text.len().min(8192)].trim_ascii_start())
}

/// What becomes of a message that is too long, of which only the two ends have been kept.
fn too_long(start: &[u8], end: &[u8], limit: usize) -> Option<Mended> {
    let head = head(start);
    let id = head.id().or_else(|| id_in_last_fields(end));
    let limit = limit >> 20;
    if head.field("method").is_some() {
        let why = format!("The request is over {limit} MiB, so it did not run. Send less.");
        let id = id.unwrap_or_default();
        return Some(Mended::Refusal(error(&id, ErrorCode::INVALID_REQUEST, &why)));
    }
    head.field("result").or(head.field("error"))?;
    Some(failed_answer(&id?, &format!("it is over {limit} MiB")))
}

/// The id in the end of an object, such as `…]},"id":7,"jsonrpc":"2.0"}`.
fn id_in_last_fields(end: &[u8]) -> Option<Value> {
    let end = String::from_utf8_lossy(end);
    let fields: Value =
        serde_json::from_str(&format!("{{{}", &end[end.rfind(r#""id""#)?..])).ok()?;
    Some(fields["id"].clone()).filter(is_id)
}

fn is_id(id: &Value) -> bool {
    RequestId::deserialize(id).is_ok()
}

fn refusal(id: &Value, code: ErrorCode, why: &str) -> Option<Mended> {
    is_id(id).then(|| Mended::Refusal(error(id, code, why)))
}

fn failed_answer(id: &Value, why: &str) -> Mended {
    Mended::Message(unread_answer(id, why))
}

/// The error that takes the place of an answer which cannot be read.
pub(crate) fn unread_answer(id: &Value, why: &str) -> Value {
    let why = clip_bytes(why, 300);
    let message = format!(
        "its answer cannot be read, because {why}. The call may have taken effect, so check \
         before you call again."
    );
    error(id, ErrorCode::INTERNAL_ERROR, &message)
}

fn error(id: &Value, code: ErrorCode, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}
