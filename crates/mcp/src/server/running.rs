//! A call's turn while it runs: cancellation comes in, and progress and forms go out.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::sync::mpsc;
use toolyard_core::{Answer, BoxError, Cancellation, Progress};
use toolyard_dispatch::{Event, EventKind, Events, Outcome, Turn, event_channel};

use super::approval::{self, Ask};
use super::guest::Guest;
use super::line::Front;

/// A form that the client has been sent, and has not answered yet.
type OpenForm<'a> = BoxFuture<'a, Result<Answer, BoxError>>;

/// It must be used in the request's own task, which is how rmcp finds the HTTP stream for a form.
pub(super) struct Running<'a> {
    guest: &'a Guest,
    context: &'a RequestContext<RoleServer>,
    call_id: &'a str,
    /// The questions of this call, if forms can be sent while it runs.
    asks: Option<mpsc::Receiver<Ask>>,
    front: Option<Front<'a>>,
    /// From then on the call cannot be suspended.
    has_started: bool,
    last_progress: Option<f64>,
    /// The form for whose answer the turn has been suspended.
    open_form: Option<OpenForm<'a>>,
}

impl<'a> Running<'a> {
    pub(super) fn new(
        guest: &'a Guest,
        context: &'a RequestContext<RoleServer>,
        call_id: &'a str,
    ) -> Self {
        Self {
            guest,
            context,
            call_id,
            asks: None,
            front: None,
            has_started: false,
            last_progress: None,
            open_form: None,
        }
    }

    /// Puts the call's questions to the client. `front` is kept until the call starts.
    pub(super) fn send_forms(&mut self, front: Option<Front<'a>>) {
        let (asker, asks) = mpsc::channel(1);
        self.guest.askers.add(self.call_id, asker);
        self.asks = Some(asks);
        self.front = front;
    }

    pub(super) async fn finish(mut self, mut turn: Turn) -> Outcome {
        let _admitted = self.guest.line.admitted.enter();
        loop {
            let outcome = self.drive(turn).await;
            let Some(form) = self.open_form.take() else { return outcome };
            let Some(suspension) = outcome.suspension().cloned() else { return outcome };
            let answer = match form.await {
                Ok(answer) => answer,
                Err(error) => Answer::deny(format!("The form was not answered: {error}")),
            };
            turn = self.guest.session.resume(suspension, [(self.call_id.to_owned(), answer)]);
        }
    }

    async fn drive(&mut self, turn: Turn) -> Outcome {
        let guest = self.guest;
        let context = self.context;
        // Events hold copies of input and result, so they are made only if they are needed.
        if self.asks.is_none() && context.meta.get_progress_token().is_none() {
            return run(turn, guest, context).await;
        }
        let finished = Cancellation::new();
        let (sink, events) = event_channel();
        let running = async {
            let _finished = finished.cancel_on_drop();
            run(turn.also_events(sink), guest, context).await
        };
        // Side by side, so that a client that does not read never stops the turn.
        tokio::join!(running, Box::pin(self.attend(events, &finished))).0
    }

    async fn attend(&mut self, mut events: Events, finished: &Cancellation) {
        loop {
            tokio::select! {
                biased;
                () = finished.cancelled() => break,
                Some(ask) = async { self.asks.as_mut()?.recv().await } => {
                    // They say whether the call has started.
                    self.report_waiting(&mut events).await;
                    self.put(ask, finished).await;
                }
                Some(event) = events.recv() => self.report(event).await,
            }
        }
        self.report_waiting(&mut events).await;
    }

    /// Takes them all first, since a job that the call started may go on sending.
    async fn report_waiting(&mut self, events: &mut Events) {
        let waiting: Vec<_> = std::iter::from_fn(|| events.try_recv()).collect();
        for event in waiting {
            self.report(event).await;
        }
    }

    async fn report(&mut self, event: Event) {
        match event.kind {
            EventKind::Started { .. } => {
                self.has_started = true;
                self.front = None;
            }
            EventKind::Progress(progress) => self.send_progress(progress).await,
            _ => {}
        }
    }

    async fn send_progress(&mut self, progress: Progress) {
        let Some(token) = self.context.meta.get_progress_token() else { return };
        // The protocol wants each figure to be greater than the one before.
        let last = self.last_progress;
        let done = progress.done.filter(|done| last.is_none_or(|last| *done > last));
        let done = done.unwrap_or(last.unwrap_or(0.0) + 1.0);
        self.last_progress = Some(done);
        let mut news = ProgressNotificationParam::new(token, done);
        news.total = progress.total;
        news.message = Some(progress.text).filter(|text| !text.is_empty());
        let _ = self.context.peer.notify_progress(news).await;
    }

    /// A call that waits for its approval keeps the session's other calls out. So it is suspended as
    /// soon as the [`Line`](super::line::Line) has admitted another.
    async fn put(&mut self, (request, reply): Ask, finished: &Cancellation) {
        let can_wait = !self.has_started && request.call_id == self.call_id;
        let line = &self.guest.line;
        let open = can_wait.then(|| line.open_forms.enter());
        let mut form = approval::elicit(request, self.context).inspect(move |_| drop(open)).boxed();
        tokio::select! {
            biased;
            answer = &mut form => drop(reply.send(answer)),
            () = finished.cancelled() => {}
            () = line.admitted.until_over(1), if can_wait => {
                self.open_form = Some(form);
                let _ = reply.send(Ok(Answer::Defer));
            }
        }
    }
}

/// Runs a turn to its end, and cancels it if the client cancels the request.
async fn run(turn: Turn, guest: &Guest, context: &RequestContext<RoleServer>) -> Outcome {
    let cancellation = Cancellation::new();
    let mut turn = turn.cancellation(cancellation.clone()).into_future();
    let outcome = match context.ct.run_until_cancelled(&mut turn).await {
        Some(outcome) => outcome,
        None => {
            cancellation.cancel();
            turn.await
        }
    };
    // The server never learns when the model has answered its user, which is when grants end.
    guest.session.end_only_grants();
    outcome
}
