//! Settings of sessions in a workspace, whose worker is in this process.

#[cfg(feature = "mcp")]
mod questions;
mod rules;
mod setup;

use serde_json::{Value, json};
use toolyard::prelude::*;
use toolyard::remote::{Endpoint, Worker, Workspace, default_worker};
use toolyard::{RuntimeBuilder, SettingsLoader, Verdict};

use crate::support::*;

async fn connect(worker: Worker) -> Workspace {
    let endpoint = Endpoint::dial(move || {
        let (near, far) = tokio::io::duplex(1 << 20);
        let (reader, writer) = tokio::io::split(far);
        let worker = worker.clone();
        tokio::spawn(async move { worker.serve(reader, writer).await });
        async move { Ok(tokio::io::split(near)) }
    });
    Workspace::connect(endpoint).await.unwrap()
}

fn loader(machine: &Machine, trust: Trust) -> SettingsLoader {
    let loader = Settings::loader_for_workspaces().trust(trust);
    loader.home(Some(&machine.path("home"))).managed_file(Some(&machine.path(MANAGED)))
}

fn host(loader: SettingsLoader) -> RuntimeBuilder {
    Runtime::builder().default_tools().settings(&loader.load().unwrap())
}

async fn open_on(machine: &Machine, host: RuntimeBuilder) -> Session {
    let session = host.build().unwrap().session_builder(machine.path("project"));
    connect(default_worker()).await.open(session).await.unwrap()
}

async fn open(machine: &Machine, trust: Trust) -> Session {
    open_on(machine, host(loader(machine, trust))).await
}

async fn call(session: &Session, tool: &str, input: Value) -> String {
    session.turn([ToolCall::new("a", tool, input)]).await.results()[0].text()
}

async fn verdict(session: &Session, tool: &str, input: Value) -> Verdict {
    session.explain(tool, input).await.unwrap().decision.verdict
}

async fn writing(session: &Session, file: &str) -> Verdict {
    verdict(session, "Write", json!({"file_path": file, "content": ""})).await
}

#[track_caller]
fn assert_warns(session: &Session, text: &str) {
    let warnings = session.warnings();
    assert!(warnings.iter().any(|warning| warning.contains(text)), "{warnings:#?}");
}
