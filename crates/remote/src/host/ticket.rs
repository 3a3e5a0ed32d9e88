//! One call in a worker, from the host's side: prepared, judged and run.

use std::any::Any;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use toolyard_core::host::Output;
use toolyard_core::support::lock;
use toolyard_core::{Context, Prepared, ToolError, async_trait};
use toolyard_dispatch::Session;
use toolyard_dispatch::permissions::{Decision, Permissions};
use toolyard_dispatch::workspace::{FarCall, FarPayload, ForApproval, PreparedForm};

use super::connection::{Connection, Failure, Request};
use super::session::RemoteSession;
use crate::protocol::{Answer, Order};

/// A call that the worker has been asked to prepare.
pub(super) struct Preparing {
    request: Request,
    /// Those that the worker had by then.
    permissions: Arc<Permissions>,
    answered: BoxFuture<'static, Result<(Answer, usize), Failure>>,
}

impl Preparing {
    pub(super) fn start(
        session: &RemoteSession,
        connection: &Arc<Connection>,
        order: Order,
    ) -> Result<Self, Failure> {
        let permissions = session.bring_up_to_date(connection)?;
        let request = connection.new_request(session.number);
        let answered = request.send(order)?.boxed();
        Ok(Self { request, permissions, answered })
    }

    /// Whether the directories, the rules and the mode are still those that it was prepared with.
    fn is_current(&self, session: &RemoteSession) -> bool {
        session.permissions().is_some_and(|now| now.is_same_as(&self.permissions))
    }

    async fn finish(
        self,
        session: &Arc<RemoteSession>,
        input: &Value,
    ) -> Result<Prepared, Failure> {
        let Self { request, permissions, answered } = self;
        let (Answer::Prepared(form), bytes) = answered.await? else {
            return Err(request.connection.wrong_answer());
        };
        let PreparedForm { mut facts, normalising, mut declared } = *form;
        facts.input = match normalising {
            Some(change) => {
                change.apply(input.clone()).ok_or_else(|| request.connection.wrong_answer())?
            }
            None => input.clone(),
        };
        let ticket = Ticket {
            session: session.clone(),
            request,
            bytes: AtomicUsize::new(bytes),
            only_reads: declared.only_reads(),
            judged: Mutex::new((permissions, declared.objection.take())),
            for_approval: Mutex::new(declared.for_approval.take()),
        };
        Ok(declared.into_prepared(Some(facts), Arc::new(ticket)))
    }
}

/// A prepared call. Dropping it lets the worker forget the call.
pub(super) struct Ticket {
    session: Arc<RemoteSession>,
    request: Request,
    /// The length of all that the worker has said of the call.
    bytes: AtomicUsize,
    only_reads: bool,
    /// The objection, and the permissions that it was made under.
    judged: Mutex<(Arc<Permissions>, Option<Decision>)>,
    for_approval: Mutex<Option<ForApproval>>,
}

impl Ticket {
    pub(super) async fn prepare(
        session: Arc<RemoteSession>,
        tool: &str,
        input: &Value,
        cx: &Context,
    ) -> Result<Prepared, ToolError> {
        let changes = session.conversation.changes();
        if let Some(preparing) = session.ahead.take(cx.call_id(), tool, input, changes) {
            if !preparing.is_current(&session) {
                session.ahead.clear();
            } else if let Ok(prepared) = preparing.finish(&session, input).await
                // A call that runs alone must see what those before it have done, also what they read.
                && prepared.concurrency_safe
            {
                return Ok(prepared);
            }
        }
        let attempt = async || {
            let connection = session.connection().await?;
            let order = Order::Prepare {
                call_id: cx.call_id().to_owned(),
                tool: tool.to_owned(),
                input: input.clone(),
                is_nested: cx.is_nested(),
            };
            Preparing::start(&session, &connection, order)?.finish(&session, input).await
        };
        match attempt().await {
            // The link may have been dead for a while unnoticed, and preparing changes nothing.
            Err(Failure::Lost(_)) => attempt().await,
            first => first,
        }
        .map_err(Failure::before_running)
    }

    fn of(payload: &FarPayload) -> Result<&Self, ToolError> {
        let call: &dyn Any = &*payload.call;
        call.downcast_ref().ok_or_else(|| ToolError::failed("The call was not prepared."))
    }

