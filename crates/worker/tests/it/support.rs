use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde_json::{Value, json};
use toolyard::agent::Agent;
use toolyard::prelude::*;
use toolyard::remote::{Endpoint, Workspace};
use toolyard_test::{ScriptedModel, ScriptedReply};

pub(crate) const WORKER: &str = env!("CARGO_BIN_EXE_toolyard-worker");
/// Every process that a test starts inherits this variable, and so can be found.
pub(crate) const MARK: &str = "TOOLYARD_TEST_MARK";

const PRICE: &str = include_str!("../../../../examples/examples/agent/sample/price.sh");
const TEST: &str = include_str!("../../../../examples/examples/agent/sample/test.sh");

/// The real path of a program on `PATH`.
pub(crate) fn program(name: &str) -> PathBuf {
    let found = toolyard_process::find_program(name, std::env::var_os("PATH").unwrap());
    let found = found.unwrap_or_else(|| panic!("{name} is not on PATH; see .ci/run"));
    found.canonicalize().unwrap()
}

/// A worker on this machine, whose home and temporary files are in `root`.
pub(crate) fn local(words: &[&str], root: &Path) -> Endpoint {
    Endpoint::command(words).env("HOME", root).env("TMPDIR", root).env(MARK, root)
}

/// A session in which every call is allowed.
pub(crate) async fn open(endpoint: Endpoint, cwd: &Path) -> (Workspace, Session) {
    let runtime = Runtime::builder().mode(Mode::BypassPermissions).enable("apply-patch");
    let builder = runtime.build().unwrap().session_builder(cwd);
    let workspace = Workspace::connect(endpoint).await.unwrap_or_else(|error| panic!("{error}"));
    let session = workspace.open(builder).await.unwrap_or_else(|error| panic!("{error}"));
    (workspace, session)
}

pub(crate) async fn call(session: &Session, tool: &str, input: Value) -> CallResult {
    let call = ToolCall::new(fastrand::u64(..).to_string(), tool, input);
    session.turn([call]).await.into_results().remove(0)
}

/// The text of a call that must succeed.
pub(crate) async fn ok(session: &Session, tool: &str, input: Value) -> String {
    let result = call(session, tool, input).await;
    assert!(!result.is_error(), "{tool}: {}", result.text());
    result.text()
}

pub(crate) async fn bash(session: &Session, command: &str) -> String {
    ok(session, "Bash", json!({"command": command})).await
}

pub(crate) fn write_sample(folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("price.sh"), PRICE).unwrap();
    fs::write(folder.join("test.sh"), TEST).unwrap();
}

/// Has a scripted model fix the sample project, which the far side calls `cwd` and we call `far`.
pub(crate) async fn fix_sample(endpoint: Endpoint, cwd: &Path, far: &Path) {
    let run_tests = || json!({"command": "sh test.sh"});
    let fix = json!({"file_path": "price.sh", "old_string": "-gt 10", "new_string": "-ge 10"});
    let model = Arc::new(ScriptedModel::new([
        ScriptedReply::new()
            .call("Glob", json!({"pattern": "*.sh"}))
            .call("Grep", json!({"pattern": "total", "output_mode": "content"}))
            .call("Read", json!({"file_path": "price.sh"})),
        ScriptedReply::new().call("Bash", run_tests()),
        ScriptedReply::new().call("Edit", fix).call("Bash", run_tests()),
        ScriptedReply::new().text("Fixed."),
    ]));
    let runtime = Runtime::builder().model(model.clone());
    let runtime = runtime.allow("Bash(sh test.sh)").allow("Edit(price.sh)").build().unwrap();
    let workspace = Workspace::connect(endpoint).await.unwrap_or_else(|error| panic!("{error}"));
    let session = workspace.open(runtime.session_builder(cwd)).await.unwrap();
    let mut agent = Agent::new(session).unwrap();

    let report = agent.run("The tests fail. Find the bug and fix it.").await;

    assert_eq!(report.text, "Fixed.");
    let mut results = Vec::new();
    for message in model.requests().last().unwrap().messages.iter() {
        for block in &message.content {
            if let Block::ToolResult(result) = block {
                results.push((result.is_error, Block::join_text(&result.content)));
            }
        }
    }
    let expected = [
        (false, "test.sh"),
        (false, "total PRICE QUANTITY"),
        (false, "-gt 10"),
        (true, "FAILED: 10 at 200"),
        (false, "price.sh"),
        (false, "ok: 10 at 200"),
    ];
    assert_eq!(results.len(), expected.len());
    for (result, (is_error, text)) in results.iter().zip(expected) {
        assert!(result.0 == is_error && result.1.contains(text), "{text}: {result:?}");
    }
    let fixed = fs::read_to_string(far.join("price.sh")).unwrap();
    assert_eq!(fixed, PRICE.replace("-gt 10", "-ge 10"));
    agent.session().shutdown().await;
    workspace.shutdown().await;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Process {
    pub(crate) id: u32,
    /// Its arguments, with spaces between them.
    pub(crate) line: String,
    /// It is the worker itself, or was started by that.
    pub(crate) is_kept: bool,
}

/// The living processes whose [`MARK`] is `root`.
pub(crate) fn marked(root: &Path) -> Vec<Process> {
    let mark = format!("{MARK}={}\0", root.display());
    let mut found = Vec::new();
    for entry in fs::read_dir("/proc").unwrap().flatten() {
        let Ok(id) = entry.file_name().to_string_lossy().parse() else { continue };
        let read = |name| {
            let bytes = fs::read(entry.path().join(name)).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let variables = read("environ");
        if variables.contains(&mark) {
            let line = read("cmdline").replace('\0', " ").trim_end().to_owned();
            found.push(Process { id, line, is_kept: variables.contains("TOOLYARD_KEEPER=") });
        }
    }
    found
}

pub(crate) fn kill(id: u32) {
    let id = Pid::from_raw(id.cast_signed()).unwrap();
    let _ = rustix::process::kill_process(id, Signal::KILL);
}

pub(crate) async fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() > Duration::from_secs(60) {
            return false;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    true
}

/// This program again, running only the test `name`, which finds `role` set to `root` and then plays
/// the host.
pub(crate) fn host_process(name: &str, role: &str, root: &Path) -> toolyard_process::Command {
    toolyard_process::Command::new(std::env::current_exe().unwrap())
        .args([name, "--exact", "--include-ignored", "--nocapture"])
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs([("HOME", root), ("TMPDIR", root), (role, root)])
}
