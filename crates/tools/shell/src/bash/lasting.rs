//! What tools whose command outlives the call borrow from Bash.

use toolyard_core::{Context, Prepared, ToolError};

use super::{Bash, accesses};
use crate::run::{Environment, Launch, ShellInput, Syntax};

impl Bash {
    /// Declares `input` as Bash would, with a [`Plan`](crate::run::Plan) as the payload.
    pub(crate) async fn prepare_lasting(
        &self,
        input: &ShellInput,
        cx: &Context,
    ) -> Result<Prepared, ToolError> {
        let bash = self.clone();
        let environment = Environment::new(cx, cx.cwd());
        let analyzer = self.analyzer_in(&environment);
        let declare = move |input: &ShellInput, directory, cx: &Context| {
            let analysis = analyzer.analyze(&input.command);
            let (plan, mut prepared) =
                accesses::declare(&analysis, input, &bash, directory, environment, cx)?;
            prepared.concurrency_safe = false;
            Ok(prepared.with_payload(plan))
        };
        self.runner.prepare(input, cx, true, declare).await
    }

    /// As [`Syntax::launch`], without a report.
    pub(crate) fn launch(&self, command: &str, is_wrapped: bool) -> Result<Launch, ToolError> {
        self.shell.launch(command, None, is_wrapped)
    }

    /// Each command that `text` would be if a shell read it, as deny rules see it.
    pub(crate) fn deny_forms(&self, text: &str) -> Vec<String> {
        let analysis = self.analyzer.analyze(text);
        let forms = analysis
            .commands()
            .iter()
            .flat_map(|command| command.deny_forms().chain([command.text()]).map(String::from));
        forms.collect()
    }
}
