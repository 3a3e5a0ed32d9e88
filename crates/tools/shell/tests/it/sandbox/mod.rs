//! The shell tools in the sandbox.

mod advice;
mod caches;
mod git;
mod hosts;
mod network;
mod policy;
mod sockets;
mod tmp;
mod traces;
mod worktrees;

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::{Value, json};
use toolyard_core::FailureKind;
use toolyard_dispatch::Session;
use toolyard_sandbox::Backend;
use toolyard_shell::{Bash, SandboxSettings, ShellSandbox};

use crate::fixture::*;

fn settings(more: Value) -> SandboxSettings {
    let mut settings: SandboxSettings = serde_json::from_value(more).unwrap();
    (settings.enabled, settings.fail_if_unavailable) = (true, true);
    settings
}

fn confined(backend: Backend, more: Value) -> Bash {
    Bash::new().sandbox(ShellSandbox::with_backend(settings(more), backend).unwrap())
}

fn bubblewrap(more: Value) -> Bash {
    confined(Backend::Bubblewrap, more)
}

/// `./put FILE` and `./show FILE` reach files in a way that only a sandbox can see.
fn project() -> Project {
    let project = Project::new();
    project.file("put", "#!/bin/sh\necho changed >\"$1\"\n");
    project.file("show", "#!/bin/sh\ncat \"$1\"\n");
    project
}

const FAILS: Option<FailureKind> = Some(FailureKind::Failed);

/// Runs a command that must succeed, and returns what the model reads.
async fn succeeds(session: &Session, command: &str) -> String {
    let (failure, text) = bash(session, command).await;
    assert_eq!(failure, None, "{command}: {text}");
    text
}

/// Runs a command that must fail, with each of `words` in what the model reads.
async fn fails_naming(session: &Session, command: &str, words: &[&str]) -> String {
    let (failure, text) = bash(session, command).await;
    assert_eq!(failure, FAILS, "{command}: {text}");
    for word in words {
        assert!(text.contains(word), "{command} should name {word}: {text}");
    }
    text
}

/// Starts a job and returns its id.
async fn start_job(session: &Session, command: &str) -> String {
    let result =
        call(session, "Bash", json!({"command": command, "run_in_background": true})).await;
    result.data["job_id"].as_str().unwrap_or_else(|| panic!("{}", result.text())).to_owned()
}

/// Waits for a command to write a whole line to a file, and returns the line.
async fn line_in(project: &Project, file: &str) -> String {
    let is_written = || project.read(file).is_some_and(|text| text.ends_with('\n'));
    assert!(eventually(is_written).await, "nothing wrote {file}");
    project.read(file).unwrap().trim_end().to_owned()
}

#[test]
#[ignore = "needs root, and what the other tests of the sandbox need"]
fn all_of_it_holds_for_an_ordinary_user_too() {
    const NOBODY: u32 = 65534;
    let scratch = tempfile::tempdir().unwrap();
    assert_eq!(scratch.path().metadata().unwrap().uid(), 0, "this test needs root");
    std::fs::set_permissions(scratch.path(), PermissionsExt::from_mode(0o755)).unwrap();
    // `cp` writes the copy, so that no thread here forks while it is open.
    let copy = scratch.path().join("tests");
    let copied = Command::new("cp").arg(std::env::current_exe().unwrap()).arg(&copy).status();
    assert!(copied.unwrap().success());

    let mut tests = Command::new(copy);
    tests.args(["sandbox::", "--include-ignored", "--skip", "ordinary_user"]);
    tests.uid(NOBODY).gid(NOBODY).current_dir("/");
    let output = tests.env("TMPDIR", "/tmp").env("PATH", "/usr/bin:/bin").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("sandbox::git::"), "{report}");
}
