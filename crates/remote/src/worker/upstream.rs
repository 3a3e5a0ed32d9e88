//! What a worker sends to its host.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;
use toolyard_core::far::ErrorForm;
use toolyard_core::support::lock;
use toolyard_core::{CallResult, Progress, ToolCall, ToolError, async_trait};
use toolyard_dispatch::workspace::{MoreForm, Upstream};

use super::progress::Underway;
use crate::link::{SendError, Sender};
use crate::protocol::{Answer, News, Request, ToHost};

type Reply = Result<Option<Box<CallResult>>, ErrorForm>;

pub(super) struct Host {
    sender: Sender,
    requests_made: AtomicU64,
    /// `None` once the host has gone.
    waiting: Mutex<Option<HashMap<u64, oneshot::Sender<Reply>>>>,
    progress: Mutex<Underway>,
}

impl Host {
    pub(super) fn new(sender: Sender) -> Self {
        Self {
            sender,
            requests_made: AtomicU64::new(0),
            waiting: Mutex::new(Some(HashMap::new())),
            progress: Mutex::default(),
        }
    }

    pub(super) fn reply(&self, id: u64, answer: Result<Answer, ToolError>, news: Vec<News>) {
        let message = ToHost::Reply { id, answer: answer.map_err(Into::into), news };
        let error = match self.sender.send(&message) {
            Ok(()) | Err(SendError::Closed) => return,
            Err(error) => error,
        };
        let ToHost::Reply { answer, news, .. } = message else { return };
        self.send_news(news);
        let what = match answer {
            Ok(Answer::Ran { .. }) => "The call ran, but its result",
            _ => "The workspace's answer",
        };
        let text = format!("{what} cannot be sent: {error}. Ask for less at a time.");
        self.tell(&ToHost::Reply {
            id,
            answer: Err(ToolError::failed(text).into()),
            news: Vec::new(),
        });
    }

    pub(super) fn send_news(&self, news: Vec<News>) {
        if !news.is_empty() && self.sender.send(&ToHost::News(news)).is_err() {
            // Each change builds on the one before, so none may be left out.
            self.sender.close("a session's state is too large to send");
        }
    }

    /// For what may be lost with the link.
    fn tell(&self, message: &ToHost) {
        let _ = self.sender.send(message);
    }

    pub(super) fn take_reply(&self, id: u64, reply: Reply) {
        if let Some(waiting) = lock(&self.waiting).as_mut().and_then(|all| all.remove(&id)) {
            let _ = waiting.send(reply);
        }
    }

    pub(super) fn take_probes_answer(&self) {
        lock(&self.progress).take_answer(&self.sender);
    }

    pub(super) async fn hang_up(&self) {
        self.sender.finish().await;
    }

    pub(super) fn give_up_requests(&self) {
        *lock(&self.waiting) = None;
    }

    async fn ask(&self, ticket: u64, request: Request) -> Result<Option<CallResult>, ToolError> {
        let id = self.requests_made.fetch_add(1, Relaxed) + 1;
        let (reply, replied) = oneshot::channel();
        lock(&self.waiting).as_mut().ok_or_else(ToolError::cancelled)?.insert(id, reply);
        let _withdrawn_if_dropped = Asking { host: self, id };
        self.sender
            .send(&ToHost::Request { id, ticket, request })
            .map_err(|error| ToolError::failed(format!("The host cannot be asked: {error}.")))?;
        let reply = replied.await.map_err(|_| ToolError::cancelled())?;
        reply.map(|result| result.map(|boxed| *boxed)).map_err(ErrorForm::into_error)
    }
}

struct Asking<'a> {
    host: &'a Host,
    id: u64,
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        let unanswered = lock(&self.host.waiting).as_mut().and_then(|all| all.remove(&self.id));
        if unanswered.is_some() {
            self.host.tell(&ToHost::Withdraw { id: self.id });
        }
    }
}

/// One call's way to the host. It lives as long as any copy of the call's context.
pub(super) struct CallUpstream {
    host: Arc<Host>,
    ticket: u64,
    /// The host has been told to keep the call until this is dropped.
    lingers: AtomicBool,
}

impl CallUpstream {
    pub(super) fn new(host: Arc<Host>, ticket: u64) -> Arc<Self> {
        Arc::new(Self { host, ticket, lingers: AtomicBool::new(false) })
    }

    /// Whether anything, such as a job, still has the context of the call, which has ended.
    pub(super) fn lingers(self: &Arc<Self>) -> bool {
        let lingers = Arc::strong_count(self) > 1;
        self.lingers.store(lingers, Relaxed);
        lingers
    }
}

impl Drop for CallUpstream {
    fn drop(&mut self) {
        if self.lingers.load(Relaxed) {
            self.host.tell(&ToHost::Done { ticket: self.ticket });
        }
    }
}

impl std::fmt::Debug for CallUpstream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CallUpstream").field("ticket", &self.ticket).finish_non_exhaustive()
    }
}

#[async_trait]
impl Upstream for CallUpstream {
    fn progress(&self, progress: Progress) {
        lock(&self.host.progress).send(self.ticket, progress, &self.host.sender);
    }

    fn renew_timeout(&self, ceiling: Duration) {
        self.host.tell(&ToHost::RenewTimeout { ticket: self.ticket, ceiling });
    }

    async fn call_tool(&self, call: ToolCall) -> Result<CallResult, ToolError> {
        let request = Request::CallTool { name: call.name, input: call.input };
        self.host.ask(self.ticket, request).await?.ok_or_else(ToolError::cancelled)
    }

    async fn ask_permission(&self, more: MoreForm) -> Result<(), ToolError> {
        self.host.ask(self.ticket, Request::AskPermission(Box::new(more))).await.map(drop)
    }
}