    /// Runs the call that `cx` has permission for.
    pub(super) async fn run_permitted(
        tool: &str,
        input: &Value,
        cx: &Context,
    ) -> Result<Output, ToolError> {
        let permitted = Self::of(cx.payload()?)?;
        if permitted.request.connection.is_open() {
            return permitted.run(input, cx).await;
        }
        // A link often goes while a person is away from the prompt. Their answer still holds for a
        // call that a new worker prepares in just the same way.
        let preparing = Box::pin(Self::prepare(permitted.session.clone(), tool, input, cx));
        let prepared =
            cx.cancellation().run(preparing).await.ok_or_else(ToolError::cancelled)??;
        let again = Self::of(prepared.payload().ok_or_else(ToolError::cancelled)?)?;
        if prepared.accesses == cx.accesses() && again.is_judged_like(permitted).await? {
            return again.run(input, cx).await;
        }
        Err(ToolError::failed(
            "This call did not run: the link to the workspace was lost after it was permitted, and \
             its files have changed since. Look at them, and call again.",
        ))
    }

    async fn is_judged_like(&self, earlier: &Self) -> Result<bool, ToolError> {
        let objection = lock(&earlier.judged).1.clone();
        let shown = lock(&earlier.for_approval).clone();
        if let Some(shown) = shown
            && self.for_approval().await?.digest != shown.digest
        {
            return Ok(false);
        }
        Ok(self.objection().await?.is_none_or(|now| Some(now) == objection))
    }

    /// The order to run is sent once, whatever becomes of the link.
    async fn run(&self, input: &Value, cx: &Context) -> Result<Output, ToolError> {
        let request = &self.request;
        let connection = &request.connection;
        self.session.bring_up_to_date(connection).map_err(Failure::before_running)?;
        let _changing = (!self.only_reads).then(|| self.session.conversation.changing());
        Session::lead_by_workspace(cx);
        connection.calls.add(request.id, cx.clone());
        let mut running = Running { ticket: self, lingers: false };

        let order = Order::Run { lineage: Session::lineage_of(cx), after: Session::after_run(cx) };
        let mut answered = pin!(request.send(order).map_err(Failure::before_running)?);
        let answer = match cx.cancellation().run(&mut answered).await {
            Some(answer) => answer,
            None => {
                request.cancel();
                answered.await
            }
        };
        request.settle();
        let ran = match answer {
            Ok((Answer::Ran { ran, lingers }, bytes)) => {
                // The input of a nested call is the worker's too.
                let input_bytes = if lingers { input.to_string().len() } else { 0 };
                self.bytes.fetch_add(bytes + input_bytes, Relaxed);
                running.lingers = lingers;
                ran
            }
            Ok(_) => return Err(may_have_run(&connection.wrong_answer())),
            Err(Failure::Refused(error)) => return Err(error),
            Err(lost) => return Err(may_have_run(&lost)),
        };
        Session::note_traces(cx, ran.traces);
        ran.output.map(Output::from).map_err(|error| error.into_error())
    }

    async fn ask(&self, order: Order) -> Result<Answer, ToolError> {
        let Request { connection, session, .. } = &self.request;
        let request = connection.new_request(*session);
        let answered = request.send(order).map_err(Failure::before_running)?.await;
        request.settle();
        let (answer, bytes) = answered.map_err(Failure::before_running)?;
        self.bytes.fetch_add(bytes, Relaxed);
        Ok(answer)
    }

    fn wrong_answer(&self) -> ToolError {
        self.request.connection.wrong_answer().before_running()
    }
}

fn may_have_run(failure: &Failure) -> ToolError {
    ToolError::failed(format!(
        "This call has no result, because {}. It may have run, wholly or in part, and it was not \
         sent again. Your next call reconnects: check what this one did before you repeat it.",
        failure.why()
    ))
}

/// Tidies up after a run, also if it is dropped half way.
struct Running<'a> {
    ticket: &'a Ticket,
    lingers: bool,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let request = &self.ticket.request;
        request.cancel();
        if self.lingers {
            request.connection.calls.linger(request.id, self.ticket.bytes.load(Relaxed));
        } else {
            request.connection.calls.remove(request.id);
        }
    }
}

#[async_trait]
impl FarCall for Ticket {
    async fn objection(&self) -> Result<Option<Decision>, ToolError> {
        let (then, objection) = lock(&self.judged).clone();
        if self.session.permissions().is_some_and(|now| now.is_same_as(&then)) {
            return Ok(objection);
        }
        let connection = &self.request.connection;
        let now = self.session.bring_up_to_date(connection).map_err(Failure::before_running)?;
        let Answer::Objection(objection) =
            self.ask(Order::Judge { ticket: self.request.id }).await?
        else {
            return Err(self.wrong_answer());
        };
        *lock(&self.judged) = (now, objection.clone());
        Ok(objection)
    }

    async fn for_approval(&self) -> Result<ForApproval, ToolError> {
        if let Some(known) = lock(&self.for_approval).clone() {
            return Ok(known);
        }
        let Answer::ForApproval(answer) =
            self.ask(Order::Describe { ticket: self.request.id }).await?
        else {
            return Err(self.wrong_answer());
        };
        *lock(&self.for_approval) = Some(answer.clone());
        Ok(answer)
    }
}
