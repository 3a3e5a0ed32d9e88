//! Hooks that were written for Edit and Write.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolyard_core::Mode;
use toolyard_fs::Read;
use toolyard_hooks::{HookOptions, HookReply, Hooks, on_pre_tool_use};

use crate::{Project, assert_has};

const BODY: &str = "*** Add File: new.py\n+x\n*** Update File: a.md\n*** Move to: b.py\n-a\n+b\n\
                    *** Delete File: gone.py";

fn project(hooks: &Hooks, mode: Mode) -> Project {
    let bench = Project::tools(Read::new()).mode(mode).runtime(|it| it.hooks(hooks));
    let project = Project(bench.build().unwrap());
    project.file("a.md", "a\n");
    project.file("gone.py", "");
    project
}

/// A hook for `matcher` that gives `reply` about `gone.py`, and the calls that it has seen.
fn guard(matcher: &str, reply: HookReply) -> (Hooks, Arc<Mutex<Vec<Value>>>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let hook = on_pre_tool_use(move |call| {
        record.lock().unwrap().push(json!([call.tool.name(), call.input]));
        let path = call.input["file_path"].as_str().unwrap_or_default();
        let reply = if path.ends_with("gone.py") { reply.clone() } else { HookReply::none() };
        async { Ok(reply) }
    });
    let mut hooks = Hooks::default();
    hooks.add_with(hook, HookOptions::default().matcher(matcher).unwrap());
    (hooks, seen)
}

#[tokio::test]
async fn a_guard_sees_each_file_as_a_call_and_can_refuse_the_patch() {
    let (hooks, seen) = guard("Edit|Write", HookReply::deny("Keep that file."));
    let project = project(&hooks, Mode::BypassPermissions);
    assert_has(&project.patch(BODY).await.unwrap_err(), &["Keep that file."]);
    let edit = |name, old, new| json!(["Edit", {"file_path": project.path(name), "old_string": old, "new_string": new}]);
    let write = json!(["Write", {"file_path": project.path("new.py"), "content": "x\n"}]);
    let expected = [write, edit("a.md", "", ""), edit("b.py", "a", "b"), edit("gone.py", "", "")];
    assert_eq!(*seen.lock().unwrap(), expected);
    assert!(!project.path("new.py").exists());
}

#[tokio::test]
async fn a_hook_that_matches_the_patch_itself_sees_it_once() {
    for matcher in ["*", "Edit|apply_patch"] {
        let (hooks, seen) = guard(matcher, HookReply::deny("no"));
        project(&hooks, Mode::BypassPermissions).patch(BODY).await.unwrap();
        assert_eq!(Vec::from_iter(seen.lock().unwrap().iter().map(|it| &it[0])), ["ApplyPatch"]);
    }
}

#[tokio::test]
async fn a_reply_about_one_file_neither_allows_nor_rewrites_the_patch() {
    let (hooks, _) = guard("Edit", HookReply::allow());
    assert_has(&project(&hooks, Mode::Default).patch(BODY).await.unwrap_err(), &["needs approval"]);
    let (hooks, _) = guard("Edit", HookReply::none().with_input(json!({"file_path": "other"})));
    let error = project(&hooks, Mode::BypassPermissions).patch(BODY).await.unwrap_err();
    assert_has(&error, &["gone.py", "only to a call of Edit"]);
}

#[tokio::test]
async fn a_formatter_runs_on_each_file_that_is_left_and_meets_its_condition() {
    let command = r#"grep -o '"filePath":"[^"]*"' | xargs basename >> formatted"#;
    let hook = json!({"type": "command", "command": command, "if": "Edit(*.py)"});
    let settings = json!({"PostToolUse": [{"matcher": "Edit|Write", "hooks": [hook]}]});
    let project =
        project(&Hooks::from_json(&settings, |_| Ok(())).unwrap().0, Mode::BypassPermissions);
    project
        .patch(&format!("{BODY}\n*** Add File: t.py\n*** Update File: t.py\n*** Move to: notes.md"))
        .await
        .unwrap();
    assert_eq!(project.text("formatted"), "new.py\nb.py\n");
}
