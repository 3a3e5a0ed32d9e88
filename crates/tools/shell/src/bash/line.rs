//! A command line between being declared and being started, for Bash itself and for other tools.

use std::path::PathBuf;
use std::sync::Arc;

use toolyard_bash_analyzer::Analysis;
use toolyard_core::{
    Access, Checkpointing, Context, Equivalent, Opinion, Prepared, Reply, ToolError,
};

use super::{Bash, accesses, sed};
use crate::ShellOutput;
use crate::run::{Author, Environment, Plan, ShellInput, check_directory};

/// A line up to this long is analysed sooner than another thread could be woken for it.
const SHORT_LINE: usize = 512;

/// The payload of a declared line. It holds the command, the shell and the sandbox, so that nothing
/// but what was declared can be started with it.
pub(super) struct Line {
    bash: Bash,
    pub(super) input: ShellInput,
    plan: Plan,
    /// The change of a simple `sed -i`, which is made without starting a process.
    edit: Option<Arc<sed::Edit>>,
    /// What another tool was given to declare. That tool could have dropped some of it.
    handed_over: Vec<Access>,
}

impl Line {
    pub(super) async fn declare(
        bash: &Bash,
        input: &ShellInput,
        cx: &Context,
    ) -> Result<Prepared, ToolError> {
        let is_short = input.command.len() <= SHORT_LINE;
        let environment = Environment::new(cx, cx.cwd());
        let analyzer = bash.analyzer_in(&environment);
        let early = is_short.then(|| analyzer.analyze(&input.command));
        let needs_disk =
            early.as_ref().is_none_or(|analysis| accesses::needs_disk(analysis, &environment));
        let owned = bash.clone();
        let declare = move |input: &ShellInput, directory, cx: &Context| {
            let analysis = early.unwrap_or_else(|| analyzer.analyze(&input.command));
            Self::declare_analysed(owned, &analysis, input, directory, environment, cx)
        };
        bash.runner.prepare(input, cx, needs_disk, declare).await
    }

    /// Blocks on the file system, if the line names a path.
    fn declare_analysed(
        bash: Bash,
        analysis: &Analysis,
        input: &ShellInput,
        directory: PathBuf,
        environment: Environment,
        cx: &Context,
    ) -> Result<Prepared, ToolError> {
        let (plan, mut prepared) =
            accesses::declare(analysis, input, &bash, directory, environment, cx)?;
        let mut edit = None;
        if !bash.shell.is_hosts_choice {
            edit = sed::Edit::work_out(analysis, input, &plan, cx).map(Arc::new);
        }
        if let Some(edit) = &edit {
            prepared.previews.extend(edit.preview());
            prepared = prepared.with_checkpointing(Checkpointing::ByTool);
        }
        let mut handed_over = Vec::new();
        if input.author == Author::Tool {
            // The pipeline would resolve them later, and then they would no longer equal the copy.
            prepared.resolve_paths_now(cx);
            handed_over.clone_from(&prepared.accesses);
            prepared.command_line = Some(input.command.clone());
            // People guard their commands with hooks for Bash, and this line must not get past those.
            prepared.equivalents.push(Equivalent {
                tool: bash.clone().into(),
                input: serde_json::json!({"command": input.command}),
                accesses: handed_over.clone(),
            });
        }
        Ok(prepared.with_payload(Self { bash, input: input.clone(), plan, edit, handed_over }))
    }

    pub(super) fn opinion(&self) -> Opinion {
        self.plan.opinion()
    }

    pub(super) fn lacks_sandbox(&self, cx: &Context) -> bool {
        !self.bash.runner.sandbox.may_apply(cx)
    }

    /// The line that the running call has permission for.
    pub(super) fn approved(cx: &Context) -> Result<&Self, ToolError> {
        check_directory(cx)?;
        let line: &Self = cx.payload().map_err(|_| undeclared())?;
        if !line.handed_over.iter().all(|access| cx.accesses().contains(access)) {
            return Err(undeclared());
        }
        Ok(line)
    }

    /// `input` says how long to wait, or whether to start a job. Its command must be this line's.
    pub(super) async fn start(
        &self,
        input: &ShellInput,
        cx: &Context,
    ) -> Result<Reply<ShellOutput>, ToolError> {
        if input.command != self.input.command {
            return Err(undeclared());
        }
        if let Some(edit) = self.edit.clone() {
            return cx.blocking(move |cx| edit.write(cx)).await;
        }
        self.bash.runner.call(&self.bash.shell, input, &self.plan, cx).await
    }
}

fn undeclared() -> ToolError {
    ToolError::denied(
        "Running the command is denied because the tool did not declare it: `prepare` must return \
         what Bash declared for that command. This is a fault in the tool; tell the user.",
    )
}
