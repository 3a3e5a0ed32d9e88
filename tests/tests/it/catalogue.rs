//! Every registered tool, through the same checks.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use toolyard::prelude::*;
use toolyard::registry::Entry;
use toolyard::tools::planning::{Asker, QuestionRequest, Questions};
use toolyard::tools::web::{Searxng, WebSearch};
use toolyard::{CallResult, EventKind, FailureKind, Verdict, event_channel};
use toolyard_test::{RecordingPrompter, ScriptedModel, ScriptedReply, ToolBench};

/// With these, each of the tools below would wait a long time.
const WAITING_TOOLS: &str = "Agent AskUserQuestion Bash LSP PowerShell PushNotification RemoteTrigger \
    Sleep SubscribePR TerminalCapture WebFetch WebSearch Workflow";

const GIT_TOOLS: [&str; 3] = ["EnterWorktree", "ExitWorktree", "SuggestBackgroundPR"];

struct Absent;

#[async_trait]
impl Asker for Absent {
    async fn ask(&self, _: QuestionRequest) -> Result<Vec<Vec<String>>, BoxError> {
        std::future::pending().await
    }
}

/// A session with every gate open and everything that a tool might need.
struct Everything {
    bench: ToolBench,
    url: String,
    /// Takes connections and never answers.
    _server: TcpListener,
    _project: tempfile::TempDir,
}

impl Everything {
    fn new() -> Self {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", server.local_addr().unwrap());
        let project = tempfile::tempdir().unwrap();
        let settings = json!({
            "triggers": {
                "remote": {"x": {"url": url, "description": "x"}},
                "webhook": {"url": url},
                "outbox": "outbox",
                "github": {"url": url},
            },
            "config": {"settings": {"x": {"description": "x", "default": "x"}}},
            "lsp": {"x": {"command": "sleep", "args": ["100"], "extensions": [".x"]}},
        });
        let workflow = "version: 1\ndescription: x\nsteps: [{tool: Sleep, input: {seconds: 600}}]";
        for (path, text) in [
            ("settings.json", settings.to_string().as_str()),
            ("skills/x/SKILL.md", "---\ndescription: x\n---\nx"),
            ("workflows/x.yaml", workflow),
        ] {
            let path = project.path().join(".toolyard").join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let loader = Settings::loader(project.path()).home(None).managed_file(None);
        let settings = loader.trust(Trust::Trusted).load().unwrap();
        let model = Arc::new(ScriptedModel::from_fn(|_| ScriptedReply::new().stall()));
        let bench = ToolBench::builder()
            .tool(toolyard_test::overflow_test())
            .tool(toolyard_test::testing_permission())
            .tool(WebSearch::new().backend(Searxng::new(&url).unwrap()))
            .runtime(|r| r.default_tools().settings(&settings).enable("all").model(model))
            .runtime(|r| r.defer_above(None).allow("WebFetch(domain:127.0.0.1)"))
            .session(|s| s.prompter(RecordingPrompter::always(Answer::allow())))
            .session(|s| s.extension(Questions::new(Absent)));
        let bench = bench.build().unwrap();
        // Snip is offered only to a session that has an agent.
        drop(toolyard::agent::Agent::new(bench.session().clone()).unwrap());
        Self { bench, url, _server: server, _project: project }
    }

    fn tools(&self) -> Vec<Entry> {
        let tools = self.bench.session().pool().tools();
        assert!(tools.len() > 40, "{tools:?}");
        tools
    }

    /// Gives a tool the repository, terminal or file that it works on.
    async fn set_the_scene(&self, tool: &str) {
        let git = "git init -q && git -c user.name=T -c user.email=t@example.invalid commit --allow-empty -qm x";
        let git = ("Bash", json!({"command": git}));
        let steps = match tool {
            "EnterWorktree" | "SuggestBackgroundPR" => vec![git],
            "ExitWorktree" => vec![git, ("EnterWorktree", json!({}))],
            "LSP" => vec![("Write", json!({"file_path": "a.x", "content": "x"}))],
            "TerminalCapture" => vec![("Terminal", json!({"action": "start", "name": "x"}))],
            _ => vec![],
        };
        for (tool, input) in steps {
            let result = self.bench.call(tool, input).await;
            assert!(!result.is_error(), "{result:?}");
        }
    }

    /// An input that gets as far as the tool's `call`.
    fn input(&self, tool: &Entry) -> Value {
        let option = |label| json!({"label": label, "description": "x"});
        let question = json!({"question": "x?", "header": "x", "options": [option("a"), option("b")], "multiSelect": false});
        let special = match tool.name() {
            "Agent" => json!({"run_in_background": false}),
            "ApplyPatch" => json!({"patch": "*** Begin Patch\n*** Add File: x\n*** End Patch"}),
            "AskUserQuestion" => json!({"questions": [question]}),
            "Bash" | "Monitor" | "PowerShell" => json!({"command": "sleep 100"}),
            "CronCreate" => json!({"cron": "0 0 * * *"}),
            "Edit" => json!({"new_string": "y"}),
            "LSP" => json!({"operation": "documentSymbol", "filePath": "a.x"}),
            "NotebookEdit" => {
                json!({"notebook_path": "a.ipynb", "cell_id": "x", "new_source": "x"})
            }
            "RemoteTrigger" => json!({"action": "fire", "name": "x"}),
            "Sleep" => json!({"seconds": 600}),
            "SubscribePR" => json!({"repository": "x/x"}),
            "Terminal" | "WebBrowser" => json!({"action": "close"}),
            "TerminalCapture" => json!({"wait_for": "never", "timeout": 600_000}),
            "WebFetch" => json!({"url": self.url}),
            _ => json!({}),
        };
        let mut input = smallest(&tool.tool().input_schema());
        input.as_object_mut().unwrap().extend(special.as_object().unwrap().clone());
        if tool.name() == "ExitPlanMode" {
            self.bench.session().set_mode(Mode::Plan).unwrap();
        }
        input
    }

    /// Makes the call, cancels it as soon as the tool has begun, and says whether it did begin.
    async fn call(&self, tool: &Entry, input: Value) -> (CallResult, bool) {
        let (session, (sink, mut events)) = (self.bench.session(), event_channel());
        let turn = session.turn([self.bench.tool_call(tool.name(), input)]).events(sink).stream();
        let mut started = false;
        while let Some(event) = events.recv().await {
            match event.kind {
                EventKind::Started { .. } => started |= session.cancel_call(&event.call_id),
                EventKind::Finished(_) => break,
                _ => {}
            }
        }
        (turn.finish().await.into_results().remove(0), started)
    }
}

/// The smallest value that fits a schema.
fn smallest(schema: &Value) -> Value {
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        Some("object") => {
            required.map(|name| (name, smallest(&schema["properties"][name]))).collect()
        }
        Some("array") => json!([smallest(&schema["items"])]),
        Some("integer" | "number") => json!(1),
        Some("boolean") => json!(false),
        _ => json!("x"),
    }
}

