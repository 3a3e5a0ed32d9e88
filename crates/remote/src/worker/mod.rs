//! The worker's side: it serves one host, which may open many sessions.

mod calls;
mod conversation;
mod news;
mod opening;
mod progress;
mod state_folder;
mod upstream;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use toolyard_core::{BoxError, ToolError};
use toolyard_dispatch::Runtime;

use self::upstream::Host;
use crate::protocol::{Order, ToWorker};
use crate::{Error, link};

type MakeRuntime = dyn Fn(&Setup<'_>) -> Result<Runtime, BoxError> + Send + Sync;

/// Serves a runtime's tools to a host.
///
/// The host decides on each call. Of the runtime, a worker uses the tools with their wrappers and
/// gates, the environment, the secrets, and the deny and ask rules, which hold beside the host's.
/// Its hooks, model and audit log are not used.
#[derive(Clone)]
#[must_use]
pub struct Worker {
    runtimes: Runtimes,
    state_root: PathBuf,
}

#[derive(Clone)]
enum Runtimes {
    Shared(Runtime),
    PerSession(Arc<MakeRuntime>),
}

/// What a worker knows of a session before it has a runtime for it.
#[doc(hidden)] // For the facade's default worker.
#[derive(Debug)]
#[non_exhaustive]
pub struct Setup<'a> {
    /// The working directory, as a real path. It may not exist.
    pub cwd: &'a Path,
    /// What the host gave to [`Workspace::begin`](crate::Workspace::begin), or null.
    pub from_host: &'a Value,
    /// The host wants to be able to undo commands.
    pub undoes_commands: bool,
    /// The session was open before, on a link that was lost.
    pub is_reconnect: bool,
}

impl Worker {
    /// A worker whose sessions all have this runtime's tools.
    pub fn new(runtime: Runtime) -> Self {
        Self { runtimes: Runtimes::Shared(runtime), state_root: state_folder::default_root() }
    }

    /// A worker that builds a runtime for each session, on a thread that may block, and shuts it
    /// down with the session.
    #[doc(hidden)] // For the facade's default worker.
    pub fn with_setup(
        make: impl Fn(&Setup<'_>) -> Result<Runtime, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            runtimes: Runtimes::PerSession(Arc::new(make)),
            state_root: state_folder::default_root(),
        }
    }

    /// Sets where each session gets a folder for its large results, job output and checkpoints. The
    /// default is the temporary directory, or another that can be written if that cannot.
    pub fn state_root(mut self, folder: impl Into<PathBuf>) -> Self {
        self.state_root = folder.into();
        self
    }

    /// Serves the host on this process's standard input and output, as [`serve`](Self::serve) does.
    /// From now on `SIGTERM`, `SIGHUP` and `SIGINT` count as the host's going, and what the process
    /// prints goes to its standard error.
    ///
    /// # Errors
    ///
    /// As for `serve`.
    pub async fn serve_stdio(&self) -> Result<(), Error> {
        let (reader, writer) = link::stdio().map_err(Error::connect)?;
        let signal = toolyard_process::listen_for_end().map_err(Error::connect)?;
        self.serve_until(reader, writer, async { _ = signal.await }).await
    }

    /// Serves one host until it goes, and then ends all that its calls have started.
    ///
    /// The stream is not encrypted, and whoever is at its other end can run any of the tools.
    ///
    /// # Errors
    ///
    /// If the other end is no host, speaks another version of the protocol, or falls silent.
    pub async fn serve(
        &self,
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<(), Error> {
        self.serve_until(reader, writer, std::future::pending()).await
    }

    async fn serve_until(
        &self,
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let mut stop = pin!(stop);
        let (sender, mut receiver) = tokio::select! {
            link = link::accept(reader, writer) => link?,
            () = &mut stop => return Ok(()),
        };
        let host = Arc::new(Host::new(sender));
        state_folder::start_sweep(self.state_root.clone());
        let mut conversations = JoinSet::new();
        // By session. A sub-agent's messages go the way of its conversation's.
        let mut routes: HashMap<u64, mpsc::UnboundedSender<_>> = HashMap::new();

        let ended = loop {
            let received = tokio::select! {
                received = receiver.recv::<ToWorker>() => received,
                () = &mut stop => break Ok(()),
            };
            let message = match received {
                Ok((message, _)) => message,
                Err(lost) if lost.is_end_of_stream() => break Ok(()),
                Err(lost) => {
                    break Err(Error::connect(format!("the link to the host was lost: {lost}")));
                }
            };
            match &message.order {
                Order::Open(_) => {
                    while conversations.try_join_next().is_some() {}
                    routes.retain(|_, route| !route.is_closed());
                    let (route, messages) = mpsc::unbounded_channel();
                    routes.insert(message.session, route);
                    conversations.spawn(conversation::serve(self.clone(), host.clone(), messages));
                }
                Order::OpenChild(open) => {
                    if let Some(route) = routes.get(&open.parent).cloned() {
                        routes.insert(message.session, route);
                    }
                }
                _ => {}
            }
            pass_on(message, &mut routes, &host);
        };

        routes.clear();
        host.give_up_requests();
        while conversations.join_next().await.is_some() {}
        host.hang_up().await;
        ended
    }
}

fn pass_on(
    message: ToWorker,
    routes: &mut HashMap<u64, mpsc::UnboundedSender<ToWorker>>,
    host: &Host,
) {
    let ToWorker { session, id, order } = message;
    let order = match order {
        Order::Reply(reply) => return host.take_reply(id, reply),
        Order::Probed => return host.take_probes_answer(),
        other => other,
    };
    let is_request = order.is_request();
    let is_last = matches!(order, Order::Close { .. });
    let route = routes.get(&session);
    let has_arrived =
        route.is_some_and(|route| route.send(ToWorker { session, id, order }).is_ok());
    if is_last || !has_arrived {
        routes.remove(&session);
    }
    if is_request && !has_arrived {
        host.reply(id, Err(session_is_closed()), Vec::new());
    }
}

fn session_is_closed() -> ToolError {
    ToolError::failed("The workspace has closed this session. Tell the user.")
}

impl std::fmt::Debug for Worker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Worker").field("state_root", &self.state_root).finish_non_exhaustive()
    }
}
