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

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let scratch = tempfile::tempdir()?;
    let work = scratch.path().canonicalize()?;
    let tokio = tokio::runtime::Runtime::new()?;
    let session = |bash: Bash| Runtime::builder().tool(bash).build()?.session(&work);

    let plain = session(Bash::new())?;
    compare("true", &tokio, &plain, &[("bare bash", &|| bash(Command::new("bash"), &work))])?;

    let mut settings = SandboxSettings::enabled();
    settings.fail_if_unavailable = true;
    let confined = session(Bash::new().sandbox(ShellSandbox::new(settings)?))?;
    // The protected paths are asked of the sandbox itself. Bare bubblewrap needs them to exist.
    let twin = tempfile::tempdir()?;
    let protected: Vec<_> = (run(&tokio, &confined, "find . -mindepth 1")?.lines())
        .map(|name| twin.path().join(name))
        .collect();
    protected.iter().try_for_each(std::fs::create_dir_all)?;
    let same_mounts = format!("bare bubblewrap with the same {} protected paths", protected.len());
    let peers: [Peer<'_>; 2] = [
        (&same_mounts, &|| bubblewrap(twin.path(), &protected)),
        ("bare bubblewrap that protects nothing", &|| bubblewrap(twin.path(), &[])),
    ];
    compare("true in the sandbox", &tokio, &confined, &peers)
}

type Peer<'a> = (&'a str, &'a dyn Fn() -> Command);

/// Runs ours and each peer in turn, so that all of them meet the same load.
fn compare(
    name: &str,
    tokio: &tokio::runtime::Runtime,
    session: &Session,
    peers: &[Peer<'_>],
) -> Outcome {
    let (mut ours, mut theirs) = (Vec::new(), vec![Vec::new(); peers.len()]);
    for _ in 0..ROUNDS {
        ours.push(time(|| run(tokio, session, "true").map(drop))?);
        for ((_, peer), times) in peers.iter().zip(&mut theirs) {
            times.push(time(|| {
                let output = peer().stdin(Stdio::null()).output()?;
                if output.status.success() { Ok(()) } else { Err(format!("{output:?}").into()) }
            })?);
        }
    }
    let ours = median(ours);
    for ((peer, _), times) in peers.iter().zip(theirs) {
        let theirs = median(times);
        let ratio = ours.div_duration_f64(theirs);
        println!("{name}: {ours:.2?}, {peer} {theirs:.2?}, ratio {ratio:.2}");
    }
    Ok(())
}

fn run(tokio: &tokio::runtime::Runtime, session: &Session, command: &str) -> Outcome<String> {
    let call = ToolCall::new("call", "Bash", json!({ "command": command }));
    let outcome = tokio.block_on(async { session.turn([call]).await });
    let result = outcome.results().first().ok_or("the call has no result")?;
    if result.is_error() { Err(result.text().into()) } else { Ok(result.text()) }
}

fn bash(mut command: Command, work: &Path) -> Command {
    command.args(["-c", "true"]).current_dir(work);
    command
}

fn bubblewrap(work: &Path, read_only: &[std::path::PathBuf]) -> Command {
    let mut command = Command::new("bwrap");
    command.args("--unshare-pid --unshare-ipc --unshare-net --cap-drop ALL".split(' '));
    command.args("--ro-bind / / --dev /dev --proc /proc --bind".split(' ')).args([work, work]);
    for path in read_only {
        command.arg("--ro-bind").args([path, path]);
    }
    command.arg("bash");
    bash(command, work)
}

fn time(work: impl FnOnce() -> Outcome) -> Outcome<Duration> {
    let started = Instant::now();
    work()?;
    let took = started.elapsed();
    // Tidying up after one command, ours or the kernel's, must not be charged to the next.
    std::thread::sleep(Duration::from_millis(5));
    Ok(took)
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
