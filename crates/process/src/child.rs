//! A running process and its group.

use std::collections::VecDeque;
use std::io;
use std::process::ExitStatus;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::pipe::OutputPipe;
use crate::system::{ExitWatch, Group};

const FIRST_POLL: Duration = Duration::from_millis(1);
const SLOWEST_POLL: Duration = Duration::from_secs(1);

/// Something that a [`Child`] did.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// Bytes on stdout. They may end in the middle of a character.
    #[non_exhaustive]
    Stdout {
        /// What was read.
        bytes: Vec<u8>,
    },
    /// Bytes on stderr, unless it was merged into stdout.
    #[non_exhaustive]
    Stderr {
        /// What was read.
        bytes: Vec<u8>,
    },
    /// The child exited, and everything that it wrote has been delivered. Other members of its
    /// group may still be running.
    #[non_exhaustive]
    Exited {
        /// How it exited.
        status: ExitStatus,
    },
}

/// A running process and its group. Dropping it ends the group.
///
/// Keep calling [`next`](Self::next): a child that fills a pipe which nobody reads will block.
#[derive(Debug)]
pub struct Child {
    owner: Owner,
    exit: ExitWatch,
    pipes: Pipes,
    stage: Stage,
    ready: VecDeque<Event>,
    /// Finishes when the group has emptied by itself.
    vigil: Option<JoinHandle<()>>,
    /// Finishes when the group has been ended.
    ending: Option<JoinHandle<()>>,
}

#[derive(Debug)]
pub(crate) struct Pipes {
    pub(crate) stdin: Option<ChildStdin>,
    pub(crate) stdout: OutputPipe<ChildStdout>,
    pub(crate) stderr: OutputPipe<ChildStderr>,
}

/// How far [`Child::next`] has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Running,
    Exited,
    Over,
}

impl Child {
    pub(crate) fn new(
        group: Group,
        pipes: Pipes,
        feeder: Option<JoinHandle<()>>,
        grace: Duration,
    ) -> io::Result<Self> {
        let owner = Owner { group: Arc::new(group), grace, feeder, terminated: false };
        let exit = ExitWatch::new(Arc::clone(&owner.group))?;
        let stage = Stage::Running;
        let ready = VecDeque::new();
        Ok(Self { owner, exit, pipes, stage, ready, vigil: None, ending: None })
    }

    /// The child's process id. It may name another process once the group has ended.
    pub fn id(&self) -> u32 {
        self.owner.group.id()
    }

