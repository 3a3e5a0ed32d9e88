//! toolyard's tools in a rig agent. The model is scripted, so no key is needed; put any of rig's
//! models in its place.
//!
//! `cargo run -p toolyard-examples --features rig --example rig`

use rig_agent::AgentBuilder;
use rig_agent::test_utils::{MockCompletionModel, MockTurn};
use serde_json::json;
use toolyard::prelude::*;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let notes = folder.path().join("notes.txt");
    std::fs::write(&notes, "Buy mlik.\n")?;

    let runtime = Runtime::builder().default_tools().allow("Edit(notes.txt)").build()?;
    let session = runtime.session(folder.path())?;

    let fix = json!({"file_path": "notes.txt", "old_string": "mlik", "new_string": "milk"});
    let model = MockCompletionModel::from_turns([
        MockTurn::tool_call("1", "Read", json!({"file_path": "notes.txt"})),
        MockTurn::tool_call("2", "Edit", fix),
        MockTurn::text("Fixed."),
    ]);
    let agent = AgentBuilder::new(model)
        .preamble(session.system_prompt())
        .dynamic_tools(toolyard_rig::dynamic_tools(&session))
        .build();
    agent.prompt("Fix the typo in notes.txt.").max_turns(10).await?;

    print!("notes.txt now says: {}", std::fs::read_to_string(notes)?);
    session.shutdown().await;
    Ok(())
}
