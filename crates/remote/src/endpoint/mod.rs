//! Where a worker is, and how a host gets to it.

mod command;
mod environment;

use std::ffi::OsString;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, io};

use tokio::io::{AsyncRead, AsyncWrite};
use toolyard_core::EnvPolicy;

use self::command::Running;
use crate::Error;
use crate::link::{self, Carrier, Lines, Reader, Receiver, Sender, Side, Unanswered, Writer};

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

type Dialling = Pin<Box<dyn Future<Output = io::Result<(Reader, Writer)>> + Send>>;

/// Where a worker is: behind a command's stdio, or at the other end of a stream.
#[must_use]
pub struct Endpoint {
    way: Way,
    /// What the host passes to the command or sets for it, besides what it gets anyway.
    variables: EnvPolicy,
    connect_timeout: Duration,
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
        Self { way, variables: EnvPolicy::default(), connect_timeout: DEFAULT_CONNECT_TIMEOUT }
    }

    /// Sets how long the worker may take to greet. The default is 30 seconds.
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

    /// Opens a link. It is called again to reconnect.
    pub(crate) async fn connect(&self) -> Result<(Sender, Receiver), Error> {
        let (reader, mut writer, command) = self.open().await?;
        let mut lines = Lines::new(reader);
        let greeting = link::greet(Side::Host, &mut lines, &mut writer);
        let greeted = tokio::time::timeout(self.connect_timeout, greeting).await;
        match greeted.unwrap_or(Err(Unanswered::Silent(self.connect_timeout))) {
            Ok(()) => {
                let carrier = command.map(|command| Arc::new(command) as Arc<dyn Carrier>);
                Ok(link::open(Side::Host, lines, writer, carrier))
            }
            Err(Unanswered::Refused(error)) => Err(error),
            Err(cause) => {
                let mut message = format!("no worker answered: {cause}");
                if let Some(command) = command {
                    message.push_str(&command.last_words().await);
                }
                message.push_str(&lines.noise().quoted("In place of a greeting came"));
                Err(Error::Connect { message })
            }
        }
    }

    async fn open(&self) -> Result<(Reader, Writer, Option<Running>), Error> {
        match &self.way {
            Way::Command(words) => {
                let variables = environment::for_command(words).overlaid(&self.variables);
                let (reader, writer, running) = command::start(words, &variables)?;
                Ok((reader, writer, Some(running)))
            }
            Way::Stream(stream) => {
                let stream = stream.lock().unwrap_or_else(PoisonError::into_inner).take();
                let Some((reader, writer)) = stream else {
                    let message = "the workspace was given one stream, so it cannot reconnect; \
                                   `Endpoint::dial` and `Endpoint::command` can";
                    return Err(Error::Endpoint { message: message.to_owned() });
                };
                Ok((reader, writer, None))
            }
            Way::Dial(open) => {
                let opened = tokio::time::timeout(self.connect_timeout, open()).await;
                match opened.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())) {
                    Ok((reader, writer)) => Ok((reader, writer, None)),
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
