//! A file that defines something, and what its reader may ask about it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_core::Verdict;
use toolyard_hooks::{HookContext, HookOwner, Hooks};

use super::PluginParts;
use super::variables::Variables;
use crate::rules::check_rule;

/// For one file.
const MAX_WARNINGS: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Agent,
    Skill,
    Command,
    Workflow,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Skill => "skill",
            Self::Command => "command",
            Self::Workflow => "workflow",
        }
    }
}

/// Places are numbered in the order in which they were given. Those of a remote workspace all come
/// just before one of the host's, and the second number orders them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Order(pub(super) usize, pub(super) usize);

/// A directory or a plugin.
pub(crate) struct Place {
    pub(super) number: Order,
    /// Its real path, if it exists.
    pub(crate) real_path: Option<PathBuf>,
    /// It is in a remote workspace, so none of its paths may be opened on this machine.
    pub(crate) is_far: bool,
    pub(crate) is_trusted: bool,
    pub(crate) plugin: Option<PluginParts>,
    /// The subfolder of the project that keeps it, such as `apps/web`.
    pub(crate) subfolder: Option<String>,
}

/// A file as it was read. It is kept, since a later switch may change what it means.
pub(crate) struct File {
    pub(crate) kind: Kind,
    pub(crate) path: PathBuf,
    /// The folders between it and the one that was listed, such as `commands`.
    pub(crate) subfolders: Vec<String>,
    /// A skill's real folder, unless that is where an untrusted link leads.
    pub(crate) real_folder: Option<PathBuf>,
    pub(crate) place: Arc<Place>,
    pub(super) text: Result<String, String>,
}

impl File {
    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub(crate) fn stem(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }
}

impl Place {
    /// See [`File::real_folder`]. It blocks.
    pub(super) fn real_folder_of(&self, file: &Path) -> Option<PathBuf> {
        let real = file.parent()?.canonicalize().ok()?;
        (self.is_trusted || real.starts_with(self.real_path.as_ref()?)).then_some(real)
    }
}

/// What the host has turned off, for every file.
#[derive(Clone, Default)]
pub(crate) struct Switches {
    pub(crate) no_commands: bool,
    pub(crate) no_hooks: bool,
    pub(crate) no_grants: bool,
    pub(crate) hook_urls: Option<Vec<String>>,
    pub(crate) hook_variables: Option<Vec<String>>,
    /// See [`HookContext::far_pattern_bytes`].
    pub(crate) far_pattern_bytes: Arc<AtomicUsize>,
}

/// What a file defines.
pub(crate) trait Definition: Sized {
    /// Returns it with its main name.
    fn parse(text: &str, source: &mut Source<'_>) -> Result<(String, Self), String>;
}

/// A file that is being parsed.
pub(crate) struct Source<'a> {
    pub(crate) file: &'a File,
    pub(crate) switches: &'a Switches,
    /// Further names that the definition answers to.
    pub(crate) aliases: Vec<String>,
    /// Names that it does not answer to, but that a rule about it may well use.
    pub(crate) labels: Vec<String>,
    pub(super) warnings: Vec<String>,
}

impl<'a> Source<'a> {
    pub(super) fn new(file: &'a File, switches: &'a Switches) -> Self {
        Self { file, switches, aliases: Vec::new(), labels: Vec::new(), warnings: Vec::new() }
    }

    pub(crate) fn warn(&mut self, warning: impl std::fmt::Display) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(format!("{}: {warning}", self.file.path.display()));
        }
    }

    /// Whether a part that grants something counts. Warns if it does not.
    pub(crate) fn may_grant(&mut self, part: &str) -> bool {
        let is_trusted = self.file.place.is_trusted;
        if !is_trusted {
            self.warn(format!("{part} will not be used, because the folder is not trusted"));
        }
        is_trusted
    }

    /// Reads the field `hooks`. None of them can allow a call, so no agent gets more than its parent.
    pub(crate) fn hooks(
        &mut self,
        field: Option<Value>,
        owner: HookOwner,
        variables: &Variables,
    ) -> Result<Hooks, String> {
        let Some(field) = field else { return Ok(Hooks::default()) };
        if !self.may_grant("`hooks`") {
            return Ok(Hooks::default());
        }
        if self.switches.no_hooks {
            self.warn("`hooks` will not be used, because settings turn such hooks off");
            return Ok(Hooks::default());
        }
        let mut context = HookContext::default();
        context.owner = owner;
        context.is_from_workspace = self.file.place.is_far;
        context.far_pattern_bytes = self.switches.far_pattern_bytes.clone();
        context.variables = variables.for_environment();
        context.allowed_urls.clone_from(&self.switches.hook_urls);
        context.allowed_variables.clone_from(&self.switches.hook_variables);
        let check = |rule: &str| check_rule(Verdict::Ask, rule).map(drop);
        let read = Hooks::from_json_with(&field, check, &context);
        let (hooks, warnings) = read.map_err(|problem| format!("in `hooks`: {problem}"))?;
        for warning in &warnings {
            self.warn(warning);
        }
        Ok(hooks.never_allowing())
    }
}
