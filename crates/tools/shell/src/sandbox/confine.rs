//! Puts a program into its enclosure.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use toolyard_core::{Context, StateDir, ToolError};
use toolyard_process::Command;
use toolyard_sandbox::{Backend, Guard, Invocation, Policy, SharedRun, SharedSpace};

use super::enclosure::{Enclosure, not_started};
use super::hosts::HostPrompts;
use super::settings::literal;
use super::space::shared_space;
use super::{PromptClock, Witness};
use crate::git::{self, ConfinedGit, Disguise, GitView};
use crate::run::{self, Launch, Site};

/// A Unix socket's path has 107 bytes at most, and programs put theirs a folder or two down in `$TMPDIR`.
const LONGEST_TMPDIR: usize = 56;
const GIT_TIME_LIMIT: Duration = Duration::from_secs(20);
const MOST_GIT_OUTPUT: usize = 64 << 20;

/// What a confined command needs while it runs. Dropping it takes the sandbox down, which blocks.
#[derive(Debug)]
pub(crate) struct Confined {
    pub(crate) guard: Guard,
    pub(crate) witness: Witness,
    pub(crate) clock: PromptClock,
    _prompts: HostPrompts,
}

impl Enclosure {
    /// Blocks.
    pub(crate) fn confine(
        &self,
        site: &Site,
        launch: &Launch,
        cx: &Context,
    ) -> Result<(Command, Confined), ToolError> {
        let state = &cx.session().state_dir;
        let space = shared_space(self, &site.environment, cx)?;
        let temp_dir = state.create_folder(StateDir::COMMANDS_TMPDIR).map_err(run::not_started)?;
        let mut policy = self.policy.clone().temp_dir(&temp_dir);
        let git_view = cx.extension::<GitView>();
        let mut disguise = Disguise::default();
        // The other back ends hide a file without changing what `stat` says of it.
        if self.sandbox.backend() == Backend::Bubblewrap && !self.forbids_writing() {
            let git = GitInEnclosure { space: &space, policy: &policy, site };
            let hidden: Vec<_> = self.paths.hidden().cloned().collect();
            let read_only: Vec<_> = self.paths.unchangeable().cloned().collect();
            disguise = git_view.disguise(
                &hidden,
                &read_only,
                |path| self.paths.lets_write(path),
                &git,
                state,
            );
        }
        policy = disguise.read_only.into_iter().fold(policy, Policy::read_only);

        let network = &self.configured.settings.network;
        let prompts = HostPrompts::new(cx);
        let mut run = SharedRun::default();
        run.only_reads = self.forbids_writing();
        run.script = launch.stdin.clone().unwrap_or_default();
        run.prefers_tmp = temp_dir.as_os_str().len() > LONGEST_TMPDIR;
        run.stand_ins = disguise.stand_ins;
        run.tracked = disguise.tracked;
        run.git_configs.clone_from(&self.paths.git_configs);
        // A session that is confined to roots gets nothing of this machine, whatever the settings say.
        if !self.is_rooted {
            run.allowed_sockets =
                network.allow_unix_sockets.iter().map(|path| cx.absolute(literal(path))).collect();
            run.forwards_ports = network.allow_local_binding;
        }
        run.ask_for_host = Some(prompts.asker());

        let invocation = Invocation::new(&launch.program, &site.directory);
        let invocation = invocation.args(&launch.args).envs(site.environment.iter());
        let (command, guard) = space.prepare(&policy, &invocation, run).map_err(not_started)?;
        let witness = Witness {
            enclosure: self.clone(),
            directory: site.directory.clone(),
            home: site.home().map(Path::to_owned),
            obstacles: guard.obstacles(),
            is_supervised: guard.is_supervised(),
            shares_network: space.shares_network(),
            closed_repositories: disguise.closed,
            git_view,
        };
        let command = without_fork(command, &guard);
        Ok((command, Confined { guard, witness, clock: prompts.clock(), _prompts: prompts }))
    }
}

#[cfg(target_os = "linux")]
fn without_fork(command: std::process::Command, guard: &Guard) -> Command {
    match guard.before_exec() {
        Some(step) => Command::from(command).instead_of_hooks(step),
        None => command.into(),
    }
}

#[cfg(not(target_os = "linux"))]
fn without_fork(command: std::process::Command, _: &Guard) -> Command {
    command.into()
}

struct GitInEnclosure<'a> {
    space: &'a Arc<SharedSpace>,
    policy: &'a Policy,
    site: &'a Site,
}

impl ConfinedGit for GitInEnclosure<'_> {
    fn run(
        &self,
        work_tree: &Path,
        arguments: Vec<OsString>,
        input: Vec<u8>,
        stand_ins: &BTreeMap<PathBuf, PathBuf>,
        output_folder: Option<&Path>,
    ) -> Result<Vec<u8>, String> {
        let mut environment = self.site.environment.clone();
        environment.remove(git::REDIRECTING);
        environment.drop_relative_search_paths();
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
        let output = Handle::current()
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
