//! `CLAUDE_ENV_FILE`, in which a `SessionStart` hook leaves shell code that sets variables.
//!
//! A shell runs that code once, and what it has changed in the environment is laid over the session's.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use tokio::task::spawn_blocking;
use toolyard_core::support::{clip_to_line, lock};
use toolyard_core::{ChildKind, EnvPolicy, Extension, Inherit, SessionState};
use toolyard_process::Command;

use super::command::{bash, in_session};
use crate::HookSession;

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
    /// The hook's own variables, which its code may name.
    variables: Vec<(String, OsString)>,
}

impl EnvFile {
    pub(super) async fn create(
        session: &HookSession,
        variables: Vec<(String, OsString)>,
    ) -> io::Result<Self> {
        let folder = session.state.state_dir.clone();
        let (path, _) = spawn_blocking(move || folder.create_file(FOLDER, "env")).await??;
        Ok(Self { path, variables })
    }

    pub(super) fn offer_to(&self, hook: Command) -> Command {
        hook.env("CLAUDE_ENV_FILE", &self.path)
    }

    /// The error is a message for the person. What the code had set before a fault still counts.
    pub(crate) async fn apply(self, session: &HookSession) -> Result<(), String> {
        let problem = |what: String| format!("What a hook wrote to CLAUDE_ENV_FILE {what}");
        let path = self.path.clone();
        let size = spawn_blocking(move || path.metadata().map_or(0, |file| file.len())).await;
        if size.is_ok_and(|size| size == 0) {
            return Ok(());
        }
        let shell = bash(session).args(["-c", SCRIPT, "hook"]).arg(&self.path);
        let env = session.state.child_env_policy();
        let shell = in_session(shell, session, &env, &self.variables).max_output(MAX_BYTES);
        let output = shell.run(TIME_LIMIT).await;
        let output = output.map_err(|error| problem(format!("was not run: {error}")))?;
        if output.timed_out() {
            return Err(problem(format!("timed out after {TIME_LIMIT:?}.")));
        }
        let stderr = clip_to_line(&String::from_utf8_lossy(&output.stderr), 500);
        let listings = String::from_utf8_lossy(&output.stdout);
        let Some((before, after)) = two_listings(&listings) else {
            return Err(problem(format!("sets nothing, as it did not run to its end. {stderr}")));
        };
        let originals = session.state.extensions.get_or_default::<Originals>();
        originals.remember(difference(&after, &before));
        session.state.overlay_env(&difference(&before, &after));
        if output.success() || stderr.is_empty() {
            return Ok(());
        }
        Err(problem(format!("failed: {stderr}")))
    }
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
pub(super) fn without_env_files(state: &SessionState) -> EnvPolicy {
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

fn difference(before: &Listing<'_>, after: &Listing<'_>) -> EnvPolicy {
    let mut changes = EnvPolicy::default();
    for (name, value) in after {
        if before.get(name) != Some(value) {
            changes = changes.set(name, value);
        }
    }
    for name in before.keys().filter(|name| !after.contains_key(*name)) {
        changes = changes.unset(name);
    }
    changes
}
