//! One running server.

use std::any::Any;
use std::path::PathBuf;
use std::time::Duration;

use same_file::Handle;
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::timeout;
use toolyard_core::{Context, RunAccess, ToolError};
use toolyard_process::{Child, Command};

use crate::LanguageServer;
use crate::confinement::Hold;
use crate::connection::{Connection, Fault, METHOD_NOT_FOUND, News};
use crate::documents::{Document, Documents};
use crate::query::KINDS;
use crate::source::{Unit, uri_of};

const ANSWER_LIMIT: Duration = Duration::from_secs(60);
/// How long a question waits for parsing or indexing, before it is asked anyway.
const WARM_UP_LIMIT: Duration = Duration::from_secs(20);
/// The same for indexing after the first question, since some servers never say that they are done.
pub(crate) const CATCH_UP_LIMIT: Duration = Duration::from_secs(3);
/// Diagnostics and indexing come in rounds, and nothing marks the last.
pub(crate) const QUIET: Duration = Duration::from_millis(300);
/// The codes with which a server asks to be asked again.
const TRY_AGAIN: [i64; 2] = [-32801, -32802];
const RETRIES: usize = 5;
pub(crate) const WAY_OUT: &str =
    " If it needs what the sandbox or a deny rule closes, `sandbox.excludedCommands` frees it.";

#[derive(Debug)]
pub(crate) struct Server {
    pub(crate) config: LanguageServer,
    pub(crate) root: PathBuf,
    pub(crate) hold: Hold,
    /// The sub-agent that started it, if one did.
    pub(crate) starter: Option<String>,
    /// The folder that had this path when the server started.
    folder: Handle,
    pub(crate) connection: Connection,
    pub(crate) unit: Unit,
    /// Its options for `textDocument/diagnostic`, if it has said that it offers that.
    pub(crate) pulled_diagnostics: Option<Value>,
    documents: Mutex<Documents>,
}

/// Which server a call goes to, and how that is started.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub(crate) config: LanguageServer,
    pub(crate) root: PathBuf,
    pub(crate) run: RunAccess,
    pub(crate) hold: Hold,
}

impl Wanted {
    /// The process, and what its sandbox needs until it has ended. Blocks.
    fn spawn(&self, cx: &Context) -> Result<(Child, Option<Box<dyn Any + Send>>), ToolError> {
        let LanguageServer { command: program, args, .. } = &self.config;
        let (command, guard) = match &self.hold.0 {
            Some(enclosure) => {
                let (command, guard) = enclosure.command(program, args, &self.root, cx)?;
                (command, Some(guard))
            }
            None => (
                Command::new(program).args(args).envs(cx.child_env()).current_dir(&self.root),
                None,
            ),
        };
        let child = command.pipe_stdin().spawn().map_err(|error| {
            ToolError::failed(format!(
                "The language server did not start: {error}. Use Grep, and tell the user."
            ))
        })?;
        Ok((child, guard))
    }
}

impl Server {
    pub(crate) async fn start(wanted: Wanted, cx: &Context) -> Result<Self, ToolError> {
        let Wanted { config, root, hold, .. } = wanted.clone();
        let start = move |cx: &Context| {
            let documents = Documents::new(&wanted.root, cx)?;
            let folder = Handle::from_path(&wanted.root)?;
            Ok((documents, folder, wanted.spawn(cx)?))
        };
        let (documents, folder, (child, guard)) = cx.blocking(start).await?;
        let secrets = cx.session().secrets.filter();
        let connection = Connection::new(child, guard, config.settings.clone(), secrets);
        let mut server = Self {
            config,
            root,
            hold,
            starter: cx.session().agent.as_ref().map(|agent| agent.id.clone()),
            folder,
            connection,
            unit: Unit::Utf16,
            pulled_diagnostics: None,
            documents: documents.into(),
        };

        let uri = uri_of(&server.root);
        let name = server.root.file_name().unwrap_or_default();
        let mut capabilities: Value = serde_json::from_str(include_str!("capabilities.json"))?;
        let kinds = json!({"valueSet": Vec::from_iter(1..=KINDS.split(',').count())});
        capabilities["textDocument"]["documentSymbol"]["symbolKind"] = kinds.clone();
        capabilities["workspace"]["symbol"]["symbolKind"] = kinds;
        // As plain text, TypeScript 7 runs a type and its documentation together into one word.
        if server.config.serves_typescript() {
            capabilities["textDocument"]["hover"]["contentFormat"] = json!(["markdown"]);
        }
        // A server ends itself when it cannot see this process, as a confined one cannot.
        let watched = server.hold.0.is_none().then(std::process::id);
        let greeting = json!({
            "processId": watched,
            "clientInfo": {"name": "toolyard"},
            "rootUri": uri,
            "workspaceFolders": [{"uri": uri, "name": name.to_string_lossy()}],
            "initializationOptions": server.config.initialization_options,
            "capabilities": capabilities,
        });
        let reply = server.ask("initialize", greeting).await?;
        server.unit = Unit::announced(&reply);
        let offer = &reply["capabilities"]["diagnosticProvider"];
        server.pulled_diagnostics = (offer.is_object() || offer == true).then(|| offer.clone());
        server.connection.notify("initialized", json!({}));
        let settings = json!({"settings": server.config.settings});
        server.connection.notify("workspace/didChangeConfiguration", settings);
        Ok(server)
    }

