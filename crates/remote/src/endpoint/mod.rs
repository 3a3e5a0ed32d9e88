//! Where a worker is, and how a host gets to it.

mod attempt;
mod command;
mod delivery;
mod environment;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::ffi::OsString;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, io};

use tokio::io::{AsyncRead, AsyncWrite};
use toolyard_core::EnvPolicy;

use self::attempt::Attempt;
use self::delivery::{Delivered, Parcel};
use crate::Error;
use crate::link::{Reader, Receiver, Sender, Unanswered, Writer};

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

type Dialling = Pin<Box<dyn Future<Output = io::Result<(Reader, Writer)>> + Send>>;

/// Where a worker is: behind a command's stdio, or at the other end of a stream.
#[must_use]
pub struct Endpoint {
    way: Way,
    /// What the host passes to the command or sets for it, besides what it gets anyway.
    variables: EnvPolicy,
    connect_timeout: Duration,
    asks_on_terminal: bool,
    /// The program to send, and its arguments.
    worker: Option<Vec<OsString>>,
}

enum Way {
    Command(Vec<OsString>),
    Stream(Mutex<Option<(Reader, Writer)>>),
    Dial(Box<dyn Fn() -> Dialling + Send + Sync>),
}

impl Endpoint {
    /// A worker on the stdio of a command, such as `["ssh", "box", "toolyard", "worker"]`. The
    /// command is run again whenever the link has been lost.
    ///
    /// It gets this process's environment without the variables that look like secrets. A command
    /// that names a client such as `ssh`, `docker` or `kubectl` also gets the cloud credentials with
    /// which those log in. None gets a model provider's key.
    pub fn command(words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self::new(Way::Command(words.into_iter().map(Into::into).collect()))
    }

    /// Like [`command`](Self::command), for a line that is split into words as a shell would split
    /// it. No shell runs it, so nothing is expanded.
    ///
    /// # Errors
    ///
    /// If the line is empty, or a quote is not closed.
    pub fn command_line(line: &str) -> Result<Self, Error> {
        let Some(words) = shlex::split(line) else {
            let message = "the workspace's command has an open quote, or ends in a backslash";
            return Err(Error::Endpoint { message: message.to_owned() });
        };
        if words.is_empty() {
            return Err(command::empty());
        }
        Ok(Self::command(words))
    }

    /// A worker at the other end of a stream that is already open. Once that is lost, there is no
    /// way to reconnect: [`dial`](Self::dial) has one.
    pub fn stream(
        reader: impl AsyncRead + Send + 'static,
        writer: impl AsyncWrite + Send + 'static,
    ) -> Self {
        Self::new(Way::Stream(Mutex::new(Some((Box::pin(reader), Box::pin(writer))))))
    }

    /// A worker at the other end of the stream that `open` gives. It is called again whenever the
    /// link has been lost.
    pub fn dial<F, R, W>(open: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<(R, W)>> + Send + 'static,
        R: AsyncRead + Send + 'static,
        W: AsyncWrite + Send + 'static,
    {
        Self::new(Way::Dial(Box::new(move || {
            let opening = open();
            Box::pin(async move {
                let (reader, writer) = opening.await?;
                Ok((Box::pin(reader) as Reader, Box::pin(writer) as Writer))
            })
        })))
    }

    fn new(way: Way) -> Self {
        Self {
            way,
            variables: EnvPolicy::default(),
            connect_timeout: DEFAULT_CONNECT_TIMEOUT,
            asks_on_terminal: false,
            worker: None,
        }
    }

    /// Sets how long the far side may keep the host waiting at each step of connecting.
    /// The default is 30 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// Sets a variable for the command.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables = self.variables.set(name, value);
        self
    }

    /// Passes this process's variable to the command, even if it looks like a secret.
    pub fn pass_env(mut self, name: impl Into<OsString>) -> Self {
        self.variables = self.variables.pass(name);
        self
    }

    /// Keeps this process's variable from the command.
    pub fn without_env(mut self, name: impl Into<OsString>) -> Self {
        self.variables = self.variables.unset(name);
        self
    }

    /// Lets a client such as `ssh` ask on this process's terminal while it connects, for a password
    /// or about a new host key. Nothing else may be reading the terminal then. The time that the
    /// person takes does not count. By default the command has no terminal, so it fails instead.
    ///
    /// A command that names no such client never gets the terminal, since it may be the worker.
    pub fn ask_on_terminal(mut self, allowed: bool) -> Self {
        self.asks_on_terminal = allowed;
        self
    }

    /// Takes the far side for a plain `sh`, and sends it the worker to run. The first of `words` is a
    /// program on this machine, and the rest are its arguments. The far side keeps it by its hash, so
    /// it is sent only once.
    ///
    /// ```
    /// use toolyard_remote::Endpoint;
    ///
    /// let endpoint = Endpoint::command(["ssh", "box", "sh"]).send_worker(["dist/toolyard-worker"]);
    /// ```
    pub fn send_worker(mut self, words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.worker = Some(words.into_iter().map(Into::into).collect());
        self
    }

    /// Opens a link. It is called again to reconnect.
    pub(crate) async fn connect(&self) -> Result<(Sender, Receiver), Error> {
        let Some(words) = &self.worker else {
            let mut attempt = self.open().await?;
            return match attempt.greet().await {
                Ok(()) => Ok(attempt.into_link()),
                Err(cause) => Err(attempt.explain("no worker answered", cause).await),
            };
        };
        let mut parcel = Parcel::open(words).await?;
        loop {
            let mut attempt = self.open().await?;
            let copy = parcel.deliver(&mut attempt).await?;
            match attempt.greet().await {
                Ok(()) => return Ok(attempt.into_link()),
                // The copy that was kept there may have been damaged since.
                Err(Unanswered::Ended) if copy == Delivered::Earlier && self.can_reconnect() => {
                    parcel.insist();
                }
                Err(cause) => return Err(attempt.explain(delivery::DID_NOT_START, cause).await),
            }
        }
    }

    fn can_reconnect(&self) -> bool {
        !matches!(self.way, Way::Stream(_))
    }

    async fn open(&self) -> Result<Attempt, Error> {
        let patience = self.connect_timeout;
        match &self.way {
            Way::Command(words) => {
                let names = std::env::vars_os().map(|(name, _)| name);
                let variables = environment::for_command(words, names).overlaid(&self.variables);
                let may_ask = self.asks_on_terminal && environment::names_a_client(words);
                let (reader, writer, running) = command::start(words, &variables, may_ask)?;
                Ok(Attempt::new(reader, writer, Some(running), patience))
            }
            Way::Stream(stream) => {
                let stream = stream.lock().unwrap_or_else(PoisonError::into_inner).take();
                let Some((reader, writer)) = stream else {
                    let message = "the workspace was given one stream, so it cannot reconnect; \
                                   `Endpoint::dial` and `Endpoint::command` can";
                    return Err(Error::Endpoint { message: message.to_owned() });
                };
                Ok(Attempt::new(reader, writer, None, patience))
            }
            Way::Dial(open) => {
                let opened = tokio::time::timeout(patience, open()).await;
                match opened.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())) {
                    Ok((reader, writer)) => Ok(Attempt::new(reader, writer, None, patience)),
                    Err(error) => {
                        Err(Error::Connect { message: format!("cannot reach the worker: {error}") })
                    }
                }
            }
        }
    }
}

// Arguments and variables may hold secrets.
impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut endpoint = f.debug_struct("Endpoint");
        if let Way::Command(words) = &self.way {
            endpoint.field("program", &words.first());
        }
        endpoint.finish_non_exhaustive()
    }
}
