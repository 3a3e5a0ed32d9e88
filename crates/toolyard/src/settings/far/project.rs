//! A remote session's project, as its host sees it.

use std::sync::Arc;

use toolyard_core::far::Elsewhere;
use toolyard_core::support::clip_bytes;

use super::services::{Diagnose, Report, RunPrompt, Settle, printable};
use super::stand_ins::StandIns;
use crate::settings::{Settings, SettingsFile, Trust};
use crate::{
    Block, BoxError, ChildKind, Extension, Inherit, Message, Role, Secrets, Session, SessionBuilder,
};

const MAX_ROWS: usize = 2_000;
const MAX_PROMPT_BYTES: usize = 1 << 20;
const MAX_PROMPT_BLOCKS: usize = 32;

/// What a host can say about one session in a remote workspace.
pub trait SessionBuilderExt: sealed::Sealed + Sized {
    /// Sets how far this session's project is trusted, in place of the
    /// [settings' trust](crate::SettingsLoader::trust).
    #[must_use]
    fn workspace_trust(self, trust: Trust) -> Self;
}

impl SessionBuilderExt for SessionBuilder {
    fn workspace_trust(self, trust: Trust) -> Self {
        self.extension(ChosenTrust(trust))
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for crate::SessionBuilder {}
}

pub(super) struct ChosenTrust(pub(super) Trust);

impl Extension for ChosenTrust {}

/// The project of a session in a remote workspace. The warnings about its settings are among the
/// [session's](Session::warnings).
pub struct Project {
    /// Only what the project adds. It has no folder, so it leads to no file on this machine.
    pub(in crate::settings) settings: Settings,
    servers: Vec<String>,
    has_language_servers: bool,
    workspace: Elsewhere,
    stand_ins: Arc<StandIns>,
    secrets: Secrets,
}

impl Extension for Project {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

impl Project {
    pub(super) fn new(settings: Settings, report: Report, workspace: Elsewhere) -> Self {
        Self {
            settings,
            servers: report.servers,
            has_language_servers: report.has_language_servers,
            workspace,
            stand_ins: Arc::default(),
            secrets: Secrets::default(),
        }
    }

    pub(super) fn add_to(mut self, mut session: SessionBuilder) -> SessionBuilder {
        self.secrets = session.state().secrets.clone();
        if !self.servers.is_empty() {
            session = session.source(self.stand_ins.clone());
        }
        session.extension(self)
    }

    /// `None` unless the session was opened in a workspace, on a runtime with settings.
    pub fn of(session: &Session) -> Option<Arc<Self>> {
        session.state().extensions.get()
    }

    /// Its settings files, from the highest precedence to the lowest. The paths are the workspace's.
    pub fn files(&self) -> &[SettingsFile] {
        self.settings.files()
    }

    /// The names of its MCP servers, which run in the workspace.
    pub fn mcp_servers(&self) -> &[String] {
        &self.servers
    }

    /// Waits until each of its MCP servers has connected or given up.
    pub async fn settled(&self) {
        if !self.servers.is_empty() {
            // If the link is down, the next call says so.
            let _ = self.workspace.ask(&Settle { tool: None }).await;
        }
    }

    /// As [`settled`](Self::settled), but only for a server that a tool of this name could be from.
    /// It takes a round trip, so skip it for a tool that the session has.
    pub async fn settled_for(&self, tool: &str) {
        if self.servers.is_empty() || !tool.starts_with("mcp__") {
            return;
        }
        let trouble = self.workspace.ask(&Settle { tool: Some(tool.to_owned()) }).await;
        self.stand_ins.note(tool, trouble.ok().flatten().map(|why| printable(&why)));
    }

    /// Turns the line `/mcp__server__prompt arguments` into the message to send to the model, or
    /// gives `None` if the line names none of its servers.
    ///
    /// # Errors
    ///
    /// If there is no such prompt, the arguments do not fit it, or its server or the link fails.
    pub async fn run_prompt(&self, line: &str) -> Result<Option<Message>, BoxError> {
        let line = line.trim();
        if !self.servers.iter().any(|server| line.starts_with(&format!("/mcp__{server}__"))) {
            return Ok(None);
        }
        let answer = self.workspace.ask(&RunPrompt { line: line.to_owned() }).await;
        let blocks = answer.map_err(|error| printable(error.message()))?;
        // The worker must not speak in the user's voice, nor send a block that acts on the API.
        let mut content = vec![Block::text(line)];
        for block in blocks.into_iter().take(MAX_PROMPT_BLOCKS) {
            if let Some(text) = block.notice_text() {
                let mut text = text.to_owned();
                self.secrets.mask(&mut text);
                content.push(Block::notice(&clip_bytes(&text, MAX_PROMPT_BYTES)));
            } else if block.kind() == "image" && block.as_media().is_some() {
                content.push(block);
            }
        }
        Ok(Some(Message::new(Role::User, content)))
    }

    /// As [`Settings::report`], with what the worker says of its machine and its servers.
    #[doc(hidden)] // For `toolyard doctor`.
    pub async fn report(&self) -> Vec<(String, String)> {
        let mut rows = Vec::new();
        for (kind, text) in self.settings.report() {
            rows.push((kind.to_owned(), text));
        }
        match self.workspace.ask(&Diagnose).await {
            Ok(theirs) => rows.extend(theirs.into_iter().take(MAX_ROWS)),
            Err(error) => rows.push(("warning".to_owned(), error.message().to_owned())),
        }
        rows.iter().map(|(kind, text)| (printable(kind), printable(text))).collect()
    }

    /// Whether the LSP tool may find a server there.
    #[cfg_attr(not(feature = "lsp"), expect(dead_code))]
    pub(crate) fn may_have_language_server(&self) -> bool {
        self.has_language_servers || self.settings.trust == Trust::Trusted
    }
}

impl std::fmt::Debug for Project {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Project").field("files", &self.files()).finish_non_exhaustive()
    }
}
