//! The questions of a far project's MCP servers, on their way to the host's person.
//!
//! A worker cannot ask its host anything. So while such a server has a call, the host keeps a
//! request for its next question open.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use toolyard_core::far::Service;
use toolyard_mcp::{Elicitation, ElicitationAnswer, Elicitor, McpConfig};
use toolyard_remote::Attendant;

use crate::settings::Settings;
use crate::{BoxError, Context, Mode, RuntimeBuilder, SessionBuilder, ToolError, async_trait};

/// The host fetches only a call's questions, so any other is declined after this long.
const HELD_WITHIN: Duration = Duration::from_secs(30);
/// These requests end with their call.
const NO_LIMIT: Duration = Duration::from_secs(365 * 24 * 3_600);
const MAX_IN_A_CALL: usize = 50;
const MAX_BYTES: usize = 1 << 20;

/// Waits for a question that may be this call's.
#[derive(Serialize, Deserialize)]
struct NextQuestion {
    call_id: String,
}

impl Service for NextQuestion {
    const NAME: &'static str = "next_question";
    type Answer = (u64, Elicitation);
}

/// Waits until the server no longer wants the answer. If it is dropped, the question is cancelled.
#[derive(Serialize, Deserialize)]
struct HoldQuestion(u64);

impl Service for HoldQuestion {
    const NAME: &'static str = "hold_question";
    type Answer = ();
}

#[derive(Serialize, Deserialize)]
struct AnswerQuestion(u64, ElicitationAnswer);

impl Service for AnswerQuestion {
    const NAME: &'static str = "answer_question";
    type Answer = ();
}

#[derive(PartialEq)]
enum Stage {
    New,
    Fetched,
    Held,
}

struct Open {
    number: u64,
    question: Elicitation,
    stage: Stage,
    answer: Option<ElicitationAnswer>,
}

/// In a worker: the elicitor, whose questions wait for the host.
#[derive(Clone, Default)]
pub(super) struct Relay {
    open: watch::Sender<Vec<Open>>,
    asked: Arc<AtomicU64>,
}

/// Takes a question off the list when it is dropped.
struct Closing<'a>(&'a Relay, u64);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.open.send_modify(|open| open.retain(|it| it.number != self.1));
    }
}

impl Relay {
    pub(super) fn add_services(&self, builder: RuntimeBuilder) -> RuntimeBuilder {
        let [for_next, for_hold, for_answer] = [self.clone(), self.clone(), self.clone()];
        let builder = builder.service(move |NextQuestion { call_id }, cx: Context| {
            let relay = for_next.clone();
            // A request whose call has ended must not take the next call's question.
            async move {
                let fetched = cx.cancellation().run(relay.fetch(&call_id)).await;
                fetched.flatten().ok_or_else(ToolError::cancelled)
            }
        });
        let builder = builder.service(move |HoldQuestion(number), cx: Context| {
            let relay = for_hold.clone();
            async move {
                let _closing = Closing(&relay, number);
                relay.change(number, |open| open.stage = Stage::Held);
                cx.cancellation().run(relay.until(number, |_| None::<()>)).await;
                Ok(())
            }
        });
        builder.service(move |AnswerQuestion(number, answer), _| {
            for_answer.change(number, |open| open.answer = Some(answer));
            // The host lets go of the question when this returns, so the answer must be out by then.
            let relay = for_answer.clone();
            async move {
                relay.until(number, |_| None::<()>).await;
                Ok(())
            }
        })
    }

    fn change(&self, number: u64, change: impl FnOnce(&mut Open)) {
        self.open.send_modify(|open| {
            if let Some(open) = open.iter_mut().find(|it| it.number == number) {
                change(open);
            }
        });
    }

    async fn fetch(&self, call_id: &str) -> Option<(u64, Elicitation)> {
        let is_for_it = |open: &&mut Open| {
            open.stage == Stage::New
                && open.question.call_id.as_ref().is_none_or(|id| id == call_id)
        };
        let mut changes = self.open.subscribe();
        loop {
            let mut fetched = None;
            self.open.send_if_modified(|open| {
                let Some(next) = open.iter_mut().find(is_for_it) else { return false };
                next.stage = Stage::Fetched;
                fetched = Some((next.number, next.question.clone()));
                true
            });
            if fetched.is_some() {
                return fetched;
            }
            changes.changed().await.ok()?;
        }
    }

