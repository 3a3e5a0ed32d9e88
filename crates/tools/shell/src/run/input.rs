//! The input that both shells take.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::support::first_chars;
use toolyard_core::{Secrets, ToolError};

const DEFAULT_TIMEOUT_MS: u64 = 120_000;
pub(crate) const MAX_TIMEOUT_MS: u64 = 600_000;
const MAX_COMMAND_BYTES: usize = 1 << 20;
const MAX_LABEL_CHARS: usize = 80;

/// A command to run.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShellInput {
    /// The command to run.
    pub(crate) command: String,
    /// Milliseconds until it is ended. Default 120000.
    #[schemars(range(min = 1, max = MAX_TIMEOUT_MS))]
    timeout: Option<u64>,
    /// What it does, in a few plain words, for the user.
    pub(crate) description: Option<String>,
    /// Start it as a job, with no time limit, and return at once.
    run_in_background: Option<bool>,
    /// Run it outside the sandbox. The user must approve.
    #[serde(rename = "dangerouslyDisableSandbox")]
    dangerously_disable_sandbox: Option<bool>,
    #[serde(skip)]
    pub(crate) author: Author,
}

/// Who wrote a command line.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Author {
    /// The line continues the model's work in its shell, from the directory where that was left.
    #[default]
    Model,
    /// A tool wrote it, for [`Bash::declare`](crate::Bash::declare). The line starts in the
    /// session's directory and never moves the model's shell. The tool sets the time limit and
    /// judges the exit code.
    Tool,
}

impl ShellInput {
    /// A command that another tool was given.
    pub(crate) fn plain(command: &str, description: Option<String>) -> Self {
        Self {
            command: command.to_owned(),
            timeout: None,
            description,
            run_in_background: None,
            dangerously_disable_sandbox: None,
            author: Author::Model,
        }
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout.unwrap_or(DEFAULT_TIMEOUT_MS).min(MAX_TIMEOUT_MS))
    }

    /// When the runner ends the command. A tool's line ends with that tool's call instead.
    pub(crate) fn time_limit(&self) -> Option<Duration> {
        match self.author {
            Author::Model => Some(self.timeout()),
            Author::Tool => None,
        }
    }

    pub(crate) fn in_background(&self) -> bool {
        self.run_in_background == Some(true)
    }

    pub(crate) fn asks_to_leave_sandbox(&self) -> bool {
        self.dangerously_disable_sandbox == Some(true)
    }

    /// One short line that names the command in a list of jobs.
    pub(crate) fn label(&self, secrets: &Secrets) -> String {
        let described = self.description.as_ref().filter(|text| !text.trim().is_empty());
        let mut text = described.unwrap_or(&self.command).clone();
        // Before it is cut, or half a secret would pass.
        secrets.mask(&mut text);
        let first_line = text.trim().split('\n').next().unwrap_or_default();
        first_chars(first_line, MAX_LABEL_CHARS).to_owned()
    }

    pub(crate) fn validate(&self) -> Result<(), ToolError> {
        let problem = if self.command.trim().is_empty() {
            "`command` is empty. Give the command to run."
        } else if self.command.contains('\0') {
            "`command` has a NUL character, which no shell can take. Write it as an escape."
        } else if self.command.len() > MAX_COMMAND_BYTES {
            "`command` is over the limit of 1 MiB. Put the text in a file with Write, and use that."
        } else {
            return Ok(());
        };
        Err(ToolError::invalid(problem))
    }
}
