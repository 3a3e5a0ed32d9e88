//! The questions about settings that the default worker answers.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_core::far::Service;
use toolyard_core::support::{any_path, clip_bytes};

use crate::Remember;
use crate::settings::SettingsProblem;

const MAX_TEXT_BYTES: usize = 2_000;

/// Asks what the worker has made of the settings.
#[derive(Serialize, Deserialize)]
pub(super) struct SetUp;

impl Service for SetUp {
    const NAME: &'static str = "settings";
    type Answer = Report;
}

/// The default is for a worker that reads no settings.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Report {
    /// Its shells were given the sandbox that the settings describe.
    pub(super) has_sandbox: bool,
    pub(super) has_language_servers: bool,
    #[serde(with = "any_path::list")]
    pub(super) directories: Vec<PathBuf>,
    pub(super) plugin_hooks: Vec<PluginHooks>,
    /// The names of the MCP servers that it has started.
    pub(super) servers: Vec<String>,
    pub(super) problems: Vec<ProblemForm>,
    /// Those that belong to no settings file.
    pub(super) warnings: Vec<String>,
}

/// The hooks of one file of a project's plugin.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::settings) struct PluginHooks {
    pub(in crate::settings) hooks: Value,
    pub(in crate::settings) variables: Vec<(String, String)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ProblemForm {
    file: String,
    line: Option<usize>,
    message: String,
}

impl From<&SettingsProblem> for ProblemForm {
    fn from(problem: &SettingsProblem) -> Self {
        let file = problem.file.to_string_lossy().into_owned();
        Self { file, line: problem.line, message: problem.message.clone() }
    }
}

impl From<&ProblemForm> for SettingsProblem {
    fn from(form: &ProblemForm) -> Self {
        Self::new(Path::new(&printable(&form.file)), form.line, printable(&form.message))
    }
}

/// A worker's text, made fit for a terminal.
pub(super) fn printable(text: &str) -> String {
    clip_bytes(text, MAX_TEXT_BYTES).replace(char::is_control, " ")
}

/// Adds allow rules to one of the project's files.
#[derive(Serialize, Deserialize)]
pub(in crate::settings) struct KeepRules {
    pub(in crate::settings) rules: Vec<String>,
    pub(in crate::settings) remember: Remember,
}

impl Service for KeepRules {
    const NAME: &'static str = "keep_rules";
    type Answer = ();
}

/// Asks what works on the worker's machine, for a person to read.
#[derive(Serialize, Deserialize)]
pub(super) struct Diagnose;

impl Service for Diagnose {
    const NAME: &'static str = "diagnose";
    /// Each row is a kind and a text.
    type Answer = Vec<(String, String)>;
}

/// Waits until the project's MCP servers have connected or given up.
#[derive(Serialize, Deserialize)]
pub(super) struct Settle {
    /// Only a server that a tool of this name could be from.
    pub(super) tool: Option<String>,
}

impl Service for Settle {
    const NAME: &'static str = "settle_servers";
    /// Why there is no such tool, if its server has none to offer.
    type Answer = Option<String>;
}

/// Fills in a prompt of one of the project's MCP servers.
#[derive(Serialize, Deserialize)]
pub(super) struct RunPrompt {
    pub(super) line: String,
}

impl Service for RunPrompt {
    const NAME: &'static str = "run_prompt";
    /// The content of the message for the model.
    type Answer = Vec<crate::Block>;
}
