//! A session with every tool, in a scratch folder, with stand-ins for all that is outside.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolyard::mcp::{McpClient, McpConfig};
use toolyard::prelude::*;
use toolyard::tools::planning::{Asker, QuestionRequest, Questions};
use toolyard::tools::web::{Searxng, WebSearch};
use toolyard::{AnyTool, Message, ModelRequest, Role, ToolResult};
use toolyard_agent::Agent;
use toolyard_test::{ScriptedModel, ScriptedReply};

use crate::samples::code;
use crate::scene::Scene;
use crate::stand_ins;

pub(crate) struct World {
    runtime: Runtime,
    session: Session,
    url: String,
    mcp: Option<McpClient>,
    _scratch: tempfile::TempDir,
}

/// What the model read.
#[derive(Default)]
pub(crate) struct Seen {
    pub(crate) failed: bool,
    pub(crate) text: String,
    pub(crate) took: Duration,
}

impl std::fmt::Display for Seen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (start, rest) = self.text.split_at(self.text.floor_char_boundary(300));
        let end = &rest[rest.floor_char_boundary(rest.len().saturating_sub(300))..];
        write!(f, "{}: {start} … {end}", if self.failed { "an error" } else { "a success" })
    }
}

struct Agreeable;

#[async_trait]
impl Prompter for Agreeable {
    async fn ask(&self, _: PermissionRequest) -> Result<Answer, BoxError> {
        Ok(Answer::allow())
    }
}

#[async_trait]
impl Asker for Agreeable {
    async fn ask(&self, request: QuestionRequest) -> Result<Vec<Vec<String>>, BoxError> {
        Ok(request.questions.iter().map(|it| vec![it.options[0].label.clone()]).collect())
    }
}

/// A sub-agent that is told to `wait` never answers, and one that is told `nest N` starts a chain of
/// N more. Any other repeats the last thing that it read.
fn sub_agent(request: &ModelRequest) -> ScriptedReply {
    let last = request.messages.last().and_then(|message| message.content.first());
    let text = match last {
        Some(Block::ToolResult(result)) => Block::join_text(&result.content),
        other => other.and_then(Block::as_text).unwrap_or_default().to_owned(),
    };
    match text.lines().find_map(|line| line.strip_prefix("nest ")?.parse::<usize>().ok()) {
        Some(depth @ 1..) => {
            let task = json!({"description": "x", "prompt": format!("nest {}", depth - 1)});
            ScriptedReply::new().call("Agent", task)
        }
        _ if text.lines().any(|line| line == "wait") => ScriptedReply::new().stall(),
        _ => ScriptedReply::new().text(text),
    }
}

impl World {
    /// Takes the scene's files, so that they are not in memory during the call.
    pub(crate) async fn new(tool: &str, scene: &mut Scene) -> Result<Self, BoxError> {
        let scratch = tempfile::tempdir()?;
        let [work, replies, state, outbox] =
            ["work", "replies", "state", "outbox"].map(|name| scratch.path().join(name));
        let (url, bench) = (stand_ins::http(replies.clone())?, std::env::current_exe()?);
        let settings = json!({
            "triggers": {
                "remote": {"x": {"url": format!("{url}/hook"), "description": "x"}},
                "webhook": {"url": url},
                "outbox": outbox,
                "github": {"url": url, "pollSeconds": 1},
            },
            "config": {"settings": {"x": {"description": "x", "default": "x"}}},
            "lsp": {"x": {"command": bench, "args": ["--lsp", replies], "extensions": [".x"]}},
        });
        let settings = (".toolyard/settings.json".to_owned(), settings.to_string().into_bytes());
        for (path, bytes) in [settings].into_iter().chain(scene.files.drain(..)) {
            let path = work.join(path);
            path.parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::write(path, bytes)?;
        }
        let loader = Settings::loader(&work).home(None).managed_file(None);
        let mut runtime = Runtime::builder()
            .tool(WebSearch::new().backend(Searxng::new(&url)?))
            .default_tools()
            .settings(&loader.trust(Trust::Trusted).load()?)
            .home(scratch.path())
            .enable("all")
            .defer_above((tool == "ToolSearch").then_some(0))
            .allow("WebFetch(domain:127.0.0.1)");
        // With no model, WebFetch gives the page itself.
        if tool != "WebFetch" {
            runtime =
                runtime.model(Arc::new(ScriptedModel::from_fn(sub_agent).without_recording()));
        }
        let mut mcp = None;
        if scene.has_mcp {
            let servers = json!({"x": {"command": bench, "args": ["--mcp", replies]}});
            let client = mcp.insert(McpClient::builder(McpConfig::from_json(&servers)?).connect());
            client.settled().await;
            runtime = runtime.source(Arc::new(client.clone()));
        }
        let runtime = runtime.build()?;
        let session = runtime
            .session_builder(work)
            .state_dir(state)
            .prompter(Agreeable)
            .extension(Questions::new(Agreeable))
            .build()?;
        Ok(Self { runtime, session, url, mcp, _scratch: scratch })
    }

