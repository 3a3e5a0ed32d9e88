//! The seven stages that turn one call into one result.
//!
//! ```text
//!    Call
//!     │   admission     waits for the call's turn, and for room to run
//!     ├─ 1 extract      finds the tool in the session's pool
//!     ├─ 2 validate     the schema, then the tool's own checks ──► CheckedCall ◄─┐
//!     ├─ 3 pre_hooks    allow, ask, deny, postpone, or change the input ─────────┤
//!     ├─ 4 permission   rules and mode; then classifier, hooks or a person ──────┘
//!     │   admission     lets the next call in
//!     ├─ 5 execute      the tool runs, within its time ──► Ran
//!     ├─ 6 post_hooks   may replace the output
//!     └─ 7 map          lists changed files, masks secrets, bounds the size ──► Finished
//! ```
//!
//! A call that leaves stages 1 to 4 with an [`Exit`] goes straight to stage 7. This file puts the
//! stages in order. [`admission`] holds all the scheduling that is done for one call.
//!
//! Futures that few calls reach are boxed. A future has room for all that it may await, so they
//! would otherwise be allocated and copied for every call. Stages 1 to 4 and stage 5 are boxed too:
//! allocators are much quicker with pieces of under a kilobyte.

mod admission;
mod ahead;
pub(crate) mod execute;
mod extract;
pub(crate) mod lost_worktree;
pub(crate) mod map;
pub(crate) mod permission;
pub(crate) mod post_hooks;
mod pre_hooks;
mod stored_files;
pub(crate) mod validate;

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use serde_json::Value;
use toolyard_core::support::lock;
use toolyard_core::{ToolError, Verdict};
use toolyard_registry::Entry;
use tracing::Instrument;

use self::admission::Admission;
use self::execute::Ran;
use self::map::bound::Finished;
use self::permission::{EarlierAnswer, HooksSay, Permit};
use crate::call::checked::{CheckedCall, Reentry};
use crate::call::exit::{Exit, crashed, skipped};
use crate::call::record;
use crate::call::state::Call;
use crate::state::slots::InTheDoor;
use crate::state::touched::TouchedPaths;

/// How often approvers and hooks may pass a changed input back and forth.
const MAX_REWRITES: usize = 8;

/// Takes a call through every stage. Whatever goes wrong, it ends with a result.
pub(crate) async fn run(
    call: Arc<Call>,
    door: Option<InTheDoor>,
    reentry: &'static dyn Reentry,
) -> Finished {
    let span = span_for(&call);
    let all_stages = pin!(async {
        // It holds the call's place until the result is ready.
        let mut admission = Admission::new(&call, door);
        let ran = {
            let stages = pin!(approve_and_execute(&call, &mut admission, reentry));
            // The stages catch a panic while they poll a tool or a hook. This catches one that
            // happens while they drop it.
            AssertUnwindSafe(stages).catch_unwind().await.unwrap_or_else(|panic| {
                call.running.store(false, Relaxed);
                Err(crashed("while it was being stopped", &*panic).into())
            })
        };
        if let Err(Exit::Postponed(_)) = ran {
            admission.hold_back_later_calls();
        }
        admission.let_next_call_in();
        map::run(&call, ran).await
    });
    let finished = all_stages.instrument(span.clone()).await;
    if let Some(failure) = &finished.result.failure {
        span.record("error.type", failure.kind.as_str());
    }
    finished
}

/// Stages 1 to 6.
async fn approve_and_execute(
    call: &Arc<Call>,
    admission: &mut Admission<'_>,
    reentry: &'static dyn Reentry,
) -> Result<Ran, Exit> {
    let approving = AssertUnwindSafe(Box::pin(approve(call, admission, reentry))).catch_unwind();
    let approving = async {
        match &call.turn.options.overtaken {
            Some(overtaken) => Box::pin(overtaken.run(approving)).await,
            None => Some(approving.await),
        }
    };
    let checked = match call.cancellation.run(approving).await {
        Some(Some(Ok(approved))) => approved?,
        Some(Some(Err(panic))) => return Err(crashed("before the tool ran", &*panic).into()),
        Some(None) => return Err(skipped().into()),
        None => return Err(call.turn.signals.cut_short("did not run").into()),
    };
    call.check_wanted()?;
    admission.let_next_call_in();

    TouchedPaths::record(&call.session().state, &checked.prepared.accesses);
    let hold = post_hooks::expect_hooks(&checked);
    let mut ran = Box::pin(execute::run(checked)).await;
    post_hooks::run(&mut ran, hold).await;
    if call.session().far.is_some() && !lock(&call.files).is_empty() {
        Box::pin(stored_files::run(&mut ran)).await;
    }
    Ok(ran)
}

