//! Mends a character that a server has cut between two events.
//!
//! A server that counts text in UTF-16 units may end one event with the first half of a surrogate
//! pair, and start the next with the second half.

use futures_util::stream::{self, BoxStream, StreamExt};
use sse_stream::Sse;
use toolyard_core::support::json::{leading_half, trailing_half};

pub(crate) type SseStream = BoxStream<'static, Result<Sse, sse_stream::Error>>;

/// Moves such a first half to its partner. Only an event that ends with one waits for the next.
pub(crate) fn rejoined(events: SseStream) -> SseStream {
    let events = Box::pin(events.fuse().peekable());
    let mended = stream::unfold(events, |mut events| async move {
        let mut event = events.next().await?;
        if let Ok(Sse { data: Some(data), .. }) = &mut event
            && let Some(first) = trailing_half(data)
            && let Some(Ok(Sse { data: Some(next), .. })) = events.as_mut().peek_mut().await
            && let Some(second) = leading_half(next)
        {
            next.insert_str(second.start, data.drain(first).as_str());
        }
        Some((event, events))
    });
    mended.fuse().boxed()
}
