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
        found => found,
    }
}
