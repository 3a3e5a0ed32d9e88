//! A response's server-sent events, turned into a model's events.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::stream::{self, StreamExt};
use reqwest::Response;
use sse_stream::SseByteStream;
use toolyard_core::{Block, ModelEvent, ModelStream, Refusal, StopReason, Usage};

use crate::failure::{Failure, fit_to_show};
use crate::http::Http;
use crate::split_pairs::{self, SseStream};
use crate::truncation::TruncationCheck;

/// The limit on a response's body. The longest reply, with all the events around its text, takes
/// several times less.
const MAX_BYTES: usize = 256 << 20;
/// How long a finished call is held back. The end of a reply follows its last call at once, and may
/// say that the calls must not run.
const CALL_DELAY: Duration = Duration::from_millis(50);

pub(crate) type Queue = VecDeque<ModelEvent>;

/// Turns one protocol's server-sent events into a model's events.
pub(crate) trait Decoder: Send {
    /// Takes the data of one event.
    fn read(&mut self, data: &str, out: &mut Queue) -> Result<(), Failure>;

    /// Takes the end of the body, and queues a stop or fails.
    fn end(&mut self, out: &mut Queue) -> Result<(), Failure>;
}

/// The event that says why a model refused.
pub(crate) fn refusal(category: Option<&str>, explanation: Option<&str>) -> ModelEvent {
    let mut refusal = Refusal::default();
    refusal.category = category.map(str::to_owned);
    refusal.explanation = explanation.map(str::to_owned);
    ModelEvent::Refusal(refusal)
}

/// Reads the stop reason of Chat Completions or Anthropic Messages. One list serves both, because
/// gateways mix up their names, and other servers add their own.
pub(crate) fn stop_reason(reason: &str) -> Result<StopReason, Failure> {
    Ok(match reason.to_ascii_lowercase().as_str() {
        "" | "stop" | "stop_sequence" | "end_turn" | "eos" | "eos_token" | "end" | "complete" => {
            StopReason::EndTurn
        }
        "tool_calls" | "tool_call" | "tool_use" | "function_call" => StopReason::ToolUse,
        // Both leave the model more to do once the reply is sent back.
        "pause_turn" | "compaction" => StopReason::Paused,
        "length" | "max_tokens" => StopReason::MaxTokens,
        "model_length" | "model_context_window_exceeded" => StopReason::ContextFull,
        "content_filter" | "refusal" | "safety" | "sensitive" => StopReason::Refusal,
        _ => return Err(Failure::aborted(reason, None)),
    })
}

pub(crate) struct Reply {
    /// Calls are held back until the reply has ended, however long that takes.
    pub(crate) holds_calls: bool,
    pub(crate) truncation: Option<TruncationCheck>,
    events: SseStream,
    decoder: Box<dyn Decoder>,
    queue: Queue,
    /// A failure that is reported once the queue is empty.
    failure: Option<Failure>,
    usage: Usage,
    has_refused: bool,
}

impl Reply {
    /// Reads up to the first content. After a failure here nothing has been passed on, so the caller
    /// can safely retry.
    pub(crate) async fn begin(
        response: Response,
        decoder: Box<dyn Decoder>,
        http: &Http,
    ) -> Result<Self, Failure> {
        let begun = Arc::new(AtomicBool::new(false));
        let mut reply = Self {
            holds_calls: false,
            truncation: None,
            events: events(response, http, Arc::clone(&begun)),
            decoder,
            queue: Queue::new(),
            failure: None,
            usage: Usage::default(),
            has_refused: false,
        };
        while reply.queue.iter().all(|event| matches!(event, ModelEvent::Usage(_))) {
            if let Some(failure) = reply.failure.take() {
                return Err(failure);
            }
            // Each count of usage replaces the one before, so keep only the last.
            while reply.queue.len() > 1 {
                reply.queue.pop_front();
            }
            reply.read().await;
        }
        begun.store(true, Ordering::Relaxed);
        Ok(reply)
    }

    /// Makes a warning the next event.
    pub(crate) fn warn_first(&mut self, warning: String) {
        tracing::warn!("{warning}");
        self.queue.push_front(ModelEvent::Warning(warning));
    }

