//! One link to a worker: sends requests, and hands each message that comes to whom it concerns.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use tokio::sync::oneshot;
use toolyard_core::support::lock;
use toolyard_core::{Cancellation, ToolError};

use super::calls::Calls;
use super::session::RemoteSession;
use crate::link::{Receiver, SendError, Sender};
use crate::protocol::{Answer, News, Order, ToHost, ToWorker};

pub(super) struct Connection {
    sender: Sender,
    requests_made: AtomicU64,
    /// `None` once the link is lost.
    waiting: Mutex<Option<HashMap<u64, oneshot::Sender<Reply>>>>,
    sessions: Mutex<HashMap<u64, Weak<RemoteSession>>>,
    pub(super) calls: Calls,
    why_lost: OnceLock<String>,
    /// Signalled when the link is lost, and all that came over it has been dealt with.
    drained: Cancellation,
}

/// An answer, with the length of its message.
type Reply = Result<(Answer, usize), ToolError>;

/// Why a request has no answer.
#[derive(Debug)]
pub(super) enum Failure {
    /// The worker has said so.
    Refused(ToolError),
    /// It never left this machine. The text is a clause that says why.
    NotSent(String),
    /// The link was lost after it was sent.
    Lost(String),
}

impl Failure {
    /// As a clause.
    pub(super) fn why(&self) -> String {
        match self {
            Self::Refused(error) => error.message().to_owned(),
            Self::NotSent(why) => why.clone(),
            Self::Lost(why) => format!("the link to the workspace was lost ({why})"),
        }
    }

    /// For a call that has not been told to run.
    pub(super) fn before_running(self) -> ToolError {
        match self {
            Self::Refused(error) => error,
            other => ToolError::failed(format!(
                "This call did not run, because {}. Call again; if that fails too, tell the user.",
                other.why()
            )),
        }
    }
}

impl Connection {
    pub(super) fn start((sender, receiver): (Sender, Receiver)) -> Arc<Self> {
        let connection = Arc::new(Self {
            sender,
            requests_made: AtomicU64::new(0),
            waiting: Mutex::new(Some(HashMap::new())),
            sessions: Mutex::default(),
            calls: Calls::default(),
            why_lost: OnceLock::new(),
            drained: Cancellation::new(),
        });
        tokio::spawn(Reading(connection.clone()).until_lost(receiver));
        connection
    }

    pub(super) fn is_open(&self) -> bool {
        !self.sender.is_closed()
    }

    pub(super) fn close(&self, why: &str) {
        self.sender.close(why);
    }

    pub(super) async fn finish(&self) {
        self.sender.finish().await;
    }

    pub(super) async fn drained(&self) {
        self.drained.cancelled().await;
    }

    /// From now on the session gets its news.
    pub(super) fn add_session(&self, number: u64, session: Weak<RemoteSession>) {
        let mut sessions = lock(&self.sessions);
        // Those that were never opened do not take themselves off the list.
        if sessions.len() == sessions.capacity() {
            sessions.retain(|_, session| session.strong_count() > 0);
        }
        sessions.insert(number, session);
    }

    pub(super) fn remove_session(&self, number: u64) {
        lock(&self.sessions).remove(&number);
    }

    /// Sends a message that has no answer.
    pub(super) fn tell(&self, session: u64, id: u64, order: Order) -> Result<(), Failure> {
        self.sender.send(&ToWorker { session, id, order }).map_err(|error| match error {
            SendError::Closed => Failure::NotSent(self.lost().why()),
            other => Failure::NotSent(other.to_string()),
        })
    }

    /// A number for a request.
    pub(super) fn new_request(self: &Arc<Self>, session: u64) -> Request {
        let id = self.requests_made.fetch_add(1, Relaxed) + 1;
        Request { connection: self.clone(), session, id, is_settled: AtomicBool::new(false) }
    }

    /// Sends a request, and waits for its answer.
    pub(super) async fn ask(
        self: &Arc<Self>,
        session: u64,
        order: Order,
    ) -> Result<Answer, Failure> {
        let request = self.new_request(session);
        let answered = request.send(order)?.await;
        request.settle();
        Ok(answered?.0)
    }

