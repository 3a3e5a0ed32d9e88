//! What every shell shares: planning where a command runs, running it, and reporting on it.

mod capture;
mod directory;
mod ending;
mod environment;
mod execute;
mod influence;
mod input;
mod launch;
mod leftovers;
mod plain;
mod printed;
mod store;
mod survivors;
pub(crate) mod text;
mod typed;
pub(crate) mod writable;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use capture::Capture;
use directory::{Lost, ShellDirectory};
pub(crate) use ending::Ending;
pub(crate) use environment::{Environment, withholds_variable};
pub use execute::ShellOutput;
pub(crate) use execute::{join, silent_success};
pub(crate) use influence::Influence;
pub use input::ShellInput;
pub(crate) use input::{Author, MAX_TIMEOUT_MS};
pub(crate) use launch::{Launch, Running, Site, not_started};
pub(crate) use plain::Plain;
pub(crate) use printed::Printed;
use serde_json::Value;
pub(crate) use store::Store;
use toolyard_core::{
    Access, Context, Opinion, Prepared, Reply, RunAccess, Tool, ToolError, build_tool,
};

use crate::ShellSandbox;
use crate::sandbox::Placement;

/// Beyond the command's own limit: for starting it, ending it and collecting its output.
const CLEANUP_TIME: Duration = Duration::from_secs(30);

/// What differs between shells when they start.
pub(crate) trait Syntax: Sync {
    /// How to run `command`. With a `report`, the shell writes its last directory to that file,
    /// followed by a newline. `is_wrapped` is [`Site::is_wrapped`], if the output will go to a pipe.
    fn launch(
        &self,
        command: &str,
        report: Option<&Path>,
        is_wrapped: bool,
    ) -> Result<Launch, ToolError>;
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
    /// The caller judges the exit code, so none of them fails the call.
    pub(crate) accepts_any_exit_code: bool,
    pub(crate) leaves_sandbox: bool,
}

impl Runner {
    pub(crate) fn new(name: &'static str) -> Self {
        Self { name, sandbox: ShellSandbox::default(), jobs: true }
    }

    pub(crate) fn description(&self, own: &str) -> String {
        let mut parts = vec![own.to_owned(), include_str!("variables.md").to_owned()];
        if self.jobs {
            parts.push(include_str!("jobs.md").to_owned());
        }
        if let Some(limits) = self.sandbox.prompt() {
            parts.push(limits);
        }
        parts.join("\n").trim_end().to_owned()
    }

    pub(crate) fn input_schema(&self) -> Value {
        // The schema that a tool with this input gets by default.
        let mut schema = build_tool(self.name, |_: ShellInput, _| async { Ok(()) }).input_schema();
        if !self.jobs
            && let Some(Value::Object(fields)) = schema.get_mut("properties")
        {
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
        let continues_shell = input.author == Author::Model;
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
        if !continues_shell {
            cx.blocking(move |cx| finish(Ok(cx.cwd().to_owned()), cx)).await
        } else if needs_disk || self.sandbox.may_apply(cx) || ShellDirectory::has_moved(cx) {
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
        environment: Environment,
        cx: &Context,
    ) -> Result<Plan, ToolError> {
        let placement = self.sandbox.place(runs, asks_to_leave, cx)?;
        let leaves_sandbox = matches!(placement, Placement::Leaving);
        let enclosure = match placement {
            Placement::Inside(enclosure) => Some(*enclosure),
            Placement::Outside | Placement::Leaving => None,
        };
        if let Some(enclosure) = &enclosure {
            for run in runs {
                enclosure.mark(run);
            }
        }
        let site = Site { session_cwd: cx.cwd().to_owned(), directory, environment, enclosure };
        Ok(Plan {
            site,
            may_move: true,
            read_only: false,
            exit_one_means: None,
            accepts_any_exit_code: false,
            leaves_sandbox,
        })
    }

    pub(crate) async fn call(
        &self,
        syntax: &impl Syntax,
        input: &ShellInput,
        plan: &Plan,
        cx: &Context,
    ) -> Result<Reply<ShellOutput>, ToolError> {
        if cx.cancellation().is_cancelled() {
            Err(ToolError::cancelled())
        } else if input.in_background() {
            self.start_job(syntax, input, plan, cx).await
        } else {
            self.wait_for(syntax, input, plan, cx).await
        }
    }
}

/// Fails the running call if it was prepared in a directory that is lost, and resets the shell.
pub(crate) fn check_directory(cx: &Context) -> Result<(), ToolError> {
    match cx.payload::<Lost>() {
        Ok(lost) => Err(ShellDirectory::reset(lost, cx)),
        Err(_) => Ok(()),
    }
}

impl Plan {
    /// The plan that is the running call's payload, unless the directory for it was lost.
    pub(crate) fn approved(cx: &Context) -> Result<&Self, ToolError> {
        check_directory(cx)?;
        cx.payload()
    }

    /// Declares `accesses`, with the warnings that the plan calls for.
    pub(crate) fn declare(&self, accesses: Vec<Access>) -> Prepared {
        let mut prepared = Prepared::new(accesses);
        prepared.read_only = self.read_only;
        prepared.concurrency_safe = self.read_only && !self.may_move;
        if self.leaves_sandbox {
            prepared.warnings.push("It runs outside the sandbox.".into());
        }
        if let Some(enclosure) = &self.site.enclosure
            && let Some(shortfall) = enclosure.shortfall()
        {
            prepared.warnings.push(shortfall);
        }
        prepared
    }

    /// Like [`declare`](Self::declare), with the plan as the payload.
    pub(crate) fn into_prepared(self, accesses: Vec<Access>) -> Prepared {
        self.declare(accesses).with_payload(self)
    }

    /// What the shell tool adds to the permission decision.
    pub(crate) fn opinion(&self) -> Opinion {
        if self.leaves_sandbox {
            Opinion::ask("it asks to run outside the sandbox")
        } else {
            Opinion::none()
        }
    }
}