    /// Waits until `look` finds something in a question. `None` once the question has gone.
    async fn until<T>(&self, number: u64, look: impl Fn(&Open) -> Option<T>) -> Option<T> {
        let mut changes = self.open.subscribe();
        loop {
            let found = look(changes.borrow_and_update().iter().find(|it| it.number == number)?);
            if found.is_some() {
                return found;
            }
            changes.changed().await.ok()?;
        }
    }
}

#[async_trait]
impl Elicitor for Relay {
    async fn ask(&self, question: Elicitation) -> Result<ElicitationAnswer, BoxError> {
        if question.session_id.is_none() {
            return Err("it belongs to no call".into());
        }
        let number = self.asked.fetch_add(1, Relaxed);
        let waiting = Open { number, question, stage: Stage::New, answer: None };
        self.open.send_modify(|open| open.push(waiting));
        let _closing = Closing(self, number);
        let held = self.until(number, |open| (open.stage == Stage::Held).then_some(()));
        tokio::time::timeout(HELD_WITHIN, held).await.map_err(|_| "the host has not taken it")?;
        let answer = self.until(number, |open| open.answer.clone()).await;
        answer.ok_or_else(|| "the host has given no answer".into())
    }
}

/// On the host: who is asked, and for which servers.
struct Person {
    elicitor: Arc<dyn Elicitor>,
    servers: Vec<String>,
}

impl Settings {
    pub(super) fn elicitor(&self) -> Option<Arc<dyn Elicitor>> {
        self.mcp_client(McpConfig::default()).into_elicitor()
    }

    /// Has a session put the questions of these far servers to the host's elicitor.
    pub(super) fn take_far_questions(
        &self,
        session: SessionBuilder,
        servers: &[String],
    ) -> SessionBuilder {
        let Some(elicitor) = self.elicitor() else { return session };
        // A worker must not ask in the name of a server that the person has set up.
        let hosts = self.mcp_setup.names_so_far();
        let mut servers = servers.to_vec();
        servers.retain(|name| !hosts.contains(name) && !name.contains(char::is_control));
        let person = Arc::new(Person { elicitor, servers });
        session.extension(Attendant::new(move |cx| {
            let person = person.clone();
            // If the link fails, the call says so.
            Box::pin(async move { drop(person.attend(&cx).await) })
        }))
    }
}

impl Person {
    async fn attend(&self, cx: &Context) -> Result<(), ToolError> {
        let Some(workspace) = &cx.session().elsewhere else { return Ok(()) };
        let next = NextQuestion { call_id: cx.call_id().to_owned() };
        for _ in 0..MAX_IN_A_CALL {
            let (number, question) = workspace.ask_within(NO_LIMIT, &next).await?;
            let hold = HoldQuestion(number);
            let answering = async {
                let answer = self.ask(question, cx).await.unwrap_or(ElicitationAnswer::Decline);
                workspace.ask(&AnswerQuestion(number, answer)).await
            };
            tokio::select! {
                biased;
                withdrawn = workspace.ask_within(NO_LIMIT, &hold) => withdrawn?,
                answered = answering => answered?,
            }
        }
        Ok(())
    }

    /// `None` if the question cannot be shown, or the person cannot be reached.
    async fn ask(&self, question: Elicitation, cx: &Context) -> Option<ElicitationAnswer> {
        let session = cx.session();
        let is_too_large = serde_json::to_vec(&question).ok()?.len() > MAX_BYTES;
        let never_asks = cx.policy().mode() == Mode::DontAsk;
        if is_too_large || never_asks || !self.servers.contains(&question.server) {
            return None;
        }
        let mut question = question.cleaned(&session.secrets)?;
        question.session_id = Some(session.id.clone());
        question.call_id = question.call_id.map(|_| cx.call_id().to_owned());
        question.agent = session.agent.as_ref().map(|agent| agent.name.clone());
        let asking = async { self.elicitor.ask(question).await };
        let mut answer = cx.with_person(asking).await.ok()?;
        if let ElicitationAnswer::Accept { content, .. } = &mut answer {
            content.values_mut().for_each(|value| session.secrets.mask_json(value));
        }
        Some(answer)
    }
}
