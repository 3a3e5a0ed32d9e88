//! A child and its process tree on Windows. Its open handle keeps its id from being reused.

use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, io};

use crate::command::{Streams, with_program};

const CREATE_NEW_PROCESS_GROUP: u32 = 0x0000_0200;
const CREATE_NO_WINDOW: u32 = 0x0800_0000;
const POLL: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub(crate) struct Group(Mutex<process::Child>);

impl Group {
    /// Starts `program` with the arguments, variables and directory of `description`.
    pub(crate) fn start(
        program: &Path,
        description: &process::Command,
        streams: Streams,
    ) -> io::Result<Self> {
        Self::start_prepared(with_program(program, description), streams)
    }

    pub(crate) fn start_prepared(
        mut command: process::Command,
        streams: Streams,
    ) -> io::Result<Self> {
        streams.attach(&mut command)?;
        command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
        Ok(Self(Mutex::new(command.spawn()?)))
    }

    /// There is no gentle signal, but a child here outlives its parent and sees its input end.
    pub(crate) fn end_gently(&mut self, _grace: Duration) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn id(&self) -> u32 {
        self.child().id()
    }

    pub(crate) fn is_reaped(&self) -> bool {
        !matches!(self.status(), Ok(None))
    }

    pub(crate) fn status(&self) -> io::Result<Option<ExitStatus>> {
        self.child().try_wait()
    }

    /// A child without our console cannot be sent Ctrl-C.
    pub(crate) fn interrupt(&self) {}

    pub(crate) fn reap_if_empty(&self) -> bool {
        self.is_reaped()
    }

    /// Ends the tree at once: there is no polite signal for a program without a window.
    pub(crate) fn end(&self, _grace: Duration) {
        if self.is_reaped() {
            return;
        }
        let root = PathBuf::from(env::var_os("SystemRoot").unwrap_or_else(|| r"C:\Windows".into()));
        // If the tree cannot be ended, the child itself still is.
        let _ = process::Command::new(root.join(r"System32\taskkill.exe"))
            .args(["/T", "/F", "/PID", &self.id().to_string()])
            .creation_flags(CREATE_NO_WINDOW)
            .stdin(Stdio::null())
            .output();
        let mut child = self.child();
        let _ = child.kill().and_then(|()| child.wait());
    }

    fn child(&self) -> MutexGuard<'_, process::Child> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.end(Duration::ZERO);
    }
}

#[derive(Debug)]
pub(crate) struct ExitWatch(Arc<Group>);

impl ExitWatch {
    pub(crate) fn new(group: Arc<Group>) -> io::Result<Self> {
        Ok(Self(group))
    }

    /// Cancel safe.
    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.0.status()? {
                return Ok(status);
            }
            tokio::time::sleep(POLL).await;
        }
    }
}
