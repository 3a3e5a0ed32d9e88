//! Failures that have more to show than their message.

use serde_json::json;
use toolyard_core::{AnyTool, Block, Dialect, NoInput, ToolCall, ToolError, build_tool};
use toolyard_test::ToolBench;

const SECRET: &str = "a-secret-for-tests";

fn failing() -> AnyTool {
    let tool = build_tool("Click", |_: NoInput, _| async {
        let error = ToolError::failed(format!("No button for {SECRET}."))
            .with_media([Block::image("image/png", "AAAA"), Block::text("not media")])
            .with_data(json!({"user": SECRET, "tries": 3}));
        Err::<(), _>(error)
    });
    tool.harmless().into()
}

#[tokio::test]
async fn a_failure_keeps_its_image_and_its_masked_data() {
    let bench = ToolBench::builder().tool(failing()).runtime(|r| r.secret(SECRET));
    let result = bench.build().unwrap().call("Click", json!({})).await;
    let kinds: Vec<_> = result.content.iter().map(Block::kind).collect();
    assert_eq!((result.is_error(), kinds), (true, vec!["text", "image"]));
    assert_eq!(result.data["tries"], 3);
    assert!(!json!(result).to_string().contains(SECRET), "{result:?}");
}

#[tokio::test]
async fn each_api_gets_a_failures_image_where_it_takes_one() {
    let bench = ToolBench::new(failing()).unwrap();
    let calls = ["a", "b"].map(|id| ToolCall::new(id, "Click", json!({})));
    let outcome = bench.session().turn(calls).await;

    // Anthropic wants the results first, and only text in a failed one.
    let message = outcome.to_message();
    let kinds: Vec<_> = message.content.iter().map(Block::kind).collect();
    assert_eq!(kinds, ["tool_result", "tool_result", "text", "image", "text", "image"]);
    assert_eq!(outcome.to_json(Dialect::Anthropic), [json!(message)]);
    let first = &json!(message)["content"][0];
    assert_eq!((&first["is_error"], first["content"].as_array().unwrap().len()), (&json!(true), 1));

    for dialect in [Dialect::OpenAi, Dialect::OpenAiResponses, Dialect::Gemini] {
        let sent = json!(outcome.to_json(dialect)).to_string();
        assert_eq!(sent.matches("AAAA").count(), 2, "{dialect}: {sent}");
    }
}
