//! Data goes to stdout and all else to stderr. Unlike `println!`, nothing here panics on a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};

use tracing_subscriber::EnvFilter;

pub(crate) fn print(data: impl Display) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{data}")?;
    stdout.flush()
}

pub(crate) fn note(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

pub(crate) fn warn(message: impl Display) {
    let _ = writeln!(io::stderr(), "warning: {message}");
}

/// Warns of each, but gives one line to a warning that several Markdown files share. A collection
/// of skills would otherwise print hundreds at every start.
pub(crate) fn warn_briefly(warnings: &[String]) {
    let mut groups: Vec<(&str, Vec<&String>)> = Vec::new();
    for warning in warnings {
        let kind = kind_of(warning);
        match groups.iter_mut().find(|(own, _)| *own == kind) {
            Some((_, group)) => group.push(warning),
            None => groups.push((kind, vec![warning])),
        }
    }
    for (_, group) in groups {
        match group[..] {
            [first, _, _, ..] => warn(format_args!(
                "{first} (and {} more like it, which `toolyard doctor` lists)",
                group.len() - 1
            )),
            _ => group.iter().for_each(warn),
        }
    }
}

/// What follows a Markdown file's path, up to any details: a list in brackets, or another path.
fn kind_of(warning: &str) -> &str {
    let about_a_file = warning.split_once(".md: ").or_else(|| warning.split_once(".md is "));
    let Some((_, text)) = about_a_file else { return warning };
    let end = [" (", " /"].iter().filter_map(|mark| text.find(mark)).min();
    &text[..end.unwrap_or(text.len())]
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
