//! A pool as rig's tools.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rig_core::completion::message::{ImageMediaType, MimeType, ToolName, ToolResultContent};
use rig_core::tool::{DynamicTool, ToolErrorKind, ToolExecutionError, ToolOutput};
use serde_json::Value;
use toolyard_core::{Block, Dialect, FailureKind, ToolCall};
use toolyard_disk::FilesRead;
use toolyard_dispatch::{Session, Stop};

/// rig gives a tool no call id, so calls are numbered here.
static CALLS: AtomicU64 = AtomicU64::new(1);

/// The session's pool as it is now, for `AgentBuilder::dynamic_tools`. The tools keep the session
/// alive.
///
/// Each call is a turn of its own, so calls that rig runs at once still obey the scheduler. Because
/// rig takes the list once and keeps the history to itself, this turns off deferral and Read's
/// "unchanged" note for the session.
pub fn dynamic_tools(session: &Session) -> Vec<DynamicTool> {
    session.pool().disable_deferral();
    session.state().extensions.get_or_default::<FilesRead>().always_show();
    let entries = session.pool().tools();
    let tools = entries.into_iter().filter_map(|entry| {
        let mut definition = entry.definition(Dialect::Anthropic);
        let session = session.clone();
        let name = entry.name().to_owned();
        Some(DynamicTool::new(
            ToolName::new(&name).ok()?,
            definition["description"].as_str().unwrap_or_default().to_owned(),
            definition["input_schema"].take(),
            move |input| Box::pin(call(session.clone(), name.clone(), input)),
        ))
    });
    tools.collect()
}

async fn call(
    session: Session,
    name: String,
    input: Value,
) -> Result<ToolOutput, ToolExecutionError> {
    let id = format!("rig_{}", CALLS.fetch_add(1, Relaxed));
    // A remote workspace has the record of the files read. If it is out of reach, the call says so.
    let _ = session.always_show_files().await;
    let outcome = session.turn([ToolCall::new(id, name, input)]).await;
    // Nothing says when the model has answered its user, which is when grants end.
    session.end_grants();

    let mut notices = outcome.notices().to_vec();
    if let Stop::Interrupted { reason, .. } = outcome.stop() {
        notices.push(format!("Stop working, and tell the user why: {reason}"));
    }
    let mut result = outcome.into_results().pop().unwrap_or_default();
    if result.is_error() {
        // rig would put it into the failed result, and Anthropic's API would refuse every request.
        for media in result.content.iter_mut().filter(|block| block.as_media().is_some()) {
            let kind = media.kind();
            *media = Block::text(format!("[One {kind} is left out: rig cannot carry it here.]"));
        }
    }
    let shown =
        result.content.iter().map(content).chain(notices.into_iter().map(ToolResultContent::text));
    let output = ToolOutput::content(shown.collect()).unwrap_or_else(|_| ToolOutput::text(""));
    let Some(failure) = result.failure else { return Ok(output) };
    // Not `from_error`, which hides the text from the model.
    let error = match failure.kind {
        FailureKind::Denied | FailureKind::NeedsApproval => {
            ToolExecutionError::refused(&failure.message)
        }
        FailureKind::Invalid => ToolExecutionError::invalid_args(&failure.message),
        FailureKind::Cancelled => ToolExecutionError::cancelled(&failure.message),
        FailureKind::TimedOut => ToolExecutionError::timeout(&failure.message),
        _ => ToolExecutionError::new(ToolErrorKind::Other, &failure.message),
    };
    // The call may have taken effect, so only the model may decide to repeat it.
    Err(error.with_retryable(false).with_model_output(output).with_source(failure))
}

fn content(block: &Block) -> ToolResultContent {
    if let Some(text) = block.as_text() {
        return ToolResultContent::text(text);
    }
    match block
        .as_media()
        .and_then(|(kind, data)| Some((ImageMediaType::from_mime_type(kind)?, data)))
    {
        Some((kind, data)) => ToolResultContent::image_base64(data, Some(kind), None),
        None => ToolResultContent::text(format!(
            "[A {} block is left out: rig cannot carry it.]",
            block.kind()
        )),
    }
}
