//! The seven stages that turn one call into one result.

mod approval;
pub(crate) mod call;
pub(crate) mod clock;
mod execute;
mod hooks;
mod map;
mod permit;
mod record;
pub(crate) mod review;
pub(crate) mod store;
mod validate;
mod whole;

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use toolyard_core::{Answer, CallResult, FailureKind, ToolError};
use toolyard_registry::Entry;
use tracing::Instrument;

use self::call::Call;
use self::execute::Ran;
use self::permit::{Earlier, Permit};
use self::store::Bounded;
use self::validate::{Checked, Place};
use crate::turn::scheduler::Waiting;
use crate::turn::state::TurnState;
use crate::turn::suspension::{Question, SavedCall};

/// How often approvers and hooks may pass a changed input back and forth.
const MAX_REWRITES: usize = 8;

/// Dropping it lets the turn's next call in.
pub(crate) type Door = oneshot::Sender<()>;

/// What a call leaves for its turn.
#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) result: Bounded,
    pub(crate) notices: Vec<String>,
    /// Set if the call can still run when the turn is resumed.
    pub(crate) waiting: Option<Box<SavedCall>>,
}

impl From<CallResult> for Ended {
    fn from(result: CallResult) -> Self {
        Self { result: result.into(), notices: Vec::new(), waiting: None }
    }
}

/// Why a call did not run.
#[derive(Debug)]
enum Exit {
    Refused(ToolError),
    Deferred(Box<Question>),
    /// It comes after a deferred call.
    HeldBack,
}

impl From<ToolError> for Exit {
    fn from(error: ToolError) -> Self {
        Self::Refused(error)
    }
}

pub(crate) async fn run(turn: &Arc<TurnState>, waiting: Waiting, door: Door) -> Ended {
    let Waiting { call, cancellation, answer } = waiting;
    let call = Call::new(turn.clone(), call, cancellation);
    let span = tracing::info_span!(
        "execute_tool",
        otel.name = format_args!("execute_tool {}", call.request.name),
        otel.kind = "internal",
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = call.request.name,
        gen_ai.tool.call.id = call.request.id,
        gen_ai.tool.type = "function",
        gen_ai.conversation.id = turn.session.state.id,
        gen_ai.agent.name = turn.session.state.agent.as_ref().map(|agent| &agent.name),
        error.type = tracing::field::Empty,
    );
    // These futures are large. Pinned, they are not copied into each wrapper.
    let ended = pin!(async {
        let mut place = Place::default();
        let ran = pin!(stages(&call, &mut place, answer, door));
        // The stages catch what they poll. This is for what they drop.
        let ran = AssertUnwindSafe(ran).catch_unwind().await.unwrap_or_else(|panic| {
            call.running.store(false, Relaxed);
            Err(call::crashed("while it was being stopped", &*panic).into())
        });
        map::finish(&call, ran).await
    });
    let ended = ended.instrument(span.clone()).await;
    if let Some(failure) = &ended.result.result.failure {
        span.record("error.type", failure.kind.as_str());
    }
    ended
}

async fn stages(
    call: &Arc<Call>,
    place: &mut Place,
    answer: Option<Box<(Answer, String)>>,
    door: Door,
) -> Result<Ran, Exit> {
    let approved = call.before_running(Box::pin(async {
        place.enter(call).await?;
        let entry = extract(call).await?;
        let mut checked = validate::validate(call, place, &entry, &call.request.input).await?;
        let mut earlier = answer.map(|given| Earlier::Answered(given.0, given.1));
        for _ in 0..MAX_REWRITES {
            let hooks = hooks::before(place, &mut checked, &mut earlier).await?;
            match permit::permit(&checked.review, &hooks, earlier.take()).await? {
                Permit::Granted => return Ok::<Checked, Exit>(checked),
                Permit::ForOtherInput(input, approver) => {
                    checked = validate::validate(call, place, &entry, &input).await?;
                    earlier = Some(Earlier::Rewritten(approver));
                }
            }
        }
        Err(too_many_rewrites().into())
    }));
    let approved = approved.await?;
    drop(door);
    let mut ran = execute::execute(approved).await;
    hooks::after(&mut ran).await;
    Ok(ran)
}

async fn extract(call: &Call) -> Result<Entry, ToolError> {
    let (pool, name) = (&call.turn.session.pool, &call.request.name);
    // Only the model has to load a deferred tool before it calls it.
    let found = if call.turn.caller.is_some() { pool.get(name) } else { pool.find(name) };
    if let Err(error) = &found
        && error.kind() == FailureKind::Denied
    {
        return Err(Box::pin(record::removed_tool(call, error)).await);
    }
    found
}

fn too_many_rewrites() -> ToolError {
    ToolError::new(
        FailureKind::Denied,
        "Permission denied: hooks and approvers kept changing this call's input. Tell the user.",
    )
}
