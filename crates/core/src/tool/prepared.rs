use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use crate::{Access, AnyTool, Context, ToolError};

/// What a call will do, as [`Tool::prepare`](crate::Tool::prepare) says it. Rules and safety
/// checks judge its accesses, and a prompt shows its previews.
///
/// This tool says which file it will write, and shows the person the text:
///
/// ```
/// use schemars::JsonSchema;
/// use serde::Deserialize;
/// use toolyard_core::{Access, PathAccess, Prepared, Preview, build_tool};
///
/// /// Save a note in a new file.
/// #[derive(Clone, Deserialize, JsonSchema)]
/// struct Note {
///     path: String,
///     text: String,
/// }
///
/// let save = build_tool("SaveNote", |note: Note, cx| async move {
///     let mut file = tokio::fs::File::create_new(cx.approved_path(&note.path)?).await?;
///     tokio::io::AsyncWriteExt::write_all(&mut file, note.text.as_bytes()).await?;
///     file.sync_all().await?;
///     Ok("Saved.")
/// })
/// .prepare_with(|note, _cx| async move {
///     let write = Access::Write(PathAccess::file(&note.path));
///     let preview = Preview::new(&note.path, None, Some(note.text));
///     Ok(Prepared::new([write]).with_preview(preview))
/// });
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Prepared {
    /// What it will touch. An empty list means that it is harmless.
    pub accesses: Vec<Access>,
    /// It changes nothing. Also set if the tool's `is_read_only` says so.
    pub read_only: bool,
    /// It may run beside other calls. Also set if the tool's `is_concurrency_safe` says so.
    pub concurrency_safe: bool,
    /// It destroys something. Also set if the tool's `is_destructive` says so.
    pub destructive: bool,
    /// In a streamed turn, its failure cancels the calls that have not finished.
    pub failure_cancels_siblings: bool,
    /// What the model says the call is for.
    pub description: Option<String>,
    /// The changes that a prompt shows.
    pub previews: Vec<Preview>,
    /// What a person should know before approving.
    pub warnings: Vec<String>,
    /// The same work as calls of other tools, for the hooks that were written for those.
    #[doc(hidden)] // From the file and shell tools, for `toolyard-dispatch`.
    pub equivalents: Vec<Equivalent>,
    /// The command line that it will run, if its input does not show that.
    #[doc(hidden)] // From `Bash::declare`, for `toolyard-dispatch`.
    pub command_line: Option<String>,
    /// With [`Context::ask_permission`]: a person is asked, whatever the mode and the allow rules.
    #[doc(hidden)] // From `toolyard-shell`, for `toolyard-dispatch`.
    pub question: Option<PersonsQuestion>,
    pub(crate) payload: Option<Arc<dyn Any + Send + Sync>>,
    /// With the number of accesses that it was said of.
    checkpointing: (Checkpointing, usize),
}

impl Prepared {
    /// A call that touches exactly these.
    pub fn new(accesses: impl IntoIterator<Item = Access>) -> Self {
        Self {
            accesses: accesses.into_iter().collect(),
            read_only: false,
            concurrency_safe: false,
            destructive: false,
            failure_cancels_siblings: false,
            description: None,
            previews: Vec::new(),
            warnings: Vec::new(),
            equivalents: Vec::new(),
            command_line: None,
            question: None,
            payload: None,
            checkpointing: (Checkpointing::Watched, 0),
        }
    }

    /// A call that touches nothing outside the conversation, and so needs no approval.
    pub fn harmless() -> Self {
        Self::new([])
    }

    /// A call that might do anything.
    pub fn unknown() -> Self {
        Self::new([Access::Unknown])
    }

    /// Adds a change for the prompt to show.
    #[must_use]
    pub fn with_preview(mut self, preview: Preview) -> Self {
        self.previews.push(preview);
        self
    }

    /// Keeps a private value for [`Context::payload`], out of the model's reach.
    #[must_use]
    pub fn with_payload(mut self, payload: impl Any + Send + Sync) -> Self {
        self.payload = Some(Arc::new(payload));
        self
    }

