//! Stage 5: runs the tool, within its time.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::Instant;
use toolyard_core::host::{Output, ParsedCall};
use toolyard_core::{FailureKind, ToolError};

use super::lost_worktree;
use crate::call::checked::CheckedCall;
use crate::call::exit::crashed;
use crate::call::watch;
use crate::events::EventKind;
use crate::lasting::LastingCalls;
use crate::stop::Cascade;

/// How long a tool that stops by itself gets to do so.
const GRACE: Duration = Duration::from_secs(10);

/// A call that has run.
pub(crate) struct Ran {
    pub(super) checked: CheckedCall,
    pub(crate) output: Result<Box<Output>, ToolError>,
    pub(super) duration: Duration,
}

pub(crate) async fn run(mut checked: CheckedCall) -> Ran {
    let parsed = checked.parsed.take();
    let call = checked.call();
    let _announced = watch::announce(&checked);
    let window = match watch::before_tool(&checked).await {
        Ok(window) => window,
        Err(error) => return Ran { checked, output: Err(error), duration: Duration::ZERO },
    };
    let started = Instant::now();
    call.running.store(true, Relaxed);
    let session = &call.session().state;
    if call.from_host.is_none() {
        let is_watched = match checked.far_facts() {
            Some(facts) => facts.undoes_commands && watch::needs_watching(&checked.prepared),
            None => window.is_some(),
        };
        LastingCalls::count(checked.tool().name(), &checked.prepared, is_watched, session);
    }
    let output = match parsed {
        Some(parsed) => call.side_work.run_beside(pin!(run_tool(&checked, parsed))).await,
        None => Err(ToolError::failed("This call has already run. Tell the user.")),
    };
    call.running.store(false, Relaxed);
    let duration = started.elapsed();
    if let Some(window) = window {
        Box::pin(window.close_after_tool(session)).await;
    }

    if let Err(error) = &output
        && cancels_siblings(&checked, error)
    {
        call.turn.signals.cancel_siblings_of(&call.request);
    }
    Ran { checked, output, duration }
}

async fn run_tool(
    checked: &CheckedCall,
    parsed: Box<dyn ParsedCall>,
) -> Result<Box<Output>, ToolError> {
    lost_worktree::check(checked).await?;
    let call = checked.call();
    let limit = time_limit(checked, &*parsed);
    call.emit(|| EventKind::Started { rendered: checked.rendered() });

    let mut tool = pin!(async {
        let ended = AssertUnwindSafe(parsed.call(checked.context())).catch_unwind().await;
        ended.unwrap_or_else(|panic| Err(crashed("in the tool", &*panic)))
    });
    let cancelled = || match call.from_host {
        // Only the host knows why.
        Some(_) => ToolError::cancelled(),
        None => call.turn.signals.cut_short("was stopped before it finished"),
    };
    tokio::select! {
        biased;
        output = &mut tool => match output {
            Err(own) if call.cancellation.is_cancelled() => Err(explain(cancelled(), &own)),
            output => output,
        },
        () = call.cancellation.cancelled() => Box::pin(wind_down(checked, tool, cancelled())).await,
        allowed = call.out_of_time(limit) => {
            call.cancellation.cancel();
            Box::pin(wind_down(checked, tool, timed_out(allowed))).await
        }
    }
}

fn time_limit(checked: &CheckedCall, parsed: &dyn ParsedCall) -> Duration {
    let call = checked.call();
    if call.from_host.is_some() {
        // The host keeps the time, since it knows when a person is being asked.
        return Duration::MAX;
    }
    let own_limit = match checked.far_facts() {
        Some(facts) => facts.timeout,
        None => std::panic::catch_unwind(AssertUnwindSafe(|| parsed.timeout())).unwrap_or_default(),
    };
    own_limit.unwrap_or(call.session().runtime.limits.timeout)
}

/// Gives a tool that watches its signal time to return. If it succeeds after all, that stands.
async fn wind_down(
    checked: &CheckedCall,
    tool: impl Future<Output = Result<Box<Output>, ToolError>>,
    why: ToolError,
) -> Result<Box<Output>, ToolError> {
    if !checked.tool().stops_when_cancelled() {
        return Err(why);
    }
    match tokio::time::timeout(GRACE, tool).await {
        Ok(output) => output.map_err(|own| explain(why, &own)),
        Err(_) => Err(why),
    }
}

/// Why the call was stopped, followed by whatever the tool had to show.
fn explain(why: ToolError, own: &ToolError) -> ToolError {
    if own.has_nothing_to_show() {
        return why;
    }
    if why.has_nothing_to_show() {
        return own.clone();
    }
    ToolError::new(why.kind(), format!("{why}\n{own}"))
}

fn timed_out(limit: Duration) -> ToolError {
    let message = format!(
        "This call timed out after {limit:?} and was stopped. Check what it did, then ask for less \
         at a time."
    );
    ToolError::new(FailureKind::TimedOut, message)
}

fn cancels_siblings(checked: &CheckedCall, error: &ToolError) -> bool {
    let has_failed = matches!(error.kind(), FailureKind::Failed | FailureKind::TimedOut);
    let turn_wants_it = match checked.call().turn.cascade {
        Cascade::Declared => true,
        Cascade::OnlyChanges => !checked.prepared.read_only,
        Cascade::Off => false,
    };
    has_failed && turn_wants_it && checked.prepared.failure_cancels_siblings
}