/// Stages 1 to 4. Whenever a hook or an approver changes the input, it is validated again.
async fn approve(
    call: &Arc<Call>,
    admission: &mut Admission<'_>,
    reentry: &'static dyn Reentry,
) -> Result<CheckedCall, Exit> {
    admission.enter().await?;
    let entry = extract::run(call).await?;
    let input = validate::after_wrappers(call, &entry, reentry)?;
    let is_remote = call.session().far.is_some();
    if is_remote && entry.tool().hints().read_only {
        ahead::prepare_neighbours(call);
    }
    let mut checked = validate_in_place(call, admission, &entry, &input, reentry).await?;
    if is_remote && checked.prepared.concurrency_safe {
        ahead::prepare_neighbours(call);
    }
    // The calls that it had to wait for have finished, and its hooks have not begun.
    call.began();
    let mut reason_to_ask = None;
    if entry.tool().changes_input() {
        reason_to_ask = Box::pin(judge_sent_input(call, &entry, reentry)).await?;
    }

    let mut earlier = call.late_answer.as_deref().map(EarlierAnswer::WhileSuspended);
    for _ in 0..MAX_REWRITES {
        let mut hooks = HooksSay::default();
        if call.session().has_hooks() {
            let hearing = hear_hooks(&mut checked, &mut earlier, admission, &entry, reentry);
            hooks = Box::pin(hearing).await?;
        }
        if let Some(reason) = &reason_to_ask {
            checked.require_person(reason);
        }
        match permission::run(&checked, &hooks, earlier).await? {
            Permit::Granted => return Ok(checked),
            Permit::ForOtherInput(input, approval) => {
                let again = Box::pin(validate_in_place(call, admission, &entry, &input, reentry));
                checked = again.await?;
                earlier = Some(EarlierAnswer::WroteThisInput(approval));
            }
        }
    }
    Err(Exit::Refused(ToolError::denied(
        "Permission denied: hooks and approvers kept changing this call's input. Tell the user.",
    )))
}

/// Stage 3. If a hook changes the input, `checked` becomes the call with the new one.
async fn hear_hooks(
    checked: &mut CheckedCall,
    earlier: &mut Option<EarlierAnswer<'_>>,
    admission: &mut Admission<'_>,
    entry: &Entry,
    reentry: &'static dyn Reentry,
) -> Result<HooksSay, Exit> {
    let mut hooks = pre_hooks::run(checked).await?;
    if let Some(input) = hooks.input.take() {
        let again = validate_in_place(checked.call(), admission, entry, &input, reentry).await;
        *checked = again.map_err(pre_hooks::blame_for_input)?;
        pre_hooks::recheck_changed_input(checked, &mut hooks).await;
        // An approver who wrote an input has not approved the hook's version of it.
        if let Some(EarlierAnswer::WroteThisInput(_)) = earlier {
            *earlier = None;
        }
    }
    Ok(HooksSay { opinion: hooks.opinion, defer: hooks.defer })
}

/// Fails if a deny rule matches the input before wrappers changed it. If an ask rule does, returns
/// its reason.
async fn judge_sent_input(
    call: &Arc<Call>,
    entry: &Entry,
    reentry: &'static dyn Reentry,
) -> Result<Option<String>, ToolError> {
    match validate::rule_against_sent_input(call, entry, reentry).await? {
        Some((as_sent, decision)) if decision.verdict == Verdict::Deny => {
            Err(record::denial(&as_sent, &decision).await)
        }
        Some((_, decision)) => Ok(Some(decision.reason)),
        None => Ok(None),
    }
}

/// Stage 2, and the wait for as much room as the call turns out to need.
///
/// Only preparing a call shows whether it is concurrency-safe. If it is not, it is prepared again
/// when the calls before it have finished, so that it sees what they did. So is a call that could
/// not be prepared, since those calls may be about to remove the cause.
async fn validate_in_place(
    call: &Arc<Call>,
    admission: &mut Admission<'_>,
    entry: &Entry,
    input: &Value,
    reentry: &'static dyn Reentry,
) -> Result<CheckedCall, Exit> {
    let mut checked = validate::run(call, entry.tool(), entry.check_input(input)?, reentry).await;
    let is_safe = checked.as_ref().is_ok_and(|checked| checked.prepared.concurrency_safe);
    if !is_safe {
        let had_to_wait = admission.wait_until_alone().await?;
        if had_to_wait {
            let again = validate::run(call, entry.tool(), entry.check_input(input)?, reentry);
            checked = Box::pin(again).await;
        }
    }
    let checked = checked?;
    admission.settle(&checked)?;
    Ok(checked)
}

/// A span with the fields that OpenTelemetry asks for on a tool call.
fn span_for(call: &Call) -> tracing::Span {
    let session = &call.session().state;
    tracing::info_span!(
        "execute_tool",
        otel.name = format_args!("execute_tool {}", call.request.name),
        otel.kind = "internal",
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = call.request.name,
        gen_ai.tool.call.id = call.request.id,
        gen_ai.tool.type = "function",
        gen_ai.conversation.id = session.id,
        gen_ai.agent.name = session.agent.as_ref().map(|agent| &agent.name),
        error.type = tracing::field::Empty,
    )
}
