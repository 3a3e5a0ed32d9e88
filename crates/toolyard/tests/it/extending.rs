//! The built-in tools, wrapped by a host or called by its tools.

use serde_json::{Value, json};
use toolyard::disk::Checkpoints;
use toolyard::prelude::*;
use toolyard::tools::shell::Bash;
use toolyard::{AnyTool, RuntimeBuilder};

use crate::support::{Machine, PROJECT};

/// A tool that makes the given calls one after another, and returns their texts.
fn batch() -> AnyTool {
    let tool = build_tool("Batch", |input: Value, cx| async move {
        let mut texts = Vec::new();
        for call in input["calls"].as_array().unwrap() {
            texts.push(cx.call_tool(call[0].as_str().unwrap(), call[1].clone()).await.text());
        }
        Ok(texts.join("\n"))
    });
    tool.with_schema(json!({"type": "object"})).harmless().into()
}

fn session(machine: &Machine, builder: RuntimeBuilder) -> Session {
    let settings = machine.load(Trust::Trusted);
    let builder = builder.default_tools().settings(&settings).mode(Mode::BypassPermissions);
    builder.build().unwrap().session(machine.path("project")).unwrap()
}

async fn call(session: &Session, id: &str, tool: &str, input: Value) -> CallResult {
    session.turn([ToolCall::new(id, tool, input)]).await.into_results().remove(0)
}

#[tokio::test]
async fn a_nested_read_gets_the_text_that_the_model_has_already_seen() {
    let machine = Machine::with("project/a.txt", "the text\n");
    let session = session(&machine, Runtime::builder().tool(batch()));
    let read = json!({"file_path": "a.txt"});
    call(&session, "first", "Read", read.clone()).await;

    let nested = call(&session, "nested", "Batch", json!({"calls": [["Read", read]]})).await;
    assert!(nested.text().contains("the text"), "{}", nested.text());
    assert_eq!(call(&session, "again", "Read", read).await.data["kind"], "unchanged");
}

#[tokio::test]
async fn the_mark_before_a_call_is_before_its_nested_calls_too() {
    let machine = Machine::new();
    let session = session(&machine, Runtime::builder().tool(batch()));
    let write = |name| json!({"file_path": name, "content": "x"});
    call(&session, "call-10", "Write", write("earlier")).await;
    let deeper = json!({"calls": [["Write", write("two")]]});
    let calls = json!([["Write", write("one")], ["Batch", deeper]]);
    call(&session, "call-1", "Batch", json!({"calls": calls})).await;

    let checkpoints = session.state().extensions.get::<Checkpoints>().unwrap();
    assert_eq!(checkpoints.mark_before("call"), None);
    assert_eq!(checkpoints.mark_before("call-1.2"), Some(2));
    let undone = checkpoints.undo_to(checkpoints.mark_before("call-1").unwrap());
    assert_eq!(undone.restored, ["project/two", "project/one"].map(|name| machine.path(name)));
    assert_eq!(machine.read("project/earlier"), "x");
}

#[tokio::test]
async fn a_renamed_bash_is_bound_by_the_settings_that_were_written_for_bash() {
    let guard = r#"grep '"tool_name":"Bash"' | grep -q guarded && exit 2; exit 0"#;
    let settings = json!({
        "permissions": {"deny": ["Bash(touch denied*)"]},
        "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": guard}]}]},
    });
    let machine = Machine::with(PROJECT, settings.to_string());
    let builder = Runtime::builder().wrap_tool("Bash", |bash| bash.renamed("shell"));
    let session = session(&machine, builder.without_tool("Glob"));

    let names: Vec<_> = session.pool().tools().iter().map(|it| it.name().to_owned()).collect();
    assert!(names.contains(&"shell".into()), "{names:?}");
    assert!(!names.contains(&"Bash".into()) && !names.contains(&"Glob".into()), "{names:?}");
    for (file, is_made) in [("free", true), ("denied", false), ("guarded", false)] {
        call(&session, file, "shell", json!({"command": format!("touch {file}")})).await;
        assert_eq!(machine.path("project").join(file).exists(), is_made, "{file}");
    }
}

