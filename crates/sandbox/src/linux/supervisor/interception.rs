//! Lets a test stop work at each of its changes to the disk, and make that change fail.

use std::path::PathBuf;
use std::sync::mpsc;
use std::{io, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::call::{Answer, Call, Notifications};
use super::filter::{install, writing_calls_and};
use super::writes::{Effect, WritingCall};

/// These change the file whose descriptor is their first argument.
const FILLING_CALLS: [libc::c_long; 3] = [libc::SYS_write, libc::SYS_writev, libc::SYS_pwrite64];
const SETTLING_CALLS: [libc::c_long; 5] =
    [libc::SYS_fsync, libc::SYS_fdatasync, libc::SYS_ftruncate, libc::SYS_fchmod, libc::SYS_fchown];
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };

/// A system call that is about to change a file or folder.
#[derive(Debug)]
#[non_exhaustive]
pub struct DiskStep {
    /// For a rename, the new name. A pipe or socket has a path that is not absolute.
    pub path: PathBuf,
    /// Whether a full disk would refuse it.
    pub takes_room: bool,
    /// The id of the thread that makes it.
    pub thread: u32,
}

/// Runs `work` on a thread of its own. Each step of that thread, and of the threads and programs
/// that it starts, waits for `decide`, and fails with the error number that it returns, if any.
///
/// # Errors
/// If the kernel has no seccomp notifications, or `work` panics.
pub fn intercept_disk_steps<T: Send>(
    mut decide: impl FnMut(&DiskStep) -> Option<i32>,
    work: impl FnOnce() -> T + Send,
) -> io::Result<T> {
    let program = writing_calls_and(&[&FILLING_CALLS[..], &SETTLING_CALLS].concat())?;
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        let worker = scope.spawn(move || {
            let _ = sender.send(Notifications::new(install(&program)?));
            Ok(work())
        });
        if let Ok(notifications) = receiver.recv() {
            while !worker.is_finished() {
                let mut waiting = [PollFd::new(&notifications, PollFlags::IN)];
                if poll(&mut waiting, Some(&PATIENCE)).is_ok()
                    && waiting[0].revents().contains(PollFlags::IN)
                    && let Ok(call) = notifications.receive()
                {
                    match step_of(&call).and_then(|step| decide(&step)) {
                        Some(number) => call.answer(Answer::Fail(Errno::from_raw_os_error(number))),
                        None => call.answer(Answer::Proceed),
                    }
                }
            }
        }
        worker.join().map_err(|_| io::Error::other("the work panicked"))?
    })
}

fn step_of(call: &Call) -> Option<DiskStep> {
    let thread = call.thread();
    let Some(kind) = WritingCall::of(call) else {
        let path = std::fs::read_link(format!("/proc/{thread}/fd/{}", call.integer(0))).ok()?;
        return Some(DiskStep { path, takes_room: FILLING_CALLS.contains(&call.number()), thread });
    };
    let path = kind.paths_in(call).pop()?;
    let takes_room = match kind.effect {
        Effect::Open { .. } | Effect::Create => !path.exists(),
        Effect::Write | Effect::Remove | Effect::Rename => false,
    };
    Some(DiskStep { path, takes_room, thread })
}