/// Each way of spoiling a good input that the schema rules out.
fn spoilt(good: &Value, schema: &Value) -> Vec<Value> {
    let with = |name: &str, value: Value| {
        let mut input = good.clone();
        input[name] = value;
        input
    };
    let text = good.to_string();
    let mut bad =
        vec![with("no_such_field", json!(1)), json!([good]), text[..text.len() - 1].into()];
    for name in schema["required"].as_array().into_iter().flatten() {
        let mut input = good.clone();
        input.as_object_mut().unwrap().remove(name.as_str().unwrap());
        bad.push(input);
    }
    for (name, field) in schema["properties"].as_object().unwrap() {
        match field["type"].as_str() {
            Some("string") => bad.push(with(name, json!({"not": "text"}))),
            Some(_) => bad.push(with(name, json!("nonsense"))),
            None => {}
        }
        bad.extend(field["enum"].as_array().map(|_| with(name, json!("nonsense"))));
        bad.extend(field["minimum"].as_f64().map(|least| with(name, json!(least - 1.0))));
        bad.extend(field["maximum"].as_f64().map(|most| with(name, json!(most * 2.0 + 1.0))));
    }
    bad
}

fn kind(result: &CallResult) -> Option<FailureKind> {
    result.failure.as_ref().map(|failure| failure.kind)
}

#[tokio::test]
async fn every_schema_is_valid_in_every_dialect() {
    for tool in Everything::new().tools() {
        for (dialect, pointer) in [
            (Dialect::Anthropic, "/input_schema"),
            (Dialect::OpenAi, "/function/parameters"),
            (Dialect::OpenAiStrict, "/function/parameters"),
            (Dialect::Gemini, "/parameters"),
        ] {
            let definition = tool.definition(dialect);
            let found = definition.pointer(pointer).or(definition.get("parametersJsonSchema"));
            let Some(schema) = found else {
                // Gemini refuses an object with no properties.
                assert_eq!(
                    (dialect, &tool.tool().input_schema()["properties"]),
                    (Dialect::Gemini, &json!({}))
                );
                continue;
            };
            let has = |key| schema.get(key).is_some();
            assert!(jsonschema::meta::is_valid(schema), "{definition}");
            assert!(
                schema["type"] == "object" && !["oneOf", "anyOf", "allOf"].into_iter().any(has),
                "{definition}"
            );
            let names = || schema["properties"].as_object().unwrap().keys();
            if definition["function"]["strict"] == true {
                let required = schema["required"].as_array().map_or(0, Vec::len);
                assert_eq!(
                    (required, &schema["additionalProperties"]),
                    (names().count(), &json!(false))
                );
            } else if definition.get("parameters").is_some() {
                assert!(
                    names()
                        .flat_map(|name| name.chars())
                        .all(|c| c.is_ascii_alphanumeric() || c == '_')
                );
            }
        }
        assert!(!tool.tool().description().is_empty(), "{}", tool.name());
    }
}

