//! The scenarios in which the suite plays a server, and `McpClient` runs in this process.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use toolyard_core::{BoxError, ToolSource, async_trait};
use toolyard_dispatch::Session;
use toolyard_mcp::{Elicitation, ElicitationAnswer, Elicitor, McpClient};

use super::suite;
use crate::support::*;

/// What the suite starts in place of a client. It hands the server's URL and the scenario's data to
/// the test, and ends when the test hangs up.
const STAND_IN: &str = r#"exec 3<>"/dev/tcp/127.0.0.1/$1"
printf '%s\n%s\n' "$2" "${MCP_CONFORMANCE_CONTEXT:-null}" >&3
exec cat <&3"#;

/// What a client is told about a run.
pub(super) struct Trial {
    pub(super) scenario: String,
    pub(super) url: String,
    /// The scenario's own data, such as a client's id or the calls to make. Mostly null.
    pub(super) context: Value,
}

/// Has `act` play the client in each scenario that `is_wanted` picks, and fails unless all pass.
pub(super) async fn play(is_wanted: impl Fn(&str) -> bool, act: impl AsyncFn(Trial)) {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("client.sh");
    std::fs::write(&script, STAND_IN).unwrap();
    let mut faults = String::new();
    for run in suite::runs("client", is_wanted).await {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let command = format!("bash '{}' {port}", script.display());
        let acting = async {
            let stand_in = tokio::time::timeout(PATIENCE, listener.accept()).await;
            let mut lines = BufReader::new(stand_in.unwrap().unwrap().0).lines();
            let url = lines.next_line().await.unwrap().unwrap();
            let context = serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap();
            println!("{} in {:?}", run.scenario, run.version);
            let trial = Trial { scenario: run.scenario.clone(), url, context };
            tokio::time::timeout(PATIENCE, act(trial)).await.unwrap();
        };
        let arguments = ["--command", &command];
        faults += &tokio::join!(run.faults(&arguments), acting).0;
    }
    assert!(faults.is_empty(), "{faults}");
}

/// Makes a call, and shows its result if the test fails. The suite is the judge of it.
pub(super) async fn try_call(session: &Session, tool: &str, input: Value) {
    println!("  {tool}: {}", call(session, tool, input).await.text());
}

/// A person who accepts each form without changing it.
struct Agreeable;

#[async_trait]
impl Elicitor for Agreeable {
    async fn ask(&self, _: Elicitation) -> Result<ElicitationAnswer, BoxError> {
        Ok(ElicitationAnswer::accept([]))
    }
}

async fn use_everything(client: &McpClient, session: &Session) {
    for prompt in client.prompts() {
        let line = format!("/{}", prompt.command);
        println!("  {line}: {:?}", client.run_prompt(&line, session.state()).await);
    }
    for tool in names(session) {
        if tool == "ListMcpResourcesTool" {
            let listed = call(session, &tool, json!({})).await;
            for resource in listed.data.as_array().into_iter().flatten() {
                let input = json!({"server": "srv", "uri": resource["uri"]});
                try_call(session, "ReadMcpResourceTool", input).await;
            }
        } else if tool.starts_with("mcp__") {
            try_call(session, &tool, json!({"region": "north"})).await;
        }
    }
}

async fn act(trial: Trial) {
    let client = client(json!({"srv": {"type": "http", "url": trial.url}}));
    let client = client.elicitor(Agreeable).connect_timeout(PATIENCE).connect();
    client.settled().await;
    println!("  {:?}", client.status());
    let session = session(unrestricted(), &client);
    match trial.scenario.as_str() {
        "tools_call" => try_call(&session, "mcp__srv__add_numbers", json!({"a": 2, "b": 3})).await,
        "http-custom-headers" => {
            for wanted in trial.context["toolCalls"].as_array().unwrap() {
                let tool = format!("mcp__srv__{}", wanted["name"].as_str().unwrap());
                try_call(&session, &tool, wanted["arguments"].clone()).await;
            }
        }
        "json-schema-2020-12-preservation" => {
            let entry = session.pool().get("mcp__srv__json_schema_2020_12_tool").unwrap();
            let input = json!({"schema": entry.tool().input_schema()});
            try_call(&session, "mcp__srv__json_schema_echo", input).await;
        }
        _ => use_everything(&client, &session).await,
    }
    client.shutdown().await;
}

#[tokio::test]
#[ignore = "needs mcp-conformance"]
async fn the_scenarios_without_sign_in_pass() {
    play(|scenario| !scenario.starts_with("auth/"), act).await;
}