    /// Hands over stdin, if [`Command::pipe_stdin`](crate::Command::pipe_stdin) asked for it.
    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.pipes.stdin.take()
    }

    /// Hands over stdout, which [`next`](Self::next) then leaves alone.
    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.pipes.stdout.take()
    }

    /// The next event: output, then [`Event::Exited`], then the output of what the child left
    /// running. `None` means that the whole group is gone. Cancel safe.
    ///
    /// `Exited` is missing only if the child could not be ended or someone else reaped it.
    pub async fn next(&mut self) -> Option<Event> {
        while self.ready.is_empty() && self.stage != Stage::Over {
            if self.stage == Stage::Exited && self.vigil.is_none() && self.ending.is_none() {
                self.vigil = Some(tokio::spawn(until_empty(Arc::clone(&self.owner.group))));
            }
            tokio::select! {
                bytes = self.pipes.stdout.read() => return Some(Event::Stdout { bytes }),
                bytes = self.pipes.stderr.read() => return Some(Event::Stderr { bytes }),
                _ = self.exit.wait(), if self.stage == Stage::Running => {
                    self.advance(Stage::Exited).await;
                }
                () = finished(&mut self.vigil) => self.advance(Stage::Over).await,
                () = finished(&mut self.ending) => self.advance(Stage::Over).await,
            }
        }
        self.ready.pop_front()
    }

    async fn advance(&mut self, stage: Stage) {
        // The status first, so that the output drained is all that came before it.
        let status = self.owner.group.status().ok().flatten();
        self.ready.extend(self.pipes.stdout.drain().await.map(|bytes| Event::Stdout { bytes }));
        self.ready.extend(self.pipes.stderr.drain().await.map(|bytes| Event::Stderr { bytes }));
        if self.stage == Stage::Running {
            self.ready.extend(status.map(|status| Event::Exited { status }));
        }
        self.stage = stage;
    }

    /// Waits for the child itself to exit, without reading its output. Cancel safe.
    ///
    /// # Errors
    ///
    /// If something else in this process reaped the child.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.exit.wait().await
    }

    /// Sends `SIGINT` to the child's process group, as Ctrl-C would. Does nothing on Windows.
    pub fn interrupt(&self) {
        self.owner.group.interrupt();
    }

    /// Sends `SIGINT` to the rest of the group, for a child that is a wrapper and would die of it.
    #[cfg(target_os = "linux")]
    #[doc(hidden)] // For toolyard-shell, under bubblewrap.
    pub fn interrupt_descendants(&self) {
        self.owner.group.interrupt_descendants();
    }

    /// A way to ask whether the group is still there, for someone who does not own the child.
    #[doc(hidden)] // For toolyard-shell.
    pub fn probe(&self) -> GroupProbe {
        GroupProbe(Arc::downgrade(&self.owner.group))
    }

    /// A way to lend our terminal to a child that [shares](crate::Command::share_terminal) it, if we
    /// have one.
    #[cfg(unix)]
    #[doc(hidden)] // For toolyard-remote.
    pub fn terminal_loan(&self) -> Option<crate::TerminalLoan> {
        crate::TerminalLoan::new(Arc::clone(&self.owner.group))
    }

    /// Begins to end the group: `SIGTERM` now, `SIGKILL` after the grace period. Keep calling
    /// [`next`](Self::next) for its last words.
    pub fn terminate(&mut self) {
        if let Some(ending) = self.owner.terminate() {
            self.ending = Some(ending);
        }
    }

    /// Ends the group and waits until it is gone, discarding any output. Returns how the child
    /// exited, if that is known.
    pub async fn stop(&mut self) -> Option<ExitStatus> {
        self.terminate();
        while self.next().await.is_some() {}
        self.owner.group.status().ok().flatten()
    }
}

/// Tells whether a child's group is gone.
#[derive(Debug, Clone)]
pub struct GroupProbe(Weak<Group>);

impl GroupProbe {
    /// Whether the group has been seen to be gone, which can take a second. It does not block.
    pub fn is_known_gone(&self) -> bool {
        self.0.upgrade().is_none_or(|group| group.is_reaped())
    }

    /// Whether it is gone by now. Blocks while it lists the system's processes.
    pub fn is_gone(&self) -> bool {
        self.0.upgrade().is_none_or(|group| group.reap_if_empty())
    }
}

/// Ends the group when dropped.
#[derive(Debug)]
struct Owner {
    group: Arc<Group>,
    grace: Duration,
    feeder: Option<JoinHandle<()>>,
    terminated: bool,
}

impl Owner {
    fn terminate(&mut self) -> Option<JoinHandle<()>> {
        if std::mem::replace(&mut self.terminated, true) || self.group.is_reaped() {
            return None;
        }
        // A runtime waits for its blocking tasks, so a host that exits now still gets to SIGKILL.
        // If the task never runs, dropping the group kills it at once.
        let group = Arc::clone(&self.group);
        let grace = self.grace;
        let end = move || group.end(grace);
        match Handle::try_current() {
            Ok(runtime) => Some(runtime.spawn_blocking(end)),
            Err(_) => {
                drop(std::thread::Builder::new().spawn(end));
                None
            }
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if let Some(feeder) = &self.feeder {
            feeder.abort();
        }
        self.terminate();
    }
}

/// Waits for a task, or for ever if there is none.
async fn finished(task: &mut Option<JoinHandle<()>>) {
    match task {
        Some(task) if task.is_finished() => {}
        Some(task) => drop(task.await),
        None => std::future::pending().await,
    }
}

/// No system announces that a group has emptied, so look, ever less often.
async fn until_empty(group: Arc<Group>) {
    let mut pause = FIRST_POLL;
    loop {
        // Also before the first look, which would compete with whoever is handling the exit.
        tokio::time::sleep(pause).await;
        let group = Arc::clone(&group);
        if tokio::task::spawn_blocking(move || group.reap_if_empty()).await.unwrap_or(true) {
            return;
        }
        pause = SLOWEST_POLL.min(pause * 4);
    }
}
