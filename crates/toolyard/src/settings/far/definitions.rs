//! A far project's agents, skills, commands and workflows: read in the worker, and given to one
//! session on the host.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use toolyard_core::far::{Elsewhere, Service};
use toolyard_core::support::any_path;
use toolyard_dispatch::Mirror;
use toolyard_subagents::{Definitions, Origin, Subagents};

use super::services::printable;
use crate::settings::side::Side;
use crate::settings::{Settings, Trust};
use crate::{Context, RuntimeBuilder, SessionBuilder, ToolError};

/// The fields are for a worker that has not read the project's settings.
#[derive(Serialize, Deserialize)]
struct SendDefinitions {
    trusts_project: bool,
    searches_subfolders: bool,
    #[serde(with = "any_path::list")]
    added_folders: Vec<PathBuf>,
}

impl Service for SendDefinitions {
    const NAME: &'static str = "definitions";
    type Answer = Definitions;
}

impl SendDefinitions {
    /// It blocks.
    fn answer(&self, workers: &Settings, cx: &Context) -> Result<Definitions, ToolError> {
        if workers.side == Side::Worker {
            return Ok(workers.add_definitions(Subagents::new()).for_host());
        }
        let trust = if self.trusts_project { Trust::Trusted } else { Trust::RestrictOnly };
        let started = Settings::start(cx.cwd(), cx.home().map(PathBuf::from), trust);
        let mut settings = started.map_err(|problem| ToolError::failed(problem.to_string()))?;
        settings.side = Side::Worker;
        settings.searches_subfolders = self.searches_subfolders;
        for folder in &self.added_folders {
            settings.definition_folders.push(Mirror::locate(folder, cx.home()));
        }
        // This worker's commands may run in a sandbox, and then write the subfolders' skills.
        Ok(settings.add_definitions(Subagents::new().beside_sandbox()).for_host())
    }
}

impl Settings {
    /// The worker's side.
    pub(crate) fn serve_definitions(&self, builder: RuntimeBuilder) -> RuntimeBuilder {
        let settings = self.clone();
        builder.service(move |question: SendDefinitions, cx: Context| {
            let settings = settings.clone();
            async move { cx.blocking(move |cx| question.answer(&settings, cx)).await }
        })
    }

    /// For the settings of the host's runtime.
    pub(super) async fn fetch_definitions(
        &self,
        workspace: &Elsewhere,
        trust: Trust,
    ) -> Result<Definitions, ToolError> {
        if trust == Trust::Ignored {
            return Ok(Definitions::default());
        }
        let question = SendDefinitions {
            trusts_project: trust == Trust::Trusted,
            searches_subfolders: self.searches_subfolders,
            added_folders: self.for_workspaces.definition_folders.clone(),
        };
        workspace.ask(&question).await
    }

    /// For the settings of one session. It blocks.
    pub(super) fn add_far_definitions(
        &self,
        session: SessionBuilder,
        fetched: Result<Definitions, ToolError>,
        warnings: &mut Vec<String>,
    ) -> SessionBuilder {
        let definitions = fetched.unwrap_or_else(|error| {
            let warning = format!("the project's skills and agents were not read. {error}");
            warnings.push(printable(&warning));
            Definitions::default()
        });
        let origin = if self.trust == Trust::Trusted { Origin::Trusted } else { Origin::Untrusted };
        let limits = self.limit(Subagents::new());
        let (session, mut own) = definitions.add_to_session(session, origin, &limits);
        own.extend(Definitions::tool_list_warnings(&session));
        warnings.extend(own.iter().map(|warning| printable(warning)));
        session
    }
}
