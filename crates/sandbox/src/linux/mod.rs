//! The two Linux back ends, and what they share.

mod bridge;
mod bubblewrap;
mod container;
mod courier;
mod entrance;
mod excludes;
mod forward;
mod landlock;
mod mounts;
mod namespaces;
mod overlay;
mod placeholder;
mod private_tmp;
mod seccomp;
mod space;
mod supervisor;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub(crate) use bubblewrap::Bubblewrap;
pub(crate) use container::Container;
pub(crate) use placeholder::remove_leftovers;
pub(crate) use space::Space;
pub use supervisor::interception::{DiskStep, intercept_disk_steps};

pub(crate) use self::landlock::Landlock;

const TRIAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Moves a descriptor above the low numbers, which the caller may assign in the child.
fn out_of_the_way(descriptor: impl AsFd) -> io::Result<OwnedFd> {
    Ok(rustix::io::fcntl_dupfd_cloexec(descriptor, 64)?)
}

/// A descriptor from which bubblewrap can read `bytes`.
fn memory_file(bytes: &[u8]) -> io::Result<OwnedFd> {
    let file = File::from(rustix::fs::memfd_create("sandbox", rustix::fs::MemfdFlags::CLOEXEC)?);
    file.write_all_at(bytes, 0)?;
    out_of_the_way(file)
}

/// A path that leads to an open file, whatever has become of its name.
fn path_to(descriptor: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into()
}

/// Keeps descriptors that the host leaked, which no path rule covers, from reaching the command. It needs Linux 5.11.
#[expect(unsafe_code)]
fn close_inherited_on_exec() {
    // SAFETY: the call takes no pointer, and only sets a flag on descriptors.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC)
    };
}

/// Runs a short command, and gives the first line of its complaint if it fails.
fn trial(command: &mut Command) -> Result<(), String> {
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| error.to_string())?;
    let started = Instant::now();
    let status = loop {
        match child.try_wait().map_err(|error| error.to_string())? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => break status,
            None if started.elapsed() > TRIAL_TIMEOUT => drop(child.kill()),
            None => {}
        }
        std::thread::sleep(Duration::from_millis(1));
    };
    let mut complaint = [0; 1024];
    let length = child.stderr.take().map_or(0, |mut stderr| {
        rustix::io::ioctl_fionbio(&stderr, true)
            .map_or(0, |()| stderr.read(&mut complaint).unwrap_or(0))
    });
    Err(String::from_utf8_lossy(&complaint[..length])
        .lines()
        .next()
        .map_or_else(|| status.to_string(), str::to_owned))
}
