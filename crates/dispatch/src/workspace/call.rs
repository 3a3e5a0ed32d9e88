//! What a worker says of one call.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_core::far::{ErrorForm, OpinionForm, OutputForm, accesses};
use toolyard_core::support::any_path;
use toolyard_core::support::delta::Delta;
use toolyard_core::{
    Access, Checkpointing, Equivalent, NoInput, Opinion, PersonsQuestion, Prepared, ToolError,
    Undoable, async_trait, build_tool,
};
use toolyard_permissions::Decision;

use super::changes::Changes;
use super::hooks::ForHooks;

const MAX_ALIASES: usize = 16;

/// A call that a worker has prepared.
#[async_trait]
pub trait FarCall: Any + Send + Sync {
    /// Why it must ask or be denied, under the session's permissions as they are now.
    async fn objection(&self) -> Result<Option<Decision>, ToolError>;

    /// What an approver is shown.
    async fn for_approval(&self) -> Result<ForApproval, ToolError>;
}

/// The payload of a [`Prepared`](toolyard_core::Prepared) that came from a worker.
pub struct FarPayload {
    /// What the tool said beside its accesses. `None` for what a running call asks for.
    pub facts: Option<Facts>,
    /// The call in the worker.
    pub call: Arc<dyn FarCall>,
}

impl std::fmt::Debug for FarPayload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FarPayload").finish_non_exhaustive()
    }
}

/// The answer to preparing a call.
#[derive(Debug, Serialize, Deserialize)]
pub struct PreparedForm {
    /// What the tool said beside its accesses.
    pub facts: Facts,
    /// What makes [`Facts::input`] from the input that was sent, which may be a whole file.
    pub normalising: Option<Delta>,
    /// The accesses, and what the rules make of them.
    pub declared: MoreForm,
}

/// What a tool says of a call, beside what `prepare` returns.
#[derive(Debug, Serialize, Deserialize)]
pub struct Facts {
    /// The input, normalised.
    #[serde(skip)]
    pub input: Value,
    /// The call as plain text.
    pub rendered: Option<String>,
    /// How long it may run.
    pub timeout: Option<Duration>,
    /// The tool's own check.
    #[serde(with = "OpinionForm")]
    pub opinion: Opinion,
    /// The worker can undo what commands change.
    pub undoes_commands: bool,
    /// Where a `cd` has taken the shell.
    #[serde(default, with = "any_path::optional", skip_serializing_if = "Option::is_none")]
    pub shell_dir: Option<PathBuf>,
}

/// A [`Prepared`] without its payload and previews, which stay in the worker.
#[derive(Debug, Serialize, Deserialize)]
pub struct MoreForm {
    #[serde(with = "accesses")]
    accesses: Vec<Access>,
    read_only: bool,
    concurrency_safe: bool,
    destructive: bool,
    failure_cancels_siblings: bool,
    description: Option<String>,
    warnings: Vec<String>,
    equivalents: Vec<EquivalentForm>,
    command_line: Option<String>,
    /// The reason for a [`PersonsQuestion`], and the rules that it offers.
    question: Option<(String, Vec<String>)>,
    checkpointing: Checkpointing,
    /// See [`FarCall::objection`].
    pub objection: Option<Decision>,
    /// Sent unasked if the rules ask, which saves a round trip.
    pub for_approval: Option<ForApproval>,
}

#[derive(Debug, Serialize, Deserialize)]
struct EquivalentForm {
    tool: String,
    aliases: Vec<String>,
    input: Value,
    #[serde(with = "accesses")]
    accesses: Vec<Access>,
}

/// What a prompt needs from the worker's disk.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ForApproval {
    /// The previews as a diff.
    pub diff: Option<String>,
    /// A digest of the call with its previews.
    pub digest: String,
    /// Whether it could be undone.
    pub undoable: Undoable,
}

impl MoreForm {
    pub(crate) fn new(prepared: &Prepared) -> Self {
        let mut equivalents = Vec::new();
        for Equivalent { tool, input, accesses } in &prepared.equivalents {
            equivalents.push(EquivalentForm {
                tool: tool.original_name().to_owned(),
                aliases: tool.under_original_name().aliases(),
                input: input.clone(),
                accesses: accesses.clone(),
            });
        }
        Self {
            accesses: prepared.accesses.clone(),
            read_only: prepared.read_only,
            concurrency_safe: prepared.concurrency_safe,
            destructive: prepared.destructive,
            failure_cancels_siblings: prepared.failure_cancels_siblings,
            description: prepared.description.clone(),
            warnings: prepared.warnings.clone(),
            equivalents,
            command_line: prepared.command_line.clone(),
            question: prepared.question.clone().map(|question| (question.reason, question.rules)),
            checkpointing: prepared.checkpointing(),
            objection: None,
            for_approval: None,
        }
    }

    /// Whether running the call leaves what other calls have prepared as it is.
    pub fn only_reads(&self) -> bool {
        self.read_only && self.concurrency_safe
    }

    /// The call as the host's pipeline takes it.
    pub fn into_prepared(self, facts: Option<Facts>, call: Arc<dyn FarCall>) -> Prepared {
        let mut prepared = Prepared::new(self.accesses);
        prepared.read_only = self.read_only;
        prepared.concurrency_safe = self.concurrency_safe;
        prepared.destructive = self.destructive;
        prepared.failure_cancels_siblings = self.failure_cancels_siblings;
        prepared.description = self.description;
        prepared.warnings = self.warnings;
        prepared.equivalents = self.equivalents.into_iter().map(for_hooks).collect();
        prepared.command_line = self.command_line;
        if let Some((reason, mut rules)) = self.question {
            rules.retain(|rule| prepared.accesses.iter().any(|access| is_rule_for(rule, access)));
            prepared.question = Some(PersonsQuestion { reason, rules });
        }
        prepared.with_checkpointing(self.checkpointing).with_payload(FarPayload { facts, call })
    }
}

/// A worker may offer a person only the rule for the very host that it asks about.
fn is_rule_for(rule: &str, access: &Access) -> bool {
    let Access::Host(access) = access else { return false };
    !access.host.contains('*') && rule == format!("WebFetch(domain:{})", access.host)
}

/// Hooks look only at the tool's names, and never call it.
fn for_hooks(form: EquivalentForm) -> Equivalent {
    let refuse = |_: NoInput, _| async { Err::<(), _>(ToolError::cancelled()) };
    let mut tool = build_tool(form.tool, refuse);
    for alias in form.aliases.into_iter().take(MAX_ALIASES) {
        tool = tool.with_alias(alias);
    }
    Equivalent { tool: tool.into(), input: form.input, accesses: form.accesses }
}

/// The answer to running a call.
#[derive(Debug, Serialize, Deserialize)]
pub struct RanForm {
    /// What the tool returned.
    pub output: Result<OutputForm, ErrorForm>,
    /// What it left on the worker's disk.
    pub traces: Traces,
}

/// What a call has left on the worker's disk.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Traces {
    /// The files that hold what did not fit in its result.
    #[serde(with = "any_path::list")]
    pub files: Vec<PathBuf>,
    /// What it has changed, if there are any checkpoints since it began.
    pub changes: Option<Changes>,
    /// Where a `cd` has taken the shell.
    #[serde(default, with = "any_path::optional", skip_serializing_if = "Option::is_none")]
    pub shell_dir: Option<PathBuf>,
    /// What its post-hooks need.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_hooks: Option<Box<ForHooks>>,
}
