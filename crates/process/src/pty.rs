//! Pseudo-terminals.

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::{io, process};

use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, InputModes, OptionalActions, Winsize};

use crate::child::Pipes;
use crate::command::Streams;
use crate::pipe::{self, OutputPipe};

/// Our end of the terminal of a child from
/// [`Command::spawn_in_terminal`](crate::Command::spawn_in_terminal).
///
/// The terminal hangs up once this, the child's stdin and the child's stdout have been dropped.
#[derive(Debug)]
pub struct Pty(OwnedFd);

impl Pty {
    pub(crate) fn open(rows: u16, columns: u16) -> io::Result<(Self, Pipes, Streams)> {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let ours = Self(rustix::fs::open("/dev/ptmx", flags, Mode::empty())?);
        rustix::pty::grantpt(&ours.0)?;
        rustix::pty::unlockpt(&ours.0)?;
        let name = rustix::pty::ptsname(&ours.0, Vec::new())?;
        let theirs = rustix::fs::open(name, flags, Mode::empty())?;
        let mut modes = termios::tcgetattr(&theirs)?;
        // Backspace then erases a character rather than a byte.
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
        ours.resize(rows, columns)?;

        let pipes = Pipes {
            stdin: Some(pipe::input(ours.0.try_clone()?.into())?),
            stdout: OutputPipe::stdout(ours.0.try_clone()?.into())?,
            stderr: OutputPipe::stderr(None)?,
        };
        let streams = Streams {
            stdin: Some(theirs.try_clone()?.into()),
            stdout: theirs.try_clone()?.into(),
            stderr: theirs.into(),
            claims_terminal: true,
            shares_terminal: false,
        };
        Ok((ours, pipes, streams))
    }

    /// Sets the size, and signals the program in the foreground.
    ///
    /// # Errors
    ///
    /// If the system refuses.
    pub fn resize(&self, rows: u16, columns: u16) -> io::Result<()> {
        let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        Ok(termios::tcsetwinsize(&self.0, size)?)
    }
}

/// A host under `nohup` or `&` ignores the signals that a terminal sends, and so would its child.
#[allow(unsafe_code)]
pub(crate) fn heed_terminal_signals(command: &mut process::Command) {
    let hook = || {
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
            // SAFETY: the default action involves no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(())
    };
    // SAFETY: the hook makes only system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(hook) };
}
