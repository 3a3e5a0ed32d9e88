//! `tools/call`: one request is one turn.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, MetaObject,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use serde_json::Value;
use toolyard_core::{Block, FailureKind, ToolCall};
use toolyard_dispatch::{Milestone, Outcome, Stop};

use super::guest::Guest;
use super::running::Running;
use super::{approval, internal};

/// Numbers the calls. A client's own request ids can repeat, and need not be fit for a file name.
static CALLS: AtomicU64 = AtomicU64::new(1);

/// The pipeline bounds a result's text but not its data, and clients show both to their models.
const MAX_DATA_BYTES: usize = 32 << 10;

const CANCELLED: &str = "the call was cancelled before it ran";

pub(super) async fn run(
    guest: &Guest,
    mut request: CallToolRequestParams,
    context: &RequestContext<RoleServer>,
) -> Result<CallToolResponse, ErrorData> {
    let starting = pin!(guest.session.run_hooks_into_inbox(Milestone::start()));
    if context.ct.run_until_cancelled(guest.left.run(starting)).await.is_none() {
        return Err(internal(CANCELLED));
    }
    let input = Value::Object(request.arguments.take().unwrap_or_default());
    let mut call =
        ToolCall::new(format!("mcp_{}", CALLS.fetch_add(1, Relaxed)), &*request.name, input);
    let turn = match guest.parked.take(&request, &call)? {
        Some((id, suspension, answer)) => {
            call.id.clone_from(&id);
            guest.session.resume(suspension, [(id, answer)])
        }
        None => guest.session.turn([call.clone()]),
    };

    let can_ask =
        context.client_capabilities().is_some_and(|offers| approval::is_supported(&offers));
    let has_rounds = is_stateless(context);
    let mut running = Running::new(guest, context, &call.id);
    if can_ask && !has_rounds {
        let in_line = Box::pin(guest.line.wait(&guest.session, &call));
        let waiting = context.ct.run_until_cancelled(in_line);
        let front = waiting.await.ok_or_else(|| internal(CANCELLED))?;
        running.send_forms(front);
    }
    let outcome = running.finish(turn).await;

    if let Some(suspension) = outcome.suspension().filter(|_| can_ask && has_rounds) {
        return guest.parked.add(call, suspension.clone()).map(Into::into);
    }
    if outcome.results().iter().all(|result| result.is_error())
        && let Err(unknown) = guest.session.pool().get(&call.name)
        && unknown.kind() == FailureKind::Invalid
    {
        return Err(ErrorData::invalid_params(unknown.to_string(), None));
    }
    result(outcome, has_rounds).map(Into::into)
}

/// Whether the request is in 2026-07-28 or later.
pub(super) fn is_stateless(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version().is_some_and(|version| !version.has_initialize())
}

fn result(outcome: Outcome, is_stateless: bool) -> Result<CallToolResult, ErrorData> {
    let mut notices = outcome.notices().to_vec();
    if let Stop::Interrupted { reason, .. } = outcome.stop() {
        notices.push(format!("Stop working, and tell the user why: {reason}"));
    }
    let call = outcome.into_results().pop().ok_or_else(|| internal("the call has no result"))?;
    let is_error = call.is_error();
    let blocks = call.content.into_iter().chain(notices.into_iter().map(Block::text));
    let mut result = CallToolResult::success(blocks.map(content).collect());
    result.is_error = Some(is_error);
    // A success has none, since some clients would show it in place of the text and the notices.
    // Earlier versions of the protocol allow only an object.
    let has_data = call.data.is_object() || is_stateless && !call.data.is_null();
    if is_error && has_data && call.data.to_string().len() <= MAX_DATA_BYTES {
        result.structured_content = Some(call.data);
    }
    let mut meta = call.meta;
    if !call.changed.is_empty() {
        let paths = call.changed.iter().map(|path| path.to_string_lossy()).collect();
        meta.get_or_insert_default().insert("toolyard/changed".to_owned(), paths);
    }
    result.meta = meta.map(MetaObject::from);
    Ok(result)
}

fn content(block: Block) -> ContentBlock {
    if let Block::Text { text, .. } = block {
        return ContentBlock::text(text);
    }
    match block.as_media() {
        Some((media_type, data)) if media_type.starts_with("image/") => {
            ContentBlock::image(data, media_type)
        }
        Some((media_type, data)) => ContentBlock::resource(
            rmcp::model::ResourceContents::blob(data, "toolyard:document")
                .with_mime_type(media_type),
        ),
        // A tool that is written for MCP may give its blocks in MCP's own shape.
        None => {
            let json = serde_json::to_value(&block).unwrap_or_default();
            ContentBlock::deserialize(&json)
                .unwrap_or_else(|_| ContentBlock::text(json.to_string()))
        }
    }
}