    /// Ends a link over which the worker has answered with the wrong kind of thing.
    pub(super) fn wrong_answer(&self) -> Failure {
        let why = "the worker gave an answer to another question";
        self.close(why);
        Failure::Lost(why.to_owned())
    }

    fn lost(&self) -> Failure {
        Failure::Lost(self.why_lost.get().map_or("it is closed", String::as_str).to_owned())
    }

    fn take_in(self: &Arc<Self>, message: ToHost, bytes: usize) {
        match message {
            ToHost::Reply { id, answer, news } => {
                self.take_in_news(news, bytes);
                let waiting = lock(&self.waiting).as_mut().and_then(|all| all.remove(&id));
                if let Some(waiting) = waiting {
                    let reply = answer.map(|answer| (answer, bytes)).map_err(|it| it.into_error());
                    // Its caller may have just given up.
                    let _ = waiting.send(reply);
                }
            }
            ToHost::News(news) => self.take_in_news(news, bytes),
            ToHost::Progress { ticket, progress } => self.calls.progress(ticket, progress),
            ToHost::Probe => drop(self.tell(0, 0, Order::Probed)),
            ToHost::RenewTimeout { ticket, ceiling } => self.calls.renew_timeout(ticket, ceiling),
            ToHost::Request { id, ticket, request } => {
                self.calls.take_request(self, id, ticket, request, bytes);
            }
            ToHost::Withdraw { id } => self.calls.withdraw(id),
            ToHost::Done { ticket } => self.calls.remove(ticket),
        }
    }

    fn take_in_news(self: &Arc<Self>, all: Vec<News>, bytes: usize) {
        // A message has those of a session and of its conversation, and no more.
        for news in all.into_iter().take(2) {
            let session = lock(&self.sessions).get(&news.session).and_then(Weak::upgrade);
            if let Some(session) = session
                && let Err(fault) = session.take_in(news, bytes, self)
            {
                self.close(fault);
            }
        }
    }
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Connection").field("is_open", &self.is_open()).finish_non_exhaustive()
    }
}

/// The task that reads. However it ends, nobody is left waiting.
struct Reading(Arc<Connection>);

impl Reading {
    async fn until_lost(self, mut receiver: Receiver) {
        loop {
            match receiver.recv().await {
                Ok((message, bytes)) => self.0.take_in(message, bytes),
                Err(lost) => {
                    self.0.why_lost.get_or_init(|| lost.to_string());
                    return;
                }
            }
        }
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        let connection = &self.0;
        connection.close("the host has stopped reading");
        let sessions = std::mem::take(&mut *lock(&connection.sessions));
        for session in sessions.values().filter_map(Weak::upgrade) {
            session.report_lost_jobs();
        }
        connection.calls.clear();
        let waiting = lock(&connection.waiting).take();
        drop(waiting);
        connection.drained.cancel();
    }
}

/// A request's number. Dropping it cancels the request, unless that has been settled.
#[derive(Debug)]
pub(super) struct Request {
    pub(super) connection: Arc<Connection>,
    pub(super) session: u64,
    pub(super) id: u64,
    is_settled: AtomicBool,
}

impl Request {
    /// Sends now. The future gives the answer.
    pub(super) fn send(
        &self,
        order: Order,
    ) -> Result<impl Future<Output = Result<(Answer, usize), Failure>> + Send + use<>, Failure>
    {
        let connection = self.connection.clone();
        let (answer, answered) = oneshot::channel();
        match lock(&connection.waiting).as_mut() {
            Some(waiting) => waiting.insert(self.id, answer),
            None => return Err(Failure::NotSent(connection.lost().why())),
        };
        connection.tell(self.session, self.id, order)?;
        Ok(async move { answered.await.map_err(|_| connection.lost())?.map_err(Failure::Refused) })
    }

    /// Says that the worker has nothing of it left.
    pub(super) fn settle(&self) {
        self.is_settled.store(true, Relaxed);
    }

    pub(super) fn cancel(&self) {
        if !self.is_settled.swap(true, Relaxed) {
            // Without a link, the worker has ended it anyway.
            let _ = self.connection.tell(self.session, self.id, Order::Cancel);
        }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.cancel();
        if let Some(waiting) = lock(&self.connection.waiting).as_mut() {
            waiting.remove(&self.id);
        }
    }
}
