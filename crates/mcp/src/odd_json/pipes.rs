//! A transport over two pipes, with a message to a line, that mends what it receives.

use std::io;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use rmcp::model::{ErrorCode, JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader, Empty};
use tokio::task::JoinHandle;

use super::{Mended, aside_if_large, error, mend, too_long};

pub(crate) struct Pipes<Role: ServiceRole, Output: AsyncWrite> {
    /// rmcp drops a `receive` whenever it has other work. A stream keeps its place meanwhile.
    input: BoxStream<'static, io::Result<Received<Role>>>,
    output: AsyncRwTransport<Role, Empty, Output>,
    refusing: Option<JoinHandle<io::Result<()>>>,
    sent: SentSinceAnswer,
}

/// Reads the usual lines sooner than rmcp does, and gives `None` for the others.
type Shortcut<Role> = fn(&[u8]) -> Option<RxJsonRpcMessage<Role>>;

enum Received<Role: ServiceRole> {
    Message(RxJsonRpcMessage<Role>),
    /// The peer gets this error.
    Refusal(TxJsonRpcMessage<Role>),
}

/// What has been sent since the peer last answered anything.
enum SentSinceAnswer {
    Nothing,
    OneRequest(RequestId),
    Other,
}

impl<Role: ServiceRole, Output: AsyncWrite + Send + Unpin + 'static> Pipes<Role, Output> {
    pub(crate) fn new(
        input: impl AsyncRead + Send + Unpin + 'static,
        output: Output,
        max_line: usize,
        shortcut: Shortcut<Role>,
    ) -> Self {
        let lines = Lines { input: BufReader::new(input), max_line };
        Self {
            input: stream::try_unfold(lines, move |lines| lines.next(shortcut))
                .map_ok(|received| stream::iter(received).map(Ok))
                .try_flatten()
                .boxed(),
            output: AsyncRwTransport::new(tokio::io::empty(), output),
            refusing: None,
            sent: SentSinceAnswer::Nothing,
        }
    }

    /// A peer that cannot read a request answers with an error that has no id. If only one request
    /// can be meant, the error gets its id.
    fn attribute(&mut self, message: &mut RxJsonRpcMessage<Role>) {
        if matches!(message, JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_)) {
            return;
        }
        let sent = std::mem::replace(&mut self.sent, SentSinceAnswer::Nothing);
        // Careless peers answer notifications too, with "method not found".
        if let (JsonRpcMessage::Error(error), SentSinceAnswer::OneRequest(id)) = (message, sent)
            && error.error.code != ErrorCode::METHOD_NOT_FOUND
        {
            error.id.get_or_insert(id);
        }
    }
}

impl<Role: ServiceRole, Output: AsyncWrite + Send + Unpin + 'static> Transport<Role>
    for Pipes<Role, Output>
{
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<Role>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.sent = match (&self.sent, &message) {
            (SentSinceAnswer::Nothing, JsonRpcMessage::Request(request)) => {
                SentSinceAnswer::OneRequest(request.id.clone())
            }
            _ => SentSinceAnswer::Other,
        };
        self.output.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<Role>> {
        loop {
            // This future may be dropped, so a refusal is sent by a task.
            if let Some(refusing) = &mut self.refusing {
                let _ = refusing.await;
                self.refusing = None;
            }
            match self.input.next().await?.ok()? {
                Received::Refusal(refusal) => {
                    self.refusing = Some(tokio::spawn(self.output.send(refusal)));
                }
                Received::Message(mut message) => {
                    self.attribute(&mut message);
                    return Some(message);
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        if let Some(refusing) = self.refusing.take() {
            refusing.abort();
        }
        self.output.close().await
    }
}

struct Lines<Input> {
    input: BufReader<Input>,
    max_line: usize,
}

impl<Input: AsyncRead + Unpin> Lines<Input> {
    async fn next<Role: ServiceRole>(
        mut self,
        shortcut: Shortcut<Role>,
    ) -> io::Result<Option<(Vec<Received<Role>>, Self)>> {
        let line = self.read().await?;
        if line.is_empty() {
            return Ok(None);
        }
        let received = if self.is_cut(&line) {
            let end = self.skip_to_end(&line).await?;
            Vec::from_iter(too_long(&line, &end, self.max_line).and_then(Received::of))
        } else {
            aside_if_large(line.len(), move || Received::in_line(&line, shortcut)).await?
        };
        Ok(Some((received, self)))
    }

    /// A line, or as much of it as a message may have.
    async fn read(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        (&mut self.input).take(self.max_line as u64).read_until(b'\n', &mut line).await?;
        Ok(line)
    }

    fn is_cut(&self, line: &[u8]) -> bool {
        line.len() == self.max_line && !line.ends_with(b"\n")
    }

    /// Reads the rest of a line, and returns its last bytes.
    async fn skip_to_end(&mut self, start: &[u8]) -> io::Result<Vec<u8>> {
        let last_bytes = |text: &[u8]| text[text.len().saturating_sub(128)..].to_vec();
        let mut end = last_bytes(start);
        loop {
            let more = self.read().await?;
            end = last_bytes(&[end, last_bytes(&more)].concat());
            if !self.is_cut(&more) {
                return Ok(end);
            }
        }
    }
}

impl<Role: ServiceRole> Received<Role> {
    fn in_line(line: &[u8], shortcut: Shortcut<Role>) -> Vec<Self> {
        if let Some(message) = shortcut(line).or_else(|| serde_json::from_slice(line).ok()) {
            return vec![Self::Message(message)];
        }
        let mut mended = mend::<Role>(line);
        // A server owes its client an error for what is no message. A client owes none for a log.
        if mended.is_empty() && !Role::IS_CLIENT && !line.trim_ascii().is_empty() {
            mended.extend(complaint(line).map(Mended::Refusal));
        }
        mended.into_iter().filter_map(Self::of).collect()
    }

    fn of(mended: Mended) -> Option<Self> {
        match mended {
            Mended::Message(message) => serde_json::from_value(message).ok().map(Self::Message),
            Mended::Refusal(refusal) => serde_json::from_value(refusal).ok().map(Self::Refusal),
        }
    }
}

/// The error for a line that holds no request. A notification is never answered.
fn complaint(line: &[u8]) -> Option<Value> {
    let (code, why) = match serde_json::from_slice::<Value>(line) {
        Ok(value) if value["method"].is_string() && value.get("id").is_none() => return None,
        Ok(_) => (ErrorCode::INVALID_REQUEST, "The line does not have JSON-RPC's shape.".into()),
        Err(fault) => (ErrorCode::PARSE_ERROR, format!("The line is not valid JSON: {fault}.")),
    };
    Some(error(&Value::Null, code, &why))
}
