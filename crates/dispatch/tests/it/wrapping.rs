//! Renamed and wrapped tools, and tools made from closures.

use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_core::{
    Access, Answer, AnyTool, ContextChange, Dialect, Failure, Mode, NamedAccess, NoInput,
    PathAccess, Prepared, Preview, Reply, ToolCall, ToolError, ToolExt, ToolSource, Verdict,
    build_tool,
};
use toolyard_dispatch::{Runtime, RuntimeBuilder};
use toolyard_hooks::{HookOptions, HookReply, Hooks, on_post_tool_use, on_pre_tool_use};
use toolyard_test::ToolBench;

use crate::support::{Actor, Put, kinds};

fn put_input(path: &str) -> Value {
    json!({"path": path, "text": "new\n"})
}

fn offered(builder: RuntimeBuilder) -> Vec<String> {
    let session = builder.build().unwrap().session(".").unwrap();
    session.pool().tools().iter().map(|entry| entry.name().to_owned()).collect()
}

#[tokio::test]
async fn a_renamed_tool_keeps_its_accesses_and_the_rules_for_each_of_its_names() {
    let save = Put.renamed("store").renamed("save").with_description("Save a file.");
    let bench = ToolBench::builder().tool(save).runtime(|r| r.deny("Edit(kept.txt)"));
    let bench = bench.mode(Mode::AcceptEdits).build().unwrap();
    let definitions = bench.session().definitions(Dialect::Anthropic);
    assert_eq!(definitions.len(), 1);
    assert_eq!(definitions[0]["name"], "save");
    assert_eq!(definitions[0]["description"], "Save a file.");

    assert_eq!(bench.call("save", put_input("a.txt")).await.text(), "wrote a.txt");
    assert_eq!(kinds(&[bench.call("save", put_input("kept.txt")).await]), "denied");
    for name in ["Put", "store", "save"] {
        bench.session().add_rule(Verdict::Deny, name).unwrap();
        assert_eq!(kinds(&[bench.call("save", put_input("b.txt")).await]), "denied", "{name}");
        bench.session().remove_rule(Verdict::Deny, name);
    }
    assert!(!bench.dir().join("kept.txt").exists() && !bench.dir().join("b.txt").exists());
}

#[tokio::test]
async fn rules_about_a_kind_that_is_named_after_the_tool_still_bind() {
    let agent = build_tool("Agent", |_: NoInput, _| async { Ok("ran") })
        .with_alias("Task")
        .accesses(|_| vec![Access::Named(NamedAccess::new("Agent", "Explore"))]);
    let bench = ToolBench::builder().tool(agent.renamed("delegate"));
    let bench = bench.runtime(|r| r.allow("Agent").deny("Task(Explore)")).build().unwrap();
    assert_eq!(kinds(&[bench.call("delegate", json!({})).await]), "denied");
}

#[tokio::test]
async fn hooks_match_either_name_and_are_told_the_original() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let mut hooks = Hooks::default();
    for matcher in ["Put", "save", "Other"] {
        let seen = seen.clone();
        let hook = on_pre_tool_use(move |call| {
            seen.lock().unwrap().push(format!("{matcher}:{}", call.tool.name()));
            async { Ok(HookReply::none()) }
        });
        hooks.add_with(hook, HookOptions::default().matcher(matcher).unwrap());
    }
    let bench = ToolBench::builder().tool(Put.renamed("save")).runtime(|r| r.hooks(&hooks));
    bench.build().unwrap().call("save", put_input("a.txt")).await;
    assert_eq!(*seen.lock().unwrap(), ["Put:Put", "save:Put"]);
}

fn into_folder(folder: &'static str) -> impl Fn(&mut Value, &toolyard_core::Context) {
    move |input, _| input["path"] = format!("{folder}{}", input["path"].as_str().unwrap()).into()
}

#[tokio::test]
async fn rules_judge_the_changed_input_and_the_outer_wrapper_changes_it_first() {
    let tool = Put.change_input(into_folder("inner-")).change_input(into_folder("outer-"));
    let bench = ToolBench::builder().tool(tool).runtime(|r| r.deny("Edit(inner-outer-b)"));
    let bench = bench.mode(Mode::AcceptEdits).build().unwrap();
    assert_eq!(bench.call("Put", put_input("a")).await.text(), "wrote inner-outer-a");
    assert_eq!(kinds(&[bench.call("Put", put_input("b")).await]), "denied");
    let explained = bench.session().explain("Put", put_input("b")).await.unwrap();
    assert_eq!(explained.decision.verdict, Verdict::Deny);
    // The closure would panic on this, so it must not get to see it.
    assert_eq!(kinds(&[bench.call("Put", json!({"text": ""})).await]), "invalid");
}

