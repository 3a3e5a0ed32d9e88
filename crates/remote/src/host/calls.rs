//! What a worker may do in the name of a call that it was told to run: report progress, call another
//! of its own tools, and ask for more permission.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::task::AbortHandle;
use toolyard_core::support::lock;
use toolyard_core::{CallResult, Context, Progress, ToolError, Undoable, async_trait};
use toolyard_dispatch::permissions::Decision;
use toolyard_dispatch::registry::Pool;
use toolyard_dispatch::workspace::{FarCall, FarSession, ForApproval, MoreForm};

use super::connection::Connection;
use super::kept::remote_session_of;
use crate::protocol::{Order, Request};

const MAX_PROGRESS_BYTES: usize = 64 << 10;
/// Of the calls that have ended but linger, the oldest are forgotten beyond these.
const MAX_LINGERING: usize = 256;
const MAX_LINGERING_BYTES: usize = 8 << 20;
/// The requests that are being answered, and the length of their messages together.
const MAX_REQUESTS: usize = 256;
const MAX_REQUEST_BYTES: usize = 16 << 20;
/// Each request may leave notices and warnings behind until its call ends.
const MAX_REQUESTS_OF_A_CALL: u32 = 1_000;

#[derive(Default)]
pub(super) struct Calls {
    by_ticket: Mutex<BTreeMap<u64, Running>>,
    /// With the length of its message, by the worker's id.
    requests: Mutex<HashMap<u64, (AbortHandle, usize)>>,
}

struct Running {
    cx: Context,
    requests_made: u32,
    /// Set once it has ended, to about how much of the worker's text `cx` holds.
    lingering_bytes: Option<usize>,
}

impl Calls {
    pub(super) fn add(&self, ticket: u64, cx: Context) {
        let call = Running { cx, requests_made: 0, lingering_bytes: None };
        lock(&self.by_ticket).insert(ticket, call);
    }

    /// Keeps a call that has ended, for the questions of its jobs.
    pub(super) fn linger(&self, ticket: u64, bytes: usize) {
        let mut calls = lock(&self.by_ticket);
        if let Some(call) = calls.get_mut(&ticket) {
            call.lingering_bytes = Some(bytes);
        }
        let mut too_old = Vec::new();
        let mut total = 0;
        let lingering = calls.iter().rev().filter_map(|(id, it)| Some((*id, it.lingering_bytes?)));
        for (count, (ticket, bytes)) in lingering.enumerate() {
            total += bytes;
            if count >= MAX_LINGERING || total > MAX_LINGERING_BYTES {
                too_old.push(ticket);
            }
        }
        drop(calls);
        for ticket in too_old {
            self.remove(ticket);
        }
    }

    pub(super) fn remove(&self, ticket: u64) {
        // Dropped after the lock, since it may hold the last of a session.
        let removed = lock(&self.by_ticket).remove(&ticket);
        drop(removed);
    }

    pub(super) fn clear(&self) {
        let calls = std::mem::take(&mut *lock(&self.by_ticket));
        drop(calls);
        let requests = std::mem::take(&mut *lock(&self.requests));
        for (task, _) in requests.values() {
            task.abort();
        }
    }

    pub(super) fn progress(&self, ticket: u64, mut progress: Progress) {
        if let Some(cx) = self.context(ticket) {
            // Masked first, since half of a secret would not be found.
            cx.session().secrets.mask(&mut progress.text);
            progress.text.truncate(progress.text.floor_char_boundary(MAX_PROGRESS_BYTES));
            progress.text.shrink_to_fit();
            cx.progress(progress);
        }
    }

    pub(super) fn renew_timeout(&self, ticket: u64, ceiling: Duration) {
        if let Some(cx) = self.context(ticket) {
            cx.renew_timeout(ceiling);
        }
    }

    pub(super) fn withdraw(&self, id: u64) {
        let withdrawn = lock(&self.requests).remove(&id);
        if let Some((task, _)) = withdrawn {
            task.abort();
        }
    }

