//! The tool.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use toolyard_core::host::Need;
use toolyard_core::{
    Access, Block, Context, FailureKind, Opinion, PathAccess, Prepared, Reply, Tool, ToolError,
    async_trait,
};

use crate::confinement::{Confiner, Hold};
use crate::documents::Document;
use crate::input::LspInput;
use crate::quotes::Quotes;
use crate::report::LspOutput;
use crate::server::{Server, WAY_OUT, Wanted};
use crate::servers::Servers;
use crate::{LanguageServer, checkout, query, source};

/// Enough to start a server, let it warm up, and wait for its answer.
const CALL_LIMIT: Duration = Duration::from_secs(180);

/// Answers questions about code through language servers.
///
/// A call reads its file, so `Read(…)` rules bind it, and `Read` deny rules filter its results. A
/// call that starts a server also runs that command, so it needs approval or a rule. A session that
/// is confined to given roots cannot use it.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Lsp {
    servers: Vec<LanguageServer>,
    well_known: bool,
    confiner: Option<Arc<dyn Confiner>>,
}

impl Lsp {
    /// The tool, with no servers yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a server. Of two for one extension, the first is used.
    pub fn server(mut self, server: LanguageServer) -> Self {
        self.servers.push(server);
        self
    }

    /// For other extensions, and only in a trusted project, uses pyright, pylsp, clangd,
    /// rust-analyzer, gopls, TypeScript 7 or typescript-language-server from `PATH`.
    pub fn well_known_servers(mut self) -> Self {
        self.well_known = true;
        self
    }

    /// Runs the servers in a sandbox.
    #[doc(hidden)] // For the `toolyard` crate.
    pub fn confined_by(mut self, confiner: impl Confiner + 'static) -> Self {
        self.confiner = Some(Arc::new(confiner));
        self
    }

    async fn choose(&self, file: &str, cx: &Context) -> Result<LanguageServer, ToolError> {
        let path = cx.absolute(file);
        if let Some(server) = self.servers.iter().find(|server| server.serves(&path)) {
            return Ok(server.clone());
        }
        let may_search = self.well_known && cx.policy().trusts_project();
        let why = match (self.well_known, may_search) {
            (_, true) => ", and no well-known one is on PATH",
            (true, false) => ", and those on PATH are used only in a trusted project",
            (false, false) => "",
        };
        let name = Path::new(file).file_name().unwrap_or_default().display();
        let missing = ToolError::failed(format!(
            "No language server is configured for {name}{why}. Use Grep instead."
        ));
        if !may_search {
            return Err(missing);
        }
        cx.blocking(move |cx| LanguageServer::well_known(&path, cx).ok_or(missing)).await
    }
}

/// The working directory, unless the file is in another checkout. That one gets its own server, or
/// the working directory's would mix the two in later answers. Blocks on the file system.
fn root_for(file: &Path, cx: &Context) -> PathBuf {
    let real = file.canonicalize().unwrap_or_else(|_| cx.cwd().to_owned());
    checkout::other_than(cx.cwd(), &real).unwrap_or(cx.cwd()).to_owned()
}

fn declare_start(prepared: &mut Prepared, wanted: &Wanted) {
    prepared.accesses.push(Access::Run(wanted.run.clone()));
    prepared.warnings.extend(wanted.hold.warnings());
}

/// Starts the server, with the permission that `prepare` did not know it would need.
async fn start(wanted: &Wanted, cx: &Context) -> Result<Arc<Server>, ToolError> {
    if !cx.accesses().iter().any(|access| matches!(access, Access::Run(_))) {
        let mut more = Prepared::harmless();
        declare_start(&mut more, wanted);
        cx.ask_permission(more).await?;
    }
    cx.progress(format!("Starting {}", wanted.config.name()));
    let server = Server::start(wanted.clone(), cx).await?;
    Ok(cx.extension::<Servers>().keep(server, wanted))
}

async fn answer(
    wanted: &Wanted,
    input: &LspInput,
    subject: Document,
    cx: &Context,
) -> Result<LspOutput, ToolError> {
    if let Some(server) = cx.extension::<Servers>().find(wanted) {
        match query::answer(&server, input, subject.clone(), cx).await {
            Err(_) if server.connection.news().borrow().gone.is_some() => {}
            outcome => return outcome,
        }
    }
    let server = start(wanted, cx).await?;
    query::answer(&server, input, subject, cx).await
}