    /// `secrets` are kept out of what the server says of a failure or a refusal.
    pub(crate) fn into_stream(self, secrets: Vec<String>) -> ModelStream {
        // The state is `None` once the last event has been given.
        let events = stream::unfold(Some(self), |reply| async {
            let mut reply = reply?;
            let event = reply.next().await;
            let is_last = matches!(event, Ok(ModelEvent::Stop(_)) | Err(_));
            let rest = if is_last { None } else { Some(reply) };
            Some((event, rest))
        });
        let events = events.map(move |event| match event {
            Ok(ModelEvent::Refusal(mut said)) => {
                said.category = said.category.map(|text| fit_to_show(text, &secrets));
                said.explanation = said.explanation.map(|text| fit_to_show(text, &secrets));
                Ok(ModelEvent::Refusal(said))
            }
            other => other.map_err(|failure| failure.into_error(&secrets)),
        });
        Box::pin(events.fuse())
    }

    async fn next(&mut self) -> Result<ModelEvent, Failure> {
        loop {
            match self.queue.front() {
                Some(event) if is_call(event) => self.look_past_call().await,
                Some(ModelEvent::Stop(_)) => self.check_for_truncation(),
                _ => {}
            }
            if let Some(event) = self.queue.pop_front() {
                match event {
                    ModelEvent::Usage(usage) => self.usage = usage,
                    ModelEvent::Refusal(_) => self.has_refused = true,
                    _ => {}
                }
                return Ok(event);
            }
            if let Some(failure) = self.failure.take() {
                return Err(failure);
            }
            self.read().await;
        }
    }

    /// Reads ahead for a while before a call is passed on. If the reply then turns out to be refused
    /// or failed, the calls in the queue are dropped.
    async fn look_past_call(&mut self) {
        let delay = if self.holds_calls { Duration::MAX } else { CALL_DELAY };
        let to_the_end = async {
            while self.failure.is_none() && !matches!(self.queue.back(), Some(ModelEvent::Stop(_)))
            {
                self.read().await;
            }
        };
        let _ = tokio::time::timeout(delay, to_the_end).await;

        let is_void = self.failure.as_ref().is_some_and(|failure| failure.voids_calls);
        let is_refused = self.queue.iter().any(|event| matches!(event, ModelEvent::Refusal(_)));
        if is_void || is_refused || self.has_refused {
            self.queue.retain(|event| !is_call(event));
        }
    }

    fn check_for_truncation(&mut self) {
        if let Some(check) = self.truncation.take()
            && let Some(warning) = check.warning(self.usage)
        {
            self.warn_first(warning);
        }
    }

    async fn read(&mut self) {
        let outcome = match self.events.next().await {
            Some(Ok(event)) => match event.data.as_deref().map(str::trim) {
                None | Some("") => Ok(()),
                Some(data) => self.decoder.read(data, &mut self.queue),
            },
            // This is how the parser passes on a `Failure` from `events`.
            Some(Err(sse_stream::Error::Body(cause))) => match cause.downcast::<Failure>() {
                Ok(failure) => Err(*failure),
                Err(other) => Err(Failure::protocol(other)),
            },
            Some(Err(other)) => Err(Failure::protocol(other)),
            None => self.decoder.end(&mut self.queue),
        };
        self.failure = outcome.err();
    }
}

fn is_call(event: &ModelEvent) -> bool {
    matches!(event, ModelEvent::Block(Block::ToolUse(_)))
}

/// The response's server-sent events, with limits on silence and on size.
///
/// The timeouts wait for bytes and not for events, so a server's keep-alive comments count as signs
/// of life. The start timeout applies until `begun` is set, and the stall timeout after that.
fn events(response: Response, http: &Http, begun: Arc<AtomicBool>) -> SseStream {
    let start = http.start_timeout;
    let stall = http.stall_timeout;
    let chunks = stream::try_unfold((response, 0), move |(mut response, so_far)| {
        let patience = if begun.load(Ordering::Relaxed) { stall } else { start };
        async move {
            let chunk = tokio::time::timeout(patience, response.chunk())
                .await
                .map_err(|_| Failure::silence(patience))?
                .map_err(|error| Failure::transport("the connection broke", error))?;
            let Some(chunk) = chunk else { return Ok(None) };
            let so_far = so_far + chunk.len();
            if so_far > MAX_BYTES {
                return Err(Failure::protocol(format!("it is over {} MiB", MAX_BYTES >> 20)));
            }
            Ok(Some((chunk, (response, so_far))))
        }
    });
    split_pairs::rejoined(SseByteStream::new(chunks).boxed())
}
