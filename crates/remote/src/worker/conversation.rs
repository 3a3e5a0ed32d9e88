//! One conversation in a worker: its mirror and those of its sub-agents, from opening to closing.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;
use toolyard_core::support::spawn_blocking;
use toolyard_core::{ChildKind, Extension, ToolCall, ToolError};
use toolyard_dispatch::disk::Checkpoints;
use toolyard_dispatch::permissions::PermissionsForm;

use super::calls::Calls;
use super::news::{self, Reporter};
use super::opening::{self, Opened};
use super::upstream::Host;
use super::{Worker, session_is_closed};
use crate::protocol::{Answer, OpenChild, Order, ToWorker};

struct Conversation {
    host: Arc<Host>,
    root: Arc<Reporter>,
    /// By number, the root among them.
    sessions: HashMap<u64, Arc<Reporter>>,
    /// Why a session cannot be used.
    faults: HashMap<u64, ToolError>,
    calls: Calls,
}

/// Why a conversation ends.
enum End {
    /// With the id of the request.
    Closed {
        id: u64,
        keeps_state: bool,
    },
    /// The host gave up while it was being opened.
    Unwanted,
    HostHasGone,
}

/// The first message opens the conversation.
pub(super) async fn serve(
    worker: Worker,
    host: Arc<Host>,
    mut messages: UnboundedReceiver<ToWorker>,
) {
    let Some(ToWorker { session, id, order: Order::Open(open) }) = messages.recv().await else {
        return;
    };
    let is_new = open.is_new();
    let Opened { mirror, place, folder, own_runtime, saved } =
        match opening::open(worker, open).await {
            Ok(opened) => opened,
            Err(error) => return host.reply(id, Err(error.into()), Vec::new()),
        };
    let root = Reporter::start(mirror, session, host.clone(), None, saved);
    root.reply(id, Ok(Answer::Opened(Box::new(place)))).await;

    let mut conversation = Conversation {
        sessions: HashMap::from([(session, root.clone())]),
        faults: HashMap::new(),
        calls: Calls::new(host.clone()),
        host: host.clone(),
        root,
    };
    let end = loop {
        let Some(message) = messages.recv().await else { break End::HostHasGone };
        match message.order {
            Order::Close { keeps_state } if message.session == session => {
                break End::Closed { id: message.id, keeps_state };
            }
            Order::Cancel if message.id == id => break End::Unwanted,
            _ => conversation.take_up(message).await,
        }
    };

    messages.close();
    while let Ok(late) = messages.try_recv() {
        if late.order.is_request() {
            host.reply(late.id, Err(session_is_closed()), Vec::new());
        }
    }
    let checkpoints = conversation.shut_down().await;
    if let Some(runtime) = own_runtime {
        runtime.shutdown().await;
    }
    let closing = if let End::Closed { id, .. } = end { Some(id) } else { None };
    let tidy_up = move || match end {
        End::Closed { keeps_state, .. } => folder.close(keeps_state),
        End::Unwanted if is_new => folder.close(false),
        End::Unwanted | End::HostHasGone => folder.leave(checkpoints.map(|it| it.save())),
    };
    if let Ok(Err(error)) = spawn_blocking(tidy_up).await {
        tracing::warn!(%error, "a session's state folder was not tidied up");
    }
    if let Some(id) = closing {
        host.reply(id, Ok(Answer::Closed), Vec::new());
    }
}

impl Conversation {
    async fn take_up(&mut self, message: ToWorker) {
        let ToWorker { session: number, id, order } = message;
        let order = match order {
            Order::OpenChild(open) => return self.open_child(number, *open).await,
            Order::Permit(form) => return self.permit(number, *form).await,
            Order::Close { .. } => return self.close_child(number, id),
            Order::Cancel => return self.calls.cancel(id),
            other => other,
        };
        let session = match (self.faults.get(&number), self.sessions.get(&number)) {
            (None, Some(session)) => session.clone(),
            (fault, _) => {
                if order.is_request() {
                    let error = fault.cloned().unwrap_or_else(session_is_closed);
                    self.host.reply(id, Err(error), Vec::new());
                }
                return;
            }
        };
        match order {
            Order::Update { number, update } => session.apply(number, update),
            Order::Prepare { call_id, tool, input, is_nested } => {
                self.calls.prepare(session, id, ToolCall::new(call_id, tool, input), is_nested);
            }
            Order::Judge { ticket } => self.calls.judge(id, ticket),
            Order::Describe { ticket } => self.calls.describe(id, ticket),
            Order::Run { lineage, after } => self.calls.run(session, id, lineage, after),
            Order::Ask { service, question } => self.calls.answer(session, id, service, question),
            Order::StopJob { job } => {
                if let Some(job) = session.mirror.state().jobs.get(&job) {
                    job.cancellation().cancel();
                }
            }
            _ => {}
        }
    }

    async fn open_child(&mut self, number: u64, open: OpenChild) {
        let Some(parent) = self.sessions.get(&open.parent).map(|it| it.mirror.clone()) else {
            return;
        };
        let opening = spawn_blocking(move || {
            let kind = if open.is_fork { ChildKind::Fork } else { ChildKind::Plain };
            let mirror = parent.child(&open.name, kind, &open.model, &open.pinned)?;
            if let Some(saved) = &open.saved {
                news::restore(mirror.state(), saved);
            }
            Ok::<_, ToolError>((mirror, open.saved.unwrap_or_default()))
        });
        match opening.await.unwrap_or_else(|crash| Err(crash.into())) {
            Ok((mirror, saved)) => {
                let root = Some(self.root.clone());
                let child = Reporter::start(mirror, number, self.host.clone(), root, saved);
                self.sessions.insert(number, child);
            }
            Err(error) => self.note_fault(number, "start this sub-agent", &error),
        }
    }

    async fn permit(&mut self, number: u64, form: PermissionsForm) {
        let Some(mirror) = self.sessions.get(&number).map(|it| it.mirror.clone()) else { return };
        let compiling = spawn_blocking(move || Ok(mirror.set_permissions(form)?));
        match compiling.await.unwrap_or_else(|crash| Err(ToolError::from(crash))) {
            Ok(()) => drop(self.faults.remove(&number)),
            // With the earlier rules, a search would show what the new ones hide.
            Err(error) => self.note_fault(number, "read the session's rules", &error),
        }
    }

    fn note_fault(&mut self, number: u64, what: &str, error: &ToolError) {
        let message = format!("The workspace cannot {what}: {error}. Tell the user.");
        self.faults.insert(number, ToolError::failed(message));
    }

    fn close_child(&mut self, number: u64, id: u64) {
        self.faults.remove(&number);
        let Some(child) = self.sessions.remove(&number) else {
            return self.host.reply(id, Ok(Answer::Closed), Vec::new());
        };
        self.calls.spawn(async move {
            child.mirror.session().shutdown().await;
            child.reply(id, Ok(Answer::Closed)).await;
        });
    }

    /// Ends all that was started. Returns the checkpoints, with those of the calls that it stopped.
    async fn shut_down(self) -> Option<Arc<Checkpoints>> {
        let state = self.root.mirror.state();
        state.ended.cancel();
        self.calls.finish().await;
        for session in self.sessions.values() {
            session.mirror.session().shutdown().await;
        }
        // What the jobs have changed until now gets its checkpoints.
        self.root.mirror.session().mark().await;
        self.root.report().await;
        state.extensions.get::<Checkpoints>()
    }
}
