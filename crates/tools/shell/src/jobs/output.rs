use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::support::lock;
use toolyard_core::{Context, Prepared, Reply, Tool, ToolError, ToolHints, async_trait};

use super::{JobReport, JobStatus};
use crate::run::text::{Decoder, END_BYTES, MAX_CHARS, abridge, lossy};
use crate::run::{MAX_TIMEOUT_MS, Plain, Printed};

const DEFAULT_WAIT_MS: u64 = 30_000;
const READING_TIME: Duration = Duration::from_secs(30);

/// Waits for a background job or looks at it, and shows its output.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct TaskOutput;

impl TaskOutput {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

/// A job to look at.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskOutputInput {
    /// The job's id.
    task_id: String,
    /// Whether to wait for the job to end. Default true.
    block: Option<bool>,
    /// The most milliseconds to wait. Default 30000.
    #[schemars(range(max = MAX_TIMEOUT_MS))]
    timeout: Option<u64>,
}

impl TaskOutputInput {
    fn wait(&self) -> Duration {
        let wanted = self.timeout.unwrap_or(DEFAULT_WAIT_MS).min(MAX_TIMEOUT_MS);
        Duration::from_millis(if self.block == Some(false) { 0 } else { wanted })
    }
}

#[async_trait]
impl Tool for TaskOutput {
    type Input = TaskOutputInput;
    type Output = JobReport;

    fn name(&self) -> &str {
        "TaskOutput"
    }

    fn description(&self) -> String {
        include_str!("output.md").trim_end().to_owned()
    }

    fn timeout(&self, input: &TaskOutputInput) -> Option<Duration> {
        Some(input.wait() + READING_TIME)
    }

    fn job_field(&self) -> Option<&'static str> {
        Some("task_id")
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads().closed_world()
    }

    fn is_concurrency_safe(&self, _: &TaskOutputInput) -> bool {
        true
    }

    async fn prepare(&self, _: &TaskOutputInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(
        &self,
        input: TaskOutputInput,
        cx: Context,
    ) -> Result<Reply<JobReport>, ToolError> {
        let job = super::find(&input.task_id, &cx)?;
        if !input.wait().is_zero() {
            // The report says whether it ended.
            drop(tokio::time::timeout(input.wait(), job.wait()).await);
        }
        // The status first: the output of a job that has ended is complete.
        let mut report = JobReport::of(&job);
        let heading = format!("Job {} ({}) {}.", job.id(), job.description(), state(report.status));
        let mut parts = vec![heading];
        parts.extend(cx.session().jobs.elsewhere(&job));
        if let Some(printed) = job.attachment::<Mutex<Printed>>() {
            let printed = lock(&printed);
            report.output = printed.raw();
            parts.push(printed.text());
            parts.extend(printed.note());
            // Once the job has ended, its summary says this.
            parts.extend(printed.loss.clone().filter(|_| report.summary.is_none()));
        } else if let Some(file) = report.output_file.clone() {
            let read = move |_: &Context| {
                let unreadable = |error| format!("[{} cannot be read: {error}]", file.display());
                Ok(excerpt(&file).unwrap_or_else(unreadable))
            };
            report.output = cx.blocking(read).await?;
            parts.push(Plain::of(&report.output));
        }
        parts.extend(report.summary.clone());
        let parts = parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty());
        let text = parts.collect::<Vec<_>>().join("\n");
        Ok(Reply::new(report).with_text(text))
    }

    fn render_call(&self, input: &TaskOutputInput) -> Option<String> {
        Some(format!("TaskOutput({})", input.task_id))
    }

    fn render_result(&self, report: &JobReport) -> Option<String> {
        Some(format!("Job {} {}", report.task_id, state(report.status)))
    }
}

fn state(status: JobStatus) -> &'static str {
    match status {
        JobStatus::Running => "is still running",
        JobStatus::Finished => "has finished",
        JobStatus::Failed => "has ended without success",
    }
}

/// All of the file of another tool's job, or its two ends if it is long. It may be growing.
fn excerpt(path: &Path) -> io::Result<String> {
    let mut file = toolyard_disk::open_regular(path)?;
    let length = file.metadata()?.len();
    let mut read = |from: u64, most: usize| {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(from))?;
        (&mut file).take((length - from).min(most as u64)).read_to_end(&mut bytes)?;
        Ok::<_, io::Error>(bytes)
    };
    let start = Decoder::default().push(&read(0, 4 * MAX_CHARS + 4)?);
    if start.chars().count() <= MAX_CHARS {
        return Ok(start);
    }
    let end = lossy(read(length.saturating_sub(END_BYTES as u64), END_BYTES)?);
    Ok(abridge(&start, &end, length, &format!("Read or Grep them in {}", path.display())))
}
