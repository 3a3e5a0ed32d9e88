//! The thread that serves one command from outside its sandbox.
//!
//! The child listens on the loopback of its own network, and hands the listener over. The proxy accepts inside and
//! connects outside, so no relay program runs in the sandbox. The [supervisor](super::supervisor) runs here too.

use std::io;
use std::net::Shutdown;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::courier;
use super::entrance::{HAS_NOTIFICATIONS, HAS_PROXY_LISTENER};
use super::placeholder::release_if_used;
use super::space::ProxyPort;
use super::supervisor::{Notifications, Supervisor};
use crate::domains::Gate;
use crate::obstacle::lock;

/// Below the ephemeral range, and not ones that development servers favour.
pub(super) const PROXY_PORTS: Range<u16> = 31280..32768;
/// The thread could be stuck on a file system that does not answer.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);
const IDLE_TIME: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

/// Dropping it stops the thread, and with that the proxy and the supervisor.
#[derive(Debug)]
pub(super) struct Bridge {
    socket: UnixStream,
    /// Nothing is sent. It closes when the thread has cleaned up.
    finished: Mutex<Receiver<()>>,
}

/// What the thread does for the command.
#[derive(Default)]
pub(super) struct Services {
    pub(super) gate: Option<Gate>,
    pub(super) supervisor: Option<Supervisor>,
    pub(super) proxy_port: Option<ProxyPort>,
    /// A server may run all day, and the user may write one of these meanwhile.
    pub(super) placeholders: Vec<PathBuf>,
}

impl Bridge {
    /// Also returns the child's end, which must stay open for as long as the command runs.
    pub(super) fn start(services: Services) -> io::Result<(Self, OwnedFd)> {
        let (socket, child_socket) = UnixStream::pair()?;
        let inbox = socket.try_clone()?;
        let (finishing, finished) = mpsc::channel();
        std::thread::Builder::new().name("toolyard-bridge".into()).spawn(move || {
            // On failure all closes. The command's connections are then refused, and its supervised calls fail.
            let _ = services.serve(inbox);
            drop(finishing);
        })?;
        Ok((Self { socket, finished: Mutex::new(finished) }, child_socket.into()))
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        let _ = lock(&self.finished).recv_timeout(STOP_TIMEOUT);
    }
}

impl Services {
    fn serve(mut self, socket: UnixStream) -> io::Result<()> {
        let parcel = courier::receive(&socket)?;
        let mut descriptors = parcel.descriptors.into_iter();
        let mut take = |bit: u32| if parcel.label & bit == 0 { None } else { descriptors.next() };
        let mut listener = take(HAS_PROXY_LISTENER);
        let mut notifications = take(HAS_NOTIFICATIONS).map(Notifications::new);
        let mut _proxy = None;
        loop {
            // The socket stands in for whatever is missing, and its events end the loop before they are misread.
            let watched = [
                socket.as_fd(),
                listener.as_ref().map_or(socket.as_fd(), AsFd::as_fd),
                notifications.as_ref().map_or(socket.as_fd(), AsFd::as_fd),
            ];
            let mut watched = watched.map(|each| PollFd::from_borrowed_fd(each, PollFlags::IN));
            if rustix::io::retry_on_intr(|| poll(&mut watched, Some(&IDLE_TIME)))? == 0 {
                self.placeholders.iter().for_each(|path| release_if_used(path));
            }
            let [stop, client, call] = watched.map(|each| each.revents());
            if !stop.is_empty() {
                return Ok(());
            }
            // Most commands never use the proxy, so it starts with its first client.
            if !client.is_empty()
                && let Some((listener, gate)) = listener.take().zip(self.gate.take())
            {
                _proxy = gate.serve(listener.into()).ok();
            }
            if call.contains(PollFlags::IN) {
                if let Some((supervisor, notifications)) =
                    self.supervisor.as_mut().zip(notifications.as_ref())
                {
                    supervisor.answer_next(notifications);
                }
            } else if !call.is_empty() {
                // Every process in the sandbox has ended.
                notifications = None;
            }
        }
    }
}
