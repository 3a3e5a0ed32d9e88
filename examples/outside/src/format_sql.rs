use sqlformat::{FormatOptions, QueryParams};
use toolyard::prelude::*;
use toolyard::tools::fs::Edit;

/// Lay out a SQL file.
#[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
struct FormatSql {
    file_path: String,
}

/// `Edit(…)` rules bind it, the file keeps its encoding, and the change can be undone.
pub fn tool() -> impl Tool {
    build_tool("FormatSql", |_: FormatSql, cx| async move { Edit::apply(&cx).await })
        .prepare_with(|input, cx| async move { Edit::declare(&input.file_path, &cx, format).await })
        .stopping_when_cancelled()
}

fn format(sql: &str) -> Result<String, ToolError> {
    Ok(sqlformat::format(sql, &QueryParams::None, &FormatOptions::default()) + "\n")
}
