//! The PowerShell tool.

mod access;
mod commands;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use toolyard_core::host::Need;
use toolyard_core::{
    Access, Context, Opinion, Prepared, Reply, SessionState, Tool, ToolError, async_trait,
};

use crate::run::{Environment, Influence, Launch, Plan, Runner, ShellInput, Site, Syntax};
use crate::{ShellOutput, ShellSandbox, find_program};

/// Runs a command in PowerShell. It is in the pool only where PowerShell has been found.
///
/// No command counts as read-only, and `Read(…)` and `Edit(…)` rules reach one only through the
/// [sandbox](Self::sandbox). A `PowerShell(…)` allow rule with a wildcard covers only a single
/// command with literal arguments.
#[derive(Debug, Clone)]
#[must_use]
pub struct PowerShell {
    runner: Runner,
    program: Option<PathBuf>,
}

impl Default for PowerShell {
    fn default() -> Self {
        Self::new()
    }
}

impl PowerShell {
    /// Uses the `pwsh` on this process's `PATH`, or else Windows PowerShell, with jobs and without
    /// a sandbox.
    pub fn new() -> Self {
        let built_in = || cfg!(windows).then(|| find_program("powershell")).flatten();
        Self { runner: Runner::new("PowerShell"), program: find_program("pwsh").or_else(built_in) }
    }

    /// Sets the path of the shell.
    pub fn program(mut self, path: impl Into<PathBuf>) -> Self {
        self.program = Some(path.into());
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
}

impl Syntax for PowerShell {
    /// The command travels on stdin, where no quoting rule or length limit can touch it.
    fn launch(&self, command: &str, report: Option<&Path>, _: bool) -> Result<Launch, ToolError> {
        let program = self.program.clone().ok_or_else(|| {
            ToolError::failed("The command was not run: PowerShell is not installed. Use Bash.")
        })?;
        let args =
            ["-NoLogo", "-NoProfile", "-NonInteractive", "-Command", include_str!("wrapper.ps1")];
        let stdin = format!("{}\0{command}", report.unwrap_or(Path::new("")).display());
        Ok(Launch { program, args: args.map(Into::into).into(), stdin: Some(stdin.into()) })
    }
}

#[async_trait]
impl Tool for PowerShell {
    type Input = ShellInput;
    type Output = ShellOutput;

    fn name(&self) -> &str {
        self.runner.name
    }

    fn is_enabled(&self, _: &SessionState) -> bool {
        self.program.is_some()
    }

    fn need(&self) -> Option<Need> {
        Some(Need::Files)
    }

    fn has_sandbox(&self) -> bool {
        self.runner.sandbox.is_on()
    }

    fn description(&self) -> String {
        self.runner.description(include_str!("description.md"))
    }

    async fn prepare(&self, input: &ShellInput, cx: &Context) -> Result<Prepared, ToolError> {
        let runner = self.runner.clone();
        let declare = move |input: &ShellInput, directory: PathBuf, cx: &Context| {
            let mut runs = [access::run_access(&input.command)];
            let environment = Environment::new(cx, &directory);
            let mut influence = Influence::new(&runs, &directory, environment, &runner.sandbox, cx);
            influence.review(&mut runs[0], &access::programs(&input.command), &|_, _| false);
            let (mut plan, warnings) =
                influence.plan(&runner, &mut runs, input.asks_to_leave_sandbox(), cx)?;
            adapt_environment(&mut plan.site, cx);
            let mut prepared = plan.into_prepared(runs.map(Access::Run).into());
            prepared.warnings.extend(warnings);
            Ok(prepared)
        };
        self.runner.prepare(input, cx, true, declare).await
    }

    async fn call(&self, input: ShellInput, cx: Context) -> Result<Reply<ShellOutput>, ToolError> {
        self.runner.call(self, &input, Plan::approved(&cx)?, &cx).await
    }

    async fn check_permissions(&self, _: &ShellInput, cx: &Context) -> Opinion {
        cx.payload().map_or(Opinion::none(), Plan::opinion)
    }

    fn render_call(&self, input: &ShellInput) -> Option<String> {
        Some(self.runner.render(input))
    }

    fn render_result(&self, output: &ShellOutput) -> Option<String> {
        Some(output.summary())
    }

    fn timeout(&self, input: &ShellInput) -> Option<Duration> {
        Some(Runner::timeout(input))
    }

    fn input_schema(&self) -> Value {
        self.runner.input_schema()
    }

    fn stops_when_cancelled(&self) -> bool {
        true
    }
}

fn adapt_environment(site: &mut Site, cx: &Context) {
    site.environment.set("POWERSHELL_TELEMETRY_OPTOUT", "1");
    if site.enclosure.is_none() {
        return;
    }
    // PowerShell does not start unless it can make its folders, and home is read-only here. The
    // user's modules stay within reach.
    let data = site.environment.get("XDG_DATA_HOME").map(PathBuf::from);
    let data = data.or_else(|| Some(site.home()?.join(".local/share")));
    if let (Some(data), None) = (data, site.environment.get("PSModulePath")) {
        site.environment.set("PSModulePath", data.join("powershell/Modules"));
    }
    for name in ["XDG_CACHE_HOME", "XDG_DATA_HOME"] {
        site.environment.set(
            name,
            cx.session().state_dir.path().join(toolyard_core::StateDir::COMMANDS_TMPDIR),
        );
    }
}
