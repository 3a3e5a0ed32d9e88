use std::io::Cursor;

use rig_agent::test_utils::MockAddTool;
use rig_core::message::{ToolName, ToolResultContent};
use rig_core::tool::{DynamicTool, ToolExecutionError, ToolOutput};
use serde_json::{Value, json};
use toolyard_core::{Access, CallResult, FailureKind, FnTool, PathAccess, Tool, ToolCall};
use toolyard_dispatch::Runtime;
use toolyard_rig::{from_dynamic, from_rig};

async fn call(tool: FnTool<Value, Value>, input: Value) -> CallResult {
    let (folder, call) = (tempfile::tempdir().unwrap(), ToolCall::new("a", tool.name(), input));
    let runtime = Runtime::builder().tool(tool).allow("Edit(docs/**)").build().unwrap();
    runtime.session(folder.path()).unwrap().turn([call]).await.into_results().remove(0)
}

fn giving(result: Result<ToolOutput, ToolExecutionError>) -> FnTool<Value, Value> {
    let name = ToolName::new("give").unwrap();
    from_dynamic(DynamicTool::new(name, "Gives.", json!({"type": "object"}), move |_| {
        Box::pin(std::future::ready(result.clone()))
    }))
}

fn kind(result: CallResult) -> Option<FailureKind> {
    result.failure.map(|failure| failure.kind)
}

#[tokio::test]
async fn a_wrapped_tool_is_validated_and_asks_until_its_accesses_are_declared() {
    let add = || from_rig(MockAddTool);
    assert_eq!(kind(call(add(), json!({"x": 1, "y": 2})).await), Some(FailureKind::NeedsApproval));
    assert_eq!(
        kind(call(add().harmless(), json!({"x": [], "y": 2})).await),
        Some(FailureKind::Invalid)
    );
    let sum = call(add().harmless(), json!({"x": "1", "y": 2})).await;
    assert_eq!((sum.text(), sum.data), ("3".to_owned(), json!(3)));
}

#[tokio::test]
async fn declared_accesses_meet_path_rules() {
    let path = |input: &Value| vec![Access::Write(PathAccess::file(input["to"].as_str().unwrap()))];
    let write = || giving(Ok(ToolOutput::text("ok"))).accesses(path);
    assert_eq!(kind(call(write(), json!({"to": "docs/a"})).await), None);
    assert_eq!(kind(call(write(), json!({"to": "src/a"})).await), Some(FailureKind::NeedsApproval));
}

#[tokio::test]
async fn an_error_shows_the_model_only_what_rig_would() {
    let error = ToolExecutionError::timeout("PRIVATE").with_model_feedback("Try later.");
    let result = call(giving(Err(error)).harmless(), json!({})).await;
    assert_eq!((result.text(), kind(result)), ("Try later.".into(), Some(FailureKind::TimedOut)));
}

#[tokio::test]
async fn images_are_checked() {
    let mut png = Cursor::new(Vec::new());
    image::RgbImage::new(4, 4).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let images = [png.into_inner(), b"not an image".to_vec()];
    let output = ToolOutput::content(
        images.map(|bytes| ToolResultContent::image_raw(bytes, None, None)).into(),
    );
    let output = output.unwrap();
    let error = ToolExecutionError::timeout("Late.").with_model_output(output.clone());
    for (given, expected) in [(Ok(output), ["image", "text"]), (Err(error), ["text", "image"])] {
        let result = call(giving(given).harmless(), json!({})).await;
        let kinds: Vec<_> = result.content.iter().map(|block| block.kind()).collect();
        assert_eq!(kinds, expected);
    }
}
