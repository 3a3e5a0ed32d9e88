//! The bubblewrap back end.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock, Weak};

use rustix::fs::Access;
use rustix::io::FdFlags;

use super::bridge::{self, Bridge, Landing};
use super::container::Container;
use super::seccomp::{self, Internet};
use super::{close_inherited_on_exec, memory_file, mounts, out_of_the_way, trial};
use crate::error::Step;
use crate::sandbox::Plan;
use crate::{Error, Guard};

#[derive(Clone, Debug)]
pub(crate) struct Bubblewrap {
    program: PathBuf,
    /// bubblewrap makes one by itself for an ordinary user. Root needs one only without `CAP_SYS_ADMIN`.
    user_namespace: bool,
    bridge_trial: Arc<OnceLock<Result<(), String>>>,
}

impl Bubblewrap {
    pub(crate) fn detect() -> Result<Self, String> {
        let program =
            find_on_path().ok_or("bwrap is not on PATH; install the bubblewrap package")?;
        seccomp::filter(Internet::Isolated, false).map_err(|error| error.to_string())?;
        let mut found = Self { program, user_namespace: false, bridge_trial: Arc::default() };
        if trial(&mut found.trial_command(true)).is_err() {
            found.user_namespace = true;
            trial(&mut found.trial_command(true))
                .map_err(|why| format!("a trial run failed: {why}"))?;
        }
        Ok(found)
    }

    pub(crate) fn program(&self) -> &Path {
        &self.program
    }

    pub(crate) fn command(&self, mut plan: Plan, guard: &mut Guard) -> Result<Command, Error> {
        let mut ends = None;
        if let Some(domains) = plan.domains.take() {
            let works = self.bridge_trial.get_or_init(|| self.try_bridge()).clone();
            works
                .map_err(io::Error::other)
                .step("make the network namespace that allowed domains need")?;
            domains.announce(bridge::PORT, &mut plan.invocation);
            ends = Some(Bridge::new(domains).step("start its proxy")?);
        }
        let (bridge, landing) = ends.unzip();
        let (info, child_info) = UnixStream::pair().step("open a socket")?;
        let child_info = out_of_the_way(child_info).step("open a socket")?;
        let filter = filter_file(plan.unix_sockets).step("build its system call filter")?;

        let (mut command, withheld) = plan.invocation.wrapper(&self.program);
        self.isolate(&mut command, landing.is_none());
        command.arg("--seccomp").arg(filter.as_raw_fd().to_string());
        command.arg("--info-fd").arg(child_info.as_raw_fd().to_string());
        let mut inherited = vec![filter, child_info];
        let placeholders = mounts::add(&mut command, &plan.layout, &mut inherited)?;
        for (name, value) in withheld {
            command.arg("--setenv").arg(name).arg(value);
        }
        command
            .arg("--chdir")
            .arg(&plan.directory)
            .arg("--")
            .arg(&plan.invocation.program)
            .args(&plan.invocation.args);

        if let Some(landing) = landing {
            land(&mut command, landing);
        }
        let inherited = Arc::from(inherited);
        inherit(&mut command, Arc::downgrade(&inherited));
        guard.container = Some(Container { info, inherited, placeholders, bridge });
        Ok(command)
    }

    fn isolate(&self, command: &mut Command, network: bool) {
        // With its capabilities, root could unmount what hides or protects a path.
        command.args(["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]);
        command
            .args(network.then_some("--unshare-net"))
            .args(self.user_namespace.then_some("--unshare-user"));
    }

    fn trial_command(&self, network: bool) -> Command {
        let mut command = Command::new(&self.program);
        self.isolate(command.env_clear().current_dir("/"), network);
        command.args([
            "--ro-bind",
            "/",
            "/",
            "--perms",
            "0111",
            "--tmpfs",
            "/dev",
            "--dev",
            "/dev",
            "--proc",
            "/proc",
        ]);
        command.args(["--", "/bin/sh", "-c", ":"]);
        command
    }

    /// Some systems let bubblewrap make namespaces but no other program. At spawn, that would show as a bare errno.
    fn try_bridge(&self) -> Result<(), String> {
        let (_ours, theirs) = UnixStream::pair().map_err(|error| error.to_string())?;
        let mut command = self.trial_command(false);
        land(&mut command, Landing::new(theirs.into()));
        trial(&mut command)
    }
}

/// Relative entries are skipped: they would find a program in the project that is to be confined.
fn find_on_path() -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .filter(|folder| folder.is_absolute())
        .filter_map(|folder| folder.join("bwrap").canonicalize().ok())
        .find(|path| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok())
}

fn filter_file(unix_sockets: bool) -> io::Result<OwnedFd> {
    memory_file(&seccomp::to_bytes(&seccomp::filter(Internet::Isolated, unix_sockets)?))
}

#[expect(unsafe_code)]
fn land(command: &mut Command, landing: Landing) {
    // SAFETY: the hook makes only system calls; it does not allocate or lock.
    unsafe { command.pre_exec(move || landing.isolate_and_listen()) };
}

#[expect(unsafe_code)]
fn inherit(command: &mut Command, inherited: Weak<[OwnedFd]>) {
    let hook = move || {
        let inherited =
            std::mem::ManuallyDrop::new(inherited.upgrade().ok_or(rustix::io::Errno::CANCELED)?);
        close_inherited_on_exec();
        for descriptor in inherited.iter() {
            rustix::io::fcntl_setfd(descriptor, FdFlags::empty())?;
        }
        Ok(())
    };
    // SAFETY: the hook makes only system calls and one atomic update; it does not allocate, free or lock.
    unsafe { command.pre_exec(hook) };
}