#[tokio::test]
async fn deny_and_ask_rules_also_judge_the_input_as_it_was_sent() {
    let bench = ToolBench::builder().tool(Put.change_input(into_folder("moved-")));
    let bench = bench.runtime(|r| r.deny("Edit(denied)").ask("Edit(asked)"));
    let bench = bench.mode(Mode::BypassPermissions).build().unwrap();
    for (path, kind, verdict) in [
        ("denied", "denied", Verdict::Deny),
        ("asked", "needs_approval", Verdict::Ask),
        ("free", "ok", Verdict::Allow),
    ] {
        assert_eq!(kinds(&[bench.call("Put", put_input(path)).await]), kind);
        let explained = bench.session().explain("Put", put_input(path)).await.unwrap();
        assert_eq!(explained.decision.verdict, verdict);
    }
}

#[tokio::test]
async fn a_wrapper_that_returns_a_plain_value_keeps_the_tools_changes_and_follow_ups() {
    let plan = build_tool("Plan", |_: NoInput, _| async {
        Ok(Reply::new("on").with_change(ContextChange::EnterPlanMode).with_follow_up("Plan now."))
    });
    let logged = plan.around_call(|call, _| async { Ok(call.run().await?.text() + " (logged)") });
    let bench = ToolBench::new(logged).unwrap();
    let outcome = bench.session().turn([bench.tool_call("Plan", json!({}))]).await;
    assert_eq!(outcome.results()[0].text(), "on (logged)");
    assert_eq!(outcome.notices(), ["Plan now."]);
    assert_eq!(bench.session().mode(), Mode::Plan);
}

#[tokio::test]
async fn an_input_is_changed_once_even_if_it_is_edited_or_approved_later() {
    let tool = Put.change_input(|input, _| {
        input["text"] = format!("{}footer", input["text"].as_str().unwrap()).into();
    });
    let bench = ToolBench::builder().tool(tool).session(|s| s.defer_approvals()).build().unwrap();
    for (path, edits) in [("a", false), ("b", true)] {
        let outcome = bench.session().turn([ToolCall::new("id", "Put", put_input(path))]).await;
        let suspension = outcome.suspension().unwrap();
        let request = suspension.requests().next().unwrap();
        assert!(request.diff.as_ref().unwrap().contains("+footer"));
        let mut answer = Answer::allow();
        if edits {
            answer = answer.with_input(request.input.clone());
        }
        let resumed = bench.session().resume(suspension.clone(), [("id".to_owned(), answer)]).await;
        assert_eq!(kinds(resumed.results()), "ok");
        assert_eq!(bench.read(path).unwrap(), "new\nfooter");
    }
}

#[tokio::test]
async fn a_change_that_spoils_the_input_is_not_blamed_on_the_model() {
    let bench = ToolBench::new(Put.change_input(|input, _| input["path"] = json!([]))).unwrap();
    let text = bench.call("Put", put_input("a")).await.text();
    assert!(text.contains("a fault in the program"), "{text}");
}

#[tokio::test]
async fn a_wrapper_runs_round_permitted_calls_only_and_can_refuse_or_change_the_result() {
    let log = Arc::new(Mutex::new(Vec::new()));
    let paths = log.clone();
    let tool = Put.around_call(move |call, _| {
        let path = call.input()["path"].as_str().unwrap().to_owned();
        paths.lock().unwrap().push(path.clone());
        async move {
            if path == "refused" {
                return Err(ToolError::invalid("Not that one."));
            }
            let reply = call.run().await?;
            let text = reply.text().to_uppercase();
            Ok(reply.with_text(text).with_follow_up("Checked."))
        }
    });
    let bench = ToolBench::builder().tool(tool).runtime(|r| r.deny("Edit(denied)"));
    let bench = bench.mode(Mode::AcceptEdits).build().unwrap();
    let calls = ["a", "denied", "refused"].map(|path| bench.tool_call("Put", put_input(path)));
    let outcome = bench.session().turn(calls).await;
    assert_eq!(kinds(outcome.results()), "ok denied invalid");
    assert_eq!(outcome.results()[0].text(), "WROTE A");
    assert_eq!(outcome.results()[0].data, "wrote a");
    assert_eq!(outcome.notices(), ["Checked."]);
    assert_eq!(*log.lock().unwrap(), ["a", "refused"]);
    assert!(!bench.dir().join("refused").exists());
}

