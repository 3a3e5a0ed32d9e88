//! Puts language servers in the shell's sandbox. The two families do not know each other.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use toolyard_core::{Context, RunAccess, ToolError};
use toolyard_lsp::{Confiner, Enclosure};
use toolyard_process::Command;
use toolyard_shell::{ServerSandbox, ShellSandbox};

#[derive(Debug)]
pub(super) struct Servers(pub(super) ShellSandbox);

#[derive(Debug)]
struct Placed(ServerSandbox);

impl Confiner for Servers {
    fn place(
        &self,
        program: &Path,
        run: &mut RunAccess,
        writes: bool,
        cx: &Context,
    ) -> Result<Option<Arc<dyn Enclosure>>, ToolError> {
        let Some(sandbox) = self.0.place_server(program, run, writes, cx)? else { return Ok(None) };
        Ok(Some(Arc::new(Placed(sandbox))))
    }
}

impl Enclosure for Placed {
    fn command(
        &self,
        program: &Path,
        args: &[String],
        directory: &Path,
        cx: &Context,
    ) -> Result<(Command, Box<dyn Any + Send>), ToolError> {
        self.0.command(program, args, directory, cx)
    }

    fn is_sandboxed(&self) -> bool {
        self.0.is_sandboxed()
    }

    fn shortfall(&self) -> Option<String> {
        self.0.shortfall()
    }

    fn hides(&self, path: &Path) -> bool {
        self.0.hides(path)
    }

    fn fingerprint(&self) -> u64 {
        self.0.fingerprint()
    }
}