    /// The payload, if it is a `T`.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn payload<T: Any>(&self) -> Option<&T> {
        self.payload.as_deref()?.downcast_ref()
    }

    /// Says how the changes get their checkpoints. It lapses if an access is added afterwards.
    #[doc(hidden)] // For the built-in tools.
    #[must_use]
    pub fn with_checkpointing(mut self, how: Checkpointing) -> Self {
        self.checkpointing = (how, self.accesses.len());
        self
    }

    /// How the changes get their checkpoints.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn checkpointing(&self) -> Checkpointing {
        let (how, accesses) = self.checkpointing;
        if accesses == self.accesses.len() { how } else { Checkpointing::Watched }
    }

    /// Whether some path has not been resolved yet.
    pub(crate) fn has_pending_paths(&mut self) -> bool {
        let mut pending = false;
        for access in &mut self.accesses {
            access.each_path(&mut |path| pending |= path.is_pending());
        }
        pending
    }

    /// Follows the links in each path. Only a call with such a path costs a blocking thread.
    pub(crate) async fn resolve_paths(mut self, cx: &Context) -> Result<Self, ToolError> {
        if !self.has_pending_paths() {
            return Ok(self);
        }
        cx.blocking(move |cx| {
            self.resolve_paths_now(cx);
            Ok(self)
        })
        .await
    }

    /// Follows the links in each path. Blocks on the file system.
    #[doc(hidden)] // For `Bash::declare`, which keeps a copy of the resolved accesses.
    pub fn resolve_paths_now(&mut self, cx: &Context) {
        // A command opens its paths by name, and its sandbox decides what a name means.
        let runs_a_command = self.accesses.iter().any(|access| matches!(access, Access::Run(_)));
        for access in &mut self.accesses {
            access.each_path(&mut |path| {
                if runs_a_command {
                    path.resolve(cx.cwd(), cx.home());
                } else {
                    path.resolve_in(cx);
                }
            });
        }
    }
}

/// How a call's changes get their checkpoints.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[doc(hidden)] // From the built-in tools, for `toolyard-dispatch`.
#[allow(clippy::exhaustive_enums, reason = "hidden items are not promised")]
pub enum Checkpointing {
    /// The working directories are watched while it runs, if the host has asked for that.
    Watched,
    /// The tool makes them, and changes only the files that it has declared.
    ByTool,
    /// It gets none, because taking back its files alone would do harm, as for a git worktree.
    Never,
}

/// What a running call has to ask a person.
#[derive(Debug, Clone)]
#[doc(hidden)] // From `toolyard-shell`, for `toolyard-dispatch`.
#[allow(clippy::exhaustive_structs, reason = "hidden items are not promised")]
pub struct PersonsQuestion {
    /// Why it asks.
    pub reason: String,
    /// The allow rules with which the tool would not ask again.
    pub rules: Vec<String>,
}

/// A part of a call, such as the change to one file, as the call of another tool that would do the same.
#[derive(Debug, Clone)]
#[doc(hidden)] // From the file and shell tools, for `toolyard-dispatch`.
#[allow(clippy::exhaustive_structs, reason = "hidden items are not promised")]
pub struct Equivalent {
    /// The other tool.
    pub tool: AnyTool,
    /// Its input, normalised.
    pub input: Value,
    /// What the part touches, resolved.
    pub accesses: Vec<Access>,
}

/// A change to one file. A suspended call is asked about again if its preview has changed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preview {
    /// The file.
    pub path: PathBuf,
    /// Its text now; `None` if it does not exist.
    pub old: Option<String>,
    /// Its text afterwards; `None` if it is removed.
    pub new: Option<String>,
    /// Where the file is now, if the change moves it to `path`.
    pub moved_from: Option<PathBuf>,
}

impl Preview {
    /// A change from `old` to `new`.
    pub fn new(path: impl Into<PathBuf>, old: Option<String>, new: Option<String>) -> Self {
        Self { path: path.into(), old, new, moved_from: None }
    }
}
