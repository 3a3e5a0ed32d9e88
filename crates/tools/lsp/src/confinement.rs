//! How a sandbox, which this crate does not know, holds a server.

use std::any::Any;
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use toolyard_core::{Context, RunAccess, ToolError};
use toolyard_process::Command;

/// Decides where servers run.
pub trait Confiner: Debug + Send + Sync {
    /// How `program`, whose line is `run`, would be held now, if at all. It marks `run` to suit.
    /// `writes` says whether the server needs to change files. Blocks on the file system.
    fn place(
        &self,
        program: &Path,
        run: &mut RunAccess,
        writes: bool,
        cx: &Context,
    ) -> Result<Option<Arc<dyn Enclosure>>, ToolError>;
}

/// What holds one server.
pub trait Enclosure: Debug + Send + Sync {
    /// The command to spawn, and what to keep until it has ended. Blocks, and so does dropping that.
    fn command(
        &self,
        program: &Path,
        args: &[String],
        directory: &Path,
        cx: &Context,
    ) -> Result<(Command, Box<dyn Any + Send>), ToolError>;

    /// Whether the server is held as commands are, and not just kept from denied files.
    fn is_sandboxed(&self) -> bool;

    /// A sentence on what is not enforced. Without one, the server can read no denied file.
    fn shortfall(&self) -> Option<String>;

    /// Whether the server is not meant to read this path. Blocks on the file system.
    fn hides(&self, path: &Path) -> bool;

    /// It changes when a running server would no longer be held as a new one would.
    fn fingerprint(&self) -> u64;
}

/// An enclosure, or none.
#[derive(Debug, Clone, Default)]
pub(crate) struct Hold(pub(crate) Option<Arc<dyn Enclosure>>);

impl Hold {
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let fingerprint = |hold: &Self| hold.0.as_ref().map(|enclosure| enclosure.fingerprint());
        fingerprint(self) == fingerprint(other)
    }

    pub(crate) fn is_sandboxed(&self) -> bool {
        self.0.as_ref().is_some_and(|enclosure| enclosure.is_sandboxed())
    }

    pub(crate) fn keeps_denied_files_out(&self) -> bool {
        self.0.as_ref().is_some_and(|enclosure| enclosure.shortfall().is_none())
    }

    /// Blocks on the file system.
    pub(crate) fn hides(&self, path: &Path) -> bool {
        self.0.as_ref().is_some_and(|enclosure| enclosure.hides(path))
    }

    /// What a person should know before the server starts.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let place = if self.is_sandboxed() { "in the sandbox" } else { "outside any sandbox" };
        let mut warnings = vec![format!(
            "A language server runs {place} until the conversation ends, and may run this \
             project's code, including later edits."
        )];
        warnings.extend(self.0.as_ref().and_then(|enclosure| enclosure.shortfall()));
        warnings
    }
}
