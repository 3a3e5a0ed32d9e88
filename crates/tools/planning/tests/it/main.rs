//! The planning tools through the real pipeline.
#![cfg(test)]

mod plan;
mod questions;
mod stored;
mod tasks;
mod todos;

use serde_json::Value;
use toolyard_core::{CallResult, ChildKind, FailureKind, ToolCall};
use toolyard_dispatch::Session;

async fn call(session: &Session, tool: &str, input: Value) -> CallResult {
    session.turn([ToolCall::new("call", tool, input)]).await.into_results().remove(0)
}

fn child(parent: &Session, name: &str) -> Session {
    parent.child(name, ChildKind::Plain).build().unwrap()
}

fn failure(result: &CallResult) -> Option<FailureKind> {
    result.failure.as_ref().map(|failure| failure.kind)
}

fn pool(session: &Session) -> Vec<String> {
    session.pool().tools().iter().map(|entry| entry.tool().name().to_owned()).collect()
}
