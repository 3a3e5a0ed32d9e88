//! rig's tools as toolyard's.

use std::sync::Arc;

use rig_core::completion::message::{DocumentSourceKind, ToolResultContent};
use rig_core::tool::{
    DynamicTool, ErasedTool, Tool, ToolContext, ToolErrorKind, ToolExecutionError, ToolOutput,
    tool_definition, tool_name,
};
use serde_json::Value;
use toolyard_core::{Block, BoxError, Context, FailureKind, FnTool, Reply, ToolError, build_tool};

/// Wraps a rig tool. It runs alone and needs approval until you say what it touches, with
/// [`accesses`](FnTool::accesses) and the methods beside it.
///
/// A rig tool knows nothing of the session, and opens a relative path in this process's directory.
/// If the two can differ, declare the path as [`std::path::absolute`] gives it.
pub fn from_rig<T: Tool + 'static>(tool: T) -> FnTool<Value, Value> {
    let definition = tool_definition(&tool);
    let tool = Arc::new(tool);
    let call = move |input: Value| -> rig_core::wasm_compat::WasmBoxedFuture<'static, _> {
        let tool = tool.clone();
        Box::pin(async move {
            tool.execute(input.to_string(), &mut ToolContext::new()).await.into_result()
        })
    };
    from_dynamic(DynamicTool::new(
        tool_name::<T>(),
        definition.description,
        definition.parameters,
        call,
    ))
}

/// As [`from_rig`], for a tool that is defined at run time.
pub fn from_dynamic(tool: DynamicTool) -> FnTool<Value, Value> {
    let definition = tool.definition();
    let tool = Arc::new(tool);
    let call = move |input: Value, cx: Context| {
        let tool = tool.clone();
        async move {
            let ended = tool.execute(input).await;
            cx.blocking(move |cx| match ended {
                Ok(output) => Ok(reply(&output, cx)),
                Err(error) => Err(failure(error, cx)),
            })
            .await
        }
    };
    build_tool(definition.name.to_string(), call)
        .with_description(definition.description)
        .with_schema(definition.parameters)
}

/// The model gets only what the rig tool meant it to see. The rest goes to the host.
fn failure(error: ToolExecutionError, cx: &Context) -> ToolError {
    let kind = match error.kind() {
        ToolErrorKind::InvalidArgs => FailureKind::Invalid,
        ToolErrorKind::PermissionDenied => FailureKind::Denied,
        ToolErrorKind::Timeout => FailureKind::TimedOut,
        ToolErrorKind::Cancelled => FailureKind::Cancelled,
        _ => FailureKind::Failed,
    };
    let blocks = blocks(error.model_output(), cx);
    ToolError::new(kind, Block::join_text(&blocks)).with_media(blocks).with_source(error)
}

fn reply(output: &ToolOutput, cx: &Context) -> Reply<Value> {
    let blocks = blocks(output, cx);
    let data = output.as_json().cloned().unwrap_or_else(|| Block::join_text(&blocks).into());
    Reply::new(data).with_blocks(blocks)
}

fn blocks(output: &ToolOutput, cx: &Context) -> Vec<Block> {
    let block = |content: &ToolResultContent| match content {
        ToolResultContent::Text(text) => Block::text(&text.text),
        ToolResultContent::Json { value } => {
            Block::text(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        }
        ToolResultContent::Image(_) if !cx.session().model_info.images => {
            Block::text("[The image is left out: this model takes no images]")
        }
        ToolResultContent::Image(picture) => image(&picture.data)
            .unwrap_or_else(|why| Block::text(format!("[The image is left out: {why}]"))),
    };
    output.as_content().iter().map(block).collect()
}

#[cfg(feature = "image")]
fn image(source: &DocumentSourceKind) -> Result<Block, BoxError> {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use toolyard_media::{Image, ImageLimits};

    let image = match source {
        DocumentSourceKind::Base64(data) => {
            Image::prepare(&BASE64_STANDARD.decode(data)?, ImageLimits::default())?
        }
        DocumentSourceKind::Raw(bytes) => Image::prepare(bytes, ImageLimits::default())?,
        DocumentSourceKind::Url(url) => return Err(format!("it is at {url}").into()),
        _ => return Err("it holds no data".into()),
    };
    Ok(Block::image(image.media_type(), BASE64_STANDARD.encode(image.data())))
}

#[cfg(not(feature = "image"))]
fn image(_: &DocumentSourceKind) -> Result<Block, BoxError> {
    Err("this program was built without the `image` feature".into())
}
