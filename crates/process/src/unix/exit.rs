//! Waiting for a child to exit without reaping it.

use std::io;
use std::process::ExitStatus;
use std::sync::Arc;

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::Group;

#[derive(Debug)]
pub(crate) struct ExitWatch {
    group: Arc<Group>,
    hint: Hint,
}

/// Says when it is worth asking again.
#[derive(Debug)]
enum Hint {
    #[cfg(target_os = "linux")]
    Pidfd(tokio::io::unix::AsyncFd<std::os::fd::OwnedFd>),
    AnyChild(Signal),
}

impl ExitWatch {
    pub(crate) fn new(group: Arc<Group>) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if let Ok(fd) =
            rustix::process::pidfd_open(group.leader, rustix::process::PidfdFlags::empty())
        {
            use tokio::io::{Interest, unix::AsyncFd};
            // SAFETY: an `OwnedFd` stays open and keeps its number until it is dropped.
            #[allow(unsafe_code)]
            let fd = unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }?;
            return Ok(Self { group, hint: Hint::Pidfd(fd) });
        }
        Ok(Self { group, hint: Hint::AnyChild(signal(SignalKind::child())?) })
    }

    /// Cancel safe.
    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.group.status()? {
                return Ok(status);
            }
            match &mut self.hint {
                #[cfg(target_os = "linux")]
                Hint::Pidfd(fd) => fd.readable().await?.clear_ready(),
                Hint::AnyChild(signals) => {
                    signals
                        .recv()
                        .await
                        .ok_or_else(|| io::Error::other("the runtime has ended"))?;
                }
            }
        }
    }
}
