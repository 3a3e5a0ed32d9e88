//! The cost of `true` through the whole pipeline, beside a bare `bash -c true` and bare bubblewrap.

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;
use toolyard_core::ToolCall;
use toolyard_dispatch::{Runtime, Session};
use toolyard_shell::{Bash, SandboxSettings, ShellSandbox};

const ROUNDS: usize = 500;
/// The supervisor is told of each file that is made or removed.
const MANY_FILES: &str = "mkdir many && touch many/{1..500} && rm -r many";

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let scratch = tempfile::tempdir()?;
    let work = scratch.path().canonicalize()?;
    let tokio = tokio::runtime::Runtime::new()?;
    let session = |bash: Bash| Runtime::builder().tool(bash).build()?.session(&work);

    let plain = session(Bash::new())?;
    compare(&tokio, &plain, "true", "bare bash", || Command::new("bash"))?;

    let mut settings = SandboxSettings::enabled();
    settings.fail_if_unavailable = true;
    let confined = session(Bash::new().sandbox(ShellSandbox::new(settings)?))?;
    let twin = tempfile::tempdir()?;
    compare(&tokio, &confined, "true", "bare bubblewrap", || bubblewrap(twin.path(), &[]))?;

    // A command that might write also pays for the protected paths, which it can list itself.
    let unknown = "LD_BIND_NOW=1 true";
    let listed = run(&tokio, &confined, &format!("{unknown}; find . -mindepth 1"))?;
    let protected: Vec<_> = listed.lines().map(|name| twin.path().join(name)).collect();
    protected.iter().try_for_each(std::fs::create_dir_all)?;
    let peer = format!("bare bubblewrap with the same {} protected paths", protected.len());
    compare(&tokio, &confined, unknown, &peer, || bubblewrap(twin.path(), &protected))?;
    compare(&tokio, &confined, MANY_FILES, &peer, || bubblewrap(twin.path(), &protected))
}

/// Runs ours and the peer's bash in turn, so that both meet the same load.
fn compare(
    tokio: &tokio::runtime::Runtime,
    session: &Session,
    command: &str,
    peer: &str,
    bash: impl Fn() -> Command,
) -> Outcome {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(time(|| run(tokio, session, command).map(drop))?);
        theirs.push(time(|| {
            let output = bash().args(["-c", command]).stdin(Stdio::null()).output()?;
            if output.status.success() { Ok(()) } else { Err(format!("{output:?}").into()) }
        })?);
    }
    ours.sort();
    theirs.sort();
    println!("`{command}` beside {peer}");
    for (name, rank) in [("median", ROUNDS / 2), ("10th percentile", ROUNDS / 10)] {
        let (ours, theirs) = (ours[rank], theirs[rank]);
        println!(
            "  {name}: {ours:.2?} and {theirs:.2?}, ratio {:.2}",
            ours.div_duration_f64(theirs)
        );
    }
    Ok(())
}

fn run(tokio: &tokio::runtime::Runtime, session: &Session, command: &str) -> Outcome<String> {
    let call = ToolCall::new("call", "Bash", json!({ "command": command }));
    let outcome = tokio.block_on(async { session.turn([call]).await });
    let result = outcome.results().first().ok_or("the call has no result")?;
    if result.is_error() { Err(result.text().into()) } else { Ok(result.text()) }
}

fn bubblewrap(work: &Path, read_only: &[std::path::PathBuf]) -> Command {
    let mut command = Command::new("bwrap");
    command.args("--unshare-pid --unshare-ipc --unshare-net --cap-drop ALL".split(' '));
    command.args("--ro-bind / / --dev /dev --proc /proc --bind".split(' ')).args([work, work]);
    command.arg("--chdir").arg(work);
    for path in read_only {
        command.arg("--ro-bind").args([path, path]);
    }
    command.arg("bash");
    command
}

fn time(work: impl FnOnce() -> Outcome) -> Outcome<Duration> {
    let started = Instant::now();
    work()?;
    let took = started.elapsed();
    // Tidying up after one command, ours or the kernel's, must not be charged to the next.
    std::thread::sleep(Duration::from_millis(5));
    Ok(took)
}
