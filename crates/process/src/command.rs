//! Describing a process and starting it.

use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader, PipeWriter};
use std::path::{Path, PathBuf};
#[cfg(target_os = "linux")]
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, process};

use tokio::io::AsyncWriteExt;

use crate::child::{Child, Pipes};
use crate::lookup::{find_program, is_bare_name};
use crate::output::{self, Output};
use crate::pipe::{self, OutputPipe};
use crate::system::Group;

const DEFAULT_GRACE: Duration = Duration::from_secs(2);
const DEFAULT_MAX_OUTPUT: usize = 1 << 20;

/// A step that a child takes before `exec`. It makes only system calls.
#[cfg(target_os = "linux")]
pub(crate) type BeforeExec = dyn Fn() -> io::Result<()> + Send + Sync;

/// A process to start.
///
/// It inherits no environment variables: it gets those that were set on it, and no others.
#[must_use]
pub struct Command {
    inner: process::Command,
    /// Someone else built `inner`, so it may have hooks that only the standard library can run.
    prepared: bool,
    /// Does all that those hooks do, and needs no `fork`.
    #[cfg(target_os = "linux")]
    before_exec: Option<Arc<BeforeExec>>,
    /// `inner` would show a placeholder for such a string, so it is noticed on the way in.
    saw_nul: bool,
    stdin: Stdin,
    merge_stderr: bool,
    #[cfg(unix)]
    claims_terminal: bool,
    #[cfg(unix)]
    shares_terminal: bool,
    ends_gently: bool,
    grace: Duration,
    max_output: usize,
}

enum Stdin {
    Null,
    Bytes(Vec<u8>),
    Piped,
}

/// The child's ends of its standard streams.
pub(crate) struct Streams {
    pub(crate) stdin: Option<PipeReader>,
    pub(crate) stdout: PipeWriter,
    pub(crate) stderr: PipeWriter,
    /// They are a terminal, which is to be the child's controlling one.
    #[cfg(unix)]
    pub(crate) claims_terminal: bool,
    /// The child stays in our session, and so keeps our controlling terminal.
    #[cfg(unix)]
    pub(crate) shares_terminal: bool,
}

impl Streams {
    pub(crate) fn attach(self, command: &mut process::Command) -> io::Result<()> {
        match self.stdin {
            Some(pipe) => command.stdin(pipe),
            #[cfg(unix)]
            None => command.stdin(no_input()?),
            #[cfg(not(unix))]
            None => command.stdin(process::Stdio::null()),
        };
        command.stdout(self.stdout).stderr(self.stderr);
        Ok(())
    }
}

/// `/dev/null`, or an empty pipe in a root that lacks it.
#[cfg(unix)]
pub(crate) fn no_input() -> io::Result<std::os::fd::OwnedFd> {
    match std::fs::File::open("/dev/null") {
        Ok(null) => Ok(null.into()),
        Err(_) => Ok(io::pipe()?.0.into()),
    }
}

