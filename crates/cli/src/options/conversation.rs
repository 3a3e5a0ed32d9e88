//! One conversation, from its opening to the end of all that it started.

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::ExitCode;

use toolyard::mcp::McpClient;
use toolyard::remote::Workspace;
use toolyard::{BoxError, Runtime, Session, SessionBuilder};

use super::{Options, Setup, with_flag};
use crate::output::warn;
use crate::signals;

impl Options {
    /// Runs `work` in one conversation, and then ends everything that was started.
    pub(crate) async fn with_session(
        &self,
        setup: Setup,
        work: impl AsyncFnOnce(&Session, &McpClient) -> Result<ExitCode, BoxError>,
    ) -> Result<ExitCode, BoxError> {
        let mut signal = pin!(signals::listen()?);
        let (runtime, client) = self.runtime(&setup)?;
        let handles_signals = setup.handles_signals;
        let mut workspace = None;
        let outcome = async {
            let opening = async {
                let session = self.conversation(&runtime, setup)?;
                workspace = self.connect().await?;
                open(session, workspace.as_ref()).await
            };
            let session = tokio::select! {
                biased;
                session = opening => session?,
                code = &mut signal => return Ok(ExitCode::from(code)),
            };
            let outcome = tokio::select! {
                biased;
                outcome = work(&session, &client) => outcome,
                code = signal, if !handles_signals => Ok(ExitCode::from(code)),
            };
            session.shutdown().await;
            outcome
        };
        let outcome = outcome.await;
        runtime.shutdown().await;
        if let Some(workspace) = workspace {
            workspace.shutdown().await;
        }
        outcome
    }

    /// The link to the worker, if the options name one.
    pub(crate) async fn connect(&self) -> Result<Option<Workspace>, BoxError> {
        self.workspace.connect(&self.pass_env).await
    }

    fn conversation(&self, runtime: &Runtime, setup: Setup) -> Result<SessionBuilder, BoxError> {
        let mut session = self.session(runtime)?;
        // The history names files in the state folder, so that must last as long.
        if session.state().state_dir.is_temporary()
            && let Some(transcript) = &setup.transcript
        {
            session = session.state_dir(state_dir_beside(transcript)?);
        }
        if let Some(snapshot) = setup.snapshot {
            // A mode that an earlier run was given must not outlast its command line.
            session = session.restore(snapshot).ignore_saved_mode();
        }
        Ok(session)
    }
}

/// Builds a session, and prints the warnings about its workspace's settings.
pub(crate) async fn open(
    session: SessionBuilder,
    workspace: Option<&Workspace>,
) -> Result<Session, BoxError> {
    let Some(workspace) = workspace else { return Ok(session.build()?) };
    let session = workspace.open(session).await?;
    session.warnings().iter().map(with_flag).for_each(warn);
    Ok(session)
}

/// `talk.jsonl` gets `talk.state`. Any other ending stays, so that `talk.1` and `talk.2` do not
/// share a folder.
fn state_dir_beside(transcript: &Path) -> Result<PathBuf, String> {
    let folder = if transcript.extension().is_some_and(|ending| ending == "jsonl") {
        transcript.with_extension("state")
    } else {
        transcript.with_added_extension("state")
    };
    if folder.exists() && !folder.is_dir() {
        return Err(format!(
            "{} is not a directory; move it, or give --state-dir",
            folder.display()
        ));
    }
    Ok(folder)
}