    /// Those that are registered, and those that appear by themselves.
    pub(crate) async fn tools(&self) -> Result<Vec<AnyTool>, BoxError> {
        let mut scene = Scene::default().answer("resources/list", json!({"resources": []}));
        let other = Self::new("ToolSearch", &mut scene).await?;
        let mut tools = Vec::from_iter(self.runtime.registry().catalogue().map(|it| it.0.clone()));
        tools.extend(other.session.pool().tools().iter().map(|entry| entry.tool().clone()));
        tools.sort_by(|a, b| a.name().cmp(b.name()));
        tools.dedup_by(|a, b| a.name() == b.name());
        other.end().await;
        Ok(tools)
    }

    pub(crate) fn offers(&self, tool: &str) -> bool {
        self.session.pool().get(tool).is_ok()
    }

    pub(crate) async fn play(tool: &str, mut scene: Scene) -> Result<Seen, BoxError> {
        let world = Self::new(tool, &mut scene).await?;
        let seen = world.act(tool, scene).await;
        world.end().await;
        seen
    }

    async fn act(&self, tool: &str, scene: Scene) -> Result<Seen, BoxError> {
        for (tool, input) in scene.setup {
            let seen = self.call(tool, input).await;
            if seen.failed {
                return Err(format!("{tool}, in setting up, gave {seen}").into());
            }
        }
        if scene.history > 0 {
            return self.call_as_agent(tool, scene.input, scene.history).await;
        }
        let mut all = self.call(tool, scene.input).await;
        for (tool, input) in scene.sequel {
            let Seen { failed, text, took } = self.call(tool, input).await;
            all = Seen {
                failed: all.failed || failed,
                text: all.text + &text,
                took: all.took + took,
            };
        }
        Ok(all)
    }

    pub(crate) async fn call(&self, tool: &str, mut input: Value) -> Seen {
        if let Some(path) = input["url"].as_str().filter(|url| url.starts_with('/')) {
            input["url"] = format!("{}{path}", self.url).into();
        }
        if input["task_id"] == "" {
            input["task_id"] = self.session.state().jobs.list().last().map(|job| job.id()).into();
        }
        let (call, start) = (ToolCall::new("a", tool, input), Instant::now());
        let outcome = self.session.turn([call]).await;
        let (took, result) = (start.elapsed(), &outcome.results()[0]);
        Seen { failed: result.is_error(), text: result.text() + &outcome.notices().concat(), took }
    }

    async fn call_as_agent(
        &self,
        tool: &str,
        input: Value,
        calls: usize,
    ) -> Result<Seen, BoxError> {
        let exchange = |id: usize| {
            let call = ToolCall::new(id.to_string(), "Read", json!({"file_path": "a.x"}));
            let result = ToolResult::new(id.to_string(), vec![Block::text(code(50))], false);
            [(Role::Assistant, Block::ToolUse(call)), (Role::User, Block::ToolResult(result))]
                .map(|(role, block)| Message::new(role, vec![block]))
        };
        let history = [Message::user("x")].into_iter().chain((0..calls).flat_map(exchange));
        let script = [ScriptedReply::new().call(tool, input), ScriptedReply::new().text("x")];
        let model = Arc::new(ScriptedModel::new(script).without_recording());
        let mut agent = Agent::with_model(self.session.clone(), model).with_history(history);
        let start = Instant::now();
        let _ = agent.run("x").await;
        let took = start.elapsed();
        let seen =
            agent.history().iter().rev().find_map(|message| match message.content.first()? {
                Block::ToolResult(it) => {
                    Some(Seen { failed: it.is_error, text: Block::join_text(&it.content), took })
                }
                _ => None,
            });
        Ok(seen.ok_or("the agent has no result")?)
    }

    pub(crate) async fn end(self) {
        self.session.shutdown().await;
        if let Some(client) = self.mcp {
            toolyard::ToolSource::shutdown(&client).await;
        }
    }
}
