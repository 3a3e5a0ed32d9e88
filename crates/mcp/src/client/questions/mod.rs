//! A server's questions for a person.
//!
//! Up to 2025-11-25 a question is a request from the server, made while a call waits. From
//! 2026-07-28 it is in the call's result, and the call is sent again with the answer.

mod callers;
mod elicitor;
pub(super) mod wire;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use rmcp::model::RequestId;
use serde_json::{Value, json};
use tokio::sync::{Mutex, Semaphore};
use toolyard_core::{Mode, Secrets};

use self::callers::Holds;
pub(super) use self::callers::{Caller, Callers};
pub use self::elicitor::{Elicitation, ElicitationAnswer, ElicitationMode, Elicitor};
use super::Shared;
use super::config::Entry;

/// How long a call's clock stands still after the person has agreed to open a URL.
pub(super) const BROWSER_TIME: Duration = Duration::from_secs(600);
const MAX_WAITING: usize = 64;

/// One server's way to the host's person.
pub(super) struct Questions {
    server: String,
    elicitor: Option<Arc<dyn Elicitor>>,
    secrets: Secrets,
    pub(super) callers: Callers,
    places: Semaphore,
    /// Held while a question shows that belongs to no conversation.
    stray_prompt: Mutex<()>,
}

/// What became of a question.
pub(super) struct Answered {
    /// For the server.
    pub(super) result: Value,
    pub(super) by_person: bool,
    /// The person is going on in a browser.
    pub(super) is_in_browser: bool,
}

impl Questions {
    pub(super) fn new(server: &str, entry: &Entry, shared: &Shared) -> Self {
        Self {
            server: server.to_owned(),
            elicitor: shared.elicitor.clone(),
            secrets: entry.secrets.clone(),
            callers: Callers::default(),
            places: Semaphore::new(MAX_WAITING),
            stray_prompt: Mutex::default(),
        }
    }

    pub(super) fn has_somebody_to_ask(&self) -> bool {
        self.elicitor.is_some()
    }

    /// Answers a question that came in a caller's result.
    pub(super) async fn ask_for(&self, caller: &Arc<Caller>, params: &Value) -> Answered {
        self.ask(params, vec![caller.clone()], Some(Holds::One(caller.clone()))).await
    }

    /// Answers a server's request. Only HTTP can say which of our requests it is `related` to.
    pub(super) async fn answer_request(
        &self,
        params: &Value,
        related: Option<&RequestId>,
    ) -> Value {
        if let Some(id) = related {
            // If that request is no caller's, or has been given up, no other caller is meant.
            return match self.callers.with_id(id) {
                Some(caller) => self.ask_for(&caller, params).await.result,
                None => self.ask(params, Vec::new(), None).await.result,
            };
        }
        let callers = self.callers.all();
        let holds = if callers.is_empty() { None } else { Some(Holds::Everybody) };
        self.ask(params, callers, holds).await.result
    }

    /// `callers` are the requests that the question may be for.
    async fn ask(
        &self,
        params: &Value,
        callers: Vec<Arc<Caller>>,
        holds: Option<Holds>,
    ) -> Answered {
        let is_guess = matches!(holds, Some(Holds::Everybody));
        let open = holds.map(|holds| self.callers.open_question(holds));
        let asked = tokio::select! {
            asked = self.ask_person(params, &callers, is_guess) => asked,
            () = all_ended(&callers), if !callers.is_empty() => {
                return Answered::without_person(&ElicitationAnswer::Cancel);
            }
        };
        let answered = asked.unwrap_or_else(|why| self.decline(params, &callers, &why));
        if answered.is_in_browser && open.is_some() {
            tokio::spawn(async move {
                let _still_open = open;
                let _ = tokio::time::timeout(BROWSER_TIME, all_ended(&callers)).await;
            });
        }
        answered
    }

