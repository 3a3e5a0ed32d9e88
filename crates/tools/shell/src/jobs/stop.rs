use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::{Context, Prepared, Reply, Tool, ToolError, ToolHints, async_trait};

use super::JobReport;

/// Stops a background job.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct TaskStop;

impl TaskStop {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

/// A job to stop.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskStopInput {
    /// The job's id.
    task_id: String,
}

#[async_trait]
impl Tool for TaskStop {
    type Input = TaskStopInput;
    type Output = JobReport;

    fn name(&self) -> &str {
        "TaskStop"
    }

    fn job_field(&self) -> Option<&'static str> {
        Some("task_id")
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().idempotent().closed_world()
    }

    fn description(&self) -> String {
        include_str!("stop.md").trim_end().to_owned()
    }

    async fn prepare(&self, _: &TaskStopInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(&self, input: TaskStopInput, cx: Context) -> Result<Reply<JobReport>, ToolError> {
        let job = super::find(&input.task_id, &cx)?;
        let earlier = job.end();
        // Also for a job that has ended, which may have left processes running.
        job.cancellation().cancel();
        job.wait().await;
        let text = match earlier {
            Some(end) => format!("Job {} had already ended.\n{}", job.id(), end.summary),
            None => format!("Stopped job {} ({}).", job.id(), job.description()),
        };
        Ok(Reply::new(JobReport::of(&job)).with_text(text))
    }

    fn render_call(&self, input: &TaskStopInput) -> Option<String> {
        Some(format!("TaskStop({})", input.task_id))
    }

    fn render_result(&self, report: &JobReport) -> Option<String> {
        Some(format!("Job {} has ended", report.task_id))
    }
}
