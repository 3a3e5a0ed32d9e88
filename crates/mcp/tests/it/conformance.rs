//! The official suite's server scenarios. The binary's tests run its client scenarios.

use std::path::Path;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use toolyard_core::{AnyTool, Block, Context, NoInput, Progress, Reply, ToolError, build_tool};
use toolyard_mcp::HttpOptions;

use crate::support::*;

const SCENARIOS: [&str; 13] = [
    "server-initialize",
    "ping",
    "tools-list",
    "tools-call-simple-text",
    "tools-call-image",
    "tools-call-audio",
    "tools-call-embedded-resource",
    "tools-call-mixed-content",
    "tools-call-error",
    "tools-call-with-progress",
    "json-schema-2020-12",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
];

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
            "$defs": {"address": {"type": "object", "properties": {"city": {"type": "string"}}}},
            "properties": {"address": {"$ref": "#/$defs/address"}},
            "additionalProperties": false,
        }));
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
async fn the_server_scenarios_pass() {
    let folder = tempfile::tempdir().unwrap();
    let ours = server(unrestricted().tools(tools()), Path::new("."));
    let url = with_token(&listening(&ours, HttpOptions::default()).await.0).await;
    let mut failed = Vec::new();
    for scenario in SCENARIOS {
        let mut suite = tokio::process::Command::new("mcp-conformance");
        suite.args(["server", "--url", &url, "--scenario", scenario]).current_dir(&folder);
        let output = suite.output().await.unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        if !output.status.success()
            || !report.contains(" 0 failed")
            || report.contains("Passed: 0/")
        {
            failed.push(format!("{report}{}", String::from_utf8_lossy(&output.stderr)));
        }
    }
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}
