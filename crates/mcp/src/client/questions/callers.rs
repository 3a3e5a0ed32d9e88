//! Which requests a server's question may be for, and which of them wait for its answer.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::RequestId;
use tokio::sync::watch;
use tokio::time::Instant;
use toolyard_core::support::lock;
use toolyard_core::{Cancellation, Context, SessionState};

use crate::client::clock::pause_while;

/// How long a server is taken to go on with a request that has been given up.
const LINGERING: Duration = Duration::from_secs(120);

/// A request that is under way, in all its rounds.
pub(in crate::client) struct Caller {
    pub(super) session: Arc<SessionState>,
    /// `None` if it is for a prompt, which is no call.
    pub(in crate::client) cx: Option<Context>,
    /// The id that the present round has on the wire, until that is answered.
    request_id: Mutex<Option<RequestId>>,
    pub(super) ended: Cancellation,
    has_been_told: AtomicBool,
}

impl Caller {
    pub(in crate::client) fn sent_as(&self, id: &RequestId) {
        *lock(&self.request_id) = Some(id.clone());
    }

    pub(in crate::client) fn got_answer(&self) {
        *lock(&self.request_id) = None;
    }

    /// Gives the model a notice, unless it has had one about this request.
    pub(super) fn tell_once(&self, notice: String) {
        if !self.has_been_told.swap(true, SeqCst) {
            self.session.inbox.push(notice);
        }
    }
}

/// One server's requests and open questions.
#[derive(Default)]
pub(in crate::client) struct Callers {
    under_way: Mutex<Vec<Arc<Caller>>>,
    /// When each conversation last gave a request up, by its id.
    given_up: Mutex<HashMap<String, Instant>>,
    open: watch::Sender<Vec<Arc<Holds>>>,
}

/// Whom an open question keeps waiting.
pub(super) enum Holds {
    One(Arc<Caller>),
    /// A server that has one thread answers nobody until it has its own answer.
    Everybody,
}

impl Callers {
    /// Counts a request as under way until the returned value is dropped.
    pub(in crate::client) fn begin(
        &self,
        session: &Arc<SessionState>,
        cx: Option<&Context>,
    ) -> UnderWay<'_> {
        let caller = Arc::new(Caller {
            session: session.clone(),
            cx: cx.cloned(),
            request_id: Mutex::default(),
            ended: Cancellation::new(),
            has_been_told: AtomicBool::new(false),
        });
        lock(&self.under_way).push(caller.clone());
        UnderWay { callers: self, caller }
    }

    pub(super) fn with_id(&self, id: &RequestId) -> Option<Arc<Caller>> {
        let under_way = lock(&self.under_way);
        under_way.iter().find(|caller| lock(&caller.request_id).as_ref() == Some(id)).cloned()
    }

    /// Oldest first.
    pub(super) fn all(&self) -> Vec<Arc<Caller>> {
        lock(&self.under_way).clone()
    }

    /// Whether the server may still be at work on a request that another conversation has given up.
    pub(super) fn may_work_for_another_than(&self, session_id: &str) -> bool {
        lock(&self.given_up).iter().any(|(id, when)| id != session_id && when.elapsed() < LINGERING)
    }

    /// Counts a question as open until the returned value is dropped.
    pub(super) fn open_question(&self, holds: Holds) -> OpenQuestion {
        let holds = Arc::new(holds);
        self.open.send_modify(|open| open.push(holds.clone()));
        OpenQuestion { open: self.open.clone(), holds }
    }

    /// Returns once `limit` has passed with no question open.
    pub(in crate::client) async fn unasked_for(&self, limit: Duration) {
        let mut open = self.open.subscribe();
        loop {
            // This cannot fail, because `self` holds the sender.
            let _ = open.wait_for(Vec::is_empty).await;
            if tokio::time::timeout(limit, open.changed()).await.is_err() {
                return;
            }
        }
    }
}

pub(in crate::client) struct UnderWay<'a> {
    callers: &'a Callers,
    pub(in crate::client) caller: Arc<Caller>,
}

impl UnderWay<'_> {
    /// Keeps the call's clock still whenever a question keeps it waiting.
    pub(in crate::client) async fn mind_clock(&self) -> Infallible {
        let Some(cx) = &self.caller.cx else { return std::future::pending().await };
        let is_held = |open: &Vec<Arc<Holds>>| {
            open.iter().any(|holds| match &**holds {
                Holds::One(caller) => Arc::ptr_eq(caller, &self.caller),
                Holds::Everybody => true,
            })
        };
        pause_while(cx, &self.callers.open, is_held).await
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        if lock(&self.caller.request_id).is_some() {
            let mut given_up = lock(&self.callers.given_up);
            given_up.retain(|_, when| when.elapsed() < LINGERING);
            given_up.insert(self.caller.session.id.clone(), Instant::now());
        }
        lock(&self.callers.under_way).retain(|other| !Arc::ptr_eq(other, &self.caller));
        self.caller.ended.cancel();
    }
}

pub(super) struct OpenQuestion {
    open: watch::Sender<Vec<Arc<Holds>>>,
    holds: Arc<Holds>,
}

impl Drop for OpenQuestion {
    fn drop(&mut self) {
        self.open.send_modify(|open| open.retain(|other| !Arc::ptr_eq(other, &self.holds)));
    }
}
