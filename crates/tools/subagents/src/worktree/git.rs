//! Runs git, and none of the programs that an untrusted repository names.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use toolyard_core::support::clip_to_line;
use toolyard_core::{Cancellation, Context};
use toolyard_process::{Command, Event};

use crate::Subagents;

pub(super) const TIMEOUT: Duration = Duration::from_secs(600);
const MAX_OUTPUT_BYTES: usize = 32 << 20;
const MAX_COMPLAINT_BYTES: usize = 64 << 10;

/// These would point git at another repository than the directory's own.
const REDIRECTIONS: &[&str] = &[
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
];

/// Everything that makes the commands used here run a program, but for filters.
const NO_PROGRAMS: &[(&str, &str)] = &[
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("submodule.recurse", "false"),
    ("commit.gpgSign", "false"),
];

#[derive(Debug, Clone)]
pub(super) struct Git {
    env: Vec<(OsString, OsString)>,
    is_trusted: bool,
    /// Git runs outside the sandbox, so then it may run nobody's programs, not even the user's.
    is_confined: bool,
}

impl Git {
    pub(super) fn of(cx: &Context, family: &Subagents) -> Self {
        let policy = cx.policy();
        // Git runs unconfined and unasked, so it gets nothing that settings or hooks have set, and
        // looks for no program in a folder that the model can write.
        let mut env = cx.session().env_policy.current();
        for (name, value) in &mut env {
            if name == "PATH" {
                *value = outside_the_project(value, cx);
            }
        }
        env.retain(|(name, _)| !REDIRECTIONS.iter().any(|other| name == other));
        Self {
            env,
            is_trusted: policy.trusts_project() && !family.is_beside_sandbox,
            is_confined: policy.confined_to().is_some(),
        }
    }

    /// A git that looks at the files in `folder`, and keeps what it knows of them in `index`.
    pub(super) fn for_files_in(&self, folder: &Path, index: &Path) -> Self {
        let mut git = self.clone();
        git.env.push(("GIT_WORK_TREE".into(), folder.into()));
        git.env.push(("GIT_INDEX_FILE".into(), index.into()));
        git
    }

    /// A git that looks at this folder of its own, whether or not there are files to go with it.
    pub(super) fn for_record(&self, git_folder: &Path) -> Self {
        let mut git = self.clone();
        git.env.push(("GIT_DIR".into(), git_folder.into()));
        git
    }

    /// The output as text, without its last line break.
    pub(super) async fn run(&self, directory: &Path, args: &[&str]) -> Result<String, String> {
        let output = self.pipe(directory, args, Vec::new()).await?;
        Ok(String::from_utf8_lossy(output.strip_suffix(b"\n").unwrap_or(&output)).into_owned())
    }

    pub(super) async fn pipe(
        &self,
        directory: &Path,
        args: &[&str],
        input: Vec<u8>,
    ) -> Result<Vec<u8>, String> {
        finish(self.guarded_command(directory).await?.args(args).stdin(input)).await
    }

    /// Runs a command that writes files. When this returns, git has ended and writes no more, even
    /// if it had to be stopped.
    pub(super) async fn run_until(
        &self,
        stop: &Cancellation,
        directory: &Path,
        args: &[&str],
    ) -> Result<(), String> {
        let stopped = || "the call was stopped".to_owned();
        let command = stop.run(self.guarded_command(directory)).await.ok_or_else(stopped)??;
        let mut child = command.args(args).spawn().map_err(|error| error.to_string())?;
        let mut stderr = Vec::new();
        let succeeds = async {
            while let Some(event) = child.next().await {
                match event {
                    Event::Stderr { bytes, .. } if stderr.len() < MAX_COMPLAINT_BYTES => {
                        stderr.extend(bytes);
                    }
                    Event::Exited { status, .. } => return status.success(),
                    _ => {}
                }
            }
            false
        };
        let ended = stop.run(tokio::time::timeout(TIMEOUT, succeeds)).await;
        child.stop().await;
        match ended {
            Some(Ok(true)) => Ok(()),
            Some(Ok(false)) => Err(complaint(&stderr)),
            Some(Err(_)) => Err(too_slow()),
            None => Err(stopped()),
        }
    }