#[tokio::test]
async fn a_wrapped_edit_keeps_its_text_for_a_ui_unless_the_result_is_replaced() {
    let machine = Machine::new();
    let builder = Runtime::builder().wrap_tool("Write", |write| {
        write.around_call(|call, _| async {
            let hides = call.input()["content"] == "private";
            let reply = call.run().await?;
            Ok(if hides { reply.with_text("Done.") } else { reply })
        })
    });
    let session = session(&machine, builder);
    for (content, is_rendered) in [("public", true), ("private", false)] {
        let input = json!({"file_path": content, "content": content});
        assert_eq!(call(&session, content, "Write", input).await.rendered.is_some(), is_rendered);
    }
}

#[tokio::test]
async fn a_read_whose_result_a_wrapper_withheld_is_shown_the_next_time() {
    let machine = Machine::with("project/a.txt", "the text\n");
    let builder = Runtime::builder().wrap_tool("Read", |read| {
        read.around_call(|call, cx| async move {
            let reply = call.run().await?;
            match cx.call_id() {
                "fails" => Err(ToolError::failed("Try again.")),
                "replaces" => Ok(reply.with_text("Nothing.")),
                _ => Ok(reply.with_added_text("Checked.")),
            }
        })
    });
    let session = session(&machine, builder);
    let read = async |id| call(&session, id, "Read", json!({"file_path": "a.txt"})).await;
    read("fails").await;
    read("replaces").await;
    let shown = read("adds").await.text();
    assert!(shown.contains("the text") && shown.ends_with("Checked."), "{shown}");
    assert_eq!(read("again").await.data["kind"], "unchanged");
}

#[tokio::test]
async fn a_declared_command_is_shown_to_the_person_and_to_hooks_for_bash() {
    let guard = json!({"type": "command", "command": r#"grep -q '"command":"touch guarded' && exit 2; exit 0"#});
    let settings = json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [guard]}]}});
    let machine = Machine::with(PROJECT, settings.to_string());
    let touch = build_tool("Touch", |_: Value, cx| async move { Bash::run(&cx).await })
        .with_schema(json!({"type": "object"}))
        .prepare_with(|input, cx| {
            Bash::new().declare(&format!("touch {} && true", input["file"].as_str().unwrap()), &cx)
        });
    let runtime = Runtime::builder().settings(&machine.load(Trust::Trusted)).tool(touch);
    let session = runtime.build().unwrap().session_builder(machine.path("project"));
    let session = session.defer_approvals().build().unwrap();

    let guarded = call(&session, "a", "Touch", json!({"file": "guarded"})).await;
    assert_eq!(guarded.failure.unwrap().kind, FailureKind::Denied);
    let outcome = session.turn([ToolCall::new("b", "Touch", json!({"file": "x"}))]).await;
    let request = outcome.suspension().unwrap().requests().next().unwrap();
    assert_eq!(request.rendered, r#"Touch({"file":"x"}), which runs: touch x && true"#);
}

#[cfg(feature = "subagents")]
#[tokio::test]
async fn a_workflow_cannot_quote_for_the_wrong_shell_by_using_a_new_name() {
    let workflow = "version: 1\ndescription: Say it.\narguments: {word: A word.}\nsteps:\n\
                    - {id: say, tool: ps, input: {command: 'echo {{args.word}}'}}\n";
    let machine = Machine::with("project/.toolyard/workflows/say.yaml", workflow);
    let powershell = build_tool("PowerShell", |_: Value, _| async { Ok("ran") });
    let powershell = powershell.with_schema(json!({"type": "object"})).renamed("ps");
    let session = session(&machine, Runtime::builder().enable("all").tool(powershell));
    let input = json!({"name": "say", "args": {"word": "it's"}});
    let text = call(&session, "a", "Workflow", input).await.text();
    assert!(text.contains("must call it PowerShell"), "{text}");
}

#[cfg(feature = "image")]
#[test]
fn the_image_checker_is_within_a_tool_authors_reach() {
    use toolyard::media::{Image, ImageLimits};
    assert!(Image::prepare(b"\x89PNG\r\n\x1a\n cut off", ImageLimits::default()).is_err());
}
