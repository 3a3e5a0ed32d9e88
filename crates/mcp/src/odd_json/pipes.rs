//! A transport over two pipes, with a message to a line, that mends what it receives.

use std::io::{self, Cursor};

use futures_util::stream;
use rmcp::model::{ErrorCode, JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio::task::JoinHandle;
use tokio_util::io::StreamReader;
use toolyard_core::support::random_id;

use super::{Mended, error, is_request, is_sound, mend, too_long};

type Input = Box<dyn AsyncRead + Send + Unpin>;

pub(crate) struct Pipes<Role: ServiceRole, Output: AsyncWrite> {
    inner: AsyncRwTransport<Role, Input, Output>,
    /// Refusals pass through `inner` as errors with this for their data. No peer can guess it.
    refusal_mark: String,
    refusing: Option<JoinHandle<io::Result<()>>>,
    sent: SentSinceAnswer,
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
    ) -> Self {
        let refusal_mark = random_id();
        let lines = Lines {
            input: BufReader::new(Box::new(input)),
            max_line,
            is_in_long_line: false,
            refusal_mark: refusal_mark.clone(),
        };
        let lines = stream::try_unfold(lines, Lines::next::<Role>);
        let input: Input = Box::new(StreamReader::new(Box::pin(lines)));
        let inner = AsyncRwTransport::new(input, output).with_max_line_length(max_line);
        Self { inner, refusal_mark, refusing: None, sent: SentSinceAnswer::Nothing }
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
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<Role>> {
        loop {
            // rmcp drops this future whenever it has other work, so a refusal is sent by a task.
            if let Some(refusing) = &mut self.refusing {
                let _ = refusing.await;
                self.refusing = None;
            }
            match self.inner.receive().await? {
                JsonRpcMessage::Error(mut refusal)
                    if refusal.error.data.as_ref().is_some_and(|it| *it == self.refusal_mark) =>
                {
                    refusal.error.data = None;
                    let sending = self.inner.send(JsonRpcMessage::Error(refusal));
                    self.refusing = Some(tokio::spawn(sending));
                }
                mut message => {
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
        self.inner.close().await
    }
}

struct Lines {
    input: BufReader<Input>,
    max_line: usize,
    is_in_long_line: bool,
    refusal_mark: String,
}

impl Lines {
    async fn next<Role: ServiceRole>(mut self) -> io::Result<Option<(Cursor<Vec<u8>>, Self)>> {
        let mut line = self.read().await?;
        if line.is_empty() {
            return Ok(None);
        }
        let is_cut = self.is_cut(&line);
        if self.is_in_long_line || is_cut && !is_request(&line) {
            // rmcp finds the id in an answer that is too long, and fails its request.
            self.is_in_long_line = is_cut;
        } else if is_cut {
            let end = self.skip_to_end(&line).await?;
            line = self.refusal(too_long(&line, &end, self.max_line)).into_bytes();
        } else if !is_sound::<Role>(&line) {
            line = self.mended::<Role>(line);
        } else if !line.ends_with(b"\n") {
            line.push(b'\n');
        }
        Ok(Some((Cursor::new(line), self)))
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

    fn mended<Role: ServiceRole>(&self, line: Vec<u8>) -> Vec<u8> {
        let mut lines = String::new();
        for mended in mend::<Role>(&line) {
            lines += &match mended {
                Mended::Message(message) => format!("{message}\n"),
                Mended::Refusal(refusal) => self.refusal(refusal),
            };
        }
        // A server owes its client an error for what is no message. A client owes none for a log.
        if !lines.is_empty() || Role::IS_CLIENT || line.trim_ascii().is_empty() {
            return lines.into_bytes();
        }
        match serde_json::from_slice::<Value>(&line) {
            // rmcp answers this, unless it is a notification.
            Ok(_) => line,
            Err(fault) => {
                let why = format!("The line is not valid JSON: {fault}.");
                self.refusal(error(&Value::Null, ErrorCode::PARSE_ERROR, &why)).into_bytes()
            }
        }
    }

    fn refusal(&self, mut error: Value) -> String {
        error["error"]["data"] = json!(self.refusal_mark);
        format!("{error}\n")
    }
}
