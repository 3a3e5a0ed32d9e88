//! The TerminalCapture tool.

use std::time::Duration;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, sleep, sleep_until};
use toolyard_core::host::Need;
use toolyard_core::{
    Block, Context, FailureKind, Prepared, Reply, Tool, ToolError, ToolHints, async_trait,
};

use super::screen::SCROLLBACK_ROWS;
use super::table;
use super::view::TerminalOutput;
use crate::run::MAX_TIMEOUT_MS;

const DEFAULT_WAIT_MS: u64 = 10_000;
const BETWEEN_LOOKS: Duration = Duration::from_millis(25);

/// Shows the screen and scrollback of a [`Terminal`](crate::Terminal). It needs no approval.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct TerminalCapture;

impl TerminalCapture {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

/// A terminal to look at.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TerminalCaptureInput {
    /// The terminal's name.
    name: String,
    /// How many rows from above the screen to include. Default 0.
    #[schemars(range(max = SCROLLBACK_ROWS))]
    scrollback: Option<usize>,
    /// A regular expression to wait for. `^` and `$` match at each line.
    wait_for: Option<String>,
    /// Milliseconds to wait for it. Default 10000.
    #[schemars(range(min = 1, max = MAX_TIMEOUT_MS))]
    timeout: Option<u64>,
}

impl TerminalCaptureInput {
    fn pattern(&self) -> Result<Option<Regex>, ToolError> {
        let compile = |text| RegexBuilder::new(text).multi_line(true).size_limit(1 << 20).build();
        self.wait_for.as_deref().map(compile).transpose().map_err(|error| {
            ToolError::invalid(format!("`wait_for` is not a regular expression: {error}"))
        })
    }

    fn limit(&self) -> Duration {
        Duration::from_millis(self.timeout.unwrap_or(DEFAULT_WAIT_MS).min(MAX_TIMEOUT_MS))
    }
}

#[async_trait]
impl Tool for TerminalCapture {
    type Input = TerminalCaptureInput;
    type Output = TerminalOutput;

    fn name(&self) -> &str {
        "TerminalCapture"
    }

    fn need(&self) -> Option<Need> {
        Some(Need::Files)
    }

    fn description(&self) -> String {
        include_str!("capture.md").trim_end().to_owned()
    }

    fn timeout(&self, input: &TerminalCaptureInput) -> Option<Duration> {
        Some(input.limit() + Duration::from_secs(30))
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads().closed_world()
    }

    fn is_concurrency_safe(&self, _: &TerminalCaptureInput) -> bool {
        true
    }

    async fn prepare(&self, _: &TerminalCaptureInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(
        &self,
        input: TerminalCaptureInput,
        cx: Context,
    ) -> Result<Reply<TerminalOutput>, ToolError> {
        let pattern = input.pattern()?;
        let live = table::find(&input.name, &cx)?;
        let mut drawn = live.device.drawn.subscribe();
        let deadline = Instant::now() + input.limit();
        loop {
            let view = TerminalOutput::of(&input.name, &live, input.scrollback.unwrap_or(0), &cx);
            if pattern.as_ref().is_none_or(|pattern| view.matches(pattern)) {
                return Ok(view.with_advice(&live).await.into());
            }
            if view.ended.is_some() {
                let view = view.with_advice(&live).await.text();
                let text = format!("{view}\nIt ended, and `wait_for` does not match.");
                return Err(ToolError::failed(text));
            }
            if Instant::now() >= deadline {
                let view = view.with_advice(&live).await.text();
                let waited = input.limit().as_millis();
                let text = format!("{view}\n`wait_for` did not match in {waited} ms.");
                return Err(ToolError::new(FailureKind::TimedOut, text));
            }
            tokio::select! {
                _ = drawn.changed() => sleep(BETWEEN_LOOKS).await,
                _ = live.job.wait() => {}
                () = sleep_until(deadline) => {}
            }
        }
    }

    fn to_blocks(&self, view: &TerminalOutput) -> Option<Vec<Block>> {
        Some(vec![Block::text(view.text())])
    }

    fn render_call(&self, input: &TerminalCaptureInput) -> Option<String> {
        Some(format!("TerminalCapture({})", input.name))
    }

    fn render_result(&self, view: &TerminalOutput) -> Option<String> {
        Some(view.text())
    }
}
