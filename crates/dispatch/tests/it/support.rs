use std::sync::{Arc, Mutex};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_core::{
    Access, CallResult, Context, ContextChange, FailureKind, Mode, PathAccess, Prepared, Preview,
    Reply, Tool, ToolCall, ToolError, async_trait,
};
use toolyard_test::{ToolBench, ToolBenchBuilder};

/// What a call of [`Actor`] does.
#[derive(Deserialize, JsonSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Act {
    safe: bool,
    ms: u64,
    fail: bool,
    panic: bool,
    cascade: bool,
    asks: bool,
    say: Option<String>,
    cd: Option<String>,
    nest: Vec<Value>,
}

/// A tool that acts as told, and logs `+id` when it starts and `-id` when it ends or is dropped.
#[derive(Clone, Default)]
pub(crate) struct Actor(Arc<Mutex<Vec<String>>>);

impl Actor {
    pub(crate) fn log(&self) -> String {
        self.0.lock().unwrap().join(" ")
    }

    pub(crate) fn bench(&self) -> ToolBenchBuilder {
        ToolBench::builder().tool(self.clone()).tool(Put)
    }

    pub(crate) fn plain() -> (Self, ToolBench) {
        let actor = Self::default();
        let bench = actor.bench().mode(Mode::Default).build().unwrap();
        (actor, bench)
    }
}

struct Leaving(Actor, String);

impl Drop for Leaving {
    fn drop(&mut self) {
        self.0.0.lock().unwrap().push(format!("-{}", self.1));
    }
}

#[async_trait]
impl Tool for Actor {
    type Input = Act;
    type Output = String;

    fn name(&self) -> &str {
        "Act"
    }

    async fn prepare(&self, act: &Act, _: &Context) -> Result<Prepared, ToolError> {
        let mut prepared = if act.asks { Prepared::unknown() } else { Prepared::harmless() };
        (prepared.concurrency_safe, prepared.read_only) = (act.safe, act.safe);
        prepared.failure_cancels_siblings = act.cascade;
        Ok(prepared)
    }

    async fn call(&self, act: Act, cx: Context) -> Result<Reply<String>, ToolError> {
        self.0.lock().unwrap().push(format!("+{}", cx.call_id()));
        let _leaving = Leaving(self.clone(), cx.call_id().to_owned());
        let mut said = act.say.unwrap_or_else(|| cx.call_id().to_owned());
        cx.progress(said.clone());
        if act.ms > 0 {
            tokio::time::sleep(Duration::from_millis(act.ms)).await;
        }
        let nested = act.nest.into_iter().map(|input| cx.call_tool("Act", input));
        for result in futures_util::future::join_all(nested).await {
            said = format!("{said}({})", result.text());
        }
        assert!(!act.panic, "a private detail");
        if act.fail {
            return Err(ToolError::failed(format!("{said} failed")));
        }
        let mut reply = Reply::new(said);
        reply.changes.extend(act.cd.map(|path| ContextChange::WorkingDirectory(path.into())));
        Ok(reply)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PutInput {
    path: String,
    text: String,
}

/// A stranger's tool that writes a file, and knows nothing of permissions.
pub(crate) struct Put;

#[async_trait]
impl Tool for Put {
    type Input = PutInput;
    type Output = String;

    fn name(&self) -> &str {
        "Put"
    }

    fn normalize_input(&self, input: &mut Value, cx: &Context) {
        cx.make_absolute(input, "path");
    }

    async fn prepare(&self, input: &PutInput, cx: &Context) -> Result<Prepared, ToolError> {
        let old = std::fs::read_to_string(cx.absolute(&input.path)).ok();
        let preview = Preview::new(&input.path, old, Some(input.text.clone()));
        Ok(Prepared::new([Access::Write(PathAccess::file(&input.path))]).with_preview(preview))
    }

    async fn call(&self, input: PutInput, cx: Context) -> Result<Reply<String>, ToolError> {
        std::fs::write(cx.approved_path(&input.path)?, input.text)?;
        Ok(format!("wrote {}", input.path).into())
    }
}

pub(crate) fn act(id: &str, input: Value) -> ToolCall {
    ToolCall::new(id, "Act", input)
}

pub(crate) fn safe(id: &str, ms: u64) -> ToolCall {
    act(id, json!({"safe": true, "ms": ms}))
}

pub(crate) fn alone(id: &str, ms: u64) -> ToolCall {
    act(id, json!({"ms": ms}))
}

pub(crate) fn put(id: &str, path: &str) -> ToolCall {
    ToolCall::new(id, "Put", json!({"path": path, "text": "new\n"}))
}

/// Each result's failure kind, or `ok`.
pub(crate) fn kinds(results: &[CallResult]) -> String {
    let kind = |result: &CallResult| result.failure.as_ref().map(|failure| failure.kind);
    results
        .iter()
        .map(|each| kind(each).map_or("ok", FailureKind::as_str))
        .collect::<Vec<_>>()
        .join(" ")
}

pub(crate) async fn sleep(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}