#[async_trait]
impl Tool for Lsp {
    type Input = LspInput;
    type Output = LspOutput;

    fn name(&self) -> &str {
        "LSP"
    }

    fn need(&self) -> Option<Need> {
        Some(Need::Files)
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    fn is_enabled(&self, _: &toolyard_core::SessionState) -> bool {
        self.well_known || !self.servers.is_empty()
    }

    fn timeout(&self, _: &LspInput) -> Option<Duration> {
        Some(CALL_LIMIT)
    }

    fn normalize_input(&self, input: &mut Value, cx: &Context) {
        cx.make_absolute(input, "filePath");
    }

    async fn prepare(&self, input: &LspInput, cx: &Context) -> Result<Prepared, ToolError> {
        input.validate()?;
        let config = self.choose(&input.file_path, cx).await?;
        let mut prepared = Prepared::new([Access::Read(PathAccess::file(&input.file_path))]);
        let file = cx.absolute(&input.file_path);
        let confiner = self.confiner.clone().filter(|_| cx.policy().confined_to().is_none());
        let plan = move |cx: &Context| {
            cx.extension::<Servers>().end_those_without_a_root();
            let mut run = config.start_access();
            let mut hold = Hold::default();
            if let Some(confiner) = confiner {
                hold = Hold(confiner.place(&config.command, &mut run, config.writes(), cx)?);
            }
            Ok(Wanted { config, root: root_for(&file, cx), run, hold })
        };
        let wanted = cx.blocking(plan).await?;
        if cx.extension::<Servers>().find(&wanted).is_some() {
            prepared.read_only = true;
            prepared.concurrency_safe = true;
        } else {
            declare_start(&mut prepared, &wanted);
        }
        Ok(prepared.with_payload(wanted))
    }

    async fn check_permissions(&self, _: &LspInput, cx: &Context) -> Opinion {
        // Also for a server that is running already, which may be a freer parent's.
        match cx.policy().confined_to() {
            Some(_) => Opinion::deny(
                "This session is confined, and may not use language servers. Use Grep.",
            ),
            None => Opinion::none(),
        }
    }

    async fn call(&self, input: LspInput, cx: Context) -> Result<Reply<LspOutput>, ToolError> {
        let wanted = cx.payload::<Wanted>()?;
        let path = cx.approved_path(&input.file_path)?.to_owned();
        let hold = wanted.hold.clone();
        let read = move |_: &Context| {
            if hold.hides(&path) {
                return Err(ToolError::denied(
                    "The sandbox hides this file from language servers. Use Grep or Read instead.",
                ));
            }
            Ok(Document { text: source::read(&path)?.into(), path })
        };
        let subject = cx.blocking(read).await?;
        match answer(wanted, &input, subject, &cx).await {
            Ok(output) => Ok(Reply::new(output)),
            Err(error) if error.kind() != FailureKind::Failed => Err(error),
            // A server's complaint may quote the file that it stumbled over.
            Err(error) => {
                let Wanted { config, hold, .. } = wanted.clone();
                let withhold = move |cx: &Context| {
                    let mut quotes = Quotes::new(&config, &hold, cx);
                    quotes.allow(&config.name());
                    quotes.allow(WAY_OUT);
                    Ok(quotes.withhold(error.message()))
                };
                Err(ToolError::failed(cx.blocking(withhold).await?))
            }
        }
    }

    fn to_blocks(&self, output: &LspOutput) -> Option<Vec<Block>> {
        Some(vec![Block::text(&output.text)])
    }

    fn render_call(&self, input: &LspInput) -> Option<String> {
        let place = input.place().ok().flatten().map(|(line, at)| format!(":{line}:{at}"));
        let file = &input.file_path;
        let place = place.unwrap_or_default();
        Some(format!("LSP({} {file}{place})", json!(input.operation).as_str()?))
    }

    fn render_result(&self, output: &LspOutput) -> Option<String> {
        Some(output.text.clone())
    }
}
