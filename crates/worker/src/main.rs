//! The `toolyard-worker` binary: `toolyard worker`, without all that only a host needs.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use toolyard::BoxError;

const USAGE: &str = "\
Usage: toolyard-worker

Serves one toolyard host on stdin and stdout, and ends with all that it started when stdin closes.
The host starts it, as in: toolyard exec --workspace 'ssh box toolyard-worker'";
const USAGE_ERROR: u8 = 2;
/// Long enough to kill a child that ignores `SIGTERM`, which blocking tasks see to.
const EXIT_WAIT: Duration = Duration::from_secs(4);

fn main() -> ExitCode {
    let Some(argument) = std::env::args_os().nth(1) else { return work() };
    // With nobody to read them, these words are not missed.
    if argument == "--version" || argument == "-V" {
        let _ = writeln!(io::stdout(), "toolyard-worker {}", env!("CARGO_PKG_VERSION"));
    } else if argument == "--help" || argument == "-h" {
        let _ = writeln!(io::stdout(), "{USAGE}");
    } else {
        let _ = writeln!(io::stderr(), "error: unexpected argument {argument:?}\n\n{USAGE}");
        return USAGE_ERROR.into();
    }
    ExitCode::SUCCESS
}

fn work() -> ExitCode {
    if let Some(code) = toolyard_process::run_under_keeper() {
        return code;
    }
    toolyard_process::use_built_in_lookups();
    if let Err(error) = serve() {
        let _ = writeln!(io::stderr(), "error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn serve() -> Result<(), BoxError> {
    // Tools do their heavy work on blocking threads, so one async thread does.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async { toolyard::remote::default_worker().serve_stdio().await });
    runtime.shutdown_timeout(EXIT_WAIT);
    Ok(served?)
}
