use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use toolyard_agent::estimate_block_tokens;
use toolyard_core::support::estimate_tokens;
use toolyard_core::{
    Block, Context, ModelRequest, NoInput, Prepared, Reply, Role, SessionState, Tool, ToolError,
    ToolHints, async_trait,
};
use toolyard_dispatch::ConversationAccess;

use super::{request, results};

const MAX_ROWS: usize = 20;

pub(crate) struct CtxInspect;

/// Every figure is an estimate in tokens.
#[derive(Default, Serialize)]
pub(crate) struct Breakdown {
    total: usize,
    capacity: Option<u64>,
    parts: BTreeMap<&'static str, usize>,
    tools: BTreeMap<String, ToolShare>,
    largest: Vec<Large>,
}

#[derive(Default, Serialize)]
struct ToolShare {
    definition: usize,
    calls: usize,
    results: usize,
}

#[derive(Serialize)]
struct Large {
    call_id: String,
    call: String,
    tokens: usize,
}

#[async_trait]
impl Tool for CtxInspect {
    type Input = NoInput;
    type Output = Breakdown;

    fn name(&self) -> &str {
        "CtxInspect"
    }

    fn leads_from_host(&self) -> bool {
        true
    }

    fn description(&self) -> String {
        include_str!("inspect.md").trim_end().to_owned()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        ConversationAccess::of(session) != Some(ConversationAccess::Never)
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads().closed_world()
    }

    fn is_concurrency_safe(&self, _: &NoInput) -> bool {
        true
    }

    async fn prepare(&self, _: &NoInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(&self, _: NoInput, cx: Context) -> Result<Reply<Breakdown>, ToolError> {
        let mut breakdown = cx.blocking(|cx| request(cx).map(Breakdown::of)).await?;
        breakdown.capacity = cx.session().model_info.context_tokens;
        let text = breakdown.to_string();
        Ok(Reply::new(breakdown).with_text(text))
    }
}

impl Breakdown {
    fn of(request: &ModelRequest) -> Self {
        let mut all = Self::default();
        all.add("system prompt", estimate_tokens(&request.system));
        // A deferred definition is sent, but is not in the context until it is loaded.
        for definition in request.tools.iter().filter(|it| it["defer_loading"] != true) {
            let name = definition.get("function").unwrap_or(definition)["name"].as_str();
            let size = all.add("tool definitions", estimate_tokens(&definition.to_string()));
            all.tool(name.unwrap_or("unnamed")).definition += size;
        }
        for message in &request.messages {
            let mut follows_results = false;
            for block in &message.content {
                follows_results |= matches!(block, Block::ToolResult(_));
                let size = all
                    .add(part(block, message.role, follows_results), estimate_block_tokens(block));
                if let Block::ToolUse(call) = block {
                    all.tool(&call.name).calls += size;
                }
            }
        }
        let mut results = results(request);
        for result in &results {
            all.tool(result.tool).results += result.tokens;
        }
        results.sort_by_key(|result| Reverse(result.tokens));
        all.largest.extend(results.into_iter().take(MAX_ROWS).map(|result| Large {
            call_id: result.call_id.to_owned(),
            call: format!("{} {}", result.tool, result.input),
            tokens: result.tokens,
        }));
        all
    }

    fn add(&mut self, part: &'static str, tokens: usize) -> usize {
        self.total += tokens;
        *self.parts.entry(part).or_default() += tokens;
        tokens
    }

    fn tool(&mut self, name: &str) -> &mut ToolShare {
        self.tools.entry(name.to_owned()).or_default()
    }
}

fn part(block: &Block, role: Role, follows_results: bool) -> &'static str {
    match block.kind() {
        "tool_use" => "tool calls",
        "tool_result" => "tool results",
        _ if block.is_thinking() => "thinking",
        _ if role == Role::Assistant => "your messages",
        _ if follows_results || block.is_notice() => "notices",
        _ => "user messages",
    }
}

impl std::fmt::Display for Breakdown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let capacity = self.capacity.map(|tokens| format!(" of {tokens}")).unwrap_or_default();
        writeln!(f, "About {}{capacity} tokens are in use.\n\nBy part:", self.total)?;
        let mut parts: Vec<_> = self.parts.iter().collect();
        parts.sort_by_key(|(_, tokens)| Reverse(**tokens));
        parts.iter().try_for_each(|(part, tokens)| writeln!(f, "- {part}: {tokens}"))?;
        writeln!(f, "\nBy tool (definition, calls, results):")?;
        let mut tools: Vec<_> = self.tools.iter().collect();
        tools.sort_by_key(|(_, share)| Reverse(share.definition + share.calls + share.results));
        for (name, ToolShare { definition, calls, results }) in tools.into_iter().take(MAX_ROWS) {
            writeln!(f, "- {name}: {definition}, {calls}, {results}")?;
        }
        write!(f, "\nThe largest results, by id:")?;
        self.largest
            .iter()
            .try_for_each(|it| write!(f, "\n- {}: {} ({})", it.call_id, it.tokens, it.call))
    }
}
