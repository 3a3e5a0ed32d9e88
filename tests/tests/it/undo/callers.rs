//! Hooks, a host's tools, sub-agents and a rewind.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use toolyard::agent::{Agent, Rewind, Transcript};
use toolyard::mcp::{McpClient, McpConfig};
use toolyard::prelude::*;
use toolyard::undo::CommandUndo;
use toolyard_test::{RecordingPrompter, ScriptedModel, ScriptedReply};

use super::jobs::wait_for;
use super::{Project, bash, call, command_hook, edit, read, try_call};

#[tokio::test]
async fn a_formatters_change_is_part_of_the_edit_and_is_shown() {
    for runtime in [Runtime::builder(), Runtime::builder().undo_commands()] {
        let project = Project::with("printf 'x = 1\ny = 2\n' >a.py");
        let hooks = command_hook("PostToolUse", "Edit|Write", "sed -i 's/  */ /g' *.py");
        let session = project.builder(runtime).hooks(&hooks).build().unwrap();
        read(&session, "a.py").await;

        let first = edit(&session, "a.py", "x = 1", "x   =   3").await;
        assert!(first.text().contains("-x   =   3\n+x = 3"), "{}", first.text());
        assert!(!first.text().contains("read again"), "{}", first.text());
        let second = edit(&session, "a.py", "y = 2", "y = 4").await;
        assert!(!second.text().contains("hook"), "{}", second.text());
        call(&session, "Write", json!({"file_path": "new.py", "content": "z  = 1\n"})).await;
        let patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-y = 4\n+y  = 5\n*** End Patch";
        let patched = call(&session, "ApplyPatch", json!({"patch": patch})).await;
        assert!(patched.text().contains("+y = 5"), "{}", patched.text());

        assert!(session.undo_to(second.mark).await.refused.is_empty());
        assert_eq!(project.person("cat *.py"), "x = 3\ny = 2\n");
        assert!(session.undo_to(first.mark).await.refused.is_empty());
        assert_eq!(project.text("a.py"), "x = 1\ny = 2\n");
    }
}

#[tokio::test]
async fn whatever_a_hook_changes_belongs_to_its_call() {
    for event in ["PreToolUse", "PostToolUse"] {
        let project = Project::with("echo old | tee a b >/dev/null");
        let hooks = command_hook(event, "Read", "rm b");
        let session =
            project.builder(Runtime::builder().undo_commands()).hooks(&hooks).build().unwrap();
        let result = read(&session, "a").await;
        assert_eq!(project.changed(&result), ["b"]);
        session.undo_to(result.mark).await;
        assert_eq!(project.text("b"), "old\n");
    }
}

#[tokio::test]
async fn a_hosts_tool_is_undone_with_its_nested_calls() {
    let project = Project::with("echo old | tee a b >/dev/null");
    let tool = build_tool("Mixed", |_: NoInput, cx| async move {
        std::fs::write(cx.cwd().join("a"), "tool")?;
        cx.call_tool("Bash", json!({"command": "echo nested >>a; rm b"})).await;
        cx.call_tool("Write", json!({"file_path": "new/c", "content": "c"})).await;
        Ok(std::fs::write(cx.cwd().join("new/c"), "tool")?)
    });
    let session = project.builder(Runtime::builder().undo_commands().tool(tool)).build().unwrap();
    let before = project.picture();
    let result = call(&session, "Mixed", json!({})).await;
    assert_eq!(project.changed(&result), ["a", "b", "new/c"]);
    assert!(session.undo_to(result.mark).await.refused.is_empty());
    assert_eq!(project.picture(), before);
}