impl Command {
    /// Names the program. A bare name is looked up in the child's `PATH`, or in ours if it has none.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            saw_nul: has_nul(&program),
            inner: process::Command::new(program),
            prepared: false,
            #[cfg(target_os = "linux")]
            before_exec: None,
            stdin: Stdin::Null,
            merge_stderr: false,
            #[cfg(unix)]
            claims_terminal: true,
            #[cfg(unix)]
            shares_terminal: false,
            ends_gently: false,
            grace: DEFAULT_GRACE,
            max_output: DEFAULT_MAX_OUTPUT,
        }
    }

    /// Adds an argument.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.inner.args(args.into_iter().inspect(|arg| self.saw_nul |= has_nul(arg)));
        self
    }

    /// Sets an environment variable.
    pub fn env(self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.envs([(name, value)])
    }

    /// Sets environment variables.
    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.inner.envs(variables);
        self
    }

    /// Sets the directory in which the child starts.
    pub fn current_dir(mut self, directory: impl AsRef<Path>) -> Self {
        self.saw_nul |= has_nul(directory.as_ref());
        self.inner.current_dir(directory);
        self
    }

    /// Feeds `bytes` to the child and then closes its stdin. The child need not read them.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = Stdin::Bytes(bytes.into());
        self
    }

    /// Makes stdin a pipe, which [`Child::take_stdin`] hands over.
    pub fn pipe_stdin(mut self) -> Self {
        self.stdin = Stdin::Piped;
        self
    }

    /// Sends stderr down the same pipe as stdout, so that the two keep their order.
    pub fn merge_stderr(mut self) -> Self {
        self.merge_stderr = true;
        self
    }

    /// Sets the time between `SIGTERM` and `SIGKILL`. The default is two seconds.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        self
    }

    /// Sets how many bytes [`run`](Self::run) keeps of each stream. The default is 1 MiB.
    pub fn max_output(mut self, bytes: usize) -> Self {
        self.max_output = bytes;
        self
    }

    /// Promises that `step` does all that the `pre_exec` hooks of a command that was prepared elsewhere
    /// do. [`spawn`](Self::spawn) may then run it in their place, which saves a `fork`.
    ///
    /// The step runs in a child that shares our memory. It must make only system calls: it may not
    /// allocate, free, lock or panic.
    #[cfg(target_os = "linux")]
    #[doc(hidden)] // A shortcut between toolyard-sandbox and toolyard-shell.
    pub fn instead_of_hooks(mut self, step: Arc<BeforeExec>) -> Self {
        self.before_exec = Some(step);
        self
    }

    /// Marks a child that must tidy up, so that it always gets `SIGTERM` and time to act on it: also
    /// if this process is killed, or its runtime shuts down.
    #[doc(hidden)] // For toolyard-remote, whose child may be a worker with children of its own.
    pub fn end_gently(mut self) -> Self {
        self.ends_gently = true;
        self
    }

    /// Keeps the child in this process's session, as a background job, so that it can ask for our
    /// terminal. See [`Child::terminal_loan`]. Its group is then only its process group.
    #[cfg(unix)]
    #[doc(hidden)] // For toolyard-remote, where ssh may ask for a password.
    pub fn share_terminal(mut self) -> Self {
        self.shares_terminal = true;
        self
    }

    /// Runs the child until it exits or `timeout` passes, and then ends whatever is left of its
    /// group. The timeout includes writing stdin. Dropping the future ends the group too.
    ///
    /// # Errors
    ///
    /// If the child cannot be started. A timeout is not an error: see [`Output::status`].
    pub async fn run(self, timeout: Duration) -> io::Result<Output> {
        let limit = self.max_output;
        output::collect(self.spawn()?, timeout, limit).await
    }

    /// Starts the child.
    ///
    /// # Errors
    ///
    /// If it cannot be started. The message names the program, or the directory that is missing.
    pub fn spawn(self) -> io::Result<Child> {
        self.explained(Self::start)
    }

    /// Starts the child with a new terminal as all three of its streams. Type through
    /// [`Child::take_stdin`], and read [`Child::take_stdout`] until it ends or fails.
    ///
    /// # Errors
    ///
    /// As for [`spawn`](Self::spawn).
    #[cfg(unix)]
    pub fn spawn_in_terminal(self, rows: u16, columns: u16) -> io::Result<(Child, crate::Pty)> {
        self.explained(|this| {
            let (pty, pipes, mut streams) = crate::Pty::open(rows, columns)?;
            streams.claims_terminal = this.claims_terminal;
            let mut command = if this.prepared {
                without_inherited_variables(this.inner)
            } else {
                with_program(&locate(&this.inner)?, &this.inner)
            };
            crate::pty::heed_terminal_signals(&mut command);
            Ok((
                Child::new(Group::start_prepared(command, streams)?, pipes, None, this.grace)?,
                pty,
            ))
        })
    }

    /// Leaves the terminal of [`spawn_in_terminal`](Self::spawn_in_terminal) for a descendant to
    /// take as its controlling one, so that Ctrl-C does not reach a wrapper such as bubblewrap.
    #[cfg(unix)]
    #[doc(hidden)] // For toolyard-shell, under bubblewrap.
    pub fn leave_terminal_unclaimed(mut self) -> Self {
        self.claims_terminal = false;
        self
    }

    fn explained<T>(self, start: impl FnOnce(Self) -> io::Result<T>) -> io::Result<T> {
        let program = PathBuf::from(self.inner.get_program());
        let directory = self.inner.get_current_dir().map(Path::to_owned);
        let nul = || io::Error::new(io::ErrorKind::InvalidInput, "an argument has a NUL byte");
        let started = if self.saw_nul { Err(nul()) } else { start(self) };
        started.map_err(|error| {
            let cause = match directory {
                Some(gone) if !gone.is_dir() => format!("{} is not a directory", gone.display()),
                _ => error.to_string(),
            };
            io::Error::new(error.kind(), format!("cannot run {}: {cause}", program.display()))
        })
    }

    fn start(self) -> io::Result<Child> {
        let (child_stdin, stdin) = match self.stdin {
            Stdin::Null => None,
            Stdin::Bytes(_) | Stdin::Piped => Some(io::pipe()?),
        }
        .unzip();
        let (stdout, child_stdout) = io::pipe()?;
        let (stderr, child_stderr) = if self.merge_stderr {
            (None, child_stdout.try_clone()?)
        } else {
            io::pipe().map(|(reader, writer)| (Some(reader), writer))?
        };
        let mut pipes = Pipes {
            stdin: stdin.map(pipe::input).transpose()?,
            stdout: OutputPipe::stdout(stdout)?,
            stderr: OutputPipe::stderr(stderr)?,
        };

        let streams = Streams {
            stdin: child_stdin,
            stdout: child_stdout,
            stderr: child_stderr,
            #[cfg(unix)]
            claims_terminal: false,
            #[cfg(unix)]
            shares_terminal: self.shares_terminal,
        };
        let mut group = if self.prepared {
            let command = without_inherited_variables(self.inner);
            #[cfg(target_os = "linux")]
            let started = match &self.before_exec {
                Some(step) => Group::start_without_fork(command, streams, &**step),
                None => Group::start_prepared(command, streams),
            };
            #[cfg(not(target_os = "linux"))]
            let started = Group::start_prepared(command, streams);
            started?
        } else {
            Group::start(&locate(&self.inner)?, &self.inner, streams)?
        };

        if self.ends_gently {
            group.end_gently(self.grace)?;
        }

        let feeder = match self.stdin {
            Stdin::Bytes(bytes) => pipes.stdin.take().map(|mut pipe| {
                // A child that leaves its input unread is within its rights.
                tokio::spawn(async move { drop(pipe.write_all(&bytes).await) })
            }),
            Stdin::Null | Stdin::Piped => None,
        };
        Child::new(group, pipes, feeder, self.grace)
    }
}

