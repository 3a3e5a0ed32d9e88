//! A call in a worker, from `prepare` to its output.

use std::sync::{Arc, OnceLock};

use serde_json::Value;
use toolyard_core::support::delta::Delta;
use toolyard_core::support::lock;
use toolyard_core::{CallResult, Cancellation, Opinion, ToolCall, ToolError, Verdict, async_trait};
use toolyard_disk::{CommandUndo, Lineage};
use toolyard_permissions::{Decision, Permissions};

use super::Mirror;
use crate::call::checked::{CheckedCall, Reentry};
use crate::call::far::FromHost;
use crate::call::mask::mask;
use crate::call::state::Call;
use crate::call::{far_shell, undoable};
use crate::pipeline::map::changes;
use crate::pipeline::permission::request;
use crate::pipeline::post_hooks::in_worker;
use crate::pipeline::{execute, validate};
use crate::state::turn::{TurnOptions, TurnState};
use crate::workspace::{
    AfterRun, Facts, ForApproval, MoreForm, PreparedForm, RanForm, Traces, Upstream,
};

/// A call that is prepared, and waits for its host's decision.
pub struct MirroredCall(CheckedCall);

impl Mirror {
    /// Has a tool prepare a call. `cancellation` stops it, also when it runs.
    pub async fn prepare(
        &self,
        request: ToolCall,
        is_nested: bool,
        upstream: Arc<dyn Upstream>,
        cancellation: Cancellation,
    ) -> Result<(MirroredCall, PreparedForm), ToolError> {
        let entry = self.tools.get(&request.name)?;
        let mut call = self.new_call(request, cancellation);
        call.from_host = Some(Box::new(FromHost { upstream, is_nested, lineage: OnceLock::new() }));
        let call = Arc::new(call);

        let input = entry.check_input(&*validate::after_wrappers(&call, &entry, &ToHost)?)?;
        let checked = validate::run(&call, entry.tool(), input, &ToHost).await?;
        let facts = Facts {
            input: Value::Null,
            rendered: checked.own_rendering().map(str::to_owned),
            timeout: checked.parsed.as_ref().and_then(|parsed| parsed.timeout()),
            opinion: checked.tool_opinion().clone(),
            undoes_commands: self.state().extensions.get::<CommandUndo>().is_some(),
            shell_dir: far_shell::find(self.session.inner()),
        };
        let sent = &call.request.input;
        let normalising = (sent != checked.input()).then(|| Delta::between(sent, checked.input()));
        let declared = declare(&checked).await?;
        Ok((MirroredCall(checked), PreparedForm { facts, normalising, declared }))
    }

    pub(super) fn new_call(&self, request: ToolCall, cancellation: Cancellation) -> Call {
        let turn = Arc::new(TurnState::new(self.session.inner().clone(), TurnOptions::default()));
        let mut call = Call::new(&turn, request);
        call.cancellation = cancellation;
        call
    }
}

impl MirroredCall {
    /// See [`FarCall::objection`](crate::workspace::FarCall::objection).
    pub fn objection(&self) -> impl Future<Output = Result<Option<Decision>, ToolError>> + use<> {
        let checked = self.0.without_tool();
        async move { checked.consult(&Opinion::none(), Permissions::objection).await }
    }

    /// See [`FarCall::for_approval`](crate::workspace::FarCall::for_approval).
    pub fn for_approval(&self) -> impl Future<Output = Result<ForApproval, ToolError>> + use<> {
        let checked = self.0.without_tool();
        async move { for_approval(&checked).await }
    }

    /// Runs the tool. The host keeps the time, and cancels the call when that is up.
    pub async fn run(self, lineage: Lineage, after: AfterRun) -> RanForm {
        let call = self.0.call().clone();
        if let Some(from_host) = &call.from_host {
            from_host.lineage.get_or_init(|| lineage.clone());
        }
        let mut ran = execute::run(self.0).await;
        let session = call.session();
        mask(&mut ran.output, &session.state.secrets);

        let files = lock(&call.files).iter().map(|file| file.path.clone()).collect();
        let mut traces = Traces { files, shell_dir: far_shell::find(session), ..Traces::default() };
        if after.hold.is_some() || after.wants_stored {
            traces.for_hooks =
                Some(Box::new(Box::pin(in_worker::prepare_for_hooks(&ran, after)).await));
        }
        if session.mark() != lineage.began() {
            traces.changes = Some(Box::pin(changes::gather(session, lineage)).await);
        }
        let output = ran.output.map(|output| (*output).into());
        RanForm { output: output.map_err(Into::into), traces }
    }
}

impl std::fmt::Debug for MirroredCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("MirroredCall").field(&self.0.call().request.id).finish()
    }
}

/// What a call touches, with all that the host is likely to need from this disk in order to decide.
async fn declare(checked: &CheckedCall) -> Result<MoreForm, ToolError> {
    let mut declared = MoreForm::new(&checked.prepared);
    let verdict = checked.decide(&Opinion::none()).await?.verdict;
    if verdict != Verdict::Allow {
        declared.objection = checked.consult(&Opinion::none(), Permissions::objection).await?;
    }
    if verdict == Verdict::Ask {
        declared.for_approval = Some(Box::pin(for_approval(checked)).await?);
    }
    Ok(declared)
}

async fn for_approval(checked: &CheckedCall) -> Result<ForApproval, ToolError> {
    Ok(ForApproval {
        diff: request::diff(checked).await?,
        digest: request::digest(checked).await?,
        undoable: undoable::forecast(checked).await?,
    })
}

/// Sends what a running tool asks for to the host, which decides on it.
pub(super) struct ToHost;

fn upstream_of(call: &Call) -> Result<&dyn Upstream, ToolError> {
    match &call.from_host {
        Some(from_host) => Ok(&*from_host.upstream),
        None => Err(ToolError::denied("Only a tool's call can ask the host; this is denied.")),
    }
}

#[async_trait]
impl Reentry for ToHost {
    async fn run_nested(&self, caller: &Arc<Call>, request: ToolCall) -> CallResult {
        let asking = async { upstream_of(caller)?.call_tool(request.clone()).await };
        asking.await.unwrap_or_else(|error| caller.session().unfinished(&request, error))
    }

    async fn permit_more(&self, more: &CheckedCall) -> Result<(), ToolError> {
        upstream_of(more.call())?.ask_permission(declare(more).await?).await
    }
}
