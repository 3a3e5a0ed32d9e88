//! `CLAUDE_ENV_FILE`, in which a `SessionStart` hook leaves shell code that sets variables.
//!
//! A shell runs that code once, and what it has changed in the environment is laid over the session's.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use toolyard_core::support::{clip_to_line, lock, spawn_blocking};
use toolyard_core::{ChildKind, EnvPolicy, Extension, Inherit, SessionState};
use toolyard_process::Command;

use super::command::{bash, in_session};
use crate::HookSession;
use crate::far::Exports;

const FOLDER: &str = "hooks";
const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_BYTES: usize = 8 << 20;
/// Prints the environment before and after the file, each ended by an empty entry. `env` is found
/// first, since the file may change `PATH`. With `set -a`, a plain `NAME=value` counts too.
const SCRIPT: &str = r#"
toolyard_env=$(command -p -v env || command -v env) || exit
"$toolyard_env" -0 && printf '\0' || exit
set -a
. "$1" >/dev/null
toolyard_status=$?
"$toolyard_env" -0 && printf '\0'
exit "$toolyard_status"
"#;
/// A shell sets these for itself.
const SHELLS_OWN: [&str; 7] =
    ["_", "SHLVL", "PWD", "OLDPWD", "SHELLOPTS", "BASHOPTS", "toolyard_status"];

/// One hook's file. Each has its own, so that it does not matter which finishes first.
pub(crate) struct EnvFile {
    path: PathBuf,
    /// With the directory in which the hook has run.
    session: HookSession,
    /// The hook's own variables, which its code may name.
    variables: Vec<(String, OsString)>,
}

impl EnvFile {
    pub(crate) async fn create(
        session: &HookSession,
        variables: Vec<(String, OsString)>,
        code: String,
    ) -> io::Result<Self> {
        let session = session.clone();
        let create = move || {
            let (path, mut file) = session.state.state_dir.create_file(FOLDER, "env")?;
            let created = Self { path, session, variables };
            file.write_all(code.as_bytes())?;
            Ok(created)
        };
        spawn_blocking(create).await?
    }

    pub(super) fn offer_to(&self, hook: Command) -> Command {
        hook.env("CLAUDE_ENV_FILE", &self.path)
    }

    /// The code. The error is a message for the person.
    pub(crate) async fn read(self, max_bytes: usize) -> Result<String, String> {
        let read = move || {
            let mut code = Vec::new();
            File::open(&self.path).ok()?.take(max_bytes as u64 + 1).read_to_end(&mut code).ok()?;
            drop(self);
            Some(String::from_utf8_lossy(&code).into_owned())
        };
        let code = spawn_blocking(read).await.ok().flatten().unwrap_or_default();
        if code.len() > max_bytes {
            return Err(problem(format!("was not run: it is over {} MiB.", max_bytes >> 20)));
        }
        Ok(code)
    }

    /// What the code changes, also before a fault, and a message for the person if there is one.
    pub(crate) async fn run(self) -> (Exports, Option<String>) {
        let failed = |what: String| (Exports::default(), Some(problem(what)));
        let path = self.path.clone();
        let size = spawn_blocking(move || path.metadata().map_or(0, |file| file.len())).await;
        if size.is_ok_and(|size| size == 0) {
            return (Exports::default(), None);
        }
        let session = &self.session;
        let shell = bash(session).args(["-c", SCRIPT, "hook"]).arg(&self.path);
        let env = session.state.child_env_policy();
        let shell = in_session(shell, session, &env, &self.variables).max_output(MAX_BYTES);
        let output = match shell.run(TIME_LIMIT).await {
            Ok(output) => output,
            Err(error) => return failed(format!("was not run: {error}")),
        };
        if output.timed_out() {
            return failed(format!("timed out after {TIME_LIMIT:?}."));
        }
        let stderr = clip_to_line(&String::from_utf8_lossy(&output.stderr), 500);
        let listings = String::from_utf8_lossy(&output.stdout);
        let Some((before, after)) = two_listings(&listings) else {
            return failed(format!("sets nothing, as it did not run to its end. {stderr}"));
        };
        let has_failed = !output.success() && !stderr.is_empty();
        (difference(&before, &after), has_failed.then(|| problem(format!("failed: {stderr}"))))
    }
}

fn problem(what: String) -> String {
    format!("What a hook wrote to CLAUDE_ENV_FILE {what}")
}

/// Lays the changes over the session's environment.
pub(crate) fn apply(exports: &Exports, state: &SessionState) {
    let before = state.child_env_policy().current();
    let mut changes = EnvPolicy::default();
    let mut originals = EnvPolicy::default();
    for (name, value) in &exports.0 {
        changes = match value {
            Some(value) => changes.set(name, value),
            None => changes.unset(name),
        };
        originals = match before.iter().find(|(other, _)| other == name.as_str()) {
            Some((_, value)) => originals.set(name, value),
            None => originals.unset(name),
        };
    }
    state.extensions.get_or_default::<Originals>().remember(originals);
    state.overlay_env(&changes);
}

/// What takes back the changes that the session's files have made.
#[derive(Default)]
struct Originals(Mutex<EnvPolicy>);

impl Extension for Originals {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

impl Originals {
    /// If two files change one variable, the first has seen its original value.
    fn remember(&self, more: EnvPolicy) {
        let mut known = lock(&self.0);
        *known = more.overlaid(&known);
    }
}

/// The environment for hooks. A file often puts a folder such as `.venv/bin` first in `PATH`. The
/// model can write there, and must not get to choose the `python3` that runs a guard.
pub(crate) fn without_env_files(state: &SessionState) -> EnvPolicy {
    let env = state.child_env_policy();
    match state.extensions.get::<Originals>() {
        Some(originals) => env.overlaid(&lock(&originals.0)),
        None => env,
    }
}

/// It may hold secrets.
impl Drop for EnvFile {
    fn drop(&mut self) {
        // It is in the session's private folder, so little is lost if it stays.
        let _ = std::fs::remove_file(&self.path);
    }
}

type Listing<'a> = BTreeMap<&'a str, &'a str>;

fn two_listings(printed: &str) -> Option<(Listing<'_>, Listing<'_>)> {
    let (before, after) = printed.strip_suffix("\0\0")?.split_once("\0\0")?;
    Some((listing(before), listing(after)))
}

fn listing(printed: &str) -> Listing<'_> {
    let mut variables: Listing<'_> =
        printed.split('\0').filter_map(|entry| entry.split_once('=')).collect();
    // A function could change what any command means, unseen by the permission rules.
    variables.retain(|name, _| !SHELLS_OWN.contains(name) && !name.starts_with("BASH_FUNC_"));
    variables
}

fn difference(before: &Listing<'_>, after: &Listing<'_>) -> Exports {
    let mut changes = BTreeMap::new();
    for (&name, &value) in after {
        if before.get(name) != Some(&value) {
            changes.insert(name.to_owned(), Some(value.to_owned()));
        }
    }
    for &name in before.keys().filter(|name| !after.contains_key(*name)) {
        changes.insert(name.to_owned(), None);
    }
    Exports(changes)
}
