//! Finds out whether a server that has left a request unanswered is stuck.
//!
//! A server that does one thing at a time answers no ping while it works, or while it waits for a
//! person. So silence counts only once no request is under way. New requests are held back until
//! the verdict: they have not been sent, so they can still go to the server's replacement.
//!
//! Silence never proves that a server is stuck, and replacing one costs its work and its state. So
//! that is done only for the sake of a request that is being held back.

use std::convert::Infallible;
use std::time::Duration;

use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::connection::Connection;
use super::fault::Fault;

/// The time that a call is taken to have if the server's entry names none: the runtime's default.
const USUAL_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a server that has nothing to do may take over a ping.
const PING_TIME: Duration = Duration::from_secs(5);
const PROD_PAUSE: Duration = Duration::from_secs(3);
const SECOND_PROBE_DELAY: Duration = Duration::from_secs(1);

pub(super) struct Vigil {
    state: watch::Sender<State>,
    timeout: Duration,
}

#[derive(Default, Clone, Copy)]
struct State {
    under_way: usize,
    held_back: usize,
    /// Set while the server is in doubt. Until then it may be at work on a cancelled call.
    excused_until: Option<Instant>,
}

impl Vigil {
    pub(super) fn new(timeout: Option<Duration>) -> Self {
        Self { state: watch::Sender::default(), timeout: timeout.unwrap_or(USUAL_TIMEOUT) }
    }

    /// Counts a request as under way. If it is dropped before it ends, the server is in doubt.
    pub(super) async fn over<T>(&self, request: impl Future<Output = T>) -> T {
        self.state.send_modify(|state| state.under_way += 1);
        let mut under_way = UnderWay { vigil: self, due: Instant::now().checked_add(self.timeout) };
        let result = request.await;
        under_way.due = None;
        result
    }

    pub(super) fn is_idle(&self) -> bool {
        self.state.borrow().under_way == 0
    }

    pub(super) fn doubt(&self) {
        self.state.send_modify(|state| {
            state.excused_until.get_or_insert_with(Instant::now);
        });
    }

    pub(super) fn clear(&self) {
        self.state.send_modify(|state| state.excused_until = None);
    }

    /// Holds a new request back while the server is in doubt.
    pub(super) async fn cleared(&self) {
        let mut states = self.state.subscribe();
        self.state.send_modify(|state| state.held_back += 1);
        let _held = Held(self);
        let _ = states.wait_for(|state| state.excused_until.is_none()).await;
    }

    /// Probes whenever the server is in doubt. Returns `None` if it is stuck, or else what has
    /// ended the connection.
    pub(super) async fn keep(&self, connection: &Connection) -> Option<Fault> {
        let mut states = self.state.subscribe();
        loop {
            let _ = states.wait_for(|state| state.excused_until.is_some()).await;
            let probed = tokio::select! {
                biased;
                probed = probe(connection) => probed,
                () = self.patience() => return None,
            };
            // Even an error or a demand for a token shows that it is alive.
            if let Err(fault @ (Fault::Lost(_) | Fault::Unreached(_))) = probed {
                let _ = states.wait_for(|state| state.under_way == 0).await;
                return Some(fault);
            }
            self.clear();
        }
    }

    /// Writes to a stdio server now and then while a request is under way. A Python server that has
    /// crashed exits only once it has read one more line, and until then its call would wait.
    pub(super) async fn prod(&self, connection: &Connection) -> Infallible {
        let mut states = self.state.subscribe();
        loop {
            let _ = states.wait_for(|state| state.under_way > 0).await;
            // A server that is reading the answer to its own question may take any line for it.
            connection.listener.questions.callers.unasked_for(PROD_PAUSE).await;
            if !self.is_idle() {
                // 2026-07-28 has no ping, but refusing one costs the server least.
                let _ = connection.request("ping", json!({}), None).await;
            }
        }
    }

    /// Ends when the server has had no reason to be silent for [`PING_TIME`], and is needed.
    async fn patience(&self) {
        let mut states = self.state.subscribe();
        let mut idle_since = None;
        loop {
            let state = *states.borrow_and_update();
            if state.under_way > 0 {
                idle_since = None;
                let _ = states.changed().await;
                continue;
            }
            let idle_since = *idle_since.get_or_insert_with(Instant::now);
            let since = idle_since.max(state.excused_until.unwrap_or(idle_since));
            tokio::select! {
                () = sleep_until(since + PING_TIME), if state.held_back > 0 => return,
                _ = states.changed() => {}
            }
        }
    }
}

/// 2026-07-28 has no ping, and some older servers ignore it. Every server answers for its tools.
async fn probe(connection: &Connection) -> Result<(), Fault> {
    let ask = |method| async move { connection.request(method, json!({}), None).await.map(drop) };
    if !connection.info.protocol_version.has_initialize() {
        return ask("tools/list").await;
    }
    let listing = async {
        sleep(SECOND_PROBE_DELAY).await;
        ask("tools/list").await
    };
    tokio::select! {
        answer = ask("ping") => answer,
        answer = listing => answer,
    }
}

struct UnderWay<'a> {
    vigil: &'a Vigil,
    /// When its time is up. `None` once it has ended.
    due: Option<Instant>,
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.vigil.state.send_modify(|state| {
            state.under_way -= 1;
            state.excused_until = state.excused_until.max(self.due);
        });
    }
}

/// Once a second call has been given up over the same silence, the first excuses it no longer.
struct Held<'a>(&'a Vigil);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.state.send_modify(|state| {
            state.held_back -= 1;
            state.excused_until = state.excused_until.min(Some(Instant::now()));
        });
    }
}
