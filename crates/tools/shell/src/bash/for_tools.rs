//! How a tool of someone else's runs a command as Bash does.

use toolyard_core::{Context, Prepared, Reply, ToolError};

use super::{Bash, Line};
use crate::ShellOutput;
use crate::run::{Author, ShellInput};

impl Bash {
    /// Declares a command line for a tool of your own. Return the result from the tool's `prepare`,
    /// and start the line in its `call` with [`Bash::run`].
    ///
    /// The line is analysed as one that the model gave to Bash, so the same rules and safety checks
    /// bind it, and it will run in this value's shell and [sandbox](Self::sandbox). It starts in
    /// the session's directory, wherever the model's shell is, and a `cd` in it does not last.
    ///
    /// You may add accesses, warnings or a description to the result. If you drop or alter one of
    /// its accesses, or replace its payload, `run` refuses. The future borrows nothing, so a closure
    /// can return it.
    ///
    /// ```
    /// use toolyard_core::{Context, NoInput, Prepared, Reply, Tool, ToolError, async_trait};
    /// use toolyard_shell::{Bash, ShellOutput};
    ///
    /// struct Build(Bash);
    ///
    /// #[async_trait]
    /// impl Tool for Build {
    ///     type Input = NoInput;
    ///     type Output = ShellOutput;
    ///
    ///     fn name(&self) -> &str {
    ///         "Build"
    ///     }
    ///
    ///     async fn prepare(&self, _: &NoInput, cx: &Context) -> Result<Prepared, ToolError> {
    ///         self.0.declare("make all", cx).await
    ///     }
    ///
    ///     async fn call(&self, _: NoInput, cx: Context) -> Result<Reply<ShellOutput>, ToolError> {
    ///         Bash::run(&cx).await
    ///     }
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If the line is empty, has a NUL character or is over 1 MiB, or if it must be confined and
    /// cannot be.
    pub fn declare(
        &self,
        command: &str,
        cx: &Context,
    ) -> impl Future<Output = Result<Prepared, ToolError>> + Send + use<> {
        let bash = self.clone();
        let cx = cx.clone();
        let mut input = ShellInput::plain(command, None);
        input.author = Author::Tool;
        async move { Line::declare(&bash, &input, &cx).await }
    }

    /// Runs the line that this call [declared](Self::declare), and waits for it to exit. Use it
    /// only in a tool's `call`, which is when permission has been given.
    ///
    /// Output streams as progress, with secrets masked, and a long one is stored in a file. The
    /// reply's text is what Bash would show. Any exit code is `Ok`, since only your tool knows
    /// what it means.
    ///
    /// The time limit is the call's own, from [`Tool::timeout`](toolyard_core::Tool::timeout). If
    /// the call times out or is cancelled, or the future is dropped, all that the line started is
    /// ended. The model then sees the output so far only if the tool
    /// [`stops_when_cancelled`](toolyard_core::Tool::stops_when_cancelled).
    ///
    /// ```
    /// use toolyard_core::{Context, ToolError};
    /// use toolyard_shell::Bash;
    ///
    /// /// The `call` of a tool that declared `git diff --quiet`.
    /// async fn has_changes(cx: Context) -> Result<bool, ToolError> {
    ///     let ran = Bash::run(&cx).await?.data;
    ///     match ran.exit_code {
    ///         Some(0) => Ok(false),
    ///         Some(1) => Ok(true),
    ///         _ => Err(ToolError::failed(ran.output)),
    ///     }
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If the call did not declare a line, the shell cannot be started, or the call is stopped
    /// before the line exits.
    pub async fn run(cx: &Context) -> Result<Reply<ShellOutput>, ToolError> {
        let line = Line::approved(cx)?;
        line.start(&line.input, cx).await
    }

    /// Whether this call's line was declared by a `Bash` whose sandbox is off.
    #[doc(hidden)] // For the facade, which knows whether the user asked for a sandbox.
    pub fn lacks_sandbox(cx: &Context) -> bool {
        cx.payload().is_ok_and(|line: &Line| line.lacks_sandbox(cx))
    }

    /// Quotes text, such as a model's input, so that bash and zsh take it as one literal word.
    ///
    /// The program that gets the word may still read a leading `-` as an option. Most stop doing so
    /// after the argument `--`.
    ///
    /// ```
    /// use toolyard_shell::Bash;
    ///
    /// assert_eq!(Bash::quote("src/main.rs"), "src/main.rs");
    /// assert_eq!(format!("wc -l -- {}", Bash::quote("a; $(b)")), "wc -l -- 'a; $(b)'");
    /// ```
    pub fn quote(text: &str) -> String {
        // Quoting can fail only on a NUL. That is let through, for `declare` to refuse.
        shlex::Quoter::new().allow_nul(true).quote(text).unwrap_or_default().into_owned()
    }
}
