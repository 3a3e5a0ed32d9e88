//! A child as the leader of a session, and the signals that end that session.

mod exit;
#[cfg(target_os = "linux")]
pub(crate) mod keeper;
mod loan;
#[cfg(target_os = "linux")]
mod members;
#[cfg(not(target_os = "linux"))]
#[path = "members_portable.rs"]
mod members;
#[cfg(target_os = "linux")]
mod table;
#[cfg(target_os = "linux")]
mod tether;
#[cfg(target_os = "linux")]
mod vfork;

use std::os::fd::BorrowedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{self, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

pub(crate) use exit::ExitWatch;
pub use loan::TerminalLoan;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitIdStatus, WaitOptions};
#[cfg(target_os = "linux")]
use tether::Tether;

#[cfg(target_os = "linux")]
use crate::command::BeforeExec;
use crate::command::Streams;

/// How long `SIGKILL` gets. Only a process stuck in the kernel, or another user's, outlasts it.
const KILL_PATIENCE: Duration = Duration::from_secs(5);
const SLOWEST_POLL: Duration = Duration::from_millis(25);

#[derive(Debug)]
pub(crate) struct Group {
    leader: Pid,
    state: Mutex<State>,
    /// Held while signalling or reaping, so that the leader's id is ours whenever we use it.
    id_in_use: Mutex<()>,
    #[cfg(target_os = "linux")]
    tether: Tether,
    /// How long it gets to end by itself even as a last resort.
    last_grace: Duration,
}

#[derive(Debug, Default)]
struct State {
    status: Option<ExitStatus>,
    reaped: bool,
}

impl Group {
    /// Starts `program` with the arguments, variables and directory of `description`.
    pub(crate) fn start(
        program: &Path,
        description: &process::Command,
        streams: Streams,
    ) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        return Self::start_vforked(program, description, &streams, None);
        #[cfg(not(target_os = "linux"))]
        return Self::start_prepared(crate::command::with_program(program, description), streams);
    }

    /// Starts a prepared command with `before_exec` in place of its hooks.
    #[cfg(target_os = "linux")]
    pub(crate) fn start_without_fork(
        command: process::Command,
        streams: Streams,
        before_exec: &BeforeExec,
    ) -> io::Result<Self> {
        let program = Path::new(command.get_program());
        if program.is_absolute() {
            Self::start_vforked(program, &command, &streams, Some(before_exec))
        } else {
            Self::start_prepared(command, streams)
        }
    }

    #[cfg(target_os = "linux")]
    fn start_vforked(
        program: &Path,
        description: &process::Command,
        streams: &Streams,
        before_exec: Option<&BeforeExec>,
    ) -> io::Result<Self> {
        let tether = Tether::new()?;
        let id = vfork::spawn(program, description, streams, &tether, before_exec)?;
        Ok(Self::led_by(leader(id)?, tether))
    }

    #[allow(unsafe_code)]
    pub(crate) fn start_prepared(
        mut command: process::Command,
        streams: Streams,
    ) -> io::Result<Self> {
        let claims_terminal = streams.claims_terminal;
        let shares_terminal = streams.shares_terminal;
        streams.attach(&mut command)?;
        #[cfg(target_os = "linux")]
        let tether = Tether::new()?;
        #[cfg(target_os = "linux")]
        let ends = tether.ends();
        let lead_a_session = move || {
            lead(shares_terminal)?;
            // An earlier hook may have made this impossible, so the parent does it too.
            #[cfg(target_os = "linux")]
            let _ = ends.tie(rustix::process::getpid());
            if claims_terminal {
                // SAFETY: standard input has just been set up, and stays open.
                rustix::process::ioctl_tiocsctty(unsafe { BorrowedFd::borrow_raw(0) })?;
            }
            Ok(())
        };
        // SAFETY: the hook makes only system calls, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(lead_a_session) };
        let leader = leader(command.spawn()?.id().cast_signed())?;
        let group = Self::led_by(
            leader,
            #[cfg(target_os = "linux")]
            tether,
        );
        #[cfg(target_os = "linux")]
        ends.tie(leader)?;
        Ok(group)
    }

    fn led_by(leader: Pid, #[cfg(target_os = "linux")] tether: Tether) -> Self {
        Self {
            leader,
            state: Mutex::default(),
            id_in_use: Mutex::default(),
            #[cfg(target_os = "linux")]
            tether,
            last_grace: Duration::ZERO,
        }
    }

    pub(crate) fn end_gently(&mut self, grace: Duration) -> io::Result<()> {
        self.last_grace = grace;
        #[cfg(target_os = "linux")]
        self.tether.soften()?;
        Ok(())
    }

    pub(crate) fn id(&self) -> u32 {
        self.leader.as_raw_pid().cast_unsigned()
    }

    pub(crate) fn is_reaped(&self) -> bool {
        lock(&self.state).reaped
    }

    /// How the leader exited, if it has. It stays a zombie, which reserves its id.
    pub(crate) fn status(&self) -> io::Result<Option<ExitStatus>> {
        let mut state = lock(&self.state);
        if state.status.is_none() && !state.reaped {
            let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            match retry_on_intr(|| rustix::process::waitid(WaitId::Pid(self.leader), peek)) {
                Ok(found) => state.status = found.as_ref().and_then(exit_status),
                Err(_) => state.reaped = true,
            }
        }
        match *state {
            State { status: None, reaped: true } => {
                Err(io::Error::other("the child's exit status was collected by someone else"))
            }
            State { status, .. } => Ok(status),
        }
    }

    pub(crate) fn interrupt(&self) {
        self.with_id(|leader| rustix::process::kill_process_group(leader, Signal::INT));
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn interrupt_descendants(&self) {
        self.with_id(members::interrupt_followers);
    }

    /// Reaps the leader if it has exited and left nobody behind. Says whether the group is gone.
    pub(crate) fn reap_if_empty(&self) -> bool {
        let reap = |leader| {
            let empty = matches!(self.status(), Ok(Some(_))) && !members::any_alive(leader);
            if empty {
                lock(&self.state).reaped = true;
                // It is a zombie, so this returns at once, and its status is already kept.
                let _ = rustix::process::waitpid(Some(leader), WaitOptions::NOHANG);
            }
            empty
        };
        self.with_id(reap).unwrap_or(true)
    }

    /// Ends the group, blocking until it is gone or has proved that it cannot be ended.
    pub(crate) fn end(&self, grace: Duration) {
        if self.reap_if_empty() {
            return;
        }
        // A stopped process handles SIGTERM only once it continues.
        self.signal(&[Signal::TERM, Signal::CONT]);
        if !poll(grace, || self.reap_if_empty()) {
            poll(KILL_PATIENCE, || {
                self.signal(&[Signal::KILL]);
                self.reap_if_empty()
            });
        }
    }

    fn signal(&self, signals: &[Signal]) {
        self.with_id(|leader| members::signal(leader, signals));
    }

    /// Runs `action` unless the leader's id has been given up.
    fn with_id<T>(&self, action: impl FnOnce(Pid) -> T) -> Option<T> {
        let _in_use = lock(&self.id_in_use);
        (self.status().is_ok() && !self.is_reaped()).then(|| action(self.leader))
    }
}

