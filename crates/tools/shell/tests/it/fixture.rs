use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolyard_core::{
    Answer, AnyTool, BoxError, CallResult, EnvPolicy, FailureKind, Mode, PermissionRequest,
    Prompter, ToolCall, async_trait,
};
use toolyard_dispatch::{Runtime, RuntimeBuilder, Session, SessionBuilder};
use toolyard_shell::{Bash, ShellSandbox, TaskOutput, TaskStop};

/// A private tree with `work`, `home` and `outside` folders.
pub(crate) struct Project {
    _scratch: tempfile::TempDir,
    pub(crate) work: PathBuf,
    pub(crate) home: PathBuf,
    pub(crate) outside: PathBuf,
}

impl Project {
    pub(crate) fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let [work, home, outside] = ["work", "home", "outside"].map(|name| root.join(name));
        [&work, &home, &outside].into_iter().try_for_each(std::fs::create_dir).unwrap();
        Self { _scratch: scratch, work, home, outside }
    }

    /// Writes a file that can also be run. A relative path starts at `work`.
    pub(crate) fn file(&self, path: impl AsRef<Path>, text: &str) -> PathBuf {
        let path = self.work.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        path
    }

    pub(crate) fn read(&self, path: impl AsRef<Path>) -> Option<String> {
        std::fs::read_to_string(self.work.join(path)).ok()
    }

    /// A file name that no other test uses.
    pub(crate) fn unique_name(&self) -> String {
        format!("toolyard{}", self.work.parent().unwrap().file_name().unwrap().display())
    }

    /// Runs a script in `work`, outside the product, and returns what it prints.
    pub(crate) fn sh(&self, script: &str) -> String {
        let mut command = std::process::Command::new("bash");
        command.args(["-ec", script]).current_dir(&self.work).env_clear();
        let output = command.envs(self.environment().current()).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn environment(&self) -> EnvPolicy {
        EnvPolicy::only(["PATH"]).set("HOME", &self.home).set("LANG", "C.UTF-8")
    }

    pub(crate) fn runtime(&self, shell: impl Into<AnyTool>) -> RuntimeBuilder {
        let tools = [shell.into(), TaskOutput::new().into(), TaskStop::new().into()];
        Runtime::builder().tools(tools).home(&self.home).env_policy(self.environment())
    }

    pub(crate) fn session(&self, shell: impl Into<AnyTool>) -> SessionBuilder {
        self.runtime(shell).build().unwrap().session_builder(&self.work)
    }

    /// A session that runs whatever is safe without asking.
    pub(crate) fn bypass(&self, shell: impl Into<AnyTool>) -> Session {
        self.session(shell).mode(Mode::BypassPermissions).build().unwrap()
    }

    pub(crate) fn bash(&self) -> Session {
        self.bypass(Bash::new())
    }
}

/// A sandbox with the default settings.
pub(crate) fn sandbox(backend: toolyard_sandbox::Backend) -> ShellSandbox {
    let settings = json!({"enabled": true, "failIfUnavailable": true});
    ShellSandbox::with_backend(serde_json::from_value(settings).unwrap(), backend).unwrap()
}

pub(crate) async fn call(session: &Session, tool: &str, input: Value) -> CallResult {
    session.turn([ToolCall::new("call", tool, input)]).await.into_results().remove(0)
}

/// How a call failed, if it did, and what the model reads.
pub(crate) type Seen = (Option<FailureKind>, String);

pub(crate) fn seen(result: &CallResult) -> Seen {
    (result.failure.as_ref().map(|failure| failure.kind), result.text())
}

pub(crate) async fn bash(session: &Session, command: &str) -> Seen {
    seen(&call(session, "Bash", json!({ "command": command })).await)
}

pub(crate) fn ok(text: impl Into<String>) -> Seen {
    (None, text.into())
}

pub(crate) fn failed(text: impl Into<String>) -> Seen {
    (Some(FailureKind::Failed), text.into())
}

pub(crate) const ASKS: Option<FailureKind> = Some(FailureKind::NeedsApproval);
pub(crate) const DENIED: Option<FailureKind> = Some(FailureKind::Denied);

/// Checks how each command fares, with `None` for one that runs and succeeds.
pub(crate) async fn check(session: &Session, cases: &[(&str, Option<FailureKind>)]) {
    for (command, expected) in cases {
        let (failure, text) = bash(session, command).await;
        assert_eq!(failure, *expected, "{command}: {text}");
    }
}

pub(crate) fn is_running(id: &str) -> bool {
    let id: u32 = id.trim().parse().unwrap();
    std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// Whether `condition` comes to hold, given far longer than a loaded machine needs.
pub(crate) async fn eventually(condition: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while !condition() && started.elapsed() < Duration::from_secs(60) {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    condition()
}

/// Approves every request, after running `meanwhile`, and keeps them.
#[derive(Clone)]
pub(crate) struct Approver {
    requests: Arc<Mutex<Vec<PermissionRequest>>>,
    meanwhile: Arc<dyn Fn() + Send + Sync>,
}

impl Approver {
    pub(crate) fn new(meanwhile: impl Fn() + Send + Sync + 'static) -> Self {
        Self { requests: Arc::default(), meanwhile: Arc::new(meanwhile) }
    }

    pub(crate) fn last(&self) -> PermissionRequest {
        self.requests.lock().unwrap().pop().unwrap()
    }
}

#[async_trait]
impl Prompter for Approver {
    async fn ask(&self, request: PermissionRequest) -> Result<Answer, BoxError> {
        self.requests.lock().unwrap().push(request);
        (self.meanwhile)();
        Ok(Answer::allow())
    }
}

/// Starts a background job, and returns its id.
pub(crate) async fn job(session: &Session, command: &str) -> String {
    let input = json!({"command": command, "run_in_background": true, "description": "Work"});
    call(session, "Bash", input).await.data["job_id"].as_str().unwrap().to_owned()
}

/// Waits for a notice that has `wanted`, and returns it.
pub(crate) async fn notice(session: &Session, wanted: &str) -> String {
    let inbox = &session.state().inbox;
    loop {
        tokio::time::timeout(Duration::from_secs(60), inbox.wait()).await.unwrap();
        if let Some(found) = inbox.take().into_iter().find(|notice| notice.contains(wanted)) {
            return found;
        }
    }
}
