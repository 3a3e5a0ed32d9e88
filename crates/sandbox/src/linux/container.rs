//! The life of one bubblewrap sandbox.

use std::io::Read;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::bridge::Bridge;
use super::placeholder::Placeholder;

const EXIT_TIMEOUT: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

/// Ends the sandbox when dropped. `--die-with-parent` would not do: it fires when the spawning *thread* exits.
#[derive(Debug)]
pub(crate) struct Container {
    /// Where bubblewrap names the sandbox's first process, before the command starts.
    pub(super) info: UnixStream,
    /// What bubblewrap inherits. The command refers to it weakly, so it cannot start once its guard is gone.
    pub(super) inherited: Arc<[OwnedFd]>,
    pub(super) placeholders: Vec<Placeholder>,
    pub(super) bridge: Option<Bridge>,
}

impl Container {
    pub(crate) fn descriptors(&self) -> Option<Arc<[OwnedFd]>> {
        // A bridge is built by a hook of its own.
        self.bridge.is_none().then(|| Arc::clone(&self.inherited))
    }

    pub(crate) fn take_refusals(&self) -> Vec<String> {
        self.bridge.as_ref().map(Bridge::take_refusals).unwrap_or_default()
    }

    /// The first process of the PID namespace, if it is still there. All others end before it does.
    fn first_process(&mut self) -> Option<OwnedFd> {
        self.info.shutdown(Shutdown::Both).ok()?;
        let mut info = String::new();
        self.info.read_to_string(&mut info).ok()?;
        let pid = Pid::from_raw(number(&info, "\"child-pid\":")?.try_into().ok()?)?;
        let process = pidfd_open(pid, PidfdFlags::empty()).ok()?;
        // The number could have passed to another process.
        let namespace = std::fs::metadata(format!("/proc/{}/ns/pid", pid.as_raw_pid())).ok()?.ino();
        (namespace == number(&info, "\"pid-namespace\":")?).then_some(process)
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let Some(process) = self.first_process() else { return };
        let _ = pidfd_send_signal(&process, Signal::KILL);
        // A process that outlived a placeholder could create the path that it protects.
        if !self.placeholders.is_empty() {
            let _ = rustix::io::retry_on_intr(|| {
                poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&EXIT_TIMEOUT))
            });
        }
    }
}

fn number(json: &str, key: &str) -> Option<u64> {
    json.split_once(key)?.1.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
