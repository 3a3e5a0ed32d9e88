//! A response's server-sent events, turned into a model's events.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::stream::{self, BoxStream, StreamExt};
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};
use toolyard_core::{ModelEvent, ModelStream};

use crate::failure::Failure;
use crate::http::Http;

/// Several times what the longest reply takes in the wordiest framing.
const MAX_BYTES: usize = 256 << 20;

pub(crate) type Queue = VecDeque<ModelEvent>;

/// One protocol's reading of a stream.
pub(crate) trait Decoder: Send {
    /// Takes the data of one event.
    fn read(&mut self, data: &str, out: &mut Queue) -> Result<(), Failure>;

    /// Takes the end of the body, and queues a stop or fails.
    fn end(&mut self, out: &mut Queue) -> Result<(), Failure>;
}

pub(crate) struct Reply {
    events: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    decoder: Box<dyn Decoder>,
    queue: Queue,
    /// Follows what is in the queue.
    failure: Option<Failure>,
    secrets: Vec<String>,
}

impl Reply {
    /// Reads up to the first content. Until then a failure is the caller's to retry.
    pub(crate) async fn begin(
        response: Response,
        decoder: Box<dyn Decoder>,
        http: &Http,
    ) -> Result<Self, Failure> {
        let begun = Arc::new(AtomicBool::new(false));
        let mut reply = Self {
            events: events(response, http, Arc::clone(&begun)),
            decoder,
            queue: Queue::new(),
            failure: None,
            secrets: http.secrets.clone(),
        };
        while reply.queue.iter().all(|event| matches!(event, ModelEvent::Usage(_))) {
            if let Some(failure) = reply.failure.take() {
                return Err(failure);
            }
            // Each count of usage replaces the one before.
            reply.queue.drain(..reply.queue.len().saturating_sub(1));
            reply.read().await;
        }
        begun.store(true, Ordering::Relaxed);
        Ok(reply)
    }

    pub(crate) fn into_stream(self) -> ModelStream {
        let events = stream::unfold(Some(self), |reply| async {
            let mut reply = reply?;
            loop {
                if let Some(event) = reply.queue.pop_front() {
                    let rest = (!matches!(event, ModelEvent::Stop(_))).then_some(reply);
                    return Some((Ok(event), rest));
                }
                if let Some(failure) = reply.failure.take() {
                    return Some((Err(failure.into_error(&reply.secrets)), None));
                }
                reply.read().await;
            }
        });
        Box::pin(events.fuse())
    }

    async fn read(&mut self) {
        let outcome = match self.events.next().await {
            Some(Ok(event)) => match event.data.as_deref().map(str::trim) {
                None | Some("") => Ok(()),
                Some(data) => self.decoder.read(data, &mut self.queue),
            },
            Some(Err(sse_stream::Error::Body(cause))) => {
                Err(cause.downcast().map_or_else(Failure::protocol, |failure| *failure))
            }
            Some(Err(other)) => Err(Failure::protocol(other)),
            None => self.decoder.end(&mut self.queue),
        };
        self.failure = outcome.err();
    }
}

/// Silence is timed in bytes, so that a server's keep-alive comments count as signs of life.
fn events(
    response: Response,
    http: &Http,
    begun: Arc<AtomicBool>,
) -> BoxStream<'static, Result<Sse, sse_stream::Error>> {
    let (start, stall) = (http.start_timeout, http.stall_timeout);
    let chunks = stream::try_unfold((response, 0), move |(mut response, so_far)| {
        let patience = if begun.load(Ordering::Relaxed) { stall } else { start };
        async move {
            let chunk = tokio::time::timeout(patience, response.chunk())
                .await
                .map_err(|_| Failure::silence(patience))?
                .map_err(|error| Failure::transport("the connection broke", error))?;
            let so_far = so_far + chunk.as_ref().map_or(0, |chunk| chunk.len());
            if so_far > MAX_BYTES {
                return Err(Failure::protocol(format!("it is over {} MiB", MAX_BYTES >> 20)));
            }
            Ok(chunk.map(|chunk| (chunk, (response, so_far))))
        }
    });
    SseByteStream::new(chunks).boxed()
}
