//! Starting a session leader without `fork`, whose cost grows with the host's memory.
//!
//! The standard library uses `posix_spawn` too, but cannot ask it for a new session.
#![allow(unsafe_code)]

use std::ffi::{CString, OsStr};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;
use std::{io, iter, process, ptr};

use libc::{c_char, c_int, c_short, posix_spawn_file_actions_t, posix_spawnattr_t};

use crate::command::{Streams, variables};

type AddCloseFrom = unsafe extern "C" fn(*mut posix_spawn_file_actions_t, c_int) -> c_int;

/// Looked up when needed, since only glibc 2.34 and later have it.
static ADD_CLOSE_FROM: LazyLock<Option<AddCloseFrom>> = LazyLock::new(|| {
    let name = c"posix_spawn_file_actions_addclosefrom_np";
    // SAFETY: the name is a C string, the function has this signature, and null becomes `None`.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        std::mem::transmute::<*mut libc::c_void, Option<AddCloseFrom>>(address)
    }
});

pub(super) fn can_close_descriptors() -> bool {
    ADD_CLOSE_FROM.is_some()
}

/// Returns the child's process id. Given `kept`, it inherits those and its streams, and no more.
pub(super) fn spawn(
    program: &Path,
    description: &process::Command,
    streams: &Streams,
    kept: Option<&[OwnedFd]>,
) -> io::Result<i32> {
    let program = c_string(program.as_os_str())?;
    let arguments = iter::once(description.get_program()).chain(description.get_args());
    let arguments = arguments.map(c_string).collect::<io::Result<Vec<_>>>()?;
    let environment = variables(description)
        .map(|(name, value)| c_string(&[name, value].join(OsStr::new("="))))
        .collect::<io::Result<Vec<_>>>()?;

    let mut actions = FileActions::new()?;
    match &streams.stdin {
        Some(pipe) => actions.duplicate(pipe, libc::STDIN_FILENO)?,
        None => actions.null_stdin()?,
    }
    actions.duplicate(&streams.stdout, libc::STDOUT_FILENO)?;
    actions.duplicate(&streams.stderr, libc::STDERR_FILENO)?;
    if let Some(directory) = description.get_current_dir() {
        actions.change_directory(directory)?;
    }
    if let Some(kept) = kept {
        actions.keep_only(kept)?;
    }
    let attributes = Attributes::new_session()?;

    let argv = pointers(&arguments);
    let envp = pointers(&environment);
    let mut id = 0;
    // SAFETY: both objects are initialised, and both arrays end in null and point at strings that
    // outlive the call.
    check(unsafe {
        libc::posix_spawn(
            &raw mut id,
            program.as_ptr(),
            actions.0.as_ptr(),
            attributes.0.as_ptr(),
            argv.as_ptr(),
            envp.as_ptr(),
        )
    })?;
    Ok(id)
}

/// Initialised, and boxed because C does not promise that it may move.
struct FileActions(Box<MaybeUninit<posix_spawn_file_actions_t>>);

impl FileActions {
    fn new() -> io::Result<Self> {
        let mut raw = Box::new_uninit();
        // SAFETY: the pointer is valid for writes.
        check(unsafe { libc::posix_spawn_file_actions_init(raw.as_mut_ptr()) })?;
        Ok(Self(raw))
    }

    fn duplicate(&mut self, from: &impl AsRawFd, to: RawFd) -> io::Result<()> {
        let this = self.0.as_mut_ptr();
        let from = from.as_raw_fd();
        // SAFETY: the object is initialised.
        check(unsafe { libc::posix_spawn_file_actions_adddup2(this, from, to) })
    }

    fn keep_only(&mut self, kept: &[OwnedFd]) -> io::Result<()> {
        let add_close_from = ADD_CLOSE_FROM.ok_or(io::ErrorKind::Unsupported)?;
        let last = kept.iter().map(AsRawFd::as_raw_fd).fold(libc::STDERR_FILENO, RawFd::max);
        for number in libc::STDERR_FILENO + 1..=last {
            match kept.iter().find(|descriptor| descriptor.as_raw_fd() == number) {
                // Onto itself, which lets it survive `exec`.
                Some(descriptor) => self.duplicate(descriptor, number)?,
                // SAFETY: the object is initialised. It is no error if the number is not in use.
                None => check(unsafe {
                    libc::posix_spawn_file_actions_addclose(self.0.as_mut_ptr(), number)
                })?,
            }
        }
        // SAFETY: the object is initialised.
        check(unsafe { add_close_from(self.0.as_mut_ptr(), last + 1) })
    }

    fn null_stdin(&mut self) -> io::Result<()> {
        let this = self.0.as_mut_ptr();
        let path = c"/dev/null".as_ptr();
        // SAFETY: the object is initialised, and the path is static.
        check(unsafe {
            libc::posix_spawn_file_actions_addopen(
                this,
                libc::STDIN_FILENO,
                path,
                libc::O_RDONLY,
                0,
            )
        })
    }

    fn change_directory(&mut self, directory: &Path) -> io::Result<()> {
        let this = self.0.as_mut_ptr();
        let path = c_string(directory.as_os_str())?;
        // SAFETY: the object is initialised, and the call copies the path.
        check(unsafe { libc::posix_spawn_file_actions_addchdir_np(this, path.as_ptr()) })
    }
}

impl Drop for FileActions {
    fn drop(&mut self) {
        // SAFETY: the object is initialised, and is not used again.
        unsafe { libc::posix_spawn_file_actions_destroy(self.0.as_mut_ptr()) };
    }
}

/// Initialised, and boxed because C does not promise that it may move.
struct Attributes(Box<MaybeUninit<posix_spawnattr_t>>);

impl Attributes {
    /// Also unblocks and resets signals: Rust ignores `SIGPIPE`, and a shell cannot trap a signal
    /// that was ignored when it started.
    fn new_session() -> io::Result<Self> {
        const FLAGS: c_short = (libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETSIGMASK)
            as c_short
            | libc::POSIX_SPAWN_SETSID;
        let mut raw = Box::new_uninit();
        // SAFETY: the pointer is valid for writes.
        check(unsafe { libc::posix_spawnattr_init(raw.as_mut_ptr()) })?;
        let mut attributes = Self(raw);
        let this = attributes.0.as_mut_ptr();
        let mut signals = MaybeUninit::uninit();
        // SAFETY: the object is initialised, and `sigemptyset` initialises the set before any use.
        unsafe {
            libc::sigemptyset(signals.as_mut_ptr());
            check(libc::posix_spawnattr_setsigmask(this, signals.as_ptr()))?;
            for signal in [libc::SIGPIPE, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
                libc::sigaddset(signals.as_mut_ptr(), signal);
            }
            check(libc::posix_spawnattr_setsigdefault(this, signals.as_ptr()))?;
            check(libc::posix_spawnattr_setflags(this, FLAGS))?;
        }
        Ok(attributes)
    }
}

impl Drop for Attributes {
    fn drop(&mut self) {
        // SAFETY: the object is initialised, and is not used again.
        unsafe { libc::posix_spawnattr_destroy(self.0.as_mut_ptr()) };
    }
}

fn c_string(text: &OsStr) -> io::Result<CString> {
    Ok(CString::new(text.as_bytes())?)
}

fn pointers(strings: &[CString]) -> Vec<*mut c_char> {
    strings.iter().map(|string| string.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
}

fn check(code: c_int) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
}