#[tokio::test(start_paused = true)]
async fn a_wrapped_call_is_scheduled_as_the_tool_says_and_its_failure_can_be_recovered() {
    let actor = Actor::default();
    let tool = actor.clone().around_call(|call, _| async {
        Ok(call.run().await.unwrap_or_else(|error| Reply::new(json!(format!("({error})")))))
    });
    let bench = ToolBench::new(tool).unwrap();
    let calls = [("a", false), ("b", true)]
        .map(|(id, fail)| ToolCall::new(id, "Act", json!({"safe": true, "ms": 5, "fail": fail})));
    let outcome = bench.session().turn(calls).await;
    assert_eq!(outcome.results()[1].text(), "(b failed)");
    assert!(actor.log().starts_with("+a +b"), "{}", actor.log());
}

struct Fixed(Vec<AnyTool>);

impl ToolSource for Fixed {
    fn tools(&self) -> Vec<AnyTool> {
        self.0.clone()
    }

    fn revision(&self) -> u64 {
        0
    }
}

fn named(name: &str) -> AnyTool {
    build_tool(name, |_: NoInput, _| async { Ok("ran") }).into()
}

#[test]
fn the_builder_wraps_and_leaves_out_defaults_whatever_the_order_of_its_calls() {
    let builder = Runtime::builder()
        .wrap_tool("A", |tool| tool.renamed("first"))
        .add_defaults(|builder| builder.tools(["A", "B", "C"].map(named)))
        .without_tool("B")
        .tool(named("C").renamed("mine"));
    assert_eq!(offered(builder), ["first", "mine"]);
}

#[tokio::test]
async fn a_sources_tools_are_changed_too_and_its_servers_rules_still_bind() {
    let source = || Arc::new(Fixed(["mcp__db__query", "mcp__db__drop"].map(named).into()));
    let runtime = Runtime::builder()
        .wrap_tool("mcp__db__query", |tool| tool.renamed("sql"))
        .without_tool("mcp__db__drop")
        .ask("mcp__db")
        .mode(Mode::BypassPermissions)
        .build()
        .unwrap();
    let session = runtime.session_builder(".").source(source()).build().unwrap();
    let calls = ["sql", "mcp__db__drop"].map(|name| ToolCall::new(name, name, ""));
    assert_eq!(kinds(session.turn(calls).await.results()), "needs_approval invalid");

    let builder = Runtime::builder().source(source()).without_tool("mcp__db__drop");
    assert_eq!(offered(builder), ["mcp__db__query"]);
    assert_eq!(offered(Runtime::builder().source(source()).without_tool("mcp__db")), [""; 0]);

    let replacing = Runtime::builder()
        .tool(named("Find"))
        .source(source())
        .wrap_tool("mcp__db__query", |tool| tool.renamed("Find"))
        .without_tool("Find");
    assert_eq!(offered(replacing), ["Find", "mcp__db__drop"]);
}

