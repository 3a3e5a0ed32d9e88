//! The members of a session on Linux, found through `/proc`.
//!
//! A process group is not enough: `timeout` and shells with job control start groups of their own.

use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, Signal};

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
    Ok(fs::read_dir("/proc")?
        .filter_map(|entry| Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?))
        .filter(move |&process| process != leader && in_session(process, leader)))
}

#[allow(unsafe_code)]
fn in_session(process: Pid, leader: Pid) -> bool {
    // SAFETY: `getsid` takes and returns plain integers. rustix's wrapper cannot be used, because
    // it assumes a non-zero session, and kernel threads have none.
    unsafe { libc::getsid(process.as_raw_pid()) == leader.as_raw_pid() }
}

fn is_alive(process: Pid) -> bool {
    // Counted from the state, which follows the name. The name may hold anything.
    const THREADS: usize = 17;
    match fs::read(format!("/proc/{}/stat", process.as_raw_pid())) {
        Ok(stat) => {
            let after_name = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
            let fields: Vec<&[u8]> = after_name.trim_ascii().split(|&byte| byte == b' ').collect();
            // A process whose first thread has exited also shows as a zombie.
            let ended = matches!(fields.first(), Some(&(b"Z" | b"X")));
            !(ended && matches!(fields.get(THREADS), Some(&(b"0" | b"1"))))
        }
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}
