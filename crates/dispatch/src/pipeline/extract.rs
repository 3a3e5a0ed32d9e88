//! Stage 1: finds the tool that a call names.

use toolyard_core::{FailureKind, ToolError};
use toolyard_registry::Entry;

use crate::call::record;
use crate::call::state::Call;

pub(super) async fn run(call: &Call) -> Result<Entry, ToolError> {
    let pool = &call.session().pool;
    let name = &call.request.name;
    // The model has to load a deferred tool before it calls it. Another tool does not.
    let found = if call.turn.caller.is_some() { pool.get(name) } else { pool.find(name) };
    match found {
        Err(error) if error.kind() == FailureKind::Denied => {
            Err(Box::pin(record::removed_tool(call, error)).await)
        }
        Ok(entry) if call.session().far.is_some() => {
            check_may_reach(call, &entry)?;
            Ok(for_job_on_host(call, &entry).unwrap_or(entry))
        }
        found => found,
    }
}

/// Its caller has looked at the name, but the worker may have changed its tools since. No worker
/// can take the name of a tool that leads from the host.
fn check_may_reach(call: &Call, entry: &Entry) -> Result<(), ToolError> {
    let tool = entry.tool();
    if call.turn.caller.as_ref().is_some_and(|caller| caller.is_led_by_workspace)
        && !tool.leads_from_host()
        && !call.session().far.as_ref().is_some_and(|far| far.has_tool(tool))
    {
        return Err(ToolError::denied(format!(
            "Calling {} is denied: it is no longer one of the workspace's tools. Tell the user.",
            entry.name()
        )));
    }
    Ok(())
}

/// A remote session has jobs on both machines: commands in the workspace, and sub-agents here. A call
/// about a job that the worker lacks goes to the host's own tool of that name.
fn for_job_on_host(call: &Call, entry: &Entry) -> Option<Entry> {
    let session = call.session();
    let own = session.pool.registry().own_entry(entry.name())?;
    let field = own.tool().job_field()?;
    let input = own.check_input(&call.request.input).ok()?;
    let id = input[field].as_str()?.trim();
    (!session.far.as_ref()?.has_job(id)).then(|| own.clone())
}
