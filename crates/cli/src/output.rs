//! Data goes to stdout and all else to stderr. Unlike `println!`, nothing here panics on a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};

use tracing_subscriber::EnvFilter;

pub(crate) fn print(data: impl Display) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{data}")?;
    stdout.flush()
}

pub(crate) fn warn(message: impl Display) {
    let _ = writeln!(io::stderr(), "warning: {message}");
}

pub(crate) fn error(message: impl Display) {
    let _ = writeln!(io::stderr(), "error: {message}");
}

/// The libraries log what a person should see, such as a failed hook, as warnings. `RUST_LOG` adds
/// to those. What rmcp logs is reported better by its callers.
pub(crate) fn start_logging() {
    let wanted = std::env::var("RUST_LOG").unwrap_or_default();
    let filter =
        EnvFilter::builder().parse_lossy(format!("warn,rmcp=off,{wanted}").trim_end_matches(','));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    let log = log.log_internal_errors(false);
    if wanted.is_empty() { log.without_time().with_target(false).init() } else { log.init() }
}
