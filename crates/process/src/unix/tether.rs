//! Has the kernel kill a process group when this process dies, however it dies.
//!
//! The parent-death signal would not do: it fires when the spawning *thread* exits, reaches only
//! the child, and needs a `fork`.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsRawFd;

use rustix::process::Pid;

/// Missing from `libc`.
const F_SETSIG: libc::c_int = 10;

/// A pipe that nobody uses. When either end closes, the other signals its owner.
#[derive(Debug)]
pub(super) struct Tether {
    _ends: (PipeReader, PipeWriter),
}

impl Tether {
    /// The kernel remembers the group itself, so a later one with the same id is safe.
    #[allow(unsafe_code)]
    pub(super) fn new(group: Pid) -> io::Result<Self> {
        let ends = io::pipe()?;
        for end in [ends.0.as_raw_fd(), ends.1.as_raw_fd()] {
            for (setting, value) in [
                (libc::F_SETOWN, -group.as_raw_pid()),
                (F_SETSIG, libc::SIGKILL),
                (libc::F_SETFL, libc::O_ASYNC),
            ] {
                // SAFETY: the descriptor is open, and each of these settings takes an integer.
                if unsafe { libc::fcntl(end, setting, value) } == -1 {
                    return Err(io::Error::last_os_error());
                }
            }
        }
        Ok(Self { _ends: ends })
    }
}
