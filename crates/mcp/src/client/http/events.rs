//! Reads a stream of server-sent events, and mends the messages in it.
//!
//! rmcp's reader ends the stream at a byte that is not UTF-8 or a line that it does not know, and
//! the answer is lost with it.

use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Response;
use rmcp::RoleClient;
use rmcp::model::ServerJsonRpcMessage as Message;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::SseError;
use rmcp_sse::Sse;
use serde_json::{Value, json};
use toolyard_core::BoxError;

use crate::client::fault::MAX_MESSAGE_BYTES;
use crate::odd_json::{Mended, aside_if_large, mend, unread_answer};

/// `request` is the id of the request that the stream answers, or null.
pub(super) fn of(response: Response, request: Value) -> BoxedSseResponse {
    let reader = Reader { request, ..Reader::default() };
    // Some servers leave out the blank line after their last event.
    let chunks = response.bytes_stream().chain(stream::iter([Ok("\n\n\n".into())])).boxed();
    let events = stream::try_unfold((chunks, reader), |(mut chunks, mut reader)| async move {
        let Some(chunk) = chunks.try_next().await? else { return Ok(None) };
        let size = reader.line.len() + reader.data.len() + chunk.len();
        let (events, reader) = aside_if_large(size, move || (reader.read(&chunk), reader)).await?;
        Ok::<_, BoxError>(Some((stream::iter(events).map(Ok), (chunks, reader))))
    });
    events.map_err(SseError::Body).try_flatten().boxed()
}

#[derive(Default)]
struct Reader {
    request: Value,
    line: Vec<u8>,
    follows_return: bool,
    /// The event so far, without its data.
    event: Sse,
    data: Vec<u8>,
    is_too_large: bool,
    ready: Vec<Sse>,
}

impl Reader {
    fn read(&mut self, chunk: &[u8]) -> Vec<Sse> {
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let ends_pair = self.follows_return && piece == b"\n";
            self.follows_return = piece.ends_with(b"\r");
            match piece.split_last() {
                _ if ends_pair => {}
                Some((b'\r' | b'\n', text)) => {
                    self.extend_line(text);
                    self.end_line();
                }
                _ => self.extend_line(piece),
            }
        }
        std::mem::take(&mut self.ready)
    }

    fn extend_line(&mut self, text: &[u8]) {
        self.line.extend(text);
        if self.line.len() + self.data.len() <= MAX_MESSAGE_BYTES {
            return;
        }
        // The rest of the line is read as a comment.
        self.line = b":".to_vec();
        self.data = Vec::new();
        if !std::mem::replace(&mut self.is_too_large, true) {
            let why = format!("it is over {} MiB", MAX_MESSAGE_BYTES >> 20);
            self.send(unread_answer(&self.request, &why).to_string());
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if line.is_empty() {
            return self.end_event();
        }
        let mut parts = line.splitn(2, |byte| *byte == b':');
        let name = parts.next().unwrap_or_default();
        let value = parts.next().unwrap_or_default();
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let text = || String::from_utf8_lossy(value).into_owned();
        match name {
            b"data" if !self.is_too_large => {
                self.data.extend(value);
                self.data.push(b'\n');
            }
            b"event" => self.event.event = Some(text()),
            b"id" => self.event.id = Some(text()),
            b"retry" => self.event.retry = text().parse().ok(),
            _ => {}
        }
    }

    fn end_event(&mut self) {
        let data = std::mem::take(&mut self.data);
        let event = std::mem::take(&mut self.event);
        self.is_too_large = false;
        if matches!(event.event.as_deref(), None | Some("" | "message")) {
            for message in messages(&data, &self.request) {
                self.send(message);
            }
        }
        // rmcp needs these to resume the stream.
        if event.id.is_some() || event.retry.is_some() {
            self.ready.push(event);
        }
    }

    fn send(&mut self, message: String) {
        self.ready.push(Sse::default().data(message));
    }
}

fn messages(data: &[u8], request: &Value) -> Vec<String> {
    // An error may need its id put right, even if rmcp can read it.
    if let Ok(text) = str::from_utf8(data)
        && serde_json::from_str(text).is_ok_and(|message| !matches!(message, Message::Error(_)))
    {
        return vec![text.to_owned()];
    }
    let mut messages = Vec::new();
    for mended in mend::<RoleClient>(data) {
        let mut message = match mended {
            Mended::Message(message) => message,
            // rmcp answers a method that it does not know, so the server stops waiting.
            Mended::Refusal(refusal) => {
                json!({"jsonrpc": "2.0", "id": refusal["id"], "method": "unreadable request"})
            }
        };
        if message.get("error").is_some() && !request.is_null() {
            message["id"] = request.clone();
        }
        messages.push(message.to_string());
    }
    messages
}
