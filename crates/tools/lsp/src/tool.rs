//! The tool.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use toolyard_core::{
    Access, Block, Context, Opinion, PathAccess, Prepared, Reply, Tool, ToolError, async_trait,
};

use crate::documents::Document;
use crate::input::LspInput;
use crate::report::LspOutput;
use crate::server::Server;
use crate::servers::Servers;
use crate::{LanguageServer, query, source};

/// Enough to start a server, let it warm up, and wait for its answer.
const CALL_LIMIT: Duration = Duration::from_secs(180);
const WARNING: &str = "A language server runs outside any sandbox until the conversation ends, and \
    may run this project's code, including later edits.";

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
    /// rust-analyzer, gopls or typescript-language-server from `PATH`.
    pub fn well_known_servers(mut self) -> Self {
        self.well_known = true;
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

fn declare_start(prepared: &mut Prepared, config: &LanguageServer) {
    prepared.accesses.push(config.start_access());
    prepared.warnings.push(WARNING.into());
}

/// Starts the server, with the permission that `prepare` did not know it would need.
async fn start(config: &LanguageServer, cx: &Context) -> Result<Arc<Server>, ToolError> {
    if !cx.accesses().iter().any(|access| matches!(access, Access::Run(_))) {
        let mut more = Prepared::harmless();
        declare_start(&mut more, config);
        cx.ask_permission(more).await?;
    }
    cx.progress(format!("Starting {}", config.name()));
    let server = Server::start(config.clone(), cx).await?;
    Ok(cx.extension::<Servers>().keep(server))
}

#[async_trait]
impl Tool for Lsp {
    type Input = LspInput;
    type Output = LspOutput;

    fn name(&self) -> &str {
        "LSP"
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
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
        if cx.extension::<Servers>().find(&config, cx.cwd()).is_some() {
            prepared.read_only = true;
            prepared.concurrency_safe = true;
        } else {
            declare_start(&mut prepared, &config);
        }
        Ok(prepared.with_payload(config))
    }

    async fn check_permissions(&self, _: &LspInput, cx: &Context) -> Opinion {
        // Also for a server that is running already, which may be a freer parent's.
        match cx.policy().confined_to() {
            Some(_) => Opinion::deny(
                "This session is confined, and a language server is not sandboxed. Use Grep.",
            ),
            None => Opinion::none(),
        }
    }

    async fn call(&self, input: LspInput, cx: Context) -> Result<Reply<LspOutput>, ToolError> {
        let config = cx.payload::<LanguageServer>()?;
        let path = cx.approved_path(&input.file_path)?.to_owned();
        let read = |_: &Context| Ok(Document { text: source::read(&path)?.into(), path });
        let subject = cx.blocking(read).await?;
        if let Some(server) = cx.extension::<Servers>().find(config, cx.cwd()) {
            match query::answer(&server, &input, subject.clone(), &cx).await {
                Err(_) if server.connection.news().borrow().gone.is_some() => {}
                outcome => return outcome.map(Reply::new),
            }
        }
        let server = start(config, &cx).await?;
        query::answer(&server, &input, subject, &cx).await.map(Reply::new)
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