/// A sub-agent works through its prompt's name, turn after turn, with the ids that its twin uses.
fn worker() -> ScriptedModel {
    ScriptedModel::from_fn(|request| {
        let name = if request.messages[0].text().contains("left") { "left" } else { "right" };
        let reply = ScriptedReply::new();
        match request.messages.len() / 2 {
            turn @ 0..12 if turn % 2 == 0 => {
                let command = format!("echo {turn} >>{name}; sleep 0.01; echo {turn} >>both");
                reply.call("Bash", json!({"command": command}))
            }
            turn @ 0..12 => {
                reply.call("Write", json!({"file_path": format!("{name}{turn}"), "content": "x"}))
            }
            _ => reply.text("done"),
        }
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn sub_agents_side_by_side_are_undone_by_the_call_that_started_them() {
    let project = Project::with("echo old | tee left right both >/dev/null");
    let runtime = Runtime::builder().undo_commands().model(Arc::new(worker()));
    let session = project.builder(runtime).build().unwrap();
    bash(&session, "touch earlier").await;
    let before = project.picture();
    let agent =
        |name: &str| ToolCall::new(name, "Agent", json!({"description": "work", "prompt": name}));

    let outcome = session.turn([agent("left"), agent("right")]).await;

    let changed = project.changed(&outcome.results()[0]);
    assert!(
        changed.contains(&"left11".into()) && !changed.contains(&"right11".into()),
        "{changed:?}"
    );
    let undone = session.undo_to(session.mark_before("left").await.unwrap()).await;
    assert!(undone.refused.is_empty(), "{undone:?}");
    assert_eq!(project.picture(), before);
}

#[tokio::test]
async fn a_rewind_after_a_restart_takes_commands_back_but_not_its_own_transcript() {
    let project = Project::with("echo old >a");
    let file = project.work.join("talk.jsonl");
    let model = ScriptedModel::new([
        ScriptedReply::new().call("Bash", json!({"command": "rm a; LD_BIND_NOW=1 sleep 1.2"})),
        ScriptedReply::new().text("done"),
    ]);
    let model = Arc::new(model);
    let open = async || {
        let transcript = Transcript::open(&file).await.unwrap();
        let mut builder = project.builder(Runtime::builder().undo_commands().model(model.clone()));
        if let Some(snapshot) = transcript.snapshot() {
            builder = builder.restore(snapshot);
        }
        (transcript.attach(Agent::new(builder.build().unwrap()).unwrap()), transcript)
    };
    let (mut agent, transcript) = open().await;
    let _ = agent.run("Tidy up").await;
    transcript.save(&agent).await.unwrap();
    transcript.close().await.unwrap();

    let rewound = open().await.0.rewind(0, Rewind::Everything).await.unwrap();

    assert_eq!(rewound.restored, [project.work.join("a")]);
    let elsewhere =
        "What 1 call of Bash may have changed outside the working directories was not taken back.";
    assert_eq!(rewound.not_restored, [elsewhere]);
}

#[tokio::test]
async fn a_formatters_change_to_a_file_that_is_not_utf_8_is_named_and_not_garbled() {
    let project = Project::with(r"printf '# caf\xe9 cr\xe8me\nx = 1\n' >a.py");
    let before = project.picture();
    let hooks = command_hook("PostToolUse", "Edit", "LC_ALL=C sed -i 's/  */ /g' a.py; exit 1");
    let session = project.builder(Runtime::builder()).hooks(&hooks).build().unwrap();
    read(&session, "a.py").await;

    let result = edit(&session, "a.py", "x = 1", "x  =  2").await;

    assert!(result.text().ends_with("a.py. Read it to see how."), "{}", result.text());
    edit(&session, "a.py", "x = 2", "x = 3").await;
    assert!(session.undo_to(result.mark).await.refused.is_empty());
    assert_eq!(project.picture(), before);
}

#[tokio::test]
async fn a_formatters_change_is_undone_even_if_its_call_was_dropped() {
    let project = Project::new();
    let hooks = command_hook("PostToolUse", "Write", "echo formatted >a; touch started; sleep 60");
    let session = project.builder(Runtime::builder()).hooks(&hooks).build().unwrap();
    let write = ToolCall::new("call", "Write", json!({"file_path": "a", "content": "new"}));
    let running = tokio::spawn(session.turn([write]).into_future());
    wait_for(&project, "started").await;
    let written = session.mark().await;
    running.abort();
    let recorded = async {
        while session.mark().await == written {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), recorded).await.unwrap();

    assert!(session.undo_to(0).await.refused.is_empty());
    assert!(!project.has("a"));
}

#[tokio::test]
async fn hooks_for_an_approval_and_a_failure_are_covered_and_cost_other_calls_nothing() {
    for event in ["PermissionRequest", "PostToolUseFailure"] {
        let project = Project::with("echo old | tee a b >/dev/null");
        let hooks = command_hook(event, "*", "rm b");
        let builder = project.builder(Runtime::builder().undo_commands()).hooks(&hooks);
        let session = builder.mode(Mode::Default).build().unwrap();
        read(&session, "a").await;
        assert!(!project.outside.join("state/checkpoints").exists());

        let result = try_call(&session, "Bash", json!({"command": "./missing"})).await;

        assert_eq!(project.changed(&result), ["b"]);
        session.undo_to(result.mark).await;
        assert_eq!(project.text("b"), "old\n");
    }
}

#[tokio::test]
async fn what_a_stop_hook_changes_is_taken_back_with_the_models_work() {
    let project = Project::with("echo old | tee a b >/dev/null");
    let hooks = command_hook("Stop", "", "echo formatted | tee -a a b");
    let builder = project.builder(Runtime::builder().undo_commands()).hooks(&hooks);
    let session = builder.build().unwrap();
    read(&session, "a").await;
    let edited = edit(&session, "a", "old", "new").await;
    session.run_hooks(toolyard::Milestone::answer("Done.")).await;
    assert_eq!(project.text("a"), "new\nformatted\n");

    assert!(session.undo_to(edited.mark).await.refused.is_empty());
    assert_eq!(project.person("cat a b"), "old\nold\n");
}

#[tokio::test]
async fn a_turn_that_was_suspended_keeps_its_marks_and_changes() {
    let project = Project::with("echo old | tee a b c >/dev/null");
    let open = || {
        let builder = project.builder(Runtime::builder().undo_commands().ask("Bash(rm b)"));
        builder.prompter(RecordingPrompter::always(Answer::Defer))
    };
    let session = open().build().unwrap();
    bash(&session, "rm c").await;
    let remove = |name| ToolCall::new(name, "Bash", json!({"command": format!("rm {name}")}));
    let outcome = session.turn([remove("a"), remove("b")]).await;
    let saved = json!(outcome.suspension().unwrap());
    let session = open().restore(session.snapshot()).build().unwrap();
    project.person("touch mine");

    let suspension = serde_json::from_value(saved).unwrap();
    let results =
        session.resume(suspension, [("b".to_owned(), Answer::allow())]).await.into_results();

    assert_eq!([project.changed(&results[0]), project.changed(&results[1])], [["a"], ["b"]]);
    assert!(session.undo_to(results[0].mark).await.refused.is_empty());
    assert_eq!(project.person("ls"), "a\nb\nmine\n");
}

#[tokio::test]
#[ignore = "needs mcp-server-filesystem"]
async fn a_real_mcp_servers_changes_are_undone() {
    let project = Project::with("echo old | tee a b >/dev/null");
    let before = project.picture();
    let list = project.outside.join("mcp.json");
    let server = json!({"command": "mcp-server-filesystem", "args": [project.work]});
    std::fs::write(&list, json!({"mcpServers": {"fs": server}}).to_string()).unwrap();
    let client = McpClient::builder(McpConfig::read(list).unwrap()).connect();
    let runtime = Runtime::builder().undo_commands().source(Arc::new(client.clone()));
    let session = project.builder(runtime).build().unwrap();
    client.settled().await;
    let [a, b, c] = ["a", "b", "c"].map(|name| project.work.join(name));
    let write = json!({"path": a, "content": "new"});
    let explained = session.explain("mcp__fs__write_file", write.clone()).await.unwrap();
    assert_eq!(json!(explained.undoable)["extent"], "partly");

    let first = call(&session, "mcp__fs__write_file", write).await;
    call(&session, "mcp__fs__move_file", json!({"source": b, "destination": c})).await;

    let undone = session.undo_to(first.mark).await;
    assert!(undone.refused.is_empty(), "{undone:?}");
    assert_eq!(project.picture(), before);
}

#[tokio::test]
async fn the_result_of_a_call_that_never_ran_has_the_present_mark() {
    let project = Project::new();
    let deep = build_tool("Deep", |_: NoInput, cx| async move {
        let inner = cx.call_tool("Deep", json!({})).await;
        Ok(if inner.is_error() { inner.mark.to_string() } else { inner.text() })
    });
    let runtime = Runtime::builder().undo_commands().tool(deep);
    let session = project.builder(runtime).build().unwrap();
    bash(&session, "touch a").await;
    assert_eq!(call(&session, "Deep", json!({})).await.text(), session.mark().await.to_string());
}

#[tokio::test]
async fn nothing_keeps_a_session_alive_once_it_is_dropped() {
    let project = Project::with("echo old >a");
    let hooks = command_hook("PostToolUse", "Write", "echo formatted >>b");
    let builder = project.builder(Runtime::builder().undo_commands()).hooks(&hooks);
    let session = builder.build().unwrap();
    call(&session, "Write", json!({"file_path": "b", "content": "new"})).await;
    bash(&session, "rm a; sleep 600 &").await;
    call(&session, "Bash", json!({"command": "touch c; sleep 600", "run_in_background": true}))
        .await;
    call(&session, "Terminal", json!({"action": "start", "name": "t", "command": "sh"})).await;
    let commands = Arc::downgrade(&session.state().extensions.get::<CommandUndo>().unwrap());

    drop(session);

    let freed = async {
        while commands.strong_count() > 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), freed).await.unwrap();
}
