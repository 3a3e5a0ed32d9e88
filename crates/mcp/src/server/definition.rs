//! A tool as `tools/list` describes it.

use rmcp::ErrorData;
use rmcp::model::Tool;
use serde_json::{Value, json};
use toolyard_core::AnyTool;

use super::typed;

const DRAFT: &str = "https://json-schema.org/draft/2020-12/schema";

/// Which of a tool's two schemas a client gets.
#[derive(Clone, Copy)]
pub(super) enum Schema {
    /// The one for models' APIs, whose root is a plain object. Older clients hand it on as it is.
    Flattened,
    /// The tool's own. From 2026-07-28 a client must accept any keyword.
    Whole,
}

/// `for_model` is the tool's definition in Anthropic's dialect.
pub(super) fn of(tool: &AnyTool, mut for_model: Value, wanted: Schema) -> Result<Tool, ErrorData> {
    let own = tool.input_schema();
    let mut schema = for_model["input_schema"].take();
    // A definition is in this draft, and drops the line that says so.
    if own["$schema"] == DRAFT {
        schema["$schema"] = DRAFT.into();
    }
    if let Schema::Whole = wanted
        && own["type"] == "object"
        && has_more_at_root(&own, &schema)
    {
        schema = own;
    }

    let hints = tool.hints();
    let mut annotations = json!({
        "readOnlyHint": hints.read_only,
        "destructiveHint": hints.destructive && !hints.read_only,
        "idempotentHint": hints.idempotent,
        "openWorldHint": hints.open_world,
    });
    if let Some(title) = &hints.title {
        annotations["title"] = title.as_str().into();
    }
    typed(json!({
        "name": tool.name(),
        "title": hints.title,
        "description": for_model["description"],
        "inputSchema": schema,
        "annotations": annotations,
    }))
}

fn has_more_at_root(own: &Value, flattened: &Value) -> bool {
    let mut keywords = own.as_object().into_iter().flat_map(|root| root.keys());
    keywords.any(|keyword| keyword != "$schema" && flattened.get(keyword).is_none())
}
