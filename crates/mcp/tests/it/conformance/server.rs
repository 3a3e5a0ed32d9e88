//! The scenarios in which the suite plays a client of `McpServer`.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use toolyard_core::{AnyTool, Block, Context, NoInput, Progress, Reply, ToolError, build_tool};
use toolyard_mcp::HttpOptions;

use super::suite;
use crate::http::Growing;
use crate::support::*;

/// The tools that must ask for something. The one question that this server puts is for approval.
const ASKING: [&str; 4] = [
    "test_input_required_result_elicitation",
    "test_input_required_result_request_state",
    "test_input_required_result_tampered_state",
    "test_streaming_elicitation",
];

fn growing(source: &Arc<Growing>) -> AnyTool {
    let source = source.clone();
    let grow = move |_: NoInput, _| std::future::ready(Ok(source.0.fetch_add(1, SeqCst)));
    build_tool("test_trigger_tool_change", grow).with_description("For the suite.").into()
}

fn giving(name: &str, result: Result<Vec<Block>, ToolError>) -> AnyTool {
    let call = move |_: NoInput, _| {
        std::future::ready(result.clone().map(|blocks| Reply::new(()).with_blocks(blocks)))
    };
    build_tool(name, call).with_description("For the suite.").into()
}

/// The tools that the scenarios ask for.
fn tools() -> Vec<AnyTool> {
    let (text, image) = (Block::text("Some text."), Block::image("image/png", png(1, 1)));
    let progress = build_tool("test_tool_with_progress", |_: NoInput, cx: Context| async move {
        for done in [0.0, 50.0, 100.0] {
            let mut progress = Progress::default();
            (progress.done, progress.total) = (Some(done), Some(100.0));
            cx.progress(progress);
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        Ok("Done.")
    });
    let schema = build_tool("json_schema_2020_12_tool", |_: Value, _| async { Ok(()) })
        .with_schema(json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "object",
            "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
            "properties": {"address": {"$ref": "#/$defs/address"}, "by": {}, "phone": {}, "email": {}},
            "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
            "if": {"properties": {"by": {"const": "phone"}}, "required": ["by"]},
            "then": {"required": ["phone"]},
            "else": {"required": ["email"]},
            "additionalProperties": false,
        }));
    let region = json!({"type": "string", "x-mcp-header": "Region"});
    let header = build_tool("test_with_header", |_: Value, _| async { Ok("Done.") })
        .with_schema(json!({"type": "object", "properties": {"region": region}}));
    let audio = Block::Other(json!({"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="}));
    let resource =
        json!({"uri": "test://resource", "mimeType": "text/plain", "text": "A resource."});
    let resource = Block::Other(json!({"type": "resource", "resource": resource}));
    vec![
        giving(
            "test_multiple_content_types",
            Ok(vec![text.clone(), image.clone(), resource.clone()]),
        ),
        giving("test_audio_content", Ok(vec![audio])),
        giving("test_embedded_resource", Ok(vec![resource])),
        giving("test_simple_text", Ok(vec![text])),
        giving("test_image_content", Ok(vec![image])),
        giving("test_error_handling", Err("It failed.".into())),
        giving("test_reconnection", Ok(vec![Block::text("Done.")])),
        giving("test_logging_tool", Ok(vec![Block::text("Done.")])),
        header.with_description("For the suite.").into(),
        progress.with_description("For the suite.").into(),
        schema.with_description("For the suite.").into(),
    ]
}

/// The suite cannot send a token, so this adds one and passes all else on as it is.
async fn with_token(url: &str) -> String {
    let target = url.trim_start_matches("http://").trim_end_matches("/mcp").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let mut from = BufReader::new(listener.accept().await.unwrap().0);
            let mut to = TcpStream::connect(&target).await.unwrap();
            tokio::spawn(async move {
                let mut head = String::new();
                from.read_line(&mut head).await?;
                head += "Authorization: Bearer one\r\nConnection: close\r\n";
                to.write_all(head.as_bytes()).await?;
                tokio::io::copy_bidirectional(&mut from, &mut to).await
            });
        }
    });
    url
}

#[tokio::test]
#[ignore = "needs mcp-conformance"]
async fn the_scenarios_pass() {
    let mut faults = String::new();
    for run in suite::runs("server", |_| true).await {
        let source = Arc::new(Growing::default());
        let mut runtime = unrestricted().tools(tools()).tool(growing(&source)).source(source);
        for name in ASKING {
            runtime = runtime.tool(giving(name, Ok(vec![Block::text("Done.")]))).ask(name);
        }
        let ours = server(runtime, Path::new("."));
        let (url, serving) = listening(&ours, HttpOptions::default()).await;
        faults += &run.faults(&["--url", &with_token(&url).await]).await;
        serving.abort();
    }
    assert!(faults.is_empty(), "{faults}");
}
