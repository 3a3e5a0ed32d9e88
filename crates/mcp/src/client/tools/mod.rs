//! A server's tools, as members of a pool.

pub(super) mod content;
pub(super) mod instructions;
pub(super) mod name;
pub(super) mod resources;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde_json::{Value, json};
use toolyard_core::support::clip_bytes;
use toolyard_core::{
    AnyTool, Context, McpOrigin, Opinion, Reply, Tool, ToolError, ToolHints, async_trait,
};

use super::server::Server;

const MAX_DESCRIPTION_BYTES: usize = 2048;

/// A server's tools.
#[derive(Default)]
pub(super) struct Catalogue {
    /// By their own names, each with the definition that it was made from.
    tools: BTreeMap<String, (Arc<Value>, AnyTool)>,
    /// What each of them adds to the system prompt, which has it once.
    instructions: Option<Arc<str>>,
}

impl Catalogue {
    pub(super) fn tools(&self) -> Vec<AnyTool> {
        self.tools.values().map(|(_, tool)| tool.clone()).collect()
    }

    pub(super) fn definitions(&self) -> Vec<Value> {
        self.tools.values().map(|(definition, _)| Value::clone(definition)).collect()
    }

    pub(super) fn instructions_without_tools(&self) -> Option<Arc<str>> {
        self.instructions.clone().filter(|_| self.tools.is_empty())
    }

    /// Says whether anything has changed. A tool that has not stays the same value.
    pub(super) fn replace(
        &mut self,
        server: &Arc<Server>,
        listed: Vec<Value>,
        instructions: Option<Arc<str>>,
    ) -> bool {
        let mut earlier = std::mem::take(&mut self.tools);
        let has_same_instructions = self.instructions == instructions;
        self.instructions = instructions;
        let mut changed = false;
        for definition in listed {
            let Some(name) = definition["name"].as_str().map(str::to_owned) else {
                tracing::warn!("MCP server {:?} has a tool without a name", server.name);
                continue;
            };
            let member = match earlier.remove(&name) {
                Some(old) if has_same_instructions && *old.0 == definition => old,
                _ => {
                    changed = true;
                    let definition = Arc::new(definition);
                    let instructions = self.instructions.clone();
                    let tool = McpTool::new(server, &name, definition.clone(), instructions);
                    (definition, tool.into())
                }
            };
            self.tools.insert(name, member);
        }
        changed || !earlier.is_empty()
    }
}

/// It declares no accesses, whatever its server claims, so each call needs a rule or an approval.
struct McpTool {
    server: Weak<Server>,
    name: String,
    origin: McpOrigin,
    definition: Arc<Value>,
    timeout: Option<Duration>,
    always_load: bool,
    trusts_hints: bool,
    instructions: Option<Arc<str>>,
}

impl McpTool {
    fn new(
        server: &Arc<Server>,
        own_name: &str,
        definition: Arc<Value>,
        instructions: Option<Arc<str>>,
    ) -> Self {
        Self {
            server: Arc::downgrade(server),
            name: name::of(&server.name, own_name),
            origin: McpOrigin::new(&server.name, own_name),
            definition,
            timeout: server.entry.timeout,
            always_load: server.entry.always_load,
            trusts_hints: server.entry.trusts_hints,
            instructions,
        }
    }

    fn claims_to_only_read(&self) -> bool {
        self.definition["annotations"]["readOnlyHint"] == true
    }
}

#[async_trait]
impl Tool for McpTool {
    type Input = Value;
    type Output = Value;

    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> String {
        let text = ["description", "title"].iter().find_map(|key| self.definition[key].as_str());
        clip_bytes(text.unwrap_or_default(), MAX_DESCRIPTION_BYTES)
    }

    fn input_schema(&self) -> Value {
        match &self.definition["inputSchema"] {
            Value::Null => json!({"type": "object"}),
            schema => schema.clone(),
        }
    }

    fn system_prompt(&self) -> Option<String> {
        self.instructions.as_deref().map(str::to_owned)
    }

    fn is_deferrable(&self) -> bool {
        !self.always_load
    }

    fn mcp_origin(&self) -> Option<&McpOrigin> {
        Some(&self.origin)
    }

    fn timeout(&self, _: &Value) -> Option<Duration> {
        self.timeout
    }

    fn hints(&self) -> ToolHints {
        let mut hints = ToolHints::new();
        if !self.trusts_hints {
            return hints;
        }
        let claimed = &self.definition["annotations"];
        let title = self.definition["title"].as_str().or(claimed["title"].as_str());
        hints.title = title.map(|title| clip_bytes(title, MAX_DESCRIPTION_BYTES));
        hints.destructive = self.is_destructive(&Value::Null);
        hints.idempotent = claimed["idempotentHint"] == true;
        hints.open_world = claimed["openWorldHint"] != false;
        if self.claims_to_only_read() { hints.only_reads() } else { hints }
    }

    fn is_concurrency_safe(&self, _: &Value) -> bool {
        self.claims_to_only_read()
    }

    fn is_destructive(&self, _: &Value) -> bool {
        !self.claims_to_only_read() && self.definition["annotations"]["destructiveHint"] != false
    }

    async fn check_permissions(&self, _: &Value, _: &Context) -> Opinion {
        if self.definition["_meta"]["anthropic/requiresUserInteraction"] == true {
            return Opinion::ask_person("its server wants a person to approve each call");
        }
        Opinion::none()
    }

    async fn call(&self, input: Value, cx: Context) -> Result<Reply<Value>, ToolError> {
        let server = self.server.upgrade().ok_or_else(|| {
            format!("The MCP server {:?} has been shut down. Use another tool.", self.origin.server)
        })?;
        let params = json!({"name": self.origin.tool, "arguments": input});
        let result = server.request("tools/call", params, Some(&cx)).await?;
        cx.blocking(|cx| content::reply(result, cx)).await
    }
}
