//! The tool.

use std::path::{Path, PathBuf};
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
use crate::{LanguageServer, checkout, query, source};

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
    /// rust-analyzer, gopls, TypeScript 7 or typescript-language-server from `PATH`.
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

/// Which server a call goes to.
struct Wanted {
    config: LanguageServer,
    root: PathBuf,
}

/// The working directory, unless the file is in another checkout. That one gets its own server, or
/// the working directory's would mix the two in later answers. Blocks on the file system.
fn root_for(file: &Path, cx: &Context) -> PathBuf {
    let real = file.canonicalize().unwrap_or_else(|_| cx.cwd().to_owned());
    checkout::other_than(cx.cwd(), &real).unwrap_or(cx.cwd()).to_owned()
}

fn declare_start(prepared: &mut Prepared, config: &LanguageServer) {
    prepared.accesses.push(config.start_access());
    prepared.warnings.push(WARNING.into());
}

/// Starts the server, with the permission that `prepare` did not know it would need.
async fn start(wanted: &Wanted, cx: &Context) -> Result<Arc<Server>, ToolError> {
    let Wanted { config, root } = wanted;
    if !cx.accesses().iter().any(|access| matches!(access, Access::Run(_))) {
        let mut more = Prepared::harmless();
        declare_start(&mut more, config);
        cx.ask_permission(more).await?;
    }
    cx.progress(format!("Starting {}", config.name()));
    let server = Server::start(config.clone(), root.clone(), cx).await?;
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
        let find_root = move |cx: &Context| {
            cx.extension::<Servers>().end_those_without_a_root();
            Ok(root_for(&file, cx))
        };
        let root = cx.blocking(find_root).await?;
        if cx.extension::<Servers>().find(&config, &root).is_some() {
            prepared.read_only = true;
            prepared.concurrency_safe = true;
        } else {
            declare_start(&mut prepared, &config);
        }
        Ok(prepared.with_payload(Wanted { config, root }))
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
        let wanted = cx.payload::<Wanted>()?;
        let path = cx.approved_path(&input.file_path)?.to_owned();
        let read = |_: &Context| Ok(Document { text: source::read(&path)?.into(), path });
        let subject = cx.blocking(read).await?;
        if let Some(server) = cx.extension::<Servers>().find(&wanted.config, &wanted.root) {
            match query::answer(&server, &input, subject.clone(), &cx).await {
                Err(_) if server.connection.news().borrow().gone.is_some() => {}
                outcome => return outcome.map(Reply::new),
            }
        }
        let server = start(wanted, &cx).await?;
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