    async fn guarded_command(&self, directory: &Path) -> Result<Command, String> {
        let command = self.command(directory);
        if self.is_trusted && !self.is_confined {
            return Ok(command);
        }
        // A partial clone fetches what it lacks, through a program that it can choose.
        Ok(command.env("GIT_ALLOW_PROTOCOL", "none").envs(self.overrides(directory).await?))
    }

    fn command(&self, directory: &Path) -> Command {
        let command = Command::new("git").envs(self.env.iter().cloned()).env("LC_ALL", "C");
        command.current_dir(directory).max_output(MAX_OUTPUT_BYTES)
    }

    /// Settings as variables, which unlike `-c` can name a filter with `=` in its name. They are
    /// worked out for each directory, since an include can depend on it.
    async fn overrides(&self, directory: &Path) -> Result<Vec<(String, String)>, String> {
        let list = ["config", "--list", "--show-scope", "--name-only", "-z"];
        let keys = String::from_utf8(finish(self.command(directory).args(list)).await?)
            .map_err(|_| "the repository's configuration has a name that is not UTF-8")?;
        let mut settings: Vec<_> =
            NO_PROGRAMS.iter().map(|(key, value)| ((*key).to_owned(), *value)).collect();
        let mut fields = keys.split('\0');
        while let (Some(scope), Some(key)) = (fields.next(), fields.next()) {
            let is_the_users = !self.is_confined && matches!(scope, "system" | "global");
            if let Some((filter, _)) =
                key.rsplit_once('.').filter(|_| key.starts_with("filter.") && !is_the_users)
            {
                let off = [("clean", ""), ("smudge", ""), ("process", ""), ("required", "false")];
                settings.extend(off.map(|(key, value)| (format!("{filter}.{key}"), value)));
            }
        }
        let count = self.env.iter().find(|(name, _)| name == "GIT_CONFIG_COUNT");
        let first: usize = count.and_then(|(_, count)| count.to_str()?.parse().ok()).unwrap_or(0);
        let mut variables =
            vec![("GIT_CONFIG_COUNT".to_owned(), (first + settings.len()).to_string())];
        for (number, (key, value)) in (first..).zip(settings) {
            variables.push((format!("GIT_CONFIG_KEY_{number}"), key));
            variables.push((format!("GIT_CONFIG_VALUE_{number}"), value.to_owned()));
        }
        Ok(variables)
    }
}

fn outside_the_project(search_path: &OsStr, cx: &Context) -> OsString {
    let mut projects: Vec<&Path> = cx.directories().iter().collect();
    projects.extend(cx.cwd().ancestors().find_map(super::repository::home_of));
    // What is in the home folder is the user's own, even if the session works there.
    projects.retain(|project| !cx.home().is_some_and(|home| home.starts_with(project)));
    let is_outside = |folder: &PathBuf| {
        folder.is_absolute() && !projects.iter().any(|project| folder.starts_with(project))
    };
    let kept = std::env::join_paths(std::env::split_paths(search_path).filter(is_outside));
    // An empty `PATH` means the current directory.
    kept.ok().filter(|kept| !kept.is_empty()).unwrap_or("/usr/bin:/bin".into())
}

async fn finish(command: Command) -> Result<Vec<u8>, String> {
    let output = command.run(TIMEOUT).await.map_err(|error| error.to_string())?;
    if output.timed_out() {
        Err(too_slow())
    } else if output.truncated {
        Err("git printed too much to check".to_owned())
    } else if output.success() {
        Ok(output.stdout)
    } else {
        Err(complaint(&output.stderr))
    }
}

fn too_slow() -> String {
    format!("git took more than {TIMEOUT:?}")
}

fn complaint(stderr: &[u8]) -> String {
    format!("git says: {}", clip_to_line(&String::from_utf8_lossy(stderr), 600))
}
