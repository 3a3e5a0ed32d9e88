//! The Repl tool.

mod interpreter;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use interpreter::{Interpreter, Outcome};
use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::host::Need;
use toolyard_core::support::lock;
use toolyard_core::{
    Context, Extension, FailureKind, Prepared, Reply, RunAccess, Tool, ToolError, async_trait,
};

use crate::run::{Capture, Ending, Environment, MAX_TIMEOUT_MS, Plan, Runner, ShellInput, join};
use crate::{ShellOutput, ShellSandbox};

const DEFAULT_TIMEOUT_MS: u64 = 30_000;
const MAX_CODE_BYTES: usize = 1 << 20;
/// Beyond the code's own limit: for starting the interpreter and interrupting it.
const EXTRA_TIME: Duration = Duration::from_secs(60);
const LOST: &str = "Its variables are gone, and the next call starts a new one.";

/// Runs code in a `python3` or `node` from `PATH` that lasts as long as the session.
///
/// Code is declared as an opaque Bash command. Only a rule that names the tool, a person or a full
/// sandbox allows it, and while any `Bash(…)` deny rule exists, only a person.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Repl {
    sandbox: ShellSandbox,
}

impl Repl {
    /// The tool, without a sandbox.
    pub fn new() -> Self {
        Self::default()
    }

    /// Confines the interpreters.
    pub fn sandbox(self, sandbox: ShellSandbox) -> Self {
        Self { sandbox }
    }
}

/// Code to run.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplInput {
    /// The interpreter. Each has its own variables.
    language: Language,
    /// The code. It may have many lines.
    code: String,
    /// Milliseconds until it is interrupted. Default 30000.
    #[schemars(range(min = 1, max = MAX_TIMEOUT_MS))]
    timeout: Option<u64>,
    /// Start a new interpreter first, without the old one's variables.
    reset: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Language {
    Python,
    Node,
}

impl Language {
    fn program(self) -> &'static str {
        match self {
            Self::Python => "python3",
            Self::Node => "node",
        }
    }
}

impl ReplInput {
    fn limit(&self) -> Duration {
        Duration::from_millis(self.timeout.unwrap_or(DEFAULT_TIMEOUT_MS).min(MAX_TIMEOUT_MS))
    }

    fn resets(&self) -> bool {
        self.reset == Some(true)
    }
}

/// A session's idle interpreters. A call takes one out, so that a dropped call ends it.
#[derive(Debug, Default)]
struct Interpreters(Mutex<HashMap<Language, Interpreter>>);

#[async_trait]
impl Extension for Interpreters {
    async fn shutdown(&self) {
        let all = std::mem::take(&mut *lock(&self.0));
        for interpreter in all.into_values() {
            interpreter.running.stop().await;
        }
    }
}

#[async_trait]
impl Tool for Repl {
    type Input = ReplInput;
    type Output = ShellOutput;

