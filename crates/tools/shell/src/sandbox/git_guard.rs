//! Keeps one command's git from being misled: when the command starts, and for as long as it runs.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use toolyard_core::{Context, StateDir};
use toolyard_sandbox::{GitWatcher, Invocation, Policy, SharedRun, SharedSpace};

use super::confine::without_fork;
use super::enclosure::{Enclosure, Paths};
use crate::git::{self, Closed, ConfinedGit, Disguise, GitView, Shown};
use crate::run::writable::Writable;
use crate::run::{self, Environment, Site};

const GIT_TIME_LIMIT: Duration = Duration::from_secs(20);
const MOST_GIT_OUTPUT: usize = 64 << 20;

pub(super) struct GitGuard {
    view: Arc<GitView>,
    paths: Arc<Paths>,
    /// What the command is shown, by git folder.
    shown: HashMap<PathBuf, Shown>,
    state: StateDir,
    space: Arc<SharedSpace>,
    policy: Policy,
    environment: Environment,
    runtime: Handle,
}

impl GitGuard {
    pub(super) fn new(
        enclosure: &Enclosure,
        space: &Arc<SharedSpace>,
        policy: &Policy,
        site: &Site,
        cx: &Context,
    ) -> Self {
        // This git runs unasked, so it must not be a file that a command has written.
        let mut environment = site.environment.clone();
        environment
            .drop_writable_search_paths(&Writable::new(cx, enclosure.paths.writable.clone()));
        Self {
            view: cx.extension(),
            paths: Arc::clone(&enclosure.paths),
            shown: HashMap::new(),
            state: cx.session().state_dir.clone(),
            space: Arc::clone(space),
            policy: policy.clone(),
            environment,
            runtime: Handle::current(),
        }
    }

    /// What the command's sandbox is to start with. Blocks.
    pub(super) fn disguise(&mut self) -> Disguise {
        let mut disguise = self.view.disguise(&self.closed(), self, &self.state);
        self.shown = std::mem::take(&mut disguise.shown);
        disguise
    }

    fn closed(&self) -> Closed<'_> {
        Closed {
            hidden: self.paths.hidden().collect(),
            read_only: self.paths.unchangeable().collect(),
            lets_write: Box::new(|path| self.paths.lets_write(path)),
        }
    }
}

impl GitWatcher for GitGuard {
    fn left_behind(&self, path: &Path) {
        self.view.note_left_behind(path, true);
    }

    /// A running sandbox cannot get new stand-ins, so it must not record files once its own are out of date.
    fn objection(&self, git_folder: &Path) -> Option<String> {
        let git_folder = git_folder.canonicalize().ok()?;
        let at_start = self.shown.get(&git_folder)?;
        match self.view.shown_now(&git_folder, &self.closed(), self, &self.state) {
            Ok(now) if now == *at_start => None,
            Ok(_) => Some(include_str!("out_of_date.md").trim_end().to_owned()),
            Err(why) => Some(why),
        }
    }
}

impl ConfinedGit for GitGuard {
    fn run(
        &self,
        work_tree: &Path,
        arguments: Vec<OsString>,
        input: Vec<u8>,
        stand_ins: &BTreeMap<PathBuf, PathBuf>,
        output_folder: Option<&Path>,
    ) -> Result<Vec<u8>, String> {
        let mut environment = self.environment.clone();
        environment.remove(git::REDIRECTING);
        // Git LFS takes a file's pointer for the file, so the large file need not be copied.
        environment.set("GIT_LFS_SKIP_SMUDGE", "1");
        let options = ["--literal-pathspecs", "-c", "core.fsmonitor=false"];
        let invocation = Invocation::new("git", work_tree)
            .args(options)
            .args(arguments)
            .envs(environment.iter());
        let mut policy = self.policy.clone();
        if let Some(folder) = output_folder {
            policy = policy.writable(folder);
        }
        let mut run = SharedRun::default();
        run.stand_ins.clone_from(stand_ins);

        let (command, guard) =
            self.space.prepare(&policy, &invocation, run).map_err(|error| error.to_string())?;
        let command = without_fork(command, &guard)
            .stdin(input)
            .max_output(MOST_GIT_OUTPUT)
            .grace(Duration::ZERO);
        let output = self
            .runtime
            .block_on(command.run(GIT_TIME_LIMIT))
            .map_err(|error| error.to_string())?;
        match output.status {
            Some(status) if status.success() && output.stdout.len() < MOST_GIT_OUTPUT => {
                Ok(output.stdout)
            }
            Some(_) => {
                let complaint = run::text::lossy(output.stderr);
                Err(format!("git failed on them: {}", complaint.lines().next().unwrap_or_default()))
            }
            None => Err(format!("git took over {GIT_TIME_LIMIT:?} on them")),
        }
    }
}