/// Takes over a command that was prepared elsewhere, such as by a sandbox.
///
/// Its `pre_exec` hooks run, and the descriptors that they keep open are inherited. Its standard
/// streams are replaced, and it gets only the variables that were set on it. It must not ask for a
/// process group or a session, because it is given both. Starting it costs a `fork`, which
/// [`Command::new`] avoids on Linux.
impl From<process::Command> for Command {
    fn from(inner: process::Command) -> Self {
        Self { inner, prepared: true, ..Self::new("") }
    }
}

// Arguments, variables and input may hold secrets.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command")
            .field("program", &self.inner.get_program())
            .finish_non_exhaustive()
    }
}

/// The variables that were set on `command`.
pub(crate) fn variables(command: &process::Command) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    command.get_envs().filter_map(|(name, value)| Some((name, value?)))
}

/// A copy of the plain command `description` that runs `program`.
pub(crate) fn with_program(program: &Path, description: &process::Command) -> process::Command {
    let mut command = process::Command::new(program);
    command.args(description.get_args()).env_clear().envs(variables(description));
    if let Some(directory) = description.get_current_dir() {
        command.current_dir(directory);
    }
    command
}

fn has_nul(text: impl AsRef<OsStr>) -> bool {
    text.as_ref().as_encoded_bytes().contains(&0)
}

fn without_inherited_variables(mut command: process::Command) -> process::Command {
    let own: Vec<(OsString, OsString)> =
        variables(&command).map(|(name, value)| (name.into(), value.into())).collect();
    command.env_clear().envs(own);
    command
}

fn locate(command: &process::Command) -> io::Result<PathBuf> {
    let program = command.get_program();
    if !is_bare_name(program) {
        return Ok(program.into());
    }
    let is_path =
        |name: &OsStr| name == "PATH" || cfg!(windows) && name.eq_ignore_ascii_case("PATH");
    variables(command)
        .find_map(|(name, value)| is_path(name).then(|| value.to_owned()))
        .or_else(|| std::env::var_os("PATH"))
        .and_then(|search_path| find_program(program, search_path))
        .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "it was not found on PATH"))
}
