//! The life of one bubblewrap sandbox.

use std::io::Read;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::bridge::Bridge;
use super::entrance::Entrance;
use super::mounts::Held;

const EXIT_TIMEOUT: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };
/// A helper such as `tee` in `>(tee log)` outlives the shell for a moment.
const STRAGGLER_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

/// Ends the sandbox when dropped. `--die-with-parent` would not do: it fires when the spawning *thread* exits.
#[derive(Debug)]
pub(crate) struct Container {
    /// Where bubblewrap names the sandbox's first process, before the command starts.
    info: UnixStream,
    /// The first process of the PID namespace, unless it had gone when we looked. All others end before it does.
    first_process: OnceLock<Option<OwnedFd>>,
    _bridge: Option<Bridge>,
    pub(crate) entrance: Arc<Entrance>,
    held: Held,
}

impl Container {
    pub(super) fn new(
        info: UnixStream,
        bridge: Option<Bridge>,
        entrance: Arc<Entrance>,
        held: Held,
    ) -> Self {
        Self { info, first_process: OnceLock::new(), _bridge: bridge, entrance, held }
    }

    pub(crate) fn has_survivors(&self) -> bool {
        self.first_process().is_some_and(|process| !ends_within(process, &STRAGGLER_TIMEOUT))
    }

    fn first_process(&self) -> Option<&OwnedFd> {
        self.first_process.get_or_init(|| find_first_process(&self.info)).as_ref()
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let Some(process) = self.first_process() else { return };
        let _ = pidfd_send_signal(process, Signal::KILL);
        // A process that outlived a placeholder could create the path that it protects.
        if self.held.has_placeholders() {
            ends_within(process, &EXIT_TIMEOUT);
        }
    }
}

fn ends_within(process: &OwnedFd, timeout: &Timespec) -> bool {
    let wait = || poll(&mut [PollFd::new(process, PollFlags::IN)], Some(timeout));
    rustix::io::retry_on_intr(wait) == Ok(1)
}

fn find_first_process(mut socket: &UnixStream) -> Option<OwnedFd> {
    socket.shutdown(Shutdown::Both).ok()?;
    let mut info = String::new();
    socket.read_to_string(&mut info).ok()?;
    let pid = Pid::from_raw(number(&info, "\"child-pid\":")?.try_into().ok()?)?;
    let process = pidfd_open(pid, PidfdFlags::empty()).ok()?;
    // The number could have passed to another process.
    let namespace = std::fs::metadata(format!("/proc/{}/ns/pid", pid.as_raw_pid())).ok()?.ino();
    (namespace == number(&info, "\"pid-namespace\":")?).then_some(process)
}

fn number(json: &str, key: &str) -> Option<u64> {
    json.split_once(key)?.1.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
