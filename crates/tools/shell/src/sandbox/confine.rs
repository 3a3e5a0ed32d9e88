//! Puts a program into its enclosure.

use std::path::Path;
use std::sync::Arc;

use toolyard_core::{Context, StateDir, ToolError};
use toolyard_process::Command;
use toolyard_sandbox::{Backend, Guard, Invocation, Policy, SharedRun};

use super::enclosure::{Enclosure, not_started};
use super::git_guard::GitGuard;
use super::hosts::HostPrompts;
use super::settings::literal;
use super::space::shared_space;
use super::{PromptClock, Witness};
use crate::git::{Disguise, GitView};
use crate::run::{self, Launch, Site};

/// A Unix socket's path has 107 bytes at most, and programs put theirs a folder or two down in `$TMPDIR`.
const LONGEST_TMPDIR: usize = 56;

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
        let mut run = SharedRun::default();
        let mut disguise = Disguise::default();
        // The other back ends hide a file without changing what `stat` says of it.
        if self.sandbox.backend() == Backend::Bubblewrap
            && !self.forbids_writing()
            && !self.is_for_a_server
        {
            let mut guard = GitGuard::new(self, &space, &policy, site, cx);
            disguise = guard.disguise();
            run.git_watcher = Some(Arc::new(guard));
        }
        policy = disguise.read_only.into_iter().fold(policy, Policy::read_only);

        let network = &self.configured.settings.network;
        let prompts = HostPrompts::new(&self.configured, cx);
        run.only_reads = self.forbids_writing();
        run.script = launch.stdin.clone().unwrap_or_default();
        run.prefers_tmp = temp_dir.as_os_str().len() > LONGEST_TMPDIR;
        run.stand_ins = disguise.stand_ins;
        run.tracked = disguise.tracked;
        if !self.is_for_a_server {
            run.git_configs.clone_from(&self.paths.git_configs);
        }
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
            stale_at_start: disguise.stale,
            git_view: cx.extension::<GitView>(),
            has_neighbours: cx.session().jobs.list().iter().any(|job| job.end().is_none()),
        };
        let command = without_fork(command, &guard);
        Ok((command, Confined { guard, witness, clock: prompts.clock(), _prompts: prompts }))
    }
}

#[cfg(target_os = "linux")]
pub(super) fn without_fork(command: std::process::Command, guard: &Guard) -> Command {
    match guard.before_exec() {
        Some(step) => Command::from(command).instead_of_hooks(step),
        None => command.into(),
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn without_fork(command: std::process::Command, _: &Guard) -> Command {
    command.into()
}
