//! The members of a process group, where there is no `/proc` to list a session.

use rustix::process::{self, Pid, Signal};

/// Whether anything but zombies is left: macOS refuses to signal a group that has only those.
pub(super) fn any_alive(leader: Pid) -> bool {
    process::test_kill_process_group(leader).is_ok()
}

/// Sends each signal once to every member.
pub(super) fn signal(leader: Pid, signals: &[Signal]) {
    for &signal in signals {
        // Failure means that there is nobody left whom we may signal.
        let _ = process::kill_process_group(leader, signal);
    }
}
