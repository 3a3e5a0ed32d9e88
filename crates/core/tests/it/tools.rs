use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolyard_core::{FailureKind, NoInput, Tool, ToolError, build_tool};

/// Find things.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "only its schema is used")]
struct Find {
    /// What to find.
    text: String,
    limit: Option<u32>,
    order: Option<Order>,
}

#[derive(Deserialize, JsonSchema)]
enum Order {
    Up,
    Down,
}

#[test]
fn a_schema_holds_only_what_a_model_needs() {
    let tool = build_tool("Find", |_: Find, _| async { Ok(()) });
    assert_eq!(tool.description(), "Find things.");
    let expected = json!({
        "type": "object",
        "additionalProperties": false,
        "required": ["text"],
        "properties": {
            "text": {"type": "string", "description": "What to find."},
            "limit": {"type": "integer", "minimum": 0},
            "order": {"type": "string", "enum": ["Up", "Down"]},
        },
    });
    assert_eq!(tool.input_schema(), expected);
}

#[test]
fn a_tool_that_says_nothing_claims_nothing() {
    let tool = build_tool("Quiet", |_: NoInput, _| async { Ok(()) });
    let input = NoInput::default();
    assert!(!tool.is_read_only(&input) && !tool.is_concurrency_safe(&input));
    let schema = json!({"type": "object", "additionalProperties": false, "properties": {}});
    assert_eq!((tool.description(), tool.input_schema()), (String::new(), schema));
}

#[test]
fn a_source_reaches_the_host_and_is_not_stored() {
    let failure = ToolError::failed("Try later.").with_source("db at 10.0.0.1").into_failure();
    assert_eq!(std::error::Error::source(&failure).unwrap().to_string(), "db at 10.0.0.1");
    assert_eq!(json!(failure), json!({"kind": "failed", "message": "Try later."}));
}

#[test]
fn a_passed_on_failure_keeps_its_kind() {
    let passed_on = ToolError::from(ToolError::denied("denied").into_failure());
    assert_eq!(passed_on.kind(), FailureKind::Denied);
}
