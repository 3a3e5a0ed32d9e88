//! Runs the tool, within its time.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::Instant;
use toolyard_core::host::Output;
use toolyard_core::{FailureKind, ToolError};

use super::call::crashed;
use super::review::Review;
use super::validate::Checked;
use crate::{Cascade, EventKind};

/// How long a tool that stops by itself gets to do so.
const GRACE: Duration = Duration::from_secs(10);

/// A call that has run.
pub(super) struct Ran {
    pub(super) review: Review,
    pub(super) output: Result<Output, ToolError>,
    pub(super) duration: Duration,
}

pub(super) async fn execute(Checked { parsed, review, .. }: Checked) -> Ran {
    let call = review.call();
    let started = Instant::now();
    call.running.store(true, Relaxed);
    let own_limit = std::panic::catch_unwind(AssertUnwindSafe(|| parsed.timeout()));
    let limit = own_limit.ok().flatten().unwrap_or(call.turn.session.runtime.limits.timeout);
    call.emit(|| EventKind::Started { rendered: review.rendered() });

    let output = {
        let tool = AssertUnwindSafe(parsed.call(review.context())).catch_unwind();
        let mut tool =
            pin!(tool.map(|ended| ended.unwrap_or_else(|p| Err(crashed("in the tool", &*p)))));
        let cancelled = || call.turn.cut_short("was stopped before it finished");
        tokio::select! {
            biased;
            output = &mut tool => match call.cancellation.is_cancelled() {
                true => output.map_err(|own| explain(cancelled(), &own)),
                false => output,
            },
            () = call.cancellation.cancelled() => wind_down(&review, tool, cancelled()).await,
            () = async { call.clock().elapse(limit).await } => {
                call.cancellation.cancel();
                wind_down(&review, tool, timed_out(limit)).await
            }
        }
    };
    call.running.store(false, Relaxed);
    if output.as_ref().is_err_and(|error| cascades(&review, error)) {
        call.turn.cancel_siblings_of(&call.request);
    }
    Ran { review, output, duration: started.elapsed() }
}

/// Lets a tool that watches its signal return. If it finished after all, that is its result.
async fn wind_down(
    review: &Review,
    tool: impl Future<Output = Result<Output, ToolError>>,
    why: ToolError,
) -> Result<Output, ToolError> {
    if !review.view.tool.stops_when_cancelled() {
        return Err(why);
    }
    match tokio::time::timeout(GRACE, tool).await {
        Ok(output) => output.map_err(|own| explain(why, &own)),
        Err(_) => Err(why),
    }
}

/// Why the call was stopped, followed by whatever the tool had to show.
fn explain(why: ToolError, own: &ToolError) -> ToolError {
    if own.message() == ToolError::cancelled().message() {
        return why;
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

fn cascades(review: &Review, error: &ToolError) -> bool {
    review.prepared.failure_cancels_siblings
        && matches!(error.kind(), FailureKind::Failed | FailureKind::TimedOut)
        && match review.call().turn.cascade {
            Cascade::Declared => true,
            Cascade::OnlyChanges => !review.prepared.read_only,
            Cascade::Off => false,
        }
}