/// The last resort, for a runtime that is shutting down or a leader that would not die.
impl Drop for Group {
    fn drop(&mut self) {
        let Some(leader) = self.with_id(|leader| leader) else { return };
        let grace = self.last_grace;
        if grace.is_zero() {
            members::signal(leader, &[Signal::KILL]);
        } else {
            members::signal(leader, &[Signal::TERM, Signal::CONT]);
        }
        drop(thread::Builder::new().spawn(move || {
            if !grace.is_zero() {
                thread::sleep(grace);
                members::signal(leader, &[Signal::KILL]);
            }
            retry_on_intr(|| rustix::process::waitpid(Some(leader), WaitOptions::empty())).is_ok()
        }));
    }
}

/// Makes this process, which is a new child, the leader of its group. It makes only system calls.
fn lead(shares_terminal: bool) -> rustix::io::Result<Pid> {
    if shares_terminal {
        rustix::process::setpgid(None, None)?;
        Ok(rustix::process::getpid())
    } else {
        rustix::process::setsid()
    }
}

fn leader(id: i32) -> io::Result<Pid> {
    Pid::from_raw(id).ok_or_else(|| io::Error::other("the child has no id"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn exit_status(info: &WaitIdStatus) -> Option<ExitStatus> {
    let exited = info.exit_status().map(|code| (code & 0xff) << 8);
    exited.or(info.terminating_signal()).map(ExitStatus::from_raw)
}

/// Tries `done` until it says yes or `patience` runs out.
fn poll(patience: Duration, mut done: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    let mut pause = Duration::from_millis(1);
    while !done() {
        if started.elapsed() >= patience {
            return false;
        }
        thread::sleep(pause);
        pause = SLOWEST_POLL.min(pause * 2);
    }
    true
}
