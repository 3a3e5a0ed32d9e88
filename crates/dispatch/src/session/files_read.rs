//! The record of the files that were read, wherever it is kept.

use toolyard_core::ToolError;
use toolyard_disk::FilesRead;

use super::Session;
use crate::workspace::AlwaysShow;

impl Session {
    /// Calls [`FilesRead::always_show`] on the session's record, which a remote workspace keeps for
    /// its sessions. Once that has been done, this costs nothing.
    ///
    /// # Errors
    ///
    /// If the workspace cannot be reached.
    #[doc(hidden)] // For the MCP server and rig, which cannot know what their model still sees.
    pub async fn always_show_files(&self) -> Result<(), ToolError> {
        let state = self.state();
        if let Some(workspace) = &state.elsewhere
            && state.extensions.get::<AlwaysShow>().is_none()
        {
            workspace.ask(&AlwaysShow).await?;
            state.extensions.insert(AlwaysShow);
        }
        state.extensions.get_or_default::<FilesRead>().always_show();
        Ok(())
    }
}
