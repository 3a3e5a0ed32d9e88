//! Keeps a stream that nobody reads from stopping its protocol session.
//!
//! rmcp has one task for a session, and that task waits for room in each stream that it writes to.

use std::pin::pin;

use futures_util::{Stream, StreamExt, stream};
use rmcp::model::{JsonRpcMessage, ServerNotification};
use rmcp::transport::streamable_http_server::session::ServerSseMessage;
use tokio::sync::mpsc;

/// Progress is dropped while this many messages wait.
const MAX_PROGRESS: usize = 64;
/// The room beyond that, for messages that must arrive.
const RESERVE: usize = 64;

/// Takes each message at once. If even the reserve fills up, the stream ends after what it holds,
/// and the client can resume it.
pub(super) fn drained<Messages>(messages: Messages) -> impl Stream<Item = ServerSseMessage> + Sync
where
    Messages: Stream<Item = ServerSseMessage> + Send + 'static,
{
    let (backlog, mut reader) = mpsc::channel(MAX_PROGRESS + RESERVE);
    tokio::spawn(async move {
        let mut messages = pin!(messages.take_until(backlog.closed()));
        while let Some(message) = messages.next().await {
            if is_progress(&message) && backlog.capacity() <= RESERVE {
                continue;
            }
            if backlog.try_send(message).is_err() {
                return;
            }
        }
    });
    stream::poll_fn(move |cx| reader.poll_recv(cx))
}

fn is_progress(event: &ServerSseMessage) -> bool {
    let Some(JsonRpcMessage::Notification(news)) = event.message.as_deref() else { return false };
    matches!(news.notification, ServerNotification::ProgressNotification(_))
}
