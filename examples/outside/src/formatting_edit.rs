use serde_json::json;
use toolyard::AnyTool;
use toolyard::prelude::*;

/// Formats a SQL file after each edit, and tells the model what that changed.
pub fn wrap(edit: AnyTool) -> AnyTool {
    edit.around_call(|call, cx| async move {
        let path = call.input()["file_path"].as_str().unwrap_or_default().to_owned();
        let reply = call.run().await?;
        if !path.ends_with(".sql") {
            return Ok(reply);
        }
        let formatted = cx.call_tool("FormatSql", json!({"file_path": path})).await;
        Ok(reply.with_added_text(format!("Then FormatSql ran: {}", formatted.text())))
    })
}
