//! What a confined command leaves running when its shell exits, such as `server &` or a daemon.
//!
//! No later command can signal those processes, since each sandbox sees only its own. So they go on as a job, which can
//! be stopped.

use toolyard_core::{Cancellation, Context, Job, JobEnd, JobSpec, ToolError};
use toolyard_process::Event;

use super::capture::Capture;
use super::join;
use super::launch::Running;
use super::store::Store;

/// Feeds `capture` until the last of them has ended, or until `stop`.
pub(super) async fn watch(running: &mut Running, capture: &mut Capture, stop: &Cancellation) {
    while let Some(Some(event)) = stop.run(running.child.next()).await {
        if let Event::Stdout { bytes, .. } = event {
            capture.push(&bytes).await;
        }
    }
}

/// Returns what to tell the model. If there can be no job, the processes are ended.
pub(super) async fn keep_as_job(
    running: Running,
    mut spec: JobSpec,
    cx: &Context,
) -> Result<String, ToolError> {
    let store = Store::for_job(cx).await?;
    let file = store.path().to_owned();
    spec.output_file = Some(file.clone());
    let mut capture = Capture::for_job(store, cx);
    let work = |mut running: Running, job: Job| async move {
        capture.attach_to(&job);
        watch(&mut running, &mut capture, job.cancellation()).await;
        let loss = capture.finish().await.loss;
        running.take_sandbox_down().await;
        running.stop().await;
        JobEnd::new(true, join("What the command had left running has ended", loss.as_slice()))
    };
    let (job, ()) = crate::jobs::start(spec, cx, async { Ok((running, ())) }, work).await?;
    let note = include_str!("left_running.md").trim_end();
    Ok(note.replace("{id}", job.id()).replace("{file}", &file.to_string_lossy()))
}