#[tokio::test]
async fn every_tool_refuses_bad_input() {
    let all = Everything::new();
    for tool in all.tools() {
        for input in spoilt(&all.input(&tool), &tool.tool().input_schema()) {
            let (result, started) = all.call(&tool, input.clone()).await;
            assert_eq!(
                (kind(&result), started),
                (Some(FailureKind::Invalid), false),
                "{} {input}",
                tool.name()
            );
        }
    }
}

#[tokio::test]
async fn every_tool_obeys_a_deny_rule() {
    let all = Everything::new();
    for tool in all.tools() {
        all.bench.session().add_rule(Verdict::Deny, tool.name()).unwrap();
        let (result, started) = all.call(&tool, all.input(&tool)).await;
        assert_eq!((kind(&result), started), (Some(FailureKind::Denied), false), "{result:?}");
        all.bench.session().remove_rule(Verdict::Deny, tool.name());
    }
}

#[tokio::test]
async fn every_tool_without_git_begins_and_honours_cancellation() {
    let tools = Everything::new().tools();
    begin_and_cancel(tools.iter().map(Entry::name).filter(|name| !GIT_TOOLS.contains(name))).await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn every_tool_with_git_begins_and_honours_cancellation() {
    begin_and_cancel(GIT_TOOLS).await;
}

async fn begin_and_cancel(names: impl IntoIterator<Item = &str>) {
    let mut faults = Vec::new();
    for name in names {
        let all = Everything::new();
        let tool = all.bench.session().pool().get(name).unwrap();
        all.set_the_scene(name).await;
        let call = tokio::time::timeout(Duration::from_secs(90), all.call(&tool, all.input(&tool)));
        let (result, started) = call.await.unwrap();
        let waits = WAITING_TOOLS.split(' ').any(|waiting| waiting == name);
        if !started || (waits && kind(&result) != Some(FailureKind::Cancelled)) {
            faults.push(format!("{name}: {}", result.text()));
        }
        all.bench.session().shutdown().await;
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[tokio::test]
#[ignore = "needs pwsh and chromium"]
async fn the_checks_reach_every_registered_tool() {
    let all = Everything::new();
    let absent = |name: &&str| all.bench.session().pool().get(name).is_err();
    let registered = all.bench.runtime().registry().catalogue().map(|(tool, _)| tool.name());
    assert_eq!(registered.filter(absent).collect::<Vec<_>>(), [""; 0]);
}

#[tokio::test]
async fn the_manual_lists_every_tool_with_its_gate_and_inputs() {
    let all = Everything::new();
    let catalogue = all.bench.runtime().registry().catalogue();
    let mut expected: Vec<_> = catalogue
        .filter(|(tool, _)| !matches!(tool.name(), "OverflowTest" | "TestingPermission"))
        .map(|(tool, gate)| {
            let schema = tool.input_schema();
            let is_required = |name: &str| {
                schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)))
            };
            let mut names: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
            names.sort_by_key(|name| (!is_required(name), *name));
            let inputs = names
                .iter()
                .map(|name| format!("`{name}{}`", if is_required(name) { "" } else { "?" }));
            let flags = gate.flags().into_iter().map(|flag| format!("`{flag}`"));
            let (flags, inputs) =
                (Vec::from_iter(flags).join(", "), Vec::from_iter(inputs).join(", "));
            format!("| `{}` | {flags} | {inputs} |", tool.name())
        })
        .collect();
    expected.sort();
    let table = include_str!("../../../docs/tools.md").split("\n## ").next().unwrap();
    let rows = table.lines().filter(|line| line.starts_with("| `"));
    let listed: Vec<String> = rows.map(|row| row.split_inclusive('|').take(4).collect()).collect();
    assert!(listed == expected, "the rows should begin:\n{}", expected.join("\n"));
}
