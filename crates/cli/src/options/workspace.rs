//! The options for a remote workspace, and the link that they make.

use std::env;
use std::path::PathBuf;

use toolyard::BoxError;
use toolyard::remote::{Endpoint, Workspace};

use crate::model::is_a_key;
use crate::output::warn;

#[derive(Debug, clap::Args)]
pub(crate) struct WorkspaceOptions {
    /// Run the tools in the worker that this command starts, such as 'ssh box toolyard worker';
    /// --cwd and --add-dir then name folders there
    #[arg(long, value_name = "COMMAND")]
    workspace: Option<String>,
    /// Send this worker to the plain shell that --workspace starts, such as 'ssh box sh'
    #[arg(long, value_name = "FILE", requires = "workspace")]
    send_worker: Option<PathBuf>,
}

impl WorkspaceOptions {
    pub(crate) fn is_remote(&self) -> bool {
        self.workspace.is_some()
    }

    /// The command gets the variables that are `passed`, but never a model's key.
    pub(super) async fn connect(&self, passed: &[String]) -> Result<Option<Workspace>, BoxError> {
        let Some(command) = &self.workspace else { return Ok(None) };
        let mut endpoint = Endpoint::command_line(command)?.ask_on_terminal(true);
        if let Some(program) = &self.send_worker {
            endpoint = endpoint.send_worker([program]);
        }
        for name in passed {
            if env::var_os(name).is_some_and(|value| is_a_key(&value)) {
                warn(format!("{name} holds a model's key, so the workspace does not get it"));
            } else {
                endpoint = endpoint.pass_env(name);
            }
        }
        // A key may have been copied to a variable of any name.
        for (name, _) in env::vars_os().filter(|(_, value)| is_a_key(value)) {
            endpoint = endpoint.without_env(name);
        }
        Ok(Some(Workspace::connect(endpoint).await?))
    }
}
