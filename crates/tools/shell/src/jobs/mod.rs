//! The tools that look at and stop background jobs, whichever tool started them.

mod output;
mod start;
mod stop;

use std::path::PathBuf;

pub use output::{TaskOutput, TaskOutputInput};
use serde::{Deserialize, Serialize};
pub(crate) use start::start;
pub use stop::{TaskStop, TaskStopInput};
use toolyard_core::{Context, Job, ToolError};

const MOST_JOBS_LISTED: usize = 10;

/// The data of a [`TaskOutput`] or [`TaskStop`] call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobReport {
    /// The job's id.
    pub task_id: String,
    /// How it stands.
    pub status: JobStatus,
    /// How it ended, such as `Exit code 7`. `None` while it runs.
    pub summary: Option<String>,
    /// Its output so far, with any escape codes; only the two ends if that is long. [`TaskStop`]
    /// leaves it empty.
    pub output: String,
    /// The file with its output.
    pub output_file: Option<PathBuf>,
}

/// How a job stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum JobStatus {
    /// It has not ended.
    Running,
    /// It did what it was for.
    Finished,
    /// It failed or was stopped.
    Failed,
}

impl JobReport {
    fn of(job: &Job) -> Self {
        let end = job.end();
        let status = match &end {
            None => JobStatus::Running,
            Some(end) if end.success => JobStatus::Finished,
            Some(_) => JobStatus::Failed,
        };
        Self {
            task_id: job.id().to_owned(),
            status,
            summary: end.map(|end| end.summary),
            output: String::new(),
            output_file: job.output_file().map(Into::into),
        }
    }
}

fn find(id: &str, cx: &Context) -> Result<Job, ToolError> {
    let jobs = &cx.session().jobs;
    jobs.get(id.trim()).ok_or_else(|| {
        let newest = jobs.list().into_iter().rev().take(MOST_JOBS_LISTED);
        let known: Vec<_> =
            newest.map(|job| format!("{} ({})", job.id(), job.description())).collect();
        ToolError::invalid(if known.is_empty() {
            format!("There is no job {id:?}: this conversation has no background jobs.")
        } else {
            format!("There is no job {id:?}. Use one of these ids: {}.", known.join(", "))
        })
    })
}
