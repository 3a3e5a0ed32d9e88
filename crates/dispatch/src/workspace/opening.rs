//! What the two sides tell each other when a session opens.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_core::support::any_path::{self, AnyPath};
use toolyard_core::{McpOrigin, ModelInfo, ResultLimit, ToolHints};
use toolyard_registry::Entry;

/// What a session's builder holds that its workspace depends on.
#[derive(Debug)]
pub struct Wishes {
    /// For the worker.
    pub opening: Opening,
    /// What the snapshot that is being restored has under the key that was asked for.
    pub saved: Option<Value>,
    /// The session may be restored later, so its far state folder must stay.
    pub keeps_state: bool,
    /// The names of the host's own tools, whose gates decide for the worker's of the same names.
    pub host_tools: Vec<String>,
    /// The names that the worker's tools may not take.
    pub stay_on_host: Vec<String>,
}

/// The session that a host wants.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Opening {
    /// The conversation's id.
    pub id: String,
    /// As the host wrote it. It may be relative, or start with `~`.
    #[serde(with = "any_path")]
    pub cwd: PathBuf,
    /// The other working directories, written likewise.
    #[serde(with = "any_path::list")]
    pub additional: Vec<PathBuf>,
    /// The roots that it is confined to, written likewise.
    pub confined_to: Option<Vec<AnyPath>>,
    /// The state folder, written likewise, if the host has named one.
    #[serde(with = "any_path::optional")]
    pub state_dir: Option<PathBuf>,
    /// The host's open gates.
    pub flags: Vec<String>,
    /// The model that reads the results.
    pub model: ModelForm,
    /// The host wants to be able to undo commands.
    pub undoes_commands: bool,
    /// What is left of the budget of stored output.
    pub stored_bytes_left: Option<u64>,
}

/// What tools need to know of a model.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ModelForm {
    name: String,
    images: bool,
    pdfs: bool,
}

impl From<&ModelInfo> for ModelForm {
    fn from(info: &ModelInfo) -> Self {
        Self { name: info.name.clone(), images: info.images, pdfs: info.pdfs }
    }
}

impl From<&ModelForm> for ModelInfo {
    fn from(form: &ModelForm) -> Self {
        let mut info = Self::default();
        info.name.clone_from(&form.name);
        info.images = form.images;
        info.pdfs = form.pdfs;
        info
    }
}

/// Where a session is, as real paths on the worker's machine.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Place {
    /// The working directory.
    #[serde(with = "any_path")]
    pub cwd: PathBuf,
    /// The others.
    #[serde(with = "any_path::list")]
    pub additional: Vec<PathBuf>,
    /// The roots that it is confined to.
    #[serde(with = "any_path::list")]
    pub confined_to: Vec<PathBuf>,
    /// What `~` stands for.
    #[serde(with = "any_path::optional")]
    pub home: Option<PathBuf>,
    /// Where results, job output and checkpoints are.
    #[serde(with = "any_path")]
    pub state_dir: PathBuf,
    /// See [`Permissions::top_level_links`](toolyard_permissions::Permissions::top_level_links).
    pub links: Vec<(String, String)>,
}

/// One of a worker's tools. The fields are [`Tool`](toolyard_core::Tool)'s methods.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the trait explains them")]
pub struct ToolForm {
    pub name: String,
    pub aliases: Vec<String>,
    pub description: String,
    pub input_schema: Value,
    pub system_prompt: Option<String>,
    pub is_deferrable: bool,
    /// Its gate is open under the host's flags.
    pub is_open: bool,
    pub is_enabled: bool,
    pub is_enabled_in_sub_agents: bool,
    hints: HintsForm,
    /// The server's name and the tool's.
    mcp_origin: Option<(String, String)>,
    /// `None` is the runtime's limit.
    result_chars: Option<usize>,
    is_self_bounded: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct HintsForm {
    title: Option<String>,
    read_only: bool,
    destructive: bool,
    idempotent: bool,
    open_world: bool,
}

impl ToolForm {
    /// The most characters of one result that a worker can keep from being cut.
    const MAX_RESULT_CHARS: usize = 1_000_000;

    /// It counts as open and enabled.
    pub(crate) fn new(entry: &Entry) -> Self {
        let tool = entry.tool();
        let ToolHints { title, read_only, destructive, idempotent, open_world, .. } = tool.hints();
        let limit = tool.result_limit();
        Self {
            name: tool.name().to_owned(),
            aliases: tool.aliases(),
            description: tool.description(),
            input_schema: entry.flat_schema(),
            system_prompt: tool.system_prompt(),
            is_deferrable: tool.is_deferrable(),
            is_open: true,
            is_enabled: true,
            is_enabled_in_sub_agents: true,
            hints: HintsForm { title, read_only, destructive, idempotent, open_world },
            mcp_origin: tool.mcp_origin().map(|it| (it.server.clone(), it.tool.clone())),
            result_chars: if let ResultLimit::Chars(chars) = limit { Some(chars) } else { None },
            is_self_bounded: limit == ResultLimit::SelfBounded,
        }
    }

    /// See [`Tool::hints`](toolyard_core::Tool::hints).
    pub fn hints(&self) -> ToolHints {
        let mut hints = ToolHints::new();
        hints.title.clone_from(&self.hints.title);
        hints.read_only = self.hints.read_only;
        hints.destructive = self.hints.destructive;
        hints.idempotent = self.hints.idempotent;
        hints.open_world = self.hints.open_world;
        hints
    }

    /// See [`Tool::mcp_origin`](toolyard_core::Tool::mcp_origin).
    pub fn mcp_origin(&self) -> Option<McpOrigin> {
        self.mcp_origin.as_ref().map(|(server, tool)| McpOrigin::new(server, tool))
    }

    /// See [`Tool::result_limit`](toolyard_core::Tool::result_limit).
    pub fn result_limit(&self) -> ResultLimit {
        match self.result_chars {
            Some(chars) => ResultLimit::Chars(chars.min(Self::MAX_RESULT_CHARS)),
            None if self.is_self_bounded => ResultLimit::SelfBounded,
            None => ResultLimit::Default,
        }
    }
}
