//! The protocol's messages as bytes: headers, a blank line, and JSON.

use std::io;

use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

const MAX_MESSAGE_BYTES: usize = 64 << 20;
const MAX_HEADER_BYTES: u64 = 64 << 10;

pub(crate) fn encode(mut message: Value) -> Vec<u8> {
    message["jsonrpc"] = "2.0".into();
    if let Some(fields) = message.as_object_mut() {
        fields.retain(|name, value| name != "params" || !value.is_null());
    }
    let body = message.to_string();
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

/// The next message. Stray lines before it, such as a wrapper script prints, are skipped.
pub(crate) async fn read(stream: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Value> {
    let mut headers = (&mut *stream).take(MAX_HEADER_BYTES);
    let mut length = None;
    let length = loop {
        let mut line = Vec::new();
        if headers.read_until(b'\n', &mut line).await? == 0 {
            return Err(io::Error::other(match headers.limit() {
                0 => "its output is not the Language Server Protocol",
                _ => "it exited",
            }));
        }
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        match (line.strip_prefix("content-length:"), length) {
            (Some(value), _) => length = value.trim().parse::<usize>().ok(),
            (None, Some(length)) if line.trim().is_empty() => break length,
            _ => {}
        }
    };
    if length > MAX_MESSAGE_BYTES {
        return Err(io::Error::other("it sent a message of over 64 MiB"));
    }
    let mut body = vec![0; length];
    stream.read_exact(&mut body).await?;
    Ok(toolyard_core::support::json::parse(body)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    async fn outcome(mut bytes: &[u8]) -> Result<Value, String> {
        read(&mut bytes).await.map_err(|error| error.to_string())
    }

    #[tokio::test]
    async fn a_message_is_found_after_stray_lines() {
        let bytes = [b"starting\n\n".to_vec(), encode(json!({"result": "日本"}))].concat();
        assert_eq!(outcome(&bytes).await, Ok(json!({"jsonrpc": "2.0", "result": "日本"})));
    }

    #[tokio::test]
    async fn half_a_surrogate_pair_costs_one_character() {
        let message = outcome(b"Content-Length: 10\r\n\r\n\"a\\ud83db\"").await;
        assert_eq!(message, Ok(json!("a\u{fffd}b")));
    }

    #[tokio::test]
    async fn endless_headers_and_huge_messages_are_refused() {
        let noise = outcome(&b"y\n".repeat(40_000)).await;
        assert_eq!(noise, Err("its output is not the Language Server Protocol".into()));
        let huge = outcome(b"Content-Length: 99999999999\r\n\r\n").await;
        assert_eq!(huge, Err("it sent a message of over 64 MiB".into()));
    }
}