#[test]
fn a_change_that_cannot_be_made_fails_the_build() {
    let two = || Runtime::builder().tools(["A", "B"].map(named));
    for (builder, expected) in [
        (two().without_tool("a"), "no tool named a"),
        (two().wrap_tool("Z", |tool| tool), "no tool named Z"),
        (two().wrap_tool("A", |_| named("A")), "must return the tool that it is given"),
        (two().wrap_tool("A", |tool| tool.renamed("B")), "already a tool named B"),
        (two().wrap_tool("A", |tool| tool.renamed("my tool")), "cannot name a tool"),
    ] {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    let with_source = two().source(Arc::new(Fixed(Vec::new()))).without_tool("Z");
    assert!(with_source.build().unwrap().warnings()[0].contains("no tool named Z"));
}

#[derive(Clone, Deserialize, JsonSchema)]
struct Pointer {
    pointer: String,
}

#[tokio::test]
async fn a_closure_tool_can_work_out_its_accesses_and_give_a_preview() {
    let clear = build_tool("Clear", |_: Pointer, cx| async move {
        Ok(std::fs::write(cx.approved_path(cx.payload::<String>()?)?, "")?)
    })
    .prepare_with(|input, cx| async move {
        let target = tokio::fs::read_to_string(cx.absolute(input.pointer)).await?;
        let preview = Preview::new(&target, Some("old\n".into()), Some(String::new()));
        let write = Access::Write(PathAccess::file(&target));
        Ok(Prepared::new([write]).with_preview(preview).with_payload(target))
    });
    let bench = ToolBench::builder().tool(clear).runtime(|r| r.deny("Edit(kept)"));
    let bench = bench.session(|s| s.defer_approvals()).build().unwrap();
    bench.write("to-kept", "kept").unwrap();
    bench.write("to-other", "other").unwrap();
    assert_eq!(kinds(&[bench.call("Clear", json!({"pointer": "to-kept"})).await]), "denied");

    let call = bench.tool_call("Clear", json!({"pointer": "to-other"}));
    let outcome = bench.session().turn([call]).await;
    let request = outcome.suspension().unwrap().requests().next().unwrap();
    assert!(request.diff.as_ref().unwrap().contains("-old"));
}

#[tokio::test(start_paused = true)]
async fn a_closure_tool_that_stops_by_itself_keeps_its_partial_output() {
    let slow = build_tool("Slow", |_: NoInput, cx| async move {
        cx.cancellation().cancelled().await;
        tokio::task::yield_now().await;
        Err::<(), _>(ToolError::failed("half done"))
    });
    let bench = ToolBench::new(slow.stopping_when_cancelled()).unwrap();
    let text = bench.call("Slow", json!({})).await.text();
    assert!(text.contains("timed out") && text.ends_with("half done"), "{text}");
}

#[tokio::test]
async fn post_hooks_see_the_stored_text_only_in_place_of_an_excerpt() {
    let stored = format!("start MIDDLE {}", "end ".repeat(60).trim_end());
    let ending = stored.replace("start MIDDLE", "…");
    let cut = toolyard_core::host::Excerpt::from("(cut)");
    let rendered = toolyard_core::host::Excerpt { render: str::to_uppercase, ..cut.clone() };
    let partial = toolyard_core::host::Excerpt { is_file_partial: true, ..cut.clone() };
    for (shown, marked, expected) in [
        ("note\n(cut)\nnote".to_owned(), Some(cut.clone()), format!("note\n{stored}\nnote")),
        ("(cut)".to_owned(), Some(rendered), stored.to_uppercase()),
        ("(cut)".to_owned(), Some(partial), format!("{stored}\n(cut)")),
        (format!("{ending}\nnote"), None, format!("{stored}\nnote")),
        ("Exported.".to_owned(), None, "Exported.".to_owned()),
    ] {
        let stored = stored.clone();
        let long = build_tool("Long", move |_: NoInput, cx| {
            let (path, _) = cx.create_result_file().unwrap();
            std::fs::write(&path, &stored).unwrap();
            if let Some(excerpt) = marked.clone() {
                cx.mark_excerpt(&path, excerpt);
            }
            std::future::ready(Ok(shown.clone()))
        });
        let echo = on_post_tool_use(|success| async move {
            Ok(HookReply::none().with_context(toolyard_core::Block::join_text(&success.blocks)))
        });
        let bench = ToolBench::builder().tool(long.harmless()).runtime(|r| r.hook(echo));
        let bench = bench.build().unwrap();
        let outcome = bench.session().turn([bench.tool_call("Long", json!({}))]).await;
        assert_eq!(outcome.notices(), [expected]);
        assert_eq!(outcome.results()[0].files.len(), 1);
    }
}

#[test]
fn a_host_can_pass_a_tools_error_on() {
    let session = Runtime::builder().build().unwrap().session(".").unwrap();
    let as_failure = || -> Result<_, Failure> { Ok(session.pool().get("Missing")?) };
    let boxed = || -> Result<_, Box<dyn std::error::Error>> { Ok(session.pool().get("Missing")?) };
    assert_eq!(boxed().unwrap_err().to_string(), as_failure().unwrap_err().message);
}
