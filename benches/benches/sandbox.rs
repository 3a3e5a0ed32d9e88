//! The cost of `bash -c true` in the sandbox, beside bare bubblewrap with the same namespaces and mounts.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use toolyard_sandbox::{Backend, Invocation, Policy, Sandbox};

const ROUNDS: usize = 300;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let scratch = tempfile::tempdir()?;
    let [work, temp] = ["work", "temp"].map(|name| scratch.path().join(name));
    std::fs::create_dir(&temp)?;
    let [present, missing]: [Vec<_>; 2] = ["present", "missing"]
        .map(|kind| (0..8).map(|n| work.join(format!("{kind}{n}"))).collect());
    present.iter().try_for_each(std::fs::create_dir_all)?;

    let plain = Policy::new().writable(&work).temp_dir(&temp);
    let protecting = |paths: &[PathBuf]| paths.iter().fold(plain.clone(), Policy::read_only);
    let cases = [
        ("bubblewrap", Backend::Bubblewrap, plain.clone(), &[][..]),
        ("bubblewrap, 8 read-only paths", Backend::Bubblewrap, protecting(&present), &present),
        ("bubblewrap, 8 placeholders", Backend::Bubblewrap, protecting(&missing), &present),
        ("bubblewrap, proxy", Backend::Bubblewrap, plain.clone().allow_domain("example.com"), &[]),
        ("Landlock", Backend::Landlock, plain.clone(), &[]),
    ];
    let invocation = Invocation::new("/bin/bash", &work).args(["-c", "true"]);
    for (name, backend, policy, read_only) in cases {
        let sandbox = Sandbox::new(backend)?;
        let (mut ours, mut peer) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let started = Instant::now();
            let (command, guard) = sandbox.prepare(&policy, &invocation)?;
            run(command)?;
            drop(guard);
            ours.push(started.elapsed());
            settle();

            let started = Instant::now();
            run(bare(&[&work, &temp], read_only))?;
            peer.push(started.elapsed());
            settle();
        }
        let (ours, peer) = (median(ours), median(peer));
        println!(
            "{name}: {ours:.2?}, bare bubblewrap {peer:.2?}, ratio {:.2}",
            ours.div_duration_f64(peer)
        );
    }
    Ok(())
}

fn bare(writable: &[&Path], read_only: &[PathBuf]) -> Command {
    let mut command = Command::new("bwrap");
    command.args([
        "--unshare-pid",
        "--unshare-ipc",
        "--unshare-net",
        "--cap-drop",
        "ALL",
        "--clearenv",
    ]);
    command.args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
    for path in writable {
        command.arg("--bind").args([path, path]);
    }
    for path in read_only {
        command.arg("--ro-bind").args([path, path]);
    }
    command.args(["/bin/bash", "-c", "true"]);
    command
}

fn run(mut command: Command) -> Outcome {
    let status = command.stdin(std::process::Stdio::null()).status()?;
    if status.success() { Ok(()) } else { Err(format!("{command:?}: {status}").into()) }
}

/// The kernel takes namespaces down after the command has returned, which would be charged to the next one.
fn settle() {
    std::thread::sleep(Duration::from_millis(5));
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
