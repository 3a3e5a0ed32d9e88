//! Starting a session leader without `fork`, whose cost grows with the host's memory.
//!
//! The child borrows our memory until it calls `exec`, and the calling thread waits meanwhile.
//! `posix_spawn` works in the same way, but cannot run the step that puts a child in its sandbox.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{io, iter, process, ptr};

use libc::{c_char, c_int, c_void, sigset_t};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitOptions};

use super::tether::{Ends, Tether};
use crate::command::{BeforeExec, Streams, variables};

const STACK_BYTES: usize = 256 << 10;
/// Rust ignores `SIGPIPE`, and a shell cannot trap a signal that was ignored when it started.
const NEVER_IGNORED: [c_int; 4] = [libc::SIGPIPE, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

/// All that the child needs, made beforehand because the child may not allocate.
struct Recipe<'a> {
    program: &'a CStr,
    arguments: &'a [*const c_char],
    environment: &'a [*const c_char],
    directory: Option<&'a CStr>,
    streams: [BorrowedFd<'a>; 3],
    shares_terminal: bool,
    tether: Ends,
    before_exec: Option<&'a BeforeExec>,
    /// Where the child leaves its error number if it cannot start.
    failure: AtomicI32,
}

/// Returns the child's process id.
pub(super) fn spawn(
    program: &Path,
    description: &process::Command,
    streams: &Streams,
    tether: &Tether,
    before_exec: Option<&BeforeExec>,
) -> io::Result<i32> {
    let arguments = iter::once(description.get_program()).chain(description.get_args());
    let arguments = arguments.map(c_string).collect::<io::Result<Vec<_>>>()?;
    let environment = variables(description)
        .map(|(name, value)| c_string(&[name, value].join(OsStr::new("="))))
        .collect::<io::Result<Vec<_>>>()?;
    let directory = description.get_current_dir().map(|path| c_string(path.as_os_str()));
    let directory = directory.transpose()?;
    let nothing;
    let stdin = match &streams.stdin {
        Some(pipe) => pipe.as_fd(),
        None => {
            nothing = crate::command::no_input()?;
            nothing.as_fd()
        }
    };
    let recipe = Recipe {
        program: &c_string(program.as_os_str())?,
        arguments: &pointers(&arguments),
        environment: &pointers(&environment),
        directory: directory.as_deref(),
        streams: [stdin, streams.stdout.as_fd(), streams.stderr.as_fd()],
        shares_terminal: streams.shares_terminal,
        tether: tether.ends(),
        before_exec,
        failure: AtomicI32::new(0),
    };

    let id = start(&recipe)?;
    match recipe.failure.load(Ordering::Acquire) {
        0 => Ok(id),
        number => {
            // The child has exited, and only has to be collected.
            let _ =
                retry_on_intr(|| rustix::process::waitpid(Pid::from_raw(id), WaitOptions::empty()));
            Err(io::Error::from_raw_os_error(number))
        }
    }
}

/// Returns when the child has called `exec` or has exited.
fn start(recipe: &Recipe<'_>) -> io::Result<i32> {
    // The elements' type gives the stack the alignment that it needs.
    let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / size_of::<u128>());
    let top = stack.as_mut_ptr_range().end.cast();
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // One of our signal handlers must not run in the child, where it would change our memory.
    let earlier = block_signals(&signal_set(libc::sigfillset));
    // SAFETY: this thread waits until the child is done with the stack and the recipe. The child
    // makes only system calls, and writes no memory of ours but `failure` and this thread's `errno`.
    let id = unsafe { libc::clone(child, top, flags, ptr::from_ref(recipe).cast_mut().cast()) };
    let error = io::Error::last_os_error();
    block_signals(&earlier);
    if id < 0 { Err(error) } else { Ok(id) }
}

extern "C" fn child(recipe: *mut c_void) -> c_int {
    // SAFETY: `start` passes a recipe, which outlives the child's use of it.
    let recipe = unsafe { &*recipe.cast::<Recipe<'_>>() };
    let error = match recipe.prepare() {
        Ok(()) => recipe.exec(),
        Err(error) => error,
    };
    recipe.failure.store(error.raw_os_error().unwrap_or(libc::EINVAL), Ordering::Release);
    127
}

impl Recipe<'_> {
    fn prepare(&self) -> io::Result<()> {
        self.tether.tie(super::lead(self.shares_terminal)?)?;
        let [stdin, stdout, stderr] = self.streams;
        rustix::stdio::dup2_stdin(stdin)?;
        rustix::stdio::dup2_stdout(stdout)?;
        rustix::stdio::dup2_stderr(stderr)?;
        if let Some(directory) = self.directory {
            rustix::process::chdir(directory)?;
        }
        if let Some(before_exec) = self.before_exec {
            before_exec()?;
        }
        for signal in 1..=libc::SIGRTMAX() {
            if NEVER_IGNORED.contains(&signal) || has_handler(signal) {
                // SAFETY: the child has a table of handlers of its own, and the default needs no code.
                unsafe { libc::signal(signal, libc::SIG_DFL) };
            }
        }
        block_signals(&signal_set(libc::sigemptyset));
        Ok(())
    }

    /// Returns only if it fails.
    fn exec(&self) -> io::Error {
        // SAFETY: both arrays end in null, and point at strings that outlive the call.
        unsafe {
            libc::execve(self.program.as_ptr(), self.arguments.as_ptr(), self.environment.as_ptr())
        };
        io::Error::last_os_error()
    }
}

fn has_handler(signal: c_int) -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and with a null pointer the call only fills it in.
    let action = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        action
    };
    ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
}

fn signal_set(fill: unsafe extern "C" fn(*mut sigset_t) -> c_int) -> sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: `fill` is `sigfillset` or `sigemptyset`, which write one set. Zeroes are a valid one.
    unsafe {
        fill(set.as_mut_ptr());
        set.assume_init()
    }
}

/// Blocks exactly these signals in this thread, and returns those that were blocked before.
fn block_signals(signals: &sigset_t) -> sigset_t {
    let mut earlier = signal_set(libc::sigemptyset);
    // SAFETY: both pointers lead to sets that outlive the call.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, signals, &raw mut earlier) };
    earlier
}

fn c_string(text: &OsStr) -> io::Result<CString> {
    Ok(CString::new(text.as_bytes())?)
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}
