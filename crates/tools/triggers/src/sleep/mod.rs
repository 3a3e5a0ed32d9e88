//! Waiting.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use toolyard_core::{Context, Prepared, Reply, Tool, ToolError, ToolHints, async_trait};

const LONGEST: Duration = Duration::from_secs(3600);

/// Waits, until the time is up or a notice is in the inbox.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Sleep;

impl Sleep {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

/// The arguments of [`Sleep`].
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SleepInput {
    /// How long to wait at most.
    #[schemars(range(min = 0, max = 3600))]
    seconds: f64,
}

/// How long a [`Sleep`] lasted, and whether a notice ended it.
#[derive(Debug, Serialize)]
pub struct SleepOutput {
    seconds: f64,
    woken: bool,
}

#[async_trait]
impl Tool for Sleep {
    type Input = SleepInput;
    type Output = SleepOutput;

    fn name(&self) -> &str {
        "Sleep"
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    fn timeout(&self, _: &SleepInput) -> Option<Duration> {
        Some(LONGEST * 2)
    }

    // It is not concurrency-safe, since the calls that follow it are meant to wait too.
    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads().closed_world()
    }

    async fn prepare(&self, _: &SleepInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(&self, input: SleepInput, cx: Context) -> Result<Reply<SleepOutput>, ToolError> {
        let wanted = Duration::try_from_secs_f64(input.seconds)?;
        let started = Instant::now();
        let woken = tokio::time::timeout(wanted, cx.session().inbox.wait()).await.is_ok();
        let seconds = (started.elapsed().as_secs_f64() * 10.0).round() / 10.0;
        let text = if woken {
            format!("Woke after {seconds} s, because a notice has arrived.")
        } else {
            format!("Slept for {seconds} s.")
        };
        Ok(Reply::new(SleepOutput { seconds, woken }).with_text(text))
    }

    fn render_call(&self, input: &SleepInput) -> Option<String> {
        Some(format!("Sleep({} s)", input.seconds))
    }
}
