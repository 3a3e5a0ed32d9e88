//! `ToolSearch`, through which a model loads deferred tools.

mod rank;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolyard_core::support::clip_bytes;
use toolyard_core::{
    AnyTool, Block, Context, Dialect, FailureKind, Prepared, Reply, Tool, ToolError, ToolHints,
    async_trait,
};

use crate::pool::Installed;
use crate::{Entry, Pool};

pub(crate) const NAME: &str = "ToolSearch";
/// This many of the longest names still fit in one notice.
pub(crate) const NAMES_PER_NOTICE: usize = 250;
const DEFAULT_RESULTS: usize = 5;
const MAX_SELECTED: usize = 100;

/// The tool, with a description that lists the deferred tools.
pub(crate) fn tool(deferred: &[&str]) -> AnyTool {
    ToolSearch { listing: deferred.join(" ") }.into()
}

/// Tells the model of tools that were deferred after the description was sent.
pub(crate) fn notice(deferred: &[String]) -> String {
    format!("More tools can now be loaded with {NAME}: {}", deferred.join(" "))
}

struct ToolSearch {
    listing: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Input {
    /// Keywords, or `select:` followed by tool names with commas between them.
    #[schemars(length(max = 8000))]
    query: String,
    /// How many tools keywords may load. Default 5.
    #[schemars(range(min = 1, max = 25))]
    max_results: Option<usize>,
}

#[derive(Serialize)]
struct Output {
    loaded: Vec<String>,
}

#[async_trait]
impl Tool for ToolSearch {
    type Input = Input;
    type Output = Output;

    fn name(&self) -> &str {
        NAME
    }

    fn description(&self) -> String {
        format!("{}\n{}", include_str!("description.md").trim_end(), self.listing)
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads().closed_world()
    }

    async fn prepare(&self, _: &Input, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(&self, input: Input, cx: Context) -> Result<Reply<Output>, ToolError> {
        let installed = cx.session().extensions.get::<Installed>();
        let pool = installed.ok_or("This session has no tools to load.")?.0.clone();
        cx.blocking(move |_| {
            let query = input.query.trim();
            let (found, misses) = match query.split_once(':') {
                Some((form, names)) if form.eq_ignore_ascii_case("select") => select(&pool, names)?,
                _ => (search(&pool, query, input.max_results), outages(&pool, query)),
            };
            Ok(load(&pool, &found, misses))
        })
        .await
    }

    fn render_call(&self, input: &Input) -> Option<String> {
        Some(format!("{NAME}({})", clip_bytes(&input.query, 200)))
    }

    fn render_result(&self, output: &Output) -> Option<String> {
        Some(match output.loaded.as_slice() {
            [] => "No tool matches".into(),
            names => format!("Loaded {}", names.join(", ")),
        })
    }
}

/// The named tools, and why any of them cannot be had.
fn select(pool: &Pool, names: &str) -> Result<(Vec<Entry>, Vec<String>), ToolError> {
    let names: Vec<_> = names.split([',', ' ', '\n']).filter(|name| !name.is_empty()).collect();
    if !(1..=MAX_SELECTED).contains(&names.len()) {
        return Err(ToolError::invalid(format!(
            "Give 1 to {MAX_SELECTED} tool names after `select:`, with commas between them."
        )));
    }
    let (mut found, mut misses) = (Vec::<Entry>::new(), Vec::new());
    for name in names {
        match pool.get(name) {
            Ok(entry) if found.iter().any(|other| other.name() == entry.name()) => {}
            Ok(entry) => found.push(entry),
            Err(miss) => misses.push(miss.message().to_owned()),
        }
    }
    if found.is_empty() { Err(ToolError::invalid(misses.join("\n"))) } else { Ok((found, misses)) }
}

fn search(pool: &Pool, keywords: &str, limit: Option<usize>) -> Vec<Entry> {
    let tools = pool.state().searchable();
    rank::best_first(tools, keywords).take(limit.unwrap_or(DEFAULT_RESULTS)).collect()
}

/// Why the tools of a server that the keywords name cannot be found for now.
fn outages(pool: &Pool, keywords: &str) -> Vec<String> {
    let mut outages = Vec::new();
    for keyword in keywords.split([' ', ',', '+']).filter(|keyword| !keyword.is_empty()) {
        if let Some(why) = pool.explain_absence(keyword)
            && why.kind() != FailureKind::Denied
            && !outages.iter().any(|told| told == why.message())
        {
            outages.push(why.message().to_owned());
        }
    }
    outages
}

fn load(pool: &Pool, found: &[Entry], mut lines: Vec<String>) -> Reply<Output> {
    let mut references = Vec::new();
    for entry in found {
        if pool.state().load(entry.name()) {
            let reference = json!({"type": "tool_reference", "tool_name": entry.name()});
            references.push(Block::Other(reference));
        } else {
            // The definition is here too, for a host that sends its tool list only once.
            lines.push(format!("Ready to call: {}", entry.definition(Dialect::Anthropic)));
        }
    }
    if found.is_empty() {
        lines.push("No tool matches. Try other keywords, or `select:` with a listed name.".into());
    }
    let reply = Reply::new(Output { loaded: found.iter().map(|e| e.name().to_owned()).collect() });
    match (references.is_empty(), lines.join("\n")) {
        (true, text) => reply.with_text(text),
        (false, text) if text.is_empty() => reply.with_blocks(references),
        // References get a result to themselves.
        (false, text) => reply.with_blocks(references).with_follow_up(text),
    }
}
