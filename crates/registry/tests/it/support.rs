use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolyard_core::host::{self, CallHost, Output};
use toolyard_core::*;
use toolyard_registry::{Entry, Gate, Pool, Registry};

/// A tool whose every property a test can choose.
pub(crate) struct Probe {
    pub(crate) name: String,
    pub(crate) aliases: Vec<String>,
    pub(crate) description: String,
    pub(crate) schema: Value,
    pub(crate) prompt: Option<String>,
    pub(crate) origin: Option<McpOrigin>,
    pub(crate) needs_a_person: bool,
}

pub(crate) fn tool(name: &str) -> Probe {
    Probe {
        name: name.into(),
        aliases: Vec::new(),
        description: String::new(),
        schema: json!({"type": "object"}),
        prompt: None,
        origin: None,
        needs_a_person: false,
    }
}

pub(crate) fn mcp(name: &str, description: &str) -> Probe {
    let origin = Some(McpOrigin::new("srv", name));
    Probe { origin, description: description.into(), ..tool(name) }
}

#[async_trait]
impl Tool for Probe {
    type Input = Value;
    type Output = Value;

    fn name(&self) -> &str {
        &self.name
    }
    fn aliases(&self) -> Vec<String> {
        self.aliases.clone()
    }
    fn description(&self) -> String {
        self.description.clone()
    }
    fn input_schema(&self) -> Value {
        self.schema.clone()
    }
    fn system_prompt(&self) -> Option<String> {
        self.prompt.clone()
    }
    fn mcp_origin(&self) -> Option<&McpOrigin> {
        self.origin.as_ref()
    }
    fn is_enabled(&self, session: &SessionState) -> bool {
        session.interactive || !self.needs_a_person
    }
    async fn call(&self, input: Value, _: Context) -> Result<Reply<Value>, ToolError> {
        Ok(input.into())
    }
}

pub(crate) fn entry(schema: Value) -> Entry {
    Entry::new(Probe { schema, ..tool("T") }.into()).unwrap()
}

#[derive(Default)]
pub(crate) struct Server {
    tools: Mutex<Vec<AnyTool>>,
    revision: AtomicU64,
    pub(crate) listings: AtomicU64,
    pub(crate) shutdowns: AtomicU64,
}

impl Server {
    pub(crate) fn offer(&self, tools: impl IntoIterator<Item = Probe>) {
        *self.tools.lock().unwrap() = tools.into_iter().map(Into::into).collect();
        self.revision.fetch_add(1, Relaxed);
    }
}

#[async_trait]
impl ToolSource for Server {
    fn tools(&self) -> Vec<AnyTool> {
        self.listings.fetch_add(1, Relaxed);
        self.tools.lock().unwrap().clone()
    }
    fn revision(&self) -> u64 {
        self.revision.load(Relaxed)
    }
    async fn shutdown(&self) {
        self.shutdowns.fetch_add(1, Relaxed);
    }
}

pub(crate) fn registry(
    built_in: impl IntoIterator<Item = Probe>,
    served: impl IntoIterator<Item = Probe>,
) -> (Registry, Arc<Server>) {
    let (mut registry, server) = (Registry::new(), Arc::new(Server::default()));
    built_in.into_iter().for_each(|tool| registry.add(tool, Gate::always()).unwrap());
    server.offer(served);
    registry.add_source(server.clone());
    (registry, server)
}

pub(crate) fn all(_: &AnyTool) -> bool {
    true
}

pub(crate) fn members(pool: &Pool) -> Vec<String> {
    pool.tools().iter().map(|entry| entry.name().to_owned()).collect()
}

pub(crate) fn sent(pool: &Pool) -> Vec<String> {
    let definitions = pool.definitions(Dialect::Anthropic);
    definitions.iter().map(|each| each["name"].as_str().unwrap().to_owned()).collect()
}

pub(crate) async fn tool_search(
    pool: &Pool,
    session: &Arc<SessionState>,
    query: &str,
) -> Result<Box<Output>, ToolError> {
    let entry = pool.find("ToolSearch")?;
    let call = entry.tool().parse(&entry.check_input(&json!({"query": query}))?)?;
    call.call(host::context(Arc::new(OnlySession(session.clone())), None)).await
}

/// A runtime that has nothing but a session, which is all that `ToolSearch` may use.
struct OnlySession(Arc<SessionState>);

#[async_trait]
impl CallHost for OnlySession {
    fn session(&self) -> &Arc<SessionState> {
        &self.0
    }
    fn call(&self) -> &ToolCall {
        unreachable!()
    }
    fn directories(&self) -> &Directories {
        unreachable!()
    }
    fn cancellation(&self) -> &Cancellation {
        unreachable!()
    }
    fn turn_values(&self) -> &TurnValues {
        unreachable!()
    }
    fn conversation(&self) -> Option<&Conversation> {
        None
    }
    fn policy(&self) -> Arc<dyn Policy> {
        unreachable!()
    }
    fn progress(&self, _: Progress) {}
    fn stored(&self, _: &Path) {}
    async fn call_tool(&self, _: ToolCall) -> CallResult {
        unreachable!()
    }
    async fn ask_permission(&self, _: &Prepared) -> Result<(), ToolError> {
        unreachable!()
    }
    async fn begin_prompt(&self) -> Box<dyn Send> {
        unreachable!()
    }
}
