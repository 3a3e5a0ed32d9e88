//! What `doctor` says of a remote workspace.

use toolyard::remote::Project;
use toolyard::{BoxError, Session, Settings};

use super::Row;
use crate::options::{Options, Setup, with_flag};

/// The kinds of row that a worker may name.
const KINDS: &[&str] = &[
    "", "agent", "allow", "ask", "command", "deny", "env", "failed", "folder", "hook", "lsp",
    "missing", "off", "ok", "on", "plugin", "prompt", "skill", "warning", "workflow",
];

/// Opens a session there, which runs no hook.
pub(super) async fn rows(options: &Options, settings: &Settings) -> Result<Vec<Row>, BoxError> {
    let runtime = options.runtime_builder(settings, &Setup::default())?.build()?;
    let Some(workspace) = options.connect().await? else { return Ok(Vec::new()) };
    let rows = async {
        let session = workspace.open(options.session(&runtime)?).await?;
        let mut rows = rows_of(&session).await;
        rows.extend(super::instructions_of(options, session).await?);
        Ok(rows)
    };
    let rows = rows.await;
    workspace.shutdown().await;
    runtime.shutdown().await;
    rows
}

async fn rows_of(session: &Session) -> Vec<Row> {
    let mut rows = vec![
        ("ok", format!("the worker answers, in {}", session.directories().cwd.display())),
        ("mode", session.mode().to_string()),
    ];
    if let Some(project) = Project::of(session) {
        for (kind, text) in project.report().await {
            let known = KINDS.iter().find(|known| **known == kind);
            rows.push((known.copied().unwrap_or_default(), text));
        }
    }
    rows.extend(session.warnings().iter().map(|warning| ("warning", with_flag(warning))));
    rows
}
