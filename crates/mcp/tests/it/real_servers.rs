use std::fs;

use serde_json::{Value, json};
use toolyard_core::{CallResult, ToolCall, ToolSource};
use toolyard_dispatch::{EventKind, event_channel};
use toolyard_mcp::McpClient;

use crate::questions::{Person, filled};
use crate::support::*;

#[tokio::test]
#[ignore = "needs mcp-server-everything"]
async fn server_everything() {
    let entry =
        json!({"command": "mcp-server-everything", "args": ["stdio"], "env": {"NOTE": "GIVEN"}});
    let (client, session) = connected(&entry).await;
    assert!(session.pool().registry().rejected().is_empty());
    let run = async |tool: &str, input| {
        let result = call(&session, tool, input).await;
        assert!(!result.is_error(), "{result:?} {client:?}");
        result
    };

    assert_eq!(run("mcp__srv__echo", json!({"message": "hi"})).await.text(), "Echo: hi");
    assert!(run("mcp__srv__get-sum", json!({"a": "2", "b": 3})).await.text().contains('5'));
    assert!(run("mcp__srv__get-env", json!({})).await.text().contains("GIVEN"));
    let image = run("mcp__srv__get-tiny-image", json!({})).await;
    assert!(image.content.iter().any(|block| block.kind() == "image"));
    let weather = run("mcp__srv__get-structured-content", json!({"location": "Chicago"})).await;
    assert!(weather.data["temperature"].is_number() && weather.content.len() == 1, "{weather:?}");
    let links = run("mcp__srv__get-resource-links", json!({"count": 2})).await;
    assert_eq!(links.text().matches("[Resource link: demo://").count(), 2);

    let uri = run("ListMcpResourcesTool", json!({})).await.data[0]["uri"].clone();
    let read = run("ReadMcpResourceTool", json!({"server": "srv", "uri": uri})).await;
    assert_eq!(read.data["contents"][0]["uri"], uri);

    let (sink, mut events) = event_channel();
    let long = ToolCall::new(
        "a",
        "mcp__srv__trigger-long-running-operation",
        json!({"duration": 1, "steps": 4}),
    );
    assert!(!session.turn([long]).events(sink).await.results()[0].is_error());
    let first = std::iter::from_fn(|| events.try_recv()).find_map(|event| match event.kind {
        EventKind::Progress(progress) => progress.done.zip(progress.total),
        _ => None,
    });
    assert_eq!(first, Some((1.0, 4.0)));
    client.shutdown().await;
}

#[tokio::test]
#[ignore = "needs mcp-server-filesystem"]
async fn server_filesystem() {
    let (folder, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let file = folder.path().canonicalize().unwrap().join("a.txt");
    let entry = json!({"command": "mcp-server-filesystem", "args": [file.parent()]});
    let (client, session) = connected(&entry).await;
    assert!(session.pool().registry().rejected().is_empty());

    call(&session, "mcp__srv__write_file", json!({"path": file, "content": "ALPHA\n"})).await;
    let edits = r#"[{"oldText": "ALPHA", "newText": "BETA"}]"#;
    call(&session, "mcp__srv__edit_file", json!({"path": file, "edits": edits})).await;
    assert_eq!(fs::read_to_string(&file).unwrap(), "BETA\n", "{client:?}");
    assert_eq!(
        call(&session, "mcp__srv__read_text_file", json!({"path": file})).await.text(),
        "BETA\n"
    );

    let refused = call(&session, "mcp__srv__list_directory", json!({"path": outside.path()})).await;
    assert!(refused.is_error() && refused.text().contains("outside allowed"), "{refused:?}");
    client.shutdown().await;
}

/// Calls a tool, and gives its one question this answer. Returns the question too.
async fn call_answering(
    entry: Value,
    tool: &str,
    input: Value,
    values: Value,
) -> (Value, CallResult, McpClient) {
    let (mut person, dialog) = Person::new();
    let client = client(json!({"srv": entry})).elicitor(dialog).connect_timeout(PATIENCE).connect();
    // A server may add the tools that ask only when it has heard that it may.
    eventually(|| client.tools().iter().any(|it| it.name() == tool)).await;
    let session = session(unrestricted(), &client);
    let answering = async {
        let (question, reply) = person.next().await;
        reply.send(filled(&values)).unwrap();
        json!(question)
    };
    let (result, question) = tokio::join!(call(&session, tool, input), answering);
    (question, result, client)
}

#[tokio::test]
#[ignore = "needs mcp-server-everything"]
async fn server_everything_asks_and_has_prompts() {
    let entry = json!({"command": "mcp-server-everything", "args": ["stdio"]});
    let tool = "mcp__srv__trigger-elicitation-request";
    let (question, result, client) =
        call_answering(entry.clone(), tool, json!({}), json!({"name": "Ann"})).await;
    assert_eq!(question["schema"]["required"], json!(["name"]));
    assert_eq!((&question["fields"][0], &question["fields"][1]), (&json!("name"), &json!("check")));
    assert!(result.text().contains("Name: Ann"), "{result:?}");

    let session = session(unrestricted(), &client);
    let message = client.run_prompt("/mcp__srv__args-prompt Lima", session.state()).await;
    assert!(json!(message.unwrap()).to_string().contains("weather in Lima"));
    assert!(session.system_prompt().contains("\n> # Everything Server"));

    for (error_path, said) in [(false, "completed"), (true, "Call again")] {
        let input = json!({"url": "https://example.com/page", "errorPath": error_path});
        let tool = "mcp__srv__trigger-url-elicitation";
        let (question, result, _) = call_answering(entry.clone(), tool, input, json!({})).await;
        assert_eq!(question["mode"], "url");
        assert!(result.text().contains(said), "{result:?}");
    }
}

#[tokio::test]
#[ignore = "needs mcp-python"]
async fn a_python_server_asks_in_the_newer_protocol() {
    let source = r#"
from typing import Annotated
from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel

class Address(BaseModel):
    street: str
    floor: int = 3
    note: str | None = None

def address():
    return Elicit("Where to?", Address)

server = MCPServer("shop")

@server.tool()
def order(to: Annotated[Address, Resolve(address)]) -> str:
    return f"Sent to {to.street}, floor {to.floor}."

server.run()
"#;
    let entry = json!({"command": "mcp-python", "args": ["-c", source]});
    let (question, result, client) =
        call_answering(entry, "mcp__srv__order", json!({}), json!({"street": "Elm"})).await;
    assert!(client.status()[0].state.to_string().contains("2026-07-28"), "{client:?}");
    assert_eq!(question["fields"], json!(["street", "floor", "note"]));
    assert_eq!(
        (&question["message"], result.text()),
        (&json!("Where to?"), "Sent to Elm, floor 3.".into())
    );
}
