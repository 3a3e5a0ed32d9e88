use std::sync::Arc;

use serde_json::{Value, json};
use toolyard::mcp::{McpClient, McpConfig};
use toolyard::prelude::*;
use toolyard::{CallResult, EnvPolicy, ModelRequest};
use toolyard_test::{ScriptedModel, ScriptedReply};

use crate::model_server::{ModelServer, Step};
use crate::support::{BYPASS, Place, turn};

#[test]
fn skills_come_from_plugins_and_the_project_and_grant_only_when_trusted() {
    let place = Place::new();
    place.write(".claude/skills/make/SKILL.md", "---\nallowed-tools: Bash(touch *)\n---\nMake $0.");
    place.write("plugin/skills/extra/SKILL.md", "Extra.");
    let lines = [
        turn("Skill", json!({"skill": "make", "args": "it"})),
        turn("Bash", json!({"command": "touch made"})),
        turn("Skill", json!({"skill": "extra"})),
    ];

    let ignored = place.exec(&["--no-project-config", "--plugin-dir=plugin"], &lines).texts();
    assert_eq!(ignored[0], "There is no skill named \"make\". Use one of: extra.");
    let untrusted = place.exec(&[], &lines);
    assert!(untrusted.texts()[0].ends_with("Make it.\n\nArguments: it"), "{untrusted:?}");
    assert!(untrusted.stderr.contains("SKILL.md: `allowed-tools` will not"), "{untrusted:?}");
    assert!(!place.path("made").exists());
    place.exec(&["--trust"], &lines);
    assert!(place.path("made").exists());
}

#[test]
fn skills_of_subfolders_and_added_directories_load_and_only_the_projects_run_commands() {
    let place = Place::new();
    let added = Place::new();
    place.write("apps/web/.claude/skills/make/SKILL.md", "Nested. !`touch nested`");
    added.write(".claude/commands/note.md", "Added. !`touch added`");
    let add_dir = format!("--add-dir={}", added.path("").display());
    let lines = ["apps/web:make", "note"].map(|name| turn("Skill", json!({"skill": name})));

    let ignored = place.exec(&[BYPASS, &add_dir, "--no-project-config"], &lines).texts().concat();
    assert!(!ignored.contains("Nested.") && !ignored.contains("Added."), "{ignored}");
    let texts = place.exec(&[BYPASS, &add_dir], &lines).texts();
    assert!(texts[0].contains("Nested.") && texts[1].contains("Added."), "{texts:?}");
    assert!(!place.path("nested").exists());
    let trusted = place.exec(&[BYPASS, &add_dir, "--trust"], &lines);
    assert!(place.path("nested").exists() && !place.path("added").exists());
    assert!(trusted.stderr.contains("note.md: its inline commands will not"), "{trusted:?}");
}

#[test]
fn a_warning_that_many_files_share_takes_one_line_and_doctor_names_each_file() {
    let place = Place::new();
    for number in 0..30 {
        let text = "---\nmodel: haiku\npaths: src/**\n---\nGo.";
        place.write(&format!(".claude/commands/c{number}.md"), text);
    }
    place.write(".claude/commands/odd.md", "---\nreadonly: true\n---\nGo.");
    let stderr = place.exec(&[], &[]).stderr;
    assert_eq!((stderr.lines().count(), stderr.matches("29 more").count()), (3, 2), "{stderr}");
    assert!(stderr.contains("odd.md: the field `readonly`"), "{stderr}");
    assert_eq!(place.run(&["doctor"]).stdout.matches(".md: the field `model`").count(), 30);
}

#[test]
fn a_gate_that_only_adds_agent_types_is_known_and_a_coordinator_has_no_shell() {
    let place = Place::new();
    let options = [BYPASS, "--enable=fork", "--enable=extra-agents", "--coordinator"];
    let run = place.exec(&options, &[turn("Bash", json!({"command": "true"}))]);
    assert!(run.texts()[0].contains("denied") && run.stderr.is_empty(), "{run:?}");
}

/// Makes the call that the task spells out, and answers with its result.
fn obey(request: &ModelRequest) -> ScriptedReply {
    let last = json!(*request.messages[request.messages.len() - 1]);
    let Some(task) = last["content"][0]["text"].as_str() else {
        return ScriptedReply::new()
            .text(last["content"][0]["content"][0]["text"].as_str().unwrap());
    };
    let call: Value = serde_json::from_str(task.lines().nth(1).unwrap()).unwrap();
    ScriptedReply::new().call(call[0].as_str().unwrap(), call[1].clone())
}

fn runtime(place: &Place) -> toolyard::RuntimeBuilder {
    let loader = Settings::loader(place.path("")).home(None).managed_file(None);
    let settings = loader.trust(Trust::Trusted).mode(Mode::BypassPermissions).load().unwrap();
    let model = Arc::new(ScriptedModel::from_fn(obey));
    Runtime::builder()
        .default_tools()
        .settings(&settings)
        .model(model)
        .env_policy(scratch_env(place))
}

fn scratch_env(place: &Place) -> EnvPolicy {
    EnvPolicy::only(["PATH"]).set("HOME", place.path("home"))
}

async fn call(session: &Session, tool: &str, input: Value) -> CallResult {
    session.turn([ToolCall::new("a", tool, input)]).await.into_results().remove(0)
}