    fn name(&self) -> &str {
        "Repl"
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

    fn stops_when_cancelled(&self) -> bool {
        true
    }

    fn timeout(&self, input: &ReplInput) -> Option<Duration> {
        Some(input.limit() + EXTRA_TIME)
    }

    async fn prepare(&self, input: &ReplInput, cx: &Context) -> Result<Prepared, ToolError> {
        if input.code.trim().is_empty() && !input.resets() {
            return Err(ToolError::invalid("`code` is empty. Give the code to run."));
        }
        if input.code.len() > MAX_CODE_BYTES {
            return Err(ToolError::invalid("`code` is over the limit of 1 MiB. Use a file."));
        }
        let (program, flag) = match input.language {
            language @ Language::Python => (language.program(), "-c"),
            language @ Language::Node => (language.program(), "-e"),
        };
        let run = RunAccess::new("Bash", format!("{program} {flag} {}", input.code));
        let idle = cx.extension::<Interpreters>();
        let site = lock(&idle.0).get(&input.language).map(|each| each.site.clone());
        let site = site.filter(|site| !input.resets() && site.session_cwd == cx.cwd());

        let runner = Runner { sandbox: self.sandbox.clone(), ..Runner::new("Repl") };
        let planner = runner.clone();
        let declare = move |_: &ShellInput, directory: PathBuf, cx: &Context| {
            let mut environment = Environment::new(cx, &directory);
            environment.drop_relative_search_paths();
            // With no commands to match, `excludedCommands` cannot take it out of the sandbox.
            let mut plan = planner.plan(&mut [], false, directory, environment, cx)?;
            plan.site = site.unwrap_or(plan.site);
            Ok(plan.site.declare_typed(run, &planner.sandbox, cx)?.with_payload(plan))
        };
        runner.prepare(&ShellInput::plain(program, None), cx, true, declare).await
    }

    async fn call(&self, input: ReplInput, cx: Context) -> Result<Reply<ShellOutput>, ToolError> {
        let plan = Plan::approved(&cx)?;
        let idle = cx.extension::<Interpreters>();
        if cx.cancellation().is_cancelled() {
            return Err(ToolError::cancelled());
        }
        let mut earlier = lock(&idle.0).remove(&input.language);
        let mut notes = Vec::new();
        // Changing its directory would not do: its modules, open files and sandbox are the old tree's.
        let is_left_behind = |each: &Interpreter| each.site.session_cwd != plan.site.session_cwd;
        if let Some(unwanted) = earlier.take_if(|each| input.resets() || is_left_behind(each)) {
            if !input.resets() {
                notes.push(format!(
                    "The working directory has changed, so this ran in a new interpreter in {}. The \
                     variables and imports of the one in {} are gone.",
                    plan.site.directory.display(),
                    unwanted.site.directory.display()
                ));
            }
            unwanted.running.stop().await;
        }
        let mut interpreter = match earlier {
            Some(interpreter) => interpreter,
            None => Interpreter::start(input.language, &plan.site, &cx).await?,
        };

        let mut capture = Capture::for_call(&cx);
        let outcome =
            interpreter.run(&input.code, input.limit(), &mut capture, cx.cancellation()).await;
        let witness = interpreter.running.witness();
        if outcome.result.is_ok() {
            lock(&idle.0).insert(input.language, interpreter);
        } else {
            interpreter.running.stop().await;
        }

        let captured = capture.finish().await;
        notes.extend(captured.note);
        notes.extend(outcome.describe());
        let mut failure = outcome.failure();
        if let Some(witness) = witness {
            let failed = failure == Some(FailureKind::Failed);
            let account = witness.account(&input.code, &captured.text, failed).await;
            failure = failure.or(account.is_half_done.then_some(FailureKind::Failed));
            notes.extend(account.advice);
        }
        let text = join(&captured.text, &notes);
        match failure {
            Some(kind) => Err(ToolError::new(kind, text)),
            None => {
                let output = captured.raw;
                let output_file = captured.file;
                Ok(Reply::new(ShellOutput { output, output_file, ..plan.output() }).with_text(text))
            }
        }
    }

    fn render_call(&self, input: &ReplInput) -> Option<String> {
        Some(format!("Repl({}: {})", input.language.program(), input.code))
    }

    fn render_result(&self, output: &ShellOutput) -> Option<String> {
        Some(output.summary())
    }
}

impl Outcome {
    fn failure(&self) -> Option<FailureKind> {
        match self.interruption {
            Some(ending) => ending.failure(None),
            None => (self.result != Ok(true)).then_some(FailureKind::Failed),
        }
    }

    fn describe(&self) -> Option<String> {
        let cause = match (self.interruption, self.result) {
            (None, Ok(_)) => return None,
            (None, Err(ending)) => {
                let how = ending.describe(None, false);
                return Some(format!("The interpreter has exited: {how}. {LOST}"));
            }
            (Some(Ending::TimedOut(limit)), _) => {
                format!("timed out after {} ms", limit.as_millis())
            }
            (Some(_), _) => "was cancelled".into(),
        };
        Some(match self.result {
            Ok(_) => format!("The code {cause} and was interrupted. The variables are kept."),
            Err(_) => format!("The code {cause}, and the interpreter had to be ended. {LOST}"),
        })
    }
}
