//! A system call that waits for its answer, and the process that has made it.
#![expect(unsafe_code)]

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

/// Missing from `libc`. It has the caller and the supervisor take turns on one processor, which is much quicker.
const SYNC_WAKE_UP: libc::c_ulong = 1;
const PAGE_BYTES: u64 = 4096;

pub(in crate::linux) struct Notifications(Arc<OwnedFd>);

pub(super) struct Call {
    source: Arc<OwnedFd>,
    notice: libc::seccomp_notif,
}

#[derive(Clone, Copy)]
pub(super) enum Answer {
    /// The kernel carries the call out, with whatever its arguments are by then.
    Proceed,
    Succeed,
    Fail(Errno),
}

impl From<io::Result<()>> for Answer {
    fn from(result: io::Result<()>) -> Self {
        match result {
            Ok(()) => Self::Succeed,
            Err(error) => Self::Fail(Errno::from_io_error(&error).unwrap_or(Errno::ACCESS)),
        }
    }
}

impl Notifications {
    pub(in crate::linux) fn new(source: OwnedFd) -> Self {
        // SAFETY: the descriptor is open, and this request takes a number. Before Linux 6.6 it just fails.
        unsafe {
            libc::ioctl(source.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP)
        };
        Self(Arc::new(source))
    }

    pub(super) fn receive(&self) -> io::Result<Call> {
        // SAFETY: a notice is plain data, and the kernel wants it zeroed.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the descriptor is open, and this request fills in one notice.
        check(unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice)
        })?;
        Ok(Call { source: Arc::clone(&self.0), notice })
    }
}

impl AsFd for Notifications {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Call {
    pub(super) fn number(&self) -> libc::c_long {
        self.notice.data.nr.into()
    }

    /// The calling thread, as this process numbers it.
    pub(super) fn thread(&self) -> u32 {
        self.notice.pid
    }

    /// An argument that is an `int`.
    pub(super) fn integer(&self, index: u8) -> i32 {
        self.notice.data.args[usize::from(index)] as i32
    }

    /// Our own copy of the descriptor in an argument.
    pub(super) fn descriptor(&self, index: u8) -> io::Result<OwnedFd> {
        let descriptor = descriptor_of(self.thread(), self.integer(index))?;
        // If the caller had died, its number could have passed to a process outside the sandbox.
        // SAFETY: the descriptor is open, and this request reads one id.
        check(unsafe {
            libc::ioctl(
                self.source.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_ID_VALID,
                &raw const self.notice.id,
            )
        })?;
        Ok(descriptor)
    }

    /// Our own copy of the bytes that an argument points to.
    pub(super) fn bytes(&self, index: u8, length: usize) -> io::Result<Vec<u8>> {
        self.read(self.notice.data.args[usize::from(index)], length)
    }

    /// The path that an argument points to.
    pub(super) fn path(&self, index: u8) -> io::Result<PathBuf> {
        let mut address = self.notice.data.args[usize::from(index)];
        let mut path = Vec::new();
        while path.len() < libc::PATH_MAX as usize {
            // The page after the string's last may not be there.
            let length = (PAGE_BYTES - address % PAGE_BYTES).min(512);
            let piece = self.read(address, length as usize)?;
            path.extend(piece.iter().take_while(|byte| **byte != 0));
            if piece.contains(&0) {
                return Ok(OsString::from_vec(path).into());
            }
            address = address.wrapping_add(length);
        }
        Err(Errno::NAMETOOLONG.into())
    }

    /// `path` from the sandbox's root. A relative one starts at the caller's descriptor `start`.
    pub(super) fn absolute(&self, start: i32, path: &Path) -> io::Result<PathBuf> {
        if path.is_absolute() {
            return Ok(path.to_owned());
        }
        let link = if start == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{start}") };
        Ok(fs::read_link(format!("/proc/{}/{link}", self.thread()))?.join(path))
    }

    /// Pins what an absolute path leads to in the sandbox, without opening it.
    pub(super) fn pin(&self, path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
        let only_the_place = OFlags::PATH | OFlags::CLOEXEC;
        let root = rustix::fs::open(
            format!("/proc/{}/root", self.thread()),
            only_the_place,
            Mode::empty(),
        )?;
        let open = || {
            rustix::fs::openat2(
                &root,
                path,
                only_the_place | flags,
                Mode::empty(),
                ResolveFlags::IN_ROOT,
            )
        };
        // A rename anywhere on the machine makes the kernel give up on a path with `..` in it.
        let mut attempts = (0..16).map(|_| open());
        attempts.find(|result| !matches!(result, Err(Errno::AGAIN))).unwrap_or(Err(Errno::AGAIN))
    }

    /// The name of the caller's program.
    pub(super) fn program(&self) -> String {
        let name = fs::read_to_string(format!("/proc/{}/comm", self.thread())).unwrap_or_default();
        name.trim_end().to_owned()
    }

    pub(super) fn answer(&self, answer: Answer) {
        let (error, flags) = match answer {
            Answer::Proceed => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Succeed => (0, 0),
            Answer::Fail(error) => (-error.raw_os_error(), 0),
        };
        let response = libc::seccomp_notif_resp { id: self.notice.id, val: 0, error, flags };
        // SAFETY: the descriptor is open, and this request reads one response. It fails if the caller has gone.
        unsafe {
            libc::ioctl(
                self.source.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &raw const response,
            )
        };
    }

    fn read(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0_u8; length];
        let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
        let theirs = libc::iovec {
            iov_base: std::ptr::without_provenance_mut(address as usize),
            iov_len: length,
        };
        let thread = self.thread().cast_signed();
        // SAFETY: the call writes at most `length` bytes to our buffer. The other address is not used in this process.
        let count =
            unsafe { libc::process_vm_readv(thread, &raw const ours, 1, &raw const theirs, 1, 0) };
        if count == length as isize { Ok(bytes) } else { Err(Errno::FAULT.into()) }
    }
}

pub(super) fn descriptor_of(thread: u32, number: i32) -> io::Result<OwnedFd> {
    let open = |id: u32| {
        pidfd_open(Pid::from_raw(id.cast_signed()).ok_or(Errno::SRCH)?, PidfdFlags::empty())
    };
    let process = match open(thread) {
        Ok(process) => process,
        // Only the first thread of a process can be opened.
        Err(_) => {
            let status = fs::read(format!("/proc/{thread}/status"))?;
            let status = String::from_utf8_lossy(&status);
            let first =
                status.lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok());
            open(first.ok_or(Errno::SRCH)?)?
        }
    };
    Ok(pidfd_getfd(process, number, PidfdGetfdFlags::empty())?)
}

/// Connects to an address that is given as the kernel takes it.
pub(super) fn connect_raw(socket: &OwnedFd, address: &[u8]) -> io::Result<()> {
    // SAFETY: the socket is open, and the kernel copies no more bytes than there are.
    check(unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as _) })
}

fn check(result: libc::c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
