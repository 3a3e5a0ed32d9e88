//! What every shell shares: planning where a command runs, running it, and reporting on it.

mod capture;
mod directory;
mod ending;
mod environment;
mod execute;
mod input;
mod launch;
mod store;
pub(crate) mod text;
mod typed;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use capture::Capture;
use directory::{Lost, ShellDirectory};
pub(crate) use ending::Ending;
pub(crate) use environment::Environment;
pub use execute::ShellOutput;
pub(crate) use execute::{join, silent_success};
pub(crate) use input::MAX_TIMEOUT_MS;
pub use input::ShellInput;
pub(crate) use launch::{Launch, Running, Site};
use serde_json::Value;
pub(crate) use store::Store;
use toolyard_core::{
    Access, Context, Opinion, Prepared, Reply, RunAccess, Tool, ToolError, build_tool,
};

use crate::ShellSandbox;
use crate::sandbox::Placement;

/// The folder in the session's state that is `$TMPDIR` in the sandbox.
pub(crate) const TEMP_FOLDER: &str = "tmp";
/// Beyond the command's own limit: for starting it, ending it and collecting its output.
const CLEANUP_TIME: Duration = Duration::from_secs(30);

/// What differs between shells when they start.
pub(crate) trait Syntax: Sync {
    /// How to run `command`. With a `report`, the shell writes its last directory to that file,
    /// followed by a newline.
    fn launch(&self, command: &str, report: Option<&Path>) -> Result<Launch, ToolError>;
}

/// The settings and behaviour that the shell tools have in common.
#[derive(Debug, Clone)]
pub(crate) struct Runner {
    pub(crate) name: &'static str,
    pub(crate) sandbox: ShellSandbox,
    pub(crate) jobs: bool,
}

/// What was approved, handed from `prepare` to `call`.
#[derive(Debug, Clone)]
pub(crate) struct Plan {
    pub(crate) site: Site,
    /// The shell may end in another directory.
    pub(crate) may_move: bool,
    pub(crate) read_only: bool,
    pub(crate) exit_one_means: Option<&'static str>,
    pub(crate) leaves_sandbox: bool,
}

impl Runner {
    pub(crate) fn new(name: &'static str) -> Self {
        Self { name, sandbox: ShellSandbox::default(), jobs: true }
    }

    pub(crate) fn description(&self, own: &str) -> String {
        let jobs = self.jobs.then(|| include_str!("jobs.md").to_owned());
        let parts = [Some(own.to_owned()), jobs, self.sandbox.prompt()];
        parts.into_iter().flatten().collect::<Vec<_>>().join("\n").trim_end().to_owned()
    }

    pub(crate) fn input_schema(&self) -> Value {
        // The schema that a tool with this input gets by default.
        let mut schema = build_tool(self.name, |_: ShellInput, _| async { Ok(()) }).input_schema();
        if let (false, Some(Value::Object(fields))) = (self.jobs, schema.get_mut("properties")) {
            fields.retain(|name, _| name != "run_in_background");
        }
        schema
    }

    pub(crate) fn render(&self, input: &ShellInput) -> String {
        let manner = if input.in_background() { " in the background" } else { "" };
        format!("{}({}){manner}", self.name, input.command)
    }

    pub(crate) fn timeout(input: &ShellInput) -> Duration {
        input.timeout() + CLEANUP_TIME
    }

    /// Checks the input and the shell's directory, and has `declare` say what the command will
    /// touch from there. It may block if `needs_disk`.
    pub(crate) async fn prepare(
        &self,
        input: &ShellInput,
        cx: &Context,
        needs_disk: bool,
        declare: impl FnOnce(&ShellInput, PathBuf, &Context) -> Result<Prepared, ToolError>
        + Send
        + 'static,
    ) -> Result<Prepared, ToolError> {
        input.validate()?;
        if input.in_background() && !self.jobs {
            return Err(ToolError::invalid("Jobs are off here. Leave out `run_in_background`."));
        }
        let input = input.clone();
        let finish = move |directory: Result<PathBuf, Lost>, cx: &Context| {
            let mut prepared = match directory {
                Ok(directory) => declare(&input, directory, cx)?,
                // Nothing will run. The reset is left to `call`, since preparing changes nothing.
                Err(lost) => {
                    let mut nothing = Prepared::harmless().with_payload(lost);
                    nothing.read_only = true;
                    nothing
                }
            };
            prepared.description = input.description;
            prepared.failure_cancels_siblings = true;
            Ok(prepared)
        };
        if needs_disk || self.sandbox.may_apply(cx) || ShellDirectory::has_moved(cx) {
            cx.blocking(move |cx| finish(ShellDirectory::current(cx), cx)).await
        } else {
            // If this directory is gone, the shell fails to start and the error names it.
            finish(Ok(cx.cwd().to_owned()), cx)
        }
    }

    /// Decides where a line made of `runs` will run, and marks them accordingly. The plan assumes
    /// the worst of the line. Blocks on the file system.
    pub(crate) fn plan(
        &self,
        runs: &mut [RunAccess],
        asks_to_leave: bool,
        directory: PathBuf,
        cx: &Context,
    ) -> Result<Plan, ToolError> {
        let placement = self.sandbox.place(runs, asks_to_leave, cx)?;
        let leaves_sandbox = matches!(placement, Placement::Leaving);
        let enclosure = match placement {
            Placement::Inside(enclosure) => Some(*enclosure),
            Placement::Outside | Placement::Leaving => None,
        };
        if let Some(enclosure) = &enclosure {
            runs.iter_mut().for_each(|run| enclosure.mark(run));
        }
        let site = Site { environment: Environment::new(cx, &directory), directory, enclosure };
        Ok(Plan { site, may_move: true, read_only: false, exit_one_means: None, leaves_sandbox })
    }

    pub(crate) fn opinion(cx: &Context) -> Opinion {
        match cx.payload::<Plan>() {
            Ok(plan) if plan.leaves_sandbox => Opinion::ask("it asks to run outside the sandbox"),
            _ => Opinion::none(),
        }
    }

    pub(crate) async fn call(
        &self,
        syntax: &impl Syntax,
        input: &ShellInput,
        cx: &Context,
    ) -> Result<Reply<ShellOutput>, ToolError> {
        let plan = Plan::approved(cx)?;
        if cx.cancellation().is_cancelled() {
            Err(ToolError::cancelled())
        } else if input.in_background() {
            self.start_job(syntax, input, plan, cx).await
        } else {
            self.wait_for(syntax, input, plan, cx).await
        }
    }
}

impl Plan {
    /// The plan of the running call, unless the directory for it was lost.
    pub(crate) fn approved(cx: &Context) -> Result<&Self, ToolError> {
        match cx.payload::<Lost>() {
            Ok(lost) => Err(ShellDirectory::reset(lost, cx)),
            Err(_) => cx.payload(),
        }
    }

    /// Declares `accesses`, with the warnings that the plan calls for and the plan as the payload.
    pub(crate) fn into_prepared(self, accesses: Vec<Access>) -> Prepared {
        let mut prepared = Prepared::new(accesses);
        prepared.read_only = self.read_only;
        prepared.concurrency_safe = self.read_only && !self.may_move;
        if self.leaves_sandbox {
            prepared.warnings.push("It runs outside the sandbox.".into());
        }
        prepared.warnings.extend(self.site.enclosure.as_ref().and_then(|each| each.shortfall()));
        prepared.with_payload(self)
    }
}
