//! The Bash tool.

mod accesses;
mod for_tools;
mod lasting;
mod line;
mod paths;
mod plain_sh;
mod sed;
mod shell;

use std::path::PathBuf;
use std::time::Duration;

use line::Line;
use serde_json::Value;
use shell::{Kind, Shell};
use toolyard_bash_analyzer::{Analyzer, Program};
use toolyard_core::host::Need;
use toolyard_core::{Context, Opinion, Prepared, Reply, Tool, ToolError, async_trait};

use crate::run::{Environment, Runner, ShellInput};
use crate::{ShellOutput, ShellSandbox};

/// Runs a command line in bash or zsh.
///
/// Each part of the line is declared with the paths that it is known to touch, so `Bash(…)`,
/// `Read(…)` and `Edit(…)` rules apply, and a line that only reads needs no rule. Only a
/// [sandbox](Self::sandbox) can hold an arbitrary program to path rules.
///
/// ```
/// use serde_json::json;
/// use toolyard_core::ToolCall;
/// use toolyard_dispatch::Runtime;
/// use toolyard_shell::Bash;
///
/// # #[tokio::main] async fn main() -> Result<(), toolyard_core::BoxError> {
/// # let project = tempfile::tempdir()?;
/// let runtime = Runtime::builder().tool(Bash::new()).deny("Bash(rm *)").build()?;
/// let session = runtime.session_builder(project.path()).build()?;
///
/// let calls = [
///     ToolCall::new("1", "Bash", json!({"command": "echo hello"})),
///     ToolCall::new("2", "Bash", json!({"command": "echo hello && rm notes.txt"})),
/// ];
/// let results = session.turn(calls).await.into_results();
/// assert_eq!(results[0].text(), "hello");
/// assert!(results[1].text().contains("denied"));
/// # Ok(()) }
/// ```
///
/// A tool of your own runs a command in the same way with [`declare`](Self::declare) and
/// [`run`](Self::run).
#[derive(Debug, Clone)]
#[must_use]
pub struct Bash {
    runner: Runner,
    shell: Shell,
    analyzer: Analyzer,
}

impl Default for Bash {
    fn default() -> Self {
        Self::new()
    }
}

impl Bash {
    /// Uses the `bash` on this process's `PATH`, with jobs and without a sandbox. Where there is
    /// none, as in many containers, it uses `sh`.
    pub fn new() -> Self {
        let mut shell = Shell::find(Kind::Bash);
        if shell.program.is_none() {
            let sh = Shell::find(Kind::Sh);
            if sh.program.is_some() {
                shell = sh;
            }
        }
        Self { runner: Runner::new("Bash"), shell, analyzer: Analyzer::new() }
    }

    /// Like [`new`](Self::new), but uses `zsh`. Fewer lines can be shown to be read-only there.
    pub fn zsh() -> Self {
        let shell = Shell::find(Kind::Zsh);
        let analyzer = Analyzer::new().shell(toolyard_bash_analyzer::Shell::Zsh);
        Self { runner: Runner::new("Bash"), shell, analyzer }
    }

    /// Sets the path of the shell, or of a wrapper that takes its arguments. That may see other files
    /// than this process does, so it gets every line: a `sed -i` is not carried out in its place.
    pub fn program(mut self, path: impl Into<PathBuf>) -> Self {
        let kind = if self.shell.kind == Kind::Zsh { Kind::Zsh } else { Kind::Bash };
        self.shell = Shell { kind, program: Some(path.into()), is_hosts_choice: true };
        self
    }

    /// Confines commands.
    pub fn sandbox(mut self, sandbox: ShellSandbox) -> Self {
        self.runner.sandbox = sandbox;
        self
    }

    /// Sets whether the model is offered `run_in_background`.
    pub fn background_jobs(mut self, offered: bool) -> Self {
        self.runner.jobs = offered;
        self
    }

    /// Adds a program that needs no rule when it is used as its table describes.
    pub fn read_only_program(mut self, program: Program) -> Self {
        self.analyzer = self.analyzer.program(program);
        self
    }

    /// Whether settings cannot give commands this variable, since it changes how a line is read.
    #[doc(hidden)] // For the facade, which warns of one in settings.
    pub fn withholds_variable(name: &str) -> bool {
        crate::run::withholds_variable(name)
    }

    /// The analyzer for a shell that starts with this environment.
    fn analyzer_in(&self, environment: &Environment) -> Analyzer {
        let names = environment.overlaid().map(|(name, _)| name.to_string_lossy().into_owned());
        self.analyzer.clone().inheriting(names.collect())
    }
}

#[async_trait]
impl Tool for Bash {
    type Input = ShellInput;
    type Output = ShellOutput;

    fn name(&self) -> &str {
        self.runner.name
    }

    fn need(&self) -> Option<Need> {
        Some(Need::Files)
    }

    fn has_sandbox(&self) -> bool {
        self.runner.sandbox.is_on()
    }

    fn description(&self) -> String {
        self.runner
            .description(&include_str!("description.md").replace("{shell}", self.shell.name()))
    }

    fn input_schema(&self) -> Value {
        self.runner.input_schema()
    }

    fn is_enabled(&self, _: &toolyard_core::SessionState) -> bool {
        self.shell.program.is_some()
    }

    fn stops_when_cancelled(&self) -> bool {
        true
    }

    fn timeout(&self, input: &ShellInput) -> Option<Duration> {
        Some(Runner::timeout(input))
    }

    async fn prepare(&self, input: &ShellInput, cx: &Context) -> Result<Prepared, ToolError> {
        Line::declare(self, input, cx).await
    }

    async fn check_permissions(&self, _: &ShellInput, cx: &Context) -> Opinion {
        cx.payload().map_or(Opinion::none(), Line::opinion)
    }

    async fn call(&self, input: ShellInput, cx: Context) -> Result<Reply<ShellOutput>, ToolError> {
        Line::approved(&cx)?.start(&input, &cx).await
    }

    fn render_call(&self, input: &ShellInput) -> Option<String> {
        Some(self.runner.render(input))
    }

    fn render_result(&self, output: &ShellOutput) -> Option<String> {
        Some(output.summary())
    }
}