    /// The error says why nobody was asked.
    async fn ask_person(
        &self,
        params: &Value,
        callers: &[Arc<Caller>],
        is_guess: bool,
    ) -> Result<Answered, String> {
        let elicitor = self.elicitor.as_ref().ok_or("there is nobody to ask")?;
        let mode = wire::mode(params)?;
        let never_asks = |caller: &Arc<Caller>| {
            caller.cx.as_ref().is_some_and(|cx| cx.policy().mode() == Mode::DontAsk)
        };
        if !callers.is_empty() && callers.iter().all(never_asks) {
            return Err("the user has turned prompts off".into());
        }
        let _place = self.places.try_acquire().map_err(|_| "too many questions are waiting")?;

        let mut question = self.question(params, mode.clone(), callers);
        if let Some(id) = &question.session_id
            && is_guess
            && self.callers.may_work_for_another_than(id)
        {
            question = Elicitation { session_id: None, call_id: None, agent: None, ..question };
        }
        let has_conversation = question.session_id.is_some();
        // In a block, so that none of the host's code runs before it is this question's turn.
        let asking = AssertUnwindSafe(async { elicitor.ask(question).await }).catch_unwind();
        let answer = if !has_conversation {
            let _one_at_a_time = self.stray_prompt.lock().await;
            asking.await
        } else if let Some(cx) = callers.iter().find_map(|caller| caller.cx.as_ref()) {
            cx.with_person(asking).await
        } else {
            asking.await
        };
        let answer = answer.unwrap_or_else(|_| Err("the elicitor has panicked".into()));
        let answer = answer.map_err(|error| {
            tracing::warn!("a question of MCP server {:?} has no answer: {error}", self.server);
            "the user could not be reached"
        })?;
        let is_in_browser = matches!(answer, ElicitationAnswer::Accept { .. })
            && matches!(mode, ElicitationMode::Url { .. });
        Ok(Answered { result: wire::result(answer, &mode), by_person: true, is_in_browser })
    }

    fn question(
        &self,
        params: &Value,
        mut mode: ElicitationMode,
        callers: &[Arc<Caller>],
    ) -> Elicitation {
        let mask = |text: &mut String| self.mask(text, callers);
        if let ElicitationMode::Form { schema, .. } = &mut mode {
            wire::clean_labels(schema, &mask);
        }
        let call = match callers {
            [only] => only.cx.as_ref(),
            _ => None,
        };
        Elicitation {
            server: self.server.clone(),
            session_id: oldest_if_one_conversation(callers).map(|it| it.session.id.clone()),
            call_id: call.map(|cx| cx.call_id().to_owned()),
            agent: call.and_then(|cx| Some(cx.session().agent.as_ref()?.name.clone())),
            message: wire::shown(params["message"].as_str().unwrap_or_default(), &mask),
            mode,
        }
    }

    /// Also tells the host and the model, since the server will only say that the user has declined.
    fn decline(&self, params: &Value, callers: &[Arc<Caller>], why: &str) -> Answered {
        let declined = format!("MCP server {:?} had a question for the user", self.server);
        let declined = format!("{declined}, which was declined because {why}");
        match wire::mode(params) {
            Ok(ElicitationMode::Url { mut url }) => {
                self.mask(&mut url, callers);
                tracing::warn!("{declined}; it wanted them to open {url}");
            }
            _ => tracing::warn!("{declined}"),
        }
        if let Some(caller) = oldest_if_one_conversation(callers) {
            let advice = "Calling again will not help. Go on without it, and tell the user.";
            caller.tell_once(format!("The {declined}. {advice}"));
        }
        Answered::without_person(&ElicitationAnswer::Decline)
    }

    fn mask(&self, text: &mut String, callers: &[Arc<Caller>]) {
        self.secrets.mask(text);
        for caller in callers {
            caller.session.secrets.mask(text);
        }
    }
}

impl Answered {
    fn without_person(answer: &ElicitationAnswer) -> Self {
        Self { result: json!(answer), by_person: false, is_in_browser: false }
    }
}

/// One conversation's person must not be shown another's question.
fn oldest_if_one_conversation(callers: &[Arc<Caller>]) -> Option<&Caller> {
    let oldest = callers.first()?;
    callers.iter().all(|caller| caller.session.id == oldest.session.id).then_some(oldest)
}

async fn all_ended(callers: &[Arc<Caller>]) {
    for caller in callers {
        caller.ended.cancelled().await;
    }
}
