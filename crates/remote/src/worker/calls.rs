//! The requests of one conversation that are being worked on, and its prepared calls.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use tokio::task::JoinSet;
use toolyard_core::support::lock;
use toolyard_core::{Cancellation, ToolCall, ToolError};
use toolyard_dispatch::MirroredCall;
use toolyard_dispatch::disk::Lineage;
use toolyard_dispatch::workspace::AfterRun;

use super::news::Reporter;
use super::upstream::{CallUpstream, Host};
use crate::protocol::Answer;

/// How long a service may go on once it is cancelled. A tool has as long.
const GRACE: Duration = Duration::from_secs(10);

pub(super) struct Calls {
    host: Arc<Host>,
    /// By the host's id.
    open: Arc<Mutex<HashMap<u64, Request>>>,
    tasks: JoinSet<()>,
}

struct Request {
    cancellation: Cancellation,
    /// Set from when a call is prepared until it runs.
    prepared: Option<(MirroredCall, Arc<CallUpstream>)>,
}

impl Calls {
    pub(super) fn new(host: Arc<Host>) -> Self {
        Self { host, open: Arc::default(), tasks: JoinSet::new() }
    }

    pub(super) fn prepare(
        &mut self,
        session: Arc<Reporter>,
        id: u64,
        call: ToolCall,
        is_nested: bool,
    ) {
        let cancellation = self.add(&session, id);
        let (host, open) = (self.host.clone(), self.open.clone());
        self.spawn(async move {
            let upstream = CallUpstream::new(host.clone(), id);
            let preparing =
                session.mirror.prepare(call, is_nested, upstream.clone(), cancellation.clone());
            let prepared = cancellation.run(unless_it_panics(preparing)).await;
            let answer = match prepared.unwrap_or_else(|| Err(ToolError::cancelled())) {
                Ok((call, form)) => {
                    if let Some(request) = lock(&open).get_mut(&id) {
                        request.prepared = Some((call, upstream));
                    }
                    Ok(Answer::Prepared(Box::new(form)))
                }
                Err(error) => {
                    lock(&open).remove(&id);
                    Err(error)
                }
            };
            // Preparing changes nothing, so there are no news.
            host.reply(id, answer, Vec::new());
        });
    }

    pub(super) fn judge(&mut self, id: u64, ticket: u64) {
        self.look_at(id, ticket, |call| call.objection().map(|it| it.map(Answer::Objection)));
    }

    pub(super) fn describe(&mut self, id: u64, ticket: u64) {
        self.look_at(id, ticket, |call| call.for_approval().map(|it| it.map(Answer::ForApproval)));
    }

    fn look_at<Fut>(&mut self, id: u64, ticket: u64, look: impl FnOnce(&MirroredCall) -> Fut)
    where
        Fut: Future<Output = Result<Answer, ToolError>> + Send + 'static,
    {
        let looking =
            lock(&self.open).get(&ticket).and_then(|it| Some(look(&it.prepared.as_ref()?.0)));
        let host = self.host.clone();
        self.spawn(async move {
            let answer = match looking {
                Some(looking) => unless_it_panics(looking).await,
                None => Err(not_prepared()),
            };
            host.reply(id, answer, Vec::new());
        });
    }

    pub(super) fn run(
        &mut self,
        session: Arc<Reporter>,
        id: u64,
        lineage: Lineage,
        after: AfterRun,
    ) {
        let prepared = lock(&self.open).get_mut(&id).and_then(|request| request.prepared.take());
        let Some((call, upstream)) = prepared else {
            return self.host.reply(id, Err(not_prepared()), Vec::new());
        };
        let open = self.open.clone();
        self.spawn(async move {
            let ran = unless_it_panics(Box::pin(call.run(lineage, after)).map(Ok)).await;
            lock(&open).remove(&id);
            let lingers = upstream.lingers();
            session.reply(id, ran.map(|ran| Answer::Ran { ran: Box::new(ran), lingers })).await;
            // Only now, so that the host hears of the call's end before it is told to forget it.
            drop(upstream);
        });
    }

    pub(super) fn answer(
        &mut self,
        session: Arc<Reporter>,
        id: u64,
        service: String,
        question: Value,
    ) {
        let cancellation = self.add(&session, id);
        let open = self.open.clone();
        self.spawn(async move {
            let answering = session.mirror.answer(&service, question, cancellation.clone());
            let out_of_time = async {
                cancellation.cancelled().await;
                tokio::time::sleep(GRACE).await;
            };
            let answer = tokio::select! {
                answer = unless_it_panics(answering) => answer,
                () = out_of_time => Err(ToolError::cancelled()),
            };
            lock(&open).remove(&id);
            session.reply(id, answer.map(Answer::Service)).await;
        });
    }

    pub(super) fn cancel(&self, id: u64) {
        let request = lock(&self.open).remove(&id);
        if let Some(request) = request {
            request.cancellation.cancel();
        }
    }

    pub(super) fn spawn(&mut self, work: impl Future<Output = ()> + Send + 'static) {
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(work);
    }

    /// Waits for the work of a conversation that has been told to end.
    pub(super) async fn finish(mut self) {
        let prepared = std::mem::take(&mut *lock(&self.open));
        drop(prepared);
        let all_done = async { while self.tasks.join_next().await.is_some() {} };
        let _ = tokio::time::timeout(2 * GRACE, all_done).await;
    }

    fn add(&self, session: &Reporter, id: u64) -> Cancellation {
        let cancellation = session.mirror.state().ended.child();
        lock(&self.open).insert(id, Request { cancellation: cancellation.clone(), prepared: None });
        cancellation
    }
}

async fn unless_it_panics<T>(
    work: impl Future<Output = Result<T, ToolError>>,
) -> Result<T, ToolError> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| {
        Err(ToolError::failed("This crashed in the workspace. Try another way, and tell the user."))
    })
}

fn not_prepared() -> ToolError {
    ToolError::failed("This call did not run, because the workspace no longer has it. Call again.")
}
