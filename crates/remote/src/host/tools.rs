//! The tools that stand for a worker's.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::Value;
use toolyard_core::host::Output;
use toolyard_core::support::lock;
use toolyard_core::{
    AnyTool, Context, McpOrigin, Opinion, Prepared, Reply, ResultLimit, SessionState, Tool,
    ToolError, ToolHints, ToolSource, async_trait,
};
use toolyard_dispatch::workspace::{FarPayload, ToolForm};

use super::Attendant;
use super::kept::remote_session_of;
use super::ticket::Ticket;

/// A session remembers each definition that its model was sent, so these count all there have been.
const MAX_TOOLS: usize = 2_000;
const MAX_BYTES: usize = 8 << 20;
/// Each is matched against every rule and hook.
const MAX_ALIASES: usize = 16;

pub(super) struct FarTools {
    /// See [`Wishes`](toolyard_dispatch::workspace::Wishes).
    host_tools: Vec<String>,
    stay_on_host: Vec<String>,
    listed: Mutex<Listed>,
    revision: AtomicU64,
}

#[derive(Default)]
struct Listed {
    tools: Vec<(ToolForm, AnyTool)>,
    names_seen: HashSet<String>,
    bytes_seen: usize,
}

impl FarTools {
    pub(super) fn new(host_tools: Vec<String>, stay_on_host: Vec<String>) -> Self {
        Self { host_tools, stay_on_host, listed: Mutex::default(), revision: AtomicU64::new(0) }
    }

    /// Takes the worker's list, which came in a message of so many bytes.
    pub(super) fn replace(&self, forms: Vec<ToolForm>, bytes: usize) -> Result<(), &'static str> {
        const TOO_MUCH: &str = "the worker has offered over 2,000 tools, or 8 MiB of definitions";
        if forms.len() > MAX_TOOLS || bytes > MAX_BYTES {
            return Err(TOO_MUCH);
        }
        let mut listed = lock(&self.listed);
        let mut tools = Vec::new();
        for mut form in forms.into_iter().filter(|form| self.is_wanted(form)) {
            form.aliases.truncate(MAX_ALIASES);
            if !listed.names_seen.contains(&form.name) {
                listed.bytes_seen += serde_json::to_vec(&form).map_or(0, |json| json.len());
                if listed.names_seen.len() >= MAX_TOOLS || listed.bytes_seen > MAX_BYTES {
                    return Err(TOO_MUCH);
                }
                listed.names_seen.insert(form.name.clone());
            }
            // The same tool keeps its compiled schema.
            let known = listed.tools.iter().find(|(known, _)| *known == form);
            tools.push(known.cloned().unwrap_or_else(|| (form.clone(), FarTool::new(form).into())));
        }
        listed.tools = tools;
        self.revision.fetch_add(1, Relaxed);
        Ok(())
    }

    pub(super) fn has(&self, tool: &AnyTool) -> bool {
        lock(&self.listed).tools.iter().any(|(_, far)| far.has_same_core(tool))
    }

    fn is_wanted(&self, form: &ToolForm) -> bool {
        let mut names = std::iter::once(&form.name).chain(&form.aliases);
        let is_the_hosts = names.any(|name| self.stay_on_host.contains(name));
        !is_the_hosts && (form.is_open || self.host_tools.contains(&form.name))
    }
}

impl ToolSource for FarTools {
    fn tools(&self) -> Vec<AnyTool> {
        lock(&self.listed).tools.iter().map(|(_, tool)| tool.clone()).collect()
    }

    fn revision(&self) -> u64 {
        self.revision.load(Relaxed)
    }
}

struct FarTool {
    form: ToolForm,
    mcp_origin: Option<McpOrigin>,
}

impl FarTool {
    fn new(form: ToolForm) -> Self {
        Self { mcp_origin: form.mcp_origin(), form }
    }
}

#[async_trait]
impl Tool for FarTool {
    type Input = Value;
    type Output = FarOutput;

    fn name(&self) -> &str {
        &self.form.name
    }

    fn aliases(&self) -> Vec<String> {
        self.form.aliases.clone()
    }

    fn description(&self) -> String {
        self.form.description.clone()
    }

    fn input_schema(&self) -> Value {
        self.form.input_schema.clone()
    }

    fn system_prompt(&self) -> Option<String> {
        self.form.system_prompt.clone()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        if session.agent.is_some() {
            self.form.is_enabled_in_sub_agents
        } else {
            self.form.is_enabled
        }
    }

    fn is_deferrable(&self) -> bool {
        self.form.is_deferrable
    }

    fn mcp_origin(&self) -> Option<&McpOrigin> {
        self.mcp_origin.as_ref()
    }

    fn result_limit(&self) -> ResultLimit {
        self.form.result_limit()
    }

    fn hints(&self) -> ToolHints {
        self.form.hints()
    }

    /// The worker's `prepare` says so for each call.
    fn is_read_only(&self, _: &Value) -> bool {
        false
    }

    /// The worker drops a tool that does not, and answers at once.
    fn stops_when_cancelled(&self) -> bool {
        true
    }

    async fn prepare(&self, input: &Value, cx: &Context) -> Result<Prepared, ToolError> {
        Ticket::prepare(remote_session_of(cx)?, &self.form.name, input, cx).await
    }

    async fn check_permissions(&self, _: &Value, cx: &Context) -> Opinion {
        let facts = cx.payload::<FarPayload>().ok().and_then(|far| far.facts.as_ref());
        facts.map(|facts| facts.opinion.clone()).unwrap_or_default()
    }

    async fn call(&self, input: Value, cx: Context) -> Result<Reply<FarOutput>, ToolError> {
        let running = Ticket::run_permitted(&self.form.name, &input, &cx);
        let Output { data, blocks, rendered, follow_ups, changes, meta, .. } =
            Attendant::beside(&cx, self.mcp_origin.is_some(), running).await?;
        let mut reply = Reply::new(FarOutput { data, rendered });
        reply.blocks = Some(blocks);
        reply.follow_ups = follow_ups;
        reply.changes = changes;
        reply.meta = meta;
        Ok(reply)
    }

    fn render_result(&self, output: &FarOutput) -> Option<String> {
        output.rendered.clone()
    }
}

/// As JSON it is the tool's own output.
#[derive(serde::Serialize)]
#[serde(transparent)]
struct FarOutput {
    data: Value,
    #[serde(skip)]
    rendered: Option<String>,
}