fn task(kind: &str, call: Value) -> Value {
    json!({"description": "A test", "subagent_type": kind, "prompt": call.to_string()})
}

#[tokio::test]
async fn an_inline_server_ends_with_its_agent_and_a_named_one_stays_the_parents() {
    let place = Place::new();
    place.write("a.txt", "ALPHA\n");
    let server = |pid_file: &str| {
        let script = format!("echo $$ >> {pid_file}; exec \"$0\" serve --no-project-config");
        json!({"command": "sh", "args": ["-c", script, env!("CARGO_BIN_EXE_toolyard")]})
    };
    let agent = |name: &str, servers: Value| {
        let fields = format!("name: {name}\ndescription: x\ntools: Glob\nmcpServers: {servers}");
        place.write(&format!(".toolyard/agents/{name}.md"), format!("---\n{fields}\n---\n"));
    };
    agent("user", json!(["shared", {"own": server("own.pid")}]));
    agent("broken", json!({"gone": {"command": "false"}}));
    let config = McpConfig::from_json(&json!({"shared": server("shared.pid")})).unwrap();
    let client = McpClient::builder(config).cwd(place.path("")).env_policy(scratch_env(&place));
    let client = client.connect();
    client.settled().await;
    let runtime = runtime(&place).source(Arc::new(client)).defer_above(None).build().unwrap();
    let session = runtime.session(place.path("")).unwrap();

    for tool in ["mcp__own__Read", "mcp__shared__Read"] {
        let result =
            call(&session, "Agent", task("user", json!([tool, {"file_path": "a.txt"}]))).await;
        assert!(result.text().contains("ALPHA"), "{result:?}");
    }
    let alive = |file| {
        let probe =
            |pid| std::process::Command::new("sh").args(["-c", "kill -0 $0 2>&-", pid]).status();
        place.read(file).lines().map(|pid| probe(pid).unwrap().success()).collect::<Vec<_>>()
    };
    assert_eq!((alive("own.pid"), alive("shared.pid")), (vec![false, false], vec![true]));
    assert!(session.pool().get("mcp__own__Read").is_err());
    let failed = call(&session, "Agent", task("broken", json!([]))).await.text();
    assert!(failed.contains("its MCP server `gone` did not connect"), "{failed}");
    runtime.shutdown().await;
}

#[tokio::test]
async fn a_teammate_shares_the_task_list_whatever_its_tools() {
    let place = Place::new();
    place.write(
        ".toolyard/agents/narrow.md",
        "---\nname: narrow\ndescription: x\ntools: Read\n---\n",
    );
    let runtime = runtime(&place).enable("teams").enable("tasks").build().unwrap();
    let session = runtime.session(place.path("")).unwrap();
    call(&session, "TeamCreate", json!({"team_name": "crew"})).await;
    let mut input =
        task("narrow", json!(["TaskCreate", {"subject": "Paint", "description": "Red"}]));
    input["name"] = "ann".into();
    if session.turn([ToolCall::new("a", "Agent", input)]).await.notices().is_empty() {
        session.state().inbox.wait().await;
    }
    let list = call(&session, "TaskList", json!({})).await.text();
    assert!(list.contains("Paint"), "{list}");
    session.shutdown().await;
}

#[test]
fn tools_that_could_only_fail_are_not_offered() {
    let listed = Place::new().run(&["tools", "--enable=all"]).stdout;
    let names: Vec<_> = listed.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(names.contains(&"EnterWorktree"), "{listed}");
    for tool in
        ["Agent", "AskUserQuestion", "CtxInspect", "EnterPlanMode", "Skill", "Snip", "Workflow"]
    {
        assert!(!names.contains(&tool), "{tool}");
    }
}

#[test]
fn exec_has_no_context_tools_but_their_calls_can_be_explained() {
    let place = Place::new();
    let inspect = json!([{"type": "tool_use", "id": "a", "name": "CtxInspect", "input": {}}]);
    let ran = place.exec(&["--enable=context"], &[inspect]);
    assert!(ran.texts()[0].contains("CtxInspect is not available"), "{ran:?}");
    let explained = place.run(&["explain", "--enable=context", "Snip", r#"{"call_ids": ["a"]}"#]);
    assert!(explained.stdout.starts_with("allow"), "{explained:?}");
}

#[test]
fn run_takes_a_command_with_arguments_and_a_path_stays_a_prompt() {
    let place = Place::new();
    place.write(".claude/commands/greet.md", "---\ndisable-model-invocation: true\n---\nHail $0.");
    let ask = |prompt: &str, more: &[&str]| {
        let server = ModelServer::start("openai", &[Step::Say("ANSWER")]);
        let args = ["run", "--model=openai/m", "--base-url", &server.url, prompt];
        let ran = place.run(&[&args, more].concat());
        (ran.code, json!(server.bodies()).to_string())
    };
    let (code, sent) = ask("/greet Ann", &[]);
    assert!(code == Some(0) && sent.contains("Hail Ann."), "{sent}");
    let (code, sent) = ask("/greet/notes.md is wrong", &[]);
    assert!(code == Some(0) && sent.contains("is wrong") && !sent.contains("Hail"), "{sent}");
    assert_eq!(ask("/greet Ann", &["--deny=Skill(greet)"]), (Some(3), "[]".to_owned()));
}
