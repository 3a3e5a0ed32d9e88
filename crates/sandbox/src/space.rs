//! What the commands of one conversation share: a network, their Unix sockets, a `/tmp` and caches.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use crate::caches::Caches;
use crate::error::Step;
use crate::{Backend, Error, Guard, HostRefusal, Invocation, Policy, Sandbox};

/// Decides on a host and a port that the policy neither allows nor denies. It may block. A refusal says why.
pub type AskForHost = dyn Fn(&str, u16) -> Result<(), (HostRefusal, String)> + Send + Sync;

/// Keeps git from recording files that it sees wrongly. The command waits while these run.
pub trait GitWatcher: Send + Sync {
    /// git is about to fail to bring this file up to date, and may go on as if it had not.
    fn left_behind(&self, path: &Path);

    /// Why git must not change the index in this git folder now, if it must not.
    fn objection(&self, git_folder: &Path) -> Option<String>;
}

/// What several commands share, and nothing else does. Each command still has a policy of its own.
#[derive(Debug)]
pub struct SharedSpace {
    sandbox: Sandbox,
    pub(crate) caches: Caches,
    /// Present under bubblewrap.
    #[cfg(target_os = "linux")]
    pub(crate) linux: Option<crate::linux::Space>,
}

/// How one command uses its [`SharedSpace`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct SharedRun {
    /// The command writes nothing and uses no network, so it needs no caches, proxy or supervisor.
    pub only_reads: bool,
    /// What the program is given to run on its standard input. It is searched for paths.
    pub script: Vec<u8>,
    /// `$TMPDIR` is to be the private `/tmp`, if the command gets one.
    pub prefers_tmp: bool,
    /// Without this, a host that the policy does not allow is refused.
    pub ask_for_host: Option<Arc<AskForHost>>,
    /// Sockets of outside programs that the command may connect to, or folders of them.
    pub allowed_sockets: Vec<PathBuf>,
    /// Each port that the command listens on is opened on the machine's own loopback too.
    pub forwards_ports: bool,
    /// For a hidden or read-only path, a file or folder to show in its place. Only bubblewrap can.
    pub stand_ins: BTreeMap<PathBuf, PathBuf>,
    /// Missing paths that git tracks. It would commit a file that held their place, so a folder does.
    pub tracked: Vec<PathBuf>,
    /// Read-only `config` files in which git may still record which branch follows which. Only bubblewrap can.
    pub git_configs: Vec<PathBuf>,
    /// Only bubblewrap's supervisor calls it.
    pub git_watcher: Option<Arc<dyn GitWatcher>>,
}

impl SharedSpace {
    /// Blocks for a few milliseconds. `private_tmp` and `mount_points` are empty folders, or those of an earlier run of
    /// the same conversation. `cache_folder` belongs to the project. `variables` say where the user's caches are.
    ///
    /// # Errors
    ///
    /// If `cache_folder` cannot be written.
    pub fn new(
        sandbox: &Sandbox,
        private_tmp: &Path,
        mount_points: &Path,
        cache_folder: &Path,
        variables: &BTreeMap<OsString, OsString>,
    ) -> Result<Self, Error> {
        let caches = Caches::new(cache_folder, variables).step("make a folder for caches")?;
        #[cfg(target_os = "linux")]
        let linux = sandbox
            .bubblewrap()
            .map(|_| crate::linux::Space::new(private_tmp, mount_points, &caches));
        #[cfg(not(target_os = "linux"))]
        let _ = (private_tmp, mount_points);
        Ok(Self {
            sandbox: sandbox.clone(),
            caches,
            #[cfg(target_os = "linux")]
            linux,
        })
    }

    /// The back end that it was made for.
    pub fn backend(&self) -> Backend {
        self.sandbox.backend()
    }

    /// Like [`Sandbox::prepare`], for a command in this space.
    ///
    /// # Errors
    ///
    /// As for `Sandbox::prepare`.
    pub fn prepare(
        self: &Arc<Self>,
        policy: &Policy,
        invocation: &Invocation,
        run: SharedRun,
    ) -> Result<(Command, Guard), Error> {
        self.sandbox.prepare_in(policy, invocation, Some((Arc::clone(self), run)))
    }

    /// The user's caches that commands see with additions of their own, each with the folder of those additions.
    pub fn layered_caches(&self) -> Vec<(PathBuf, PathBuf)> {
        #[cfg(target_os = "linux")]
        if let Some(linux) = &self.linux {
            let overlays = linux.overlays().iter();
            return overlays.map(|each| (each.lower.clone(), each.upper.clone())).collect();
        }
        Vec::new()
    }

    /// Whether commands have a loopback network in common.
    pub fn shares_network(&self) -> bool {
        #[cfg(target_os = "linux")]
        if let Some(linux) = &self.linux {
            return linux.namespaces.is_some();
        }
        false
    }

    /// Removes the caches of the projects in `folder` that have not been used for a month. Blocks.
    pub fn remove_old_caches(folder: &Path) {
        crate::caches::remove_old(folder);
    }
}

/// Removes the placeholders that a killed process has left in a working directory. Blocks.
pub fn remove_leftovers(directory: &Path) {
    #[cfg(target_os = "linux")]
    crate::linux::remove_leftovers(directory);
    #[cfg(not(target_os = "linux"))]
    let _ = directory;
}

// The script may hold secrets.
impl fmt::Debug for SharedRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedRun").field("only_reads", &self.only_reads).finish_non_exhaustive()
    }
}
