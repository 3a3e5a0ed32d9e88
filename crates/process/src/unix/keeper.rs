//! A parent that sees to it that a program leaves no process behind, however the program ends.
//!
//! The keeper runs its own program again as a child, and adopts whatever that child's descendants
//! orphan: also daemons, which no group holds. When the child has gone, the keeper ends them all. If
//! the keeper is killed first, the child gets `SIGTERM`, and can still end its groups.

use std::collections::HashSet;
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, io, ptr};

use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus};

use super::{KILL_PATIENCE, members, poll, table};

/// Holds the keeper's id, so that it means nothing to the child's own children, who inherit it.
const KEEPER: &str = "TOOLYARD_KEEPER";
const PASSED_ON: [Signal; 3] = [Signal::HUP, Signal::INT, Signal::TERM];
const GRACE: Duration = Duration::from_secs(1);

/// Call it at the start of `main`, before any thread is started. It returns `None` in the process
/// that is to do the program's work, and in its keeper the code to exit with. If there can be no
/// keeper, the caller does the work itself.
pub fn run_under_keeper() -> Option<ExitCode> {
    let parent = Pid::as_raw(process::getppid()).to_string();
    if env::var_os(KEEPER).is_some_and(|keeper| keeper == parent.as_str()) {
        return None;
    }
    // As after `server & exec worker`.
    let inherited: HashSet<Pid> = children().collect();
    let signals = signal_set();
    process::set_child_subreaper(Some(process::getpid())).ok()?;
    set_blocked(libc::SIG_BLOCK, &signals);
    let Ok(child) = start_child(signals) else {
        set_blocked(libc::SIG_UNBLOCK, &signals);
        let _ = process::set_child_subreaper(None);
        return None;
    };
    // Whoever is at the other ends must see them close when the child does.
    if let Ok(nothing) = crate::command::no_input() {
        let _ = rustix::stdio::dup2_stdin(&nothing);
        let _ = rustix::stdio::dup2_stdout(&nothing);
    }
    let status = wait_for(child, &signals);
    end_orphans(&inherited);
    let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
    Some(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

#[allow(unsafe_code)]
fn start_child(signals: libc::sigset_t) -> io::Result<Pid> {
    let mut arguments = env::args_os();
    let name = arguments.next().unwrap_or_default();
    let program = if *table::HAS_PROC { "/proc/self/exe".into() } else { PathBuf::from(&name) };
    let keeper = process::getpid();
    let mut command = Command::new(program);
    command.arg0(name).args(arguments).env(KEEPER, keeper.as_raw_pid().to_string());
    let detach = move || {
        // A signal to the keeper's process group must not take both at once.
        process::setsid()?;
        process::set_parent_process_death_signal(Some(Signal::TERM))?;
        if process::getppid() != Some(keeper) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        set_blocked(libc::SIG_UNBLOCK, &signals);
        Ok(())
    };
    // SAFETY: the hook makes only system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(detach) };
    super::leader(command.spawn()?.id().cast_signed())
}

/// Meanwhile it passes signals on, and collects orphans as a container's first process must.
#[allow(unsafe_code)]
fn wait_for(child: Pid, signals: &libc::sigset_t) -> WaitStatus {
    loop {
        while let Ok(Some((ended, status))) = process::wait(WaitOptions::NOHANG) {
            if ended == child {
                return status;
            }
        }
        // SAFETY: the set outlives the call, which needs no place for details.
        let number = unsafe { libc::sigwaitinfo(signals, ptr::null_mut()) };
        if let Some(signal) = PASSED_ON.into_iter().find(|signal| signal.as_raw() == number) {
            let _ = process::kill_process(child, signal);
        }
    }
}

/// Each one that ends leaves its own children to the keeper, so this reaches every descendant.
fn end_orphans(inherited: &HashSet<Pid>) {
    // What an inherited child has orphaned is in this session, which the keeper's child has left.
    let own_session = members::session_of(process::getpid());
    let orphans = || {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some(_)) => {}
                Ok(None) => break,
                Err(_) => return Vec::new(),
            }
        }
        let mut orphans: Vec<Pid> = children().filter(|each| !inherited.contains(each)).collect();
        orphans.retain(|&each| members::session_of(each) != own_session);
        orphans
    };
    // An id cannot be reused before the keeper has collected it, so no signal reaches a stranger.
    let mut asked = HashSet::new();
    poll(GRACE, || {
        let orphans = orphans();
        for &orphan in &orphans {
            if asked.insert(orphan) {
                let _ = process::kill_process(orphan, Signal::TERM);
            }
        }
        orphans.is_empty()
    });
    poll(KILL_PATIENCE, || {
        let orphans = orphans();
        for &orphan in &orphans {
            let _ = process::kill_process(orphan, Signal::KILL);
        }
        orphans.is_empty()
    });
}

fn children() -> impl Iterator<Item = Pid> {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let has_any = process::waitid(WaitId::All, peek).is_ok();
    let ids = has_any.then(|| table::with_all_since(process::getpid()).ok()).flatten();
    ids.into_iter().flatten().filter(move |&id| process::waitid(WaitId::Pid(id), peek).is_ok())
}

#[allow(unsafe_code)]
fn signal_set() -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: these write only the set, for which zeroes are valid. An ignored `SIGCHLD` would hide
    // the child's end, and the default needs no code.
    unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGCHLD);
        for signal in PASSED_ON {
            libc::sigaddset(set.as_mut_ptr(), signal.as_raw());
        }
        set.assume_init()
    }
}

#[allow(unsafe_code)]
fn set_blocked(how: libc::c_int, signals: &libc::sigset_t) {
    // SAFETY: the set outlives the call, which needs no place for the earlier one.
    unsafe { libc::pthread_sigmask(how, signals, ptr::null_mut()) };
}
