//! The Terminal tool.

mod capture;
mod input;
mod keys;
mod live;
mod screen;
mod table;
mod view;

pub use capture::{TerminalCapture, TerminalCaptureInput};
use input::Action;
pub use input::TerminalInput;
use live::Live;
use toolyard_core::host::Need;
use toolyard_core::support::lock;
use toolyard_core::{
    Access, Block, Context, JobSpec, Prepared, Reply, RunAccess, Tool, ToolError, async_trait,
};
pub use view::TerminalOutput;

use crate::run::{Plan, ShellInput};
use crate::{Bash, ShellSandbox};

/// Runs interactive programs in named pseudo-terminals that last as long as the session.
///
/// The command that starts one is declared as [`Bash`] would do it, but never as read-only. What is
/// typed is an opaque Bash command. Only a rule that names the tool, a person or a full sandbox
/// allows that, and while any `Bash(…)` deny rule exists, only a person.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Terminal {
    bash: Bash,
    sandbox: ShellSandbox,
}

impl Terminal {
    /// The tool, without a sandbox.
    pub fn new() -> Self {
        Self::default()
    }

    /// Confines what runs in the terminals.
    pub fn sandbox(self, sandbox: ShellSandbox) -> Self {
        Self { bash: self.bash.sandbox(sandbox.clone()), sandbox }
    }

    async fn prepare_start(&self, command: &str, cx: &Context) -> Result<Prepared, ToolError> {
        let mut prepared = self.bash.prepare_lasting(&ShellInput::plain(command, None), cx).await?;
        // The analysis is of a command with no terminal, and on one a program may do more.
        prepared.read_only = false;
        for access in &mut prepared.accesses {
            if let Access::Run(run) = access {
                run.read_only = false;
                run.edits_operands_only = false;
            }
        }
        Ok(prepared)
    }

    async fn prepare_send(
        &self,
        input: &TerminalInput,
        cx: &Context,
    ) -> Result<Prepared, ToolError> {
        let this = self.clone();
        let live = table::find_running(&input.name, cx)?;
        if let Some(elsewhere) = cx.session().jobs.elsewhere(&live.job) {
            return Err(ToolError::failed(format!(
                "Nothing was typed, since the terminal {:?} would act on other files. {elsewhere} \
                 Start a new terminal here. The old one can still be read or closed.",
                input.name
            )));
        }
        let mut run = RunAccess::new("Bash", input.shown());
        let lines = input.typed(false)?.replace('\r', "\n");
        cx.blocking(move |cx| {
            // What plainly matches a deny rule is refused, rather than put to a person.
            run.hidden_forms = this.bash.deny_forms(&lines);
            Ok(live.site.declare_typed(run, &this.sandbox, cx)?.with_payload(live))
        })
        .await
    }

    async fn start(&self, input: &TerminalInput, cx: &Context) -> Result<Live, ToolError> {
        let site = Plan::approved(cx)?.site.clone();
        let launch = self.bash.launch(input.command(), false)?;
        table::make_room(&input.name, cx)?;
        let spec = JobSpec::new("terminal", &input.name);
        let live = Live::start(spec, site, launch, input.size(None), cx).await?;
        table::insert(&input.name, live.clone(), cx);
        Ok(live)
    }
}

#[async_trait]
impl Tool for Terminal {
    type Input = TerminalInput;
    type Output = TerminalOutput;

    fn name(&self) -> &str {
        "Terminal"
    }

    fn need(&self) -> Option<Need> {
        Some(Need::Files)
    }

    fn has_sandbox(&self) -> bool {
        self.sandbox.is_on()
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    async fn prepare(&self, input: &TerminalInput, cx: &Context) -> Result<Prepared, ToolError> {
        input.validate()?;
        match input.action {
            Action::Start => self.prepare_start(input.command(), cx).await,
            Action::Send => self.prepare_send(input, cx).await,
            Action::Resize | Action::Close => Ok(Prepared::harmless()),
        }
    }

    async fn call(
        &self,
        input: TerminalInput,
        cx: Context,
    ) -> Result<Reply<TerminalOutput>, ToolError> {
        let live = match input.action {
            Action::Start => self.start(&input, &cx).await?,
            Action::Send => cx.payload::<Live>()?.clone(),
            Action::Resize => table::find_running(&input.name, &cx)?,
            Action::Close => table::find(&input.name, &cx)?,
        };
        let drawn = live.device.drawn.subscribe();
        match input.action {
            Action::Start => {}
            Action::Send => {
                let application_cursor = lock(&live.device.screen).application_cursor();
                live.job.note_input();
                live.type_in(&input.typed(application_cursor)?).await?;
            }
            Action::Resize => {
                let current = lock(&live.device.screen).size();
                live.resize(input.size(Some(current)))?;
            }
            Action::Close => {
                table::remove(&input.name, &cx);
                live.close().await;
            }
        }
        live.settle(drawn).await;
        Ok(TerminalOutput::of(&input.name, &live, 0, &cx).with_advice(&live).await.into())
    }

    fn to_blocks(&self, view: &TerminalOutput) -> Option<Vec<Block>> {
        Some(vec![Block::text(view.text())])
    }

    fn render_call(&self, input: &TerminalInput) -> Option<String> {
        let name = &input.name;
        Some(match input.action {
            Action::Start => format!("Terminal(start {name}: {})", input.command()),
            Action::Send => format!("Terminal(type in {name}: {})", input.shown()),
            Action::Resize => format!("Terminal(resize {name})"),
            Action::Close => format!("Terminal(close {name})"),
        })
    }

    fn render_result(&self, view: &TerminalOutput) -> Option<String> {
        Some(view.text())
    }
}
