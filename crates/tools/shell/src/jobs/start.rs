//! Starting a process as a job.

use toolyard_core::{Context, Job, JobEnd, JobSpec, ToolError};

/// Registers the job first, so that a command that the table refuses never starts. Of the two
/// values that `begin` returns, the first goes to `work` and the second to the caller.
pub(crate) async fn start<Kept, Told, Work>(
    spec: JobSpec,
    cx: &Context,
    begin: impl Future<Output = Result<(Kept, Told), ToolError>> + Send + 'static,
    work: impl FnOnce(Kept, Job) -> Work + Send + 'static,
) -> Result<(Job, Told), ToolError>
where
    Kept: Send,
    Told: Send + 'static,
    Work: Future<Output = JobEnd> + Send,
{
    if toolyard_process::is_short_of_descriptors() {
        return Err(ToolError::failed(
            "No more can run in the background, since this program is near its limit of open files. \
             Stop a job with TaskStop, end what earlier commands left running, or run the command \
             in the foreground.",
        ));
    }
    let (tell, told) = tokio::sync::oneshot::channel();
    let job = cx.session().jobs.start(spec, |job| async move {
        let (kept, value) = match begin.await {
            Ok(begun) => begun,
            Err(error) => {
                let end = JobEnd::new(false, error.message());
                drop(tell.send(Err(error)));
                return end;
            }
        };
        // The call has been dropped, so nobody would know of the job.
        if tell.send(Ok(value)).is_err() {
            job.cancellation().cancel();
        }
        work(kept, job).await
    })?;
    Ok((job, told.await.map_err(|_| ToolError::cancelled())??))
}
