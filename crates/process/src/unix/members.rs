//! The members of a session on Linux.
//!
//! A process group is not enough: `timeout` and shells with job control start groups of their own.

use std::io;

use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, Signal};

use super::table::{self, is_alive};

/// Whether anything but zombies is left. If that cannot be told, something may be.
pub(super) fn any_alive(leader: Pid) -> bool {
    followers(leader).map_or(true, |mut followers| followers.any(is_alive))
}

/// Sends each signal once to every member.
pub(super) fn signal(leader: Pid, signals: &[Signal]) {
    // Listed first, so that what a signal handler starts in order to clean up is spared.
    let strays: Vec<Pid> = (followers(leader).into_iter().flatten())
        .filter(|&member| process::getpgid(Some(member)).is_ok_and(|group| group != leader))
        .collect();
    // Failure means that there is nobody left whom we may signal.
    for &signal in signals {
        let _ = process::kill_process_group(leader, signal);
        for &stray in &strays {
            let _ = signal_member(stray, leader, signal);
        }
    }
}

/// Sends `SIGINT` to every member but the leader.
pub(super) fn interrupt_followers(leader: Pid) {
    for member in followers(leader).into_iter().flatten().collect::<Vec<_>>() {
        let _ = signal_member(member, leader, Signal::INT);
    }
}

/// A descriptor pins the process while we check that it is still the one that we listed.
fn signal_member(member: Pid, leader: Pid, signal: Signal) -> Result<(), Errno> {
    let pinned = process::pidfd_open(member, PidfdFlags::empty());
    match pinned {
        _ if !in_session(member, leader) => Ok(()),
        Ok(pinned) => process::pidfd_send_signal(pinned, signal),
        Err(Errno::SRCH) => Ok(()),
        Err(_) => process::kill_process(member, signal),
    }
}

/// Every process in the leader's session but itself.
fn followers(leader: Pid) -> io::Result<impl Iterator<Item = Pid>> {
    Ok(table::with_all_since(leader)?
        .filter(move |&process| process != leader && in_session(process, leader)))
}

fn in_session(process: Pid, leader: Pid) -> bool {
    session_of(process) == leader.as_raw_pid()
}

#[allow(unsafe_code)]
pub(super) fn session_of(process: Pid) -> i32 {
    // SAFETY: `getsid` takes and returns plain integers. rustix's wrapper cannot be used, because
    // it assumes a non-zero session, and kernel threads have none.
    unsafe { libc::getsid(process.as_raw_pid()) }
}