    /// Brings the server up to date. No other call changes its view until the guard is dropped.
    pub(crate) async fn open(
        &self,
        subject: Document,
        cx: &Context,
    ) -> Result<MutexGuard<'_, Documents>, ToolError> {
        let mut documents = self.documents.lock().await;
        let known = documents.clone();
        let config = self.config.clone();
        let root = self.root.clone();
        let hold = self.hold.clone();
        let update =
            cx.blocking(move |cx| known.survey(subject, &root, &config, &hold, cx)).await?;
        let is_first = documents.is_untouched();
        let patience = if is_first { WARM_UP_LIMIT } else { CATCH_UP_LIMIT };
        let opened = documents.apply(update, &self.config, &self.connection);
        let parsed = async {
            // A server answers about a file only once it has parsed it.
            for path in &opened {
                let file = json!({"textDocument": {"uri": uri_of(path)}});
                let _ = self.connection.request("textDocument/documentSymbol", file).await;
            }
        };
        let _ = timeout(WARM_UP_LIMIT, parsed).await;
        let indexed = async {
            // By its first diagnostics, a server has found the project's other files. One that waits
            // to be asked gives no such sign, so it gets a moment to report that it is indexing.
            let publishes = self.pulled_diagnostics.is_none();
            if is_first && !publishes {
                self.until_quiet(QUIET).await;
            }
            let awaited = opened.last().filter(|_| publishes);
            self.until(|news| {
                let has_checked =
                    |path| news.diagnostics.get(path).is_some_and(|of| of.items.is_some());
                news.busy.is_empty() && awaited.is_none_or(has_checked)
            })
            .await;
        };
        let _ = timeout(patience, indexed).await;
        Ok(documents)
    }

    /// A worktree may be removed, and perhaps made again. Blocks on the file system.
    pub(crate) fn end_if_its_root_is_lost(&self) {
        let is_lost = match Handle::from_path(&self.root) {
            Ok(now) => now != self.folder,
            // Running out of descriptors says nothing about the folder.
            Err(_) => !self.root.is_dir(),
        };
        if is_lost {
            self.connection.abandon();
        }
    }

    pub(crate) fn is_busy(&self) -> bool {
        !self.connection.news().borrow().busy.is_empty()
    }

    pub(crate) async fn ask(&self, method: &str, params: Value) -> Result<Value, ToolError> {
        let answer = self.ask_if_offered(method, params).await?;
        answer.ok_or_else(|| self.failure("does not offer this operation. Use another, or Grep."))
    }

    pub(crate) async fn ask_if_offered(
        &self,
        method: &str,
        params: Value,
    ) -> Result<Option<Value>, ToolError> {
        let asking = async {
            for _ in 0..RETRIES {
                match self.connection.request(method, params.clone()).await {
                    Err(Fault::Refused { code, .. }) if TRY_AGAIN.contains(&code) => {
                        tokio::time::sleep(QUIET).await;
                    }
                    outcome => return outcome,
                }
            }
            self.connection.request(method, params).await
        };
        match timeout(ANSWER_LIMIT, asking).await {
            Ok(Ok(result)) => Ok(Some(result)),
            Ok(Err(Fault::Gone(why))) => Err(self.stopped(&why)),
            Ok(Err(Fault::Refused { code: METHOD_NOT_FOUND, .. })) => Ok(None),
            Ok(Err(Fault::Refused { message, .. })) => {
                Err(self.failure(&format!("could not answer: {message:.500}\nUse Grep instead.")))
            }
            Err(_) => {
                // One that is not even indexing is stuck, and the next call replaces it.
                if !self.is_busy() {
                    self.connection.abandon();
                }
                let message = self.failure("did not answer in 60 s. Use Grep, or try later.");
                Err(ToolError::new(toolyard_core::FailureKind::TimedOut, message.message()))
            }
        }
    }

    /// Waits until the server has had no news for this long.
    pub(crate) async fn until_quiet(&self, quiet: Duration) {
        let mut news = self.connection.news().subscribe();
        while timeout(quiet, news.changed()).await.is_ok() {}
    }

    /// Waits for `condition`, or for the server to go.
    pub(crate) async fn until(&self, condition: impl Fn(&News) -> bool) {
        let mut news = self.connection.news().subscribe();
        let _ = news.wait_for(|news| news.gone.is_some() || condition(news)).await;
    }

    pub(crate) fn stopped(&self, why: &str) -> ToolError {
        let cause = if self.hold.0.is_some() { WAY_OUT } else { "" };
        self.failure(&format!("failed: {why}\nUse Grep instead, and tell the user.{cause}"))
    }

    pub(crate) fn failure(&self, rest: &str) -> ToolError {
        ToolError::failed(format!("The language server {} {rest}", self.config.name()))
    }
}
