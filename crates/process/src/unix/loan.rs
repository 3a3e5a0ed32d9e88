//! Lending our terminal to a child that asks for a password, as a shell does for `fg`.

use std::fs::File;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;

use rustix::process::{self, Signal, WaitId, WaitIdOptions};
use rustix::termios::{self, OptionalActions, Termios};

use super::Group;

/// Dropping it takes the terminal back, as it was.
#[derive(Debug)]
pub struct TerminalLoan {
    group: Arc<Group>,
    terminal: File,
    /// The terminal's settings when it was lent. A child that is ended may leave its echo off.
    lent: Option<Termios>,
}

impl TerminalLoan {
    pub(crate) fn new(group: Arc<Group>) -> Option<Self> {
        Some(Self { group, terminal: File::open("/dev/tty").ok()?, lent: None })
    }

    /// Lends the terminal if the child has been stopped for using it, and it is ours to lend. Says
    /// whether the child has it now. It does not block.
    pub fn lend_if_wanted(&mut self) -> bool {
        let group = Arc::clone(&self.group);
        group.with_id(|leader| {
            let peek = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            if !matches!(process::waitid(WaitId::Pid(leader), peek), Ok(Some(_))) {
                return;
            }
            if termios::tcgetpgrp(&self.terminal) == Ok(process::getpgrp())
                && let Ok(settings) = termios::tcgetattr(&self.terminal)
                && termios::tcsetpgrp(&self.terminal, leader).is_ok()
            {
                self.lent = Some(settings);
            }
            // Also after Ctrl-Z, which would leave the terminal with nobody who reads it.
            if self.lent.is_some() {
                let _ = process::kill_process_group(leader, Signal::CONT);
            }
        });
        self.lent.is_some()
    }
}

impl Drop for TerminalLoan {
    fn drop(&mut self) {
        let Some(settings) = &self.lent else { return };
        // If this fails, the terminal is gone.
        without_being_stopped(|| {
            let _ = termios::tcsetpgrp(&self.terminal, process::getpgrp());
            let _ = termios::tcsetattr(&self.terminal, OptionalActions::Now, settings);
        });
    }
}

/// A process in the background is stopped for changing its terminal, unless it blocks `SIGTTOU`.
#[allow(unsafe_code)]
fn without_being_stopped(change: impl FnOnce()) {
    let mut blocked = MaybeUninit::zeroed();
    let mut earlier = MaybeUninit::zeroed();
    // SAFETY: each pointer leads to a set that outlives the call, and zeroes are a valid one.
    unsafe {
        libc::sigemptyset(blocked.as_mut_ptr());
        libc::sigaddset(blocked.as_mut_ptr(), libc::SIGTTOU);
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), earlier.as_mut_ptr());
    }
    change();
    // SAFETY: as above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, earlier.as_ptr(), ptr::null_mut()) };
}
