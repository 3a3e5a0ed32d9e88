//! The Unix sockets that the commands of one space listen on.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::sync::Mutex;

use crate::linux::path_to;
use crate::obstacle::lock;

/// Each takes one of our descriptors. A socket beyond these cannot be connected to.
const MOST_SOCKETS: usize = 256;
/// Missing from `libc`. It opens the file that a socket is bound to.
const SIOCUNIXFILE: libc::Ioctl = 0x89e0;

/// The sockets' files. Holding one open keeps its inode number from passing to a socket of somebody else's.
#[derive(Debug, Default)]
pub(in crate::linux) struct OwnSockets(Mutex<Vec<OwnedFd>>);

impl OwnSockets {
    /// A socket with no file needs no entry: such names exist only within the commands' own network.
    #[expect(unsafe_code)]
    pub(super) fn add(&self, socket: &OwnedFd) {
        // SAFETY: the socket is open, and this request takes no argument.
        let file = unsafe { libc::ioctl(socket.as_raw_fd(), SIOCUNIXFILE) };
        if file < 0 {
            return;
        }
        // SAFETY: the call has just opened it, and nothing else owns it.
        let file = unsafe { OwnedFd::from_raw_fd(file) };
        self.forget_abandoned();
        let mut files = lock(&self.0);
        if files.len() < MOST_SOCKETS {
            files.push(file);
        }
    }

    pub(super) fn contains(&self, file: &OwnedFd) -> bool {
        lock(&self.0).iter().any(|own| is_same_file(own, file))
    }

    pub(super) fn forget_abandoned(&self) {
        lock(&self.0).retain(|file| !is_abandoned(file));
    }
}

pub(super) fn is_same_file(one: &OwnedFd, other: &OwnedFd) -> bool {
    let identity = |file| rustix::fs::fstat(file).map(|found| (found.st_dev, found.st_ino));
    matches!((identity(one), identity(other)), (Ok(one), Ok(other)) if one == other)
}

/// Whether no socket is bound to this file. A socket for datagrams finds that out without troubling any server.
pub(super) fn is_abandoned(file: &OwnedFd) -> bool {
    let reached = UnixDatagram::unbound().and_then(|probe| probe.connect(path_to(file)));
    reached.is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}