    pub(super) fn take_request(
        &self,
        connection: &Arc<Connection>,
        id: u64,
        ticket: u64,
        request: Request,
        bytes: usize,
    ) {
        let cx = match self.admit(id, ticket, bytes) {
            Ok(call) => call,
            Err(error) => return reply(connection, id, Err(error)),
        };
        let connection = connection.clone();
        // Held until the task is listed, because the task takes itself off the list.
        let mut requests = lock(&self.requests);
        let task = tokio::spawn(async move {
            let answer = match request {
                Request::CallTool { name, input } => call_tool(&cx, &name, input).await.map(Some),
                Request::AskPermission(more) => ask_permission(&cx, *more).await.map(|()| None),
            };
            lock(&connection.calls.requests).remove(&id);
            let answer = answer.map_err(|error| {
                let mut message = error.message().to_owned();
                cx.session().secrets.mask(&mut message);
                ToolError::new(error.kind(), message)
            });
            reply(&connection, id, answer);
        });
        requests.insert(id, (task.abort_handle(), bytes));
    }

    fn admit(&self, id: u64, ticket: u64, bytes: usize) -> Result<Context, ToolError> {
        let requests = lock(&self.requests);
        let open_bytes: usize = requests.values().map(|(_, bytes)| bytes).sum();
        let is_too_much = requests.len() >= MAX_REQUESTS || open_bytes + bytes > MAX_REQUEST_BYTES;
        if is_too_much || requests.contains_key(&id) {
            return Err(ToolError::denied(format!(
                "This is denied: a workspace may ask its host {MAX_REQUESTS} things at once, in \
                 {} MiB. Ask for less at a time.",
                MAX_REQUEST_BYTES >> 20
            )));
        }
        drop(requests);
        let mut calls = lock(&self.by_ticket);
        let Some(call) = calls.get_mut(&ticket) else {
            return Err(ToolError::denied("This is denied, because its call has ended."));
        };
        if call.requests_made >= MAX_REQUESTS_OF_A_CALL {
            return Err(ToolError::denied(format!(
                "This is denied: a call in a workspace may ask its host {MAX_REQUESTS_OF_A_CALL} \
                 things. Split the work over several calls."
            )));
        }
        call.requests_made += 1;
        Ok(call.cx.clone())
    }

    fn context(&self, ticket: u64) -> Option<Context> {
        lock(&self.by_ticket).get(&ticket).map(|call| call.cx.clone())
    }
}

fn reply(connection: &Connection, id: u64, answer: Result<Option<CallResult>, ToolError>) {
    let answer = answer.map(|result| result.map(Box::new)).map_err(Into::into);
    if let Err(failure) = connection.tell(0, id, Order::Reply(answer)) {
        let error = ToolError::failed(format!("The answer was not sent: {}.", failure.why()));
        let _ = connection.tell(0, id, Order::Reply(Err(error.into())));
    }
}

async fn call_tool(cx: &Context, name: &str, input: Value) -> Result<CallResult, ToolError> {
    let session = remote_session_of(cx)?;
    let pool = Pool::of(cx.session()).ok_or_else(ToolError::cancelled)?;
    let entry = pool.get(name)?;
    // A call about a job could be passed to the host's tool of the same name.
    let replaced = pool.registry().own_entry(entry.name());
    let may_reach_host = replaced.is_some_and(|own| own.tool().job_field().is_some());
    if !session.has_tool(entry.tool()) || may_reach_host {
        return Err(ToolError::denied(format!(
            "Calling {name} is denied: a tool in a workspace cannot call the host's tools."
        )));
    }
    Ok(cx.call_tool(name, input).await)
}

async fn ask_permission(cx: &Context, mut more: MoreForm) -> Result<(), ToolError> {
    let judged =
        Judged { objection: more.objection.take(), for_approval: more.for_approval.take() };
    cx.ask_permission(more.into_prepared(None, Arc::new(judged))).await.map(drop)
}

/// What came with a request for more permission.
struct Judged {
    objection: Option<Decision>,
    for_approval: Option<ForApproval>,
}

#[async_trait]
impl FarCall for Judged {
    async fn objection(&self) -> Result<Option<Decision>, ToolError> {
        Ok(self.objection.clone())
    }

    async fn for_approval(&self) -> Result<ForApproval, ToolError> {
        let unknown =
            || ForApproval { diff: None, digest: String::new(), undoable: Undoable::Unknown };
        Ok(self.for_approval.clone().unwrap_or_else(unknown))
    }
}
