//! Tools in a worker, with the rules and the undo in this program.
//!
//! `cargo run -p toolyard-examples --example remote` uses a second copy of itself as the worker.
//! To use another machine, give a folder there and a command: `… -- /tmp ssh box toolyard worker`.

use std::env;
use std::ffi::OsString;

use serde_json::json;
use toolyard::prelude::*;
use toolyard::remote::{Endpoint, Workspace, default_worker};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let scratch = tempfile::tempdir()?;
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let (folder, command) = match arguments.as_slice() {
        [only] if only == "worker" => return Ok(default_worker().serve_stdio().await?),
        [folder, command @ ..] => (folder.into(), command.to_vec()),
        [] => (scratch.path().to_owned(), vec![env::current_exe()?.into(), "worker".into()]),
    };

    // The host needs no tools of its own.
    let runtime = Runtime::builder().mode(Mode::AcceptEdits).deny("Read(*.pem)").build()?;
    let workspace = Workspace::connect(Endpoint::command(command)).await?;
    let session = workspace.open(runtime.session_builder(folder)).await?;

    let before = session.mark().await;
    let calls = [
        ToolCall::new("1", "Write", json!({"file_path": "greeting.txt", "content": "Hello\n"})),
        ToolCall::new("2", "Bash", json!({"command": "cat greeting.txt"})),
        ToolCall::new("3", "Read", json!({"file_path": "server.pem"})),
    ];
    for result in session.turn(calls).await.results() {
        println!("{}: {}", result.tool, result.text());
    }
    for path in session.undo_to(before).await.restored {
        println!("Taken back: {}", path.display());
    }

    session.shutdown().await;
    workspace.shutdown().await;
    Ok(())
}
