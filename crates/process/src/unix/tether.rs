//! Has the kernel kill a process group when this process dies, however it dies.
//!
//! The parent-death signal would not do: it fires when the spawning *thread* exits, reaches only
//! the child, and needs a `fork`.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsRawFd, RawFd};

use rustix::process::Pid;

/// Missing from `libc`.
const F_SETSIG: libc::c_int = 10;

/// A pipe that nobody uses. When either end closes, the other signals its owner.
///
/// It is made before the child, which ties its own group to it. Until its `exec` the child holds
/// copies of both ends, so if this process has died by then, the `exec` itself sends the signal.
#[derive(Debug)]
pub(super) struct Tether(PipeReader, PipeWriter);

/// The numbers of a [`Tether`]'s descriptors, for a child that has inherited them.
#[derive(Debug, Clone, Copy)]
pub(super) struct Ends([RawFd; 2]);

impl Tether {
    pub(super) fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let tether = Self(reader, writer);
        tether.ends().set(F_SETSIG, libc::SIGKILL)?;
        tether.ends().set(libc::F_SETFL, libc::O_ASYNC)?;
        Ok(tether)
    }

    /// Has the group asked to end, rather than killed.
    pub(super) fn soften(&self) -> io::Result<()> {
        self.ends().set(F_SETSIG, libc::SIGTERM)
    }

    pub(super) fn ends(&self) -> Ends {
        Ends([self.0.as_raw_fd(), self.1.as_raw_fd()])
    }
}

impl Ends {
    /// Names the group to kill. The kernel remembers the group itself, so a later one with the same
    /// id is safe. It makes only system calls.
    pub(super) fn tie(self, group: Pid) -> io::Result<()> {
        self.set(libc::F_SETOWN, -group.as_raw_pid())
    }

    #[allow(unsafe_code)]
    fn set(self, setting: libc::c_int, value: libc::c_int) -> io::Result<()> {
        for end in self.0 {
            // SAFETY: each of these settings takes an integer, so the call touches no memory.
            if unsafe { libc::fcntl(end, setting, value) } == -1 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    }
}
