//! Schemas that would make a validator, or the writer of a definition, recurse or run without end.

use serde_json::Map;
use toolyard_core::{AnyTool, Dialect, ToolExt};

use super::*;

/// `count` definitions, of which each is `level` of a reference to the next.
fn chain(count: usize, level: fn(Value) -> Value, last: Value) -> Value {
    let reference = |number: usize| json!({"$ref": format!("#/$defs/{number}")});
    let mut definitions = Map::new();
    for number in 0..count {
        definitions.insert(number.to_string(), level(reference(number + 1)));
    }
    definitions.insert(count.to_string(), last);
    json!({"type": "object", "properties": {"text": reference(0)}, "$defs": definitions})
}

fn schemas() -> [Value; 4] {
    let described = json!({"type": "string", "description": "x".repeat(100_000)});
    let alike = ('\u{4e00}'..'\u{9e00}').map(|name| (name.to_string(), json!({"type": "string"})));
    [
        chain(20_000, |next| json!({"allOf": [next]}), json!({})),
        chain(60, |next| json!({"allOf": [next, next]}), json!({})),
        chain(10, |next| json!({"anyOf": [next, next]}), described),
        json!({"type": "object", "properties": Map::from_iter(alike)}),
    ]
}

#[tokio::test]
async fn no_schema_hangs_the_host_or_multiplies_in_its_memory() {
    for schema in schemas() {
        let echo = build_tool("Echo", |input: Value, _| async move { Ok(input["text"].clone()) });
        let echo = AnyTool::from(echo.with_schema(json!({"type": "object"})));
        let scene = Scene::with_worker(|it| it.tool(echo.clone())).await;
        let length = schema.to_string().len();
        lie(&scene, "/reply/news/0/tools", move |tools| {
            let tools = tools.as_array_mut().unwrap();
            tools.retain(|tool| tool["name"] == "Echo");
            tools[0]["input_schema"] = schema.clone();
        });
        let wrapping =
            Runtime::builder().tool(echo).wrap_tool("Echo", |tool| tool.change_input(|_, _| {}));
        for host in [Runtime::builder(), wrapping] {
            let session = scene.open(scene.builder(host).mode(Mode::BypassPermissions)).await;
            for dialect in [Dialect::Anthropic, Dialect::OpenAiStrict, Dialect::Gemini] {
                let definitions = json!(session.definitions(dialect)).to_string();
                assert!((length / 2..3 * length).contains(&definitions.len()), "{dialect:?}");
            }
            assert_has(ok(&session, tool_call("Echo", json!({"text": "SAID"}))).await, "SAID");
        }
    }
}
