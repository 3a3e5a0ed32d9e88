//! Your own loop and your own tools, with only `toolyard-dispatch` (and `toolyard-core`, for the
//! types) between them.
//!
//! `cargo run -p toolyard-examples --example own_loop`

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_core::{BoxError, Dialect, build_tool};
use toolyard_dispatch::Runtime;

/// Count the words in a text.
#[derive(Deserialize, JsonSchema)]
struct Count {
    text: String,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let count = build_tool("WordCount", |input: Count, _cx| async move {
        Ok(input.text.split_whitespace().count())
    });
    let runtime = Runtime::builder().tool(count).allow("WordCount").build()?;
    let session = runtime.session(".")?;

    let dialect = Dialect::Anthropic;
    let mut messages = vec![json!({"role": "user", "content": "to be or not to be"})];
    loop {
        let reply = send(&json!({"tools": session.definitions(dialect), "messages": messages}));
        let calls = dialect.read_calls(&reply)?;
        messages.push(reply);
        if calls.is_empty() {
            break;
        }
        let outcome = session.turn(calls).await;
        messages.extend(outcome.to_json(dialect));
    }

    for message in &messages {
        println!("{message}");
    }
    session.shutdown().await;
    Ok(())
}

/// Stands in for your request to a model: it calls the first tool, and then reports its result.
fn send(request: &Value) -> Value {
    let messages = &request["messages"];
    // The third message, once there is one, holds the call's result.
    let result = &messages[2]["content"][0];
    let block = match result["content"][0]["text"].as_str() {
        Some(count) => json!({"type": "text", "text": format!("That is {count} words.")}),
        None => {
            let name = &request["tools"][0]["name"];
            let text = &messages[0]["content"];
            json!({"type": "tool_use", "id": "a", "name": name, "input": {"text": text}})
        }
    };
    json!({"role": "assistant", "content": [block]})
}
