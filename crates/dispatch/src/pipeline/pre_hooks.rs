//! Stage 3: hooks give their opinion of a call, and may change its input.

use toolyard_core::{Opinion, ToolError, Verdict};
use toolyard_hooks::{HookOutcome, Occasion};
use toolyard_permissions::Layer;

use crate::call::checked::CheckedCall;
use crate::call::exit::Exit;
use crate::call::for_hooks::{hook_call, pass_on_remarks};
use crate::call::{far_shell, record, watch};

pub(super) async fn run(checked: &CheckedCall) -> Result<HookOutcome, ToolError> {
    let call = checked.call();
    if let Some(facts) = checked.far_facts() {
        far_shell::note(call.session(), facts.shell_dir.as_deref());
    }
    let mut outcome = run_hooks(checked).await;
    pass_on_remarks(call, &mut outcome);
    if outcome.input.is_some() {
        // A hook cannot rescue a call that a deny rule matches by changing its input.
        let original = checked.decide(&Opinion::none()).await?;
        if original.layer == Layer::DenyRules {
            return Err(record::denial(checked, &original).await);
        }
    }
    Ok(outcome)
}

async fn run_hooks(checked: &CheckedCall) -> HookOutcome {
    let event = hook_call(checked);
    let hooks = checked.call().session().all_hooks();
    watch::during_hooks(checked, &event, Occasion::Pre, hooks.pre_tool_use(&event)).await
}

/// In a sub-agent with hooks of its own, shows the changed input to all the hooks once more.
/// Otherwise the sub-agent's hook could swap in an input that its parent's hooks would refuse. The
/// same goes for a remote workspace's hooks, and the host's.
pub(super) async fn recheck_changed_input(checked: &CheckedCall, outcome: &mut HookOutcome) {
    let session = checked.call().session();
    let has_own_hooks = session.all_hooks().len() > session.root().all_hooks().len();
    if !has_own_hooks && !session.all_hooks().has_any_from_workspace() {
        return;
    }
    let again = run_hooks(checked).await;
    // The second look can only make the opinion stricter.
    let objects = again.opinion.verdict > Some(Verdict::Allow);
    if objects && again.opinion.verdict > outcome.opinion.verdict {
        outcome.opinion = again.opinion;
    }
    outcome.defer |= again.defer;
}

/// Tells the model that the input which failed is a hook's, and not its own.
pub(super) fn blame_for_input(exit: Exit) -> Exit {
    let Exit::Refused(error) = exit else { return exit };
    let message = format!("After a hook changed this call's input: {error}");
    Exit::Refused(ToolError::new(error.kind(), message))
}
