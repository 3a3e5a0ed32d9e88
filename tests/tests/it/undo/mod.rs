//! Undo for what commands, jobs, hooks and other tools change.

mod callers;
mod coverage;
mod git;
mod jobs;
mod killed;
mod others;
mod random;
mod telling;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use toolyard::disk::{Fingerprint, Undone};
use toolyard::prelude::*;
use toolyard::{RuntimeBuilder, SessionBuilder};

/// Each path beneath a folder with its mode, and the fingerprint of its content or target.
type Picture = BTreeMap<PathBuf, (u32, Fingerprint)>;

/// A working directory, with a state folder and a home beside it.
struct Project {
    _scratch: tempfile::TempDir,
    outside: PathBuf,
    work: PathBuf,
}

impl Project {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let outside = scratch.path().canonicalize().unwrap();
        let work = outside.join("work");
        fs::create_dir(&work).unwrap();
        Self { _scratch: scratch, outside, work }
    }

    /// One that a script has set up.
    fn with(script: &str) -> Self {
        let project = Self::new();
        project.person(script);
        project
    }

    /// Runs a script outside any call, and returns what it printed.
    fn person(&self, script: &str) -> String {
        let mut bash = Command::new("bash");
        bash.args(["-ec", &format!("{GIT_SETTINGS}\n{script}")]).current_dir(&self.work);
        let output = bash.env("HOME", &self.outside).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn builder(&self, runtime: RuntimeBuilder) -> SessionBuilder {
        let runtime = runtime.default_tools().enable("all").mode(Mode::BypassPermissions);
        let session = runtime.build().unwrap().session_builder(&self.work);
        session.state_dir(self.outside.join("state")).prompter(Agreeing)
    }

    fn session(&self) -> Session {
        self.builder(Runtime::builder().undo_commands()).build().unwrap()
    }

    fn picture(&self) -> Picture {
        picture(&self.work)
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.work.join(name)).unwrap()
    }

    fn has(&self, name: &str) -> bool {
        self.work.join(name).symlink_metadata().is_ok()
    }

    fn names<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Vec<String> {
        let name = |path: &Path| path.strip_prefix(&self.work).unwrap().display().to_string();
        let mut names: Vec<_> = paths.into_iter().map(name).collect();
        names.sort();
        names
    }

    fn refused(&self, undone: &Undone) -> Vec<String> {
        self.names(undone.refused.iter().map(|error| error.path()))
    }

    fn changed(&self, result: &CallResult) -> Vec<String> {
        self.names(result.changed.iter().map(PathBuf::as_path))
    }

    /// Runs a command and undoes it, which must give the identical tree.
    async fn check_undo_of(&self, session: &Session, command: &str) {
        let before = self.picture();
        let result = bash(session, command).await;
        assert_ne!(self.picture(), before, "{command}");
        let undone = session.undo_to(result.mark).await;
        assert!(undone.refused.is_empty(), "{command}: {undone:?}");
        assert_eq!(self.picture(), before, "{command}");
    }
}

const GIT_SETTINGS: &str = "export GIT_AUTHOR_NAME=test GIT_AUTHOR_EMAIL=test@example.com \
    GIT_COMMITTER_NAME=test GIT_COMMITTER_EMAIL=test@example.com GIT_CONFIG_NOSYSTEM=1";

/// Commits everything, with enough ballast that files are borrowed from git and not copied. The
/// pause keeps the files' times apart from the index's.
const COMMIT_LARGE: &str =
    "truncate -s 9M ballast; sleep 0.03; git init -q; git add -A; git commit -qm first";

struct Agreeing;

#[async_trait]
impl Prompter for Agreeing {
    async fn ask(&self, _: PermissionRequest) -> Result<Answer, BoxError> {
        Ok(Answer::allow())
    }
}

fn picture(root: &Path) -> Picture {
    let mut picture = Picture::new();
    let mut waiting = vec![root.to_owned()];
    while let Some(path) = waiting.pop() {
        let found = path.symlink_metadata().unwrap();
        let mut content = Vec::new();
        if found.is_dir() {
            waiting.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if found.is_symlink() {
            content = path.read_link().unwrap().into_os_string().into_encoded_bytes();
        } else if found.len() > 1 << 20 {
            // Hashing large files would take most of the tests' time.
            content = found.len().to_le_bytes().into();
        } else if found.is_file() {
            content = fs::read(&path).unwrap();
        }
        let name = path.strip_prefix(root).unwrap().to_owned();
        picture.insert(name, (found.mode(), Fingerprint::of(&content)));
    }
    picture
}

/// Every call has the same id, as with some model servers.
async fn try_call(session: &Session, tool: &str, input: Value) -> CallResult {
    session.turn([ToolCall::new("call", tool, input)]).await.into_results().remove(0)
}

async fn call(session: &Session, tool: &str, input: Value) -> CallResult {
    let result = try_call(session, tool, input).await;
    assert!(!result.is_error(), "{}", result.text());
    result
}

async fn bash(session: &Session, command: &str) -> CallResult {
    call(session, "Bash", json!({"command": command})).await
}

async fn edit(session: &Session, file: &str, old: &str, new: &str) -> CallResult {
    call(session, "Edit", json!({"file_path": file, "old_string": old, "new_string": new})).await
}

async fn read(session: &Session, file: &str) -> CallResult {
    call(session, "Read", json!({"file_path": file})).await
}

fn command_hook(event: &str, matcher: &str, command: &str) -> Hooks {
    let hooks =
        json!({event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]});
    Hooks::from_json(&hooks, |_| Ok(())).unwrap().0
}
