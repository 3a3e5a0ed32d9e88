//! Permission for what is typed into a program that is already running.

use toolyard_core::{Access, Confinement, Context, Prepared, RunAccess, ToolError};

use super::Site;
use crate::ShellSandbox;
use crate::sandbox::Placement;

const STALE: &str = "It runs in a sandbox that was set up under other rules or directories.";

impl Site {
    /// Declares `run` as input for a program that was started here. Nobody can say what that
    /// program makes of it, so it is opaque. Blocks on the file system.
    pub(crate) fn declare_typed(
        &self,
        mut run: RunAccess,
        sandbox: &ShellSandbox,
        cx: &Context,
    ) -> Result<Prepared, ToolError> {
        let mut prepared = Prepared::harmless();
        run.opaque = true;
        if let Some(enclosure) = &self.enclosure {
            enclosure.mark(&mut run);
            prepared.warnings.extend(enclosure.shortfall());
            let now = sandbox.place(&[], false, cx)?;
            if !matches!(now, Placement::Inside(now) if enclosure.is_as_strict_as(&now)) {
                run.confinement = Confinement::Partial;
                prepared.warnings.push(STALE.into());
            }
        }
        prepared.accesses.push(Access::Run(run));
        Ok(prepared)
    }
}
