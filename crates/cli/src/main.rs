//! The `toolyard` binary: the runtime, for programs in any language.

mod analyze;
mod doctor;
mod exec;
mod explain;
mod login;
mod mcp;
mod model;
mod options;
mod output;
mod run;
mod serve;
mod signals;
mod tools;

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use toolyard::BoxError;

const USAGE_ERROR: u8 = 2;
/// Long enough to kill a child that ignores `SIGTERM`, which blocking tasks see to.
const EXIT_WAIT: Duration = Duration::from_secs(4);

/// Runs an LLM agent's tool calls: checked, scheduled and bounded.
#[derive(Debug, Parser)]
#[command(name = "toolyard", version)]
enum Command {
    /// Have a model do a task with the tools, unattended, and print its answer
    Run(run::Args),
    /// Run tool calls: each line of stdin is an assistant turn, answered by a line of results
    Exec(exec::Args),
    /// Offer the tools as an MCP server, on stdio or HTTP
    Serve(serve::Args),
    /// Run the tools of a host that has this command as its --workspace, on stdio
    Worker,
    /// List the tools, or print their definitions for an API
    Tools(tools::Args),
    /// Show the permission decision for a call, layer by layer, without running it
    Explain(explain::Args),
    /// Say what a bash command line would do, without running it
    Analyze(analyze::Args),
    /// Sign in to an MCP server, and store its tokens
    Login(login::Args),
    /// Forget an MCP server's tokens
    Logout(login::Target),
    /// Report what works on this machine, and why the rest does not
    Doctor(options::Options),
}

fn main() -> ExitCode {
    let command = Command::parse();
    if matches!(command, Command::Worker)
        && let Some(code) = toolyard_process::run_under_keeper()
    {
        return code;
    }
    output::start_logging();
    let ended = match command {
        Command::Run(args) => block_on(run::run(&args)),
        Command::Serve(args) => block_on(serve::run(args)),
        Command::Exec(args) => block_on(exec::run(&args)),
        Command::Worker => block_on(async {
            toolyard::remote::default_worker().serve_stdio().await?;
            Ok(ExitCode::SUCCESS)
        }),
        Command::Tools(args) => block_on(tools::run(&args)),
        Command::Explain(args) => block_on(explain::run(&args)),
        Command::Analyze(args) => {
            analyze::run(&args).map(|()| ExitCode::SUCCESS).map_err(Into::into)
        }
        Command::Login(args) => block_on(login::login(&args)),
        Command::Logout(target) => block_on(login::logout(&target)),
        Command::Doctor(options) => block_on(doctor::run(&options)),
    };
    ended.unwrap_or_else(|error| {
        let io_error = error.downcast_ref::<io::Error>().map(io::Error::kind);
        // The reader has gone, as `head` does, and wants no complaint.
        if io_error != Some(io::ErrorKind::BrokenPipe) {
            output::error(&error);
        }
        if io_error.is_some() { ExitCode::FAILURE } else { USAGE_ERROR.into() }
    })
}

fn block_on(work: impl Future<Output = Result<ExitCode, BoxError>>) -> Result<ExitCode, BoxError> {
    // Tools do their heavy work on blocking threads, so one async thread does, and starts sooner.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ended = runtime.block_on(work);
    runtime.shutdown_timeout(EXIT_WAIT);
    ended
}
