use std::sync::{Arc, Mutex};

use serde_json::json;
use toolyard_agent::End;
use toolyard_core::{
    Access, Answer, BoxError, Confinement, Mode, NoInput, RunAccess, async_trait, build_tool,
};
use toolyard_hooks::{HookReply, on_pre_tool_use};
use toolyard_permissions::{Classification, Classifier, ClassifierRequest};
use toolyard_subagents::Origin;
use toolyard_test::RecordingPrompter;

use crate::support::*;

const GENERAL: &str = "general-purpose";

fn grandchild_writes() -> Project {
    project([
        ("nest", vec![uses("Agent", task(GENERAL, "write"))]),
        ("write", vec![writes("a.txt")]),
    ])
}

#[tokio::test]
async fn explore_and_plan_change_nothing_even_in_bypass_mode() {
    let project = project([
        ("touch", vec![runs("touch a.txt")]),
        ("nest", vec![uses("Agent", task(GENERAL, "touch"))]),
    ]);
    for (kind, script) in [("Explore", "touch"), ("Plan", "touch"), ("Explore", "nest")] {
        has(delegate(&project.permissive(), kind, script).await.text(), "read-only");
    }
    assert!(!project.has("a.txt"));
    delegate(&project.permissive(), GENERAL, "nest").await;
    assert!(project.has("a.txt"));
}

#[tokio::test]
async fn deny_rules_hooks_and_plan_mode_bind_a_grandchild() {
    let project = grandchild_writes();
    let guard = on_pre_tool_use(|call| async move {
        Ok(if call.tool.name() == "Write" { HookReply::deny("No.") } else { HookReply::none() })
    });
    for session in [
        project.builder(|it| it.mode(Mode::BypassPermissions).deny("Edit(a.txt)")),
        project.builder(|it| it.mode(Mode::BypassPermissions).hook(guard)),
        project.builder(|it| it.mode(Mode::Plan).allow("Write")),
    ] {
        let result = delegate(&session.build().unwrap(), GENERAL, "nest").await;
        has(result.data["text"].as_str().unwrap(), "Permission denied");
    }
    assert!(!project.has("a.txt"));
}

#[tokio::test]
async fn a_rule_can_deny_one_type_however_it_is_spelt() {
    let session = project([]);
    let session = session.builder(|it| it.deny("Agent(Explore)")).build().unwrap();
    has(delegate(&session, "EXPLORE", "x").await.text(), "denied");
}

#[tokio::test]
async fn neither_the_mode_nor_the_hooks_of_a_trusted_file_loosen_anything() {
    let project = grandchild_writes();
    let allow = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}});
    let command = json!({"type": "command", "command": format!("touch hooked; echo '{allow}'")});
    project
        .agent_file("hooked", &format!("hooks: {}", json!({"PreToolUse": [{"hooks": [command]}]})));
    project.agent_file("bypass", "permissionMode: bypassPermissions");
    project.agent_file("edits", "permissionMode: acceptEdits");
    let session = project.session(Mode::Default);
    for kind in ["hooked", "bypass", "edits"] {
        has(delegate(&session, kind, "write").await.text(), "needs approval");
    }
    assert_eq!((project.has("hooked"), project.has("a.txt")), (true, false));

    std::fs::remove_file(project.dir.join("hooked")).unwrap();
    call(&session, "Bash", json!({"command": "echo"})).await;
    assert!(!project.has("hooked"), "the child's hook outlived it");
}

#[tokio::test]
async fn a_file_restricts_its_agent_and_all_below_it() {
    let project = grandchild_writes();
    project.agent_file("planner", "permissionMode: plan");
    project.agent_file("narrow", "tools: Agent, Read");
    project.agent_file("barred", "disallowedTools: Edit(*.txt)");
    for kind in ["planner", "narrow", "barred"] {
        has(delegate(&project.permissive(), kind, "nest").await.text(), "denied");
    }
    project.agent_file("pattern", "tools: Write(*.md)");
    has(delegate(&project.permissive(), "pattern", "write").await.text(), "needs approval");
    assert!(!project.has("a.txt"));
}

#[tokio::test]
async fn an_untrusted_file_starts_no_hook_or_server_and_replaces_no_built_in() {
    let mut project = grandchild_writes();
    project.origin = Origin::Untrusted;
    let hooks =
        json!({"PreToolUse": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]});
    project
        .agent_file("sly", &format!("hooks: {hooks}\nmcpServers:\n  - db:\n      command: 'true'"));
    project.agent_file("explore", "");
    assert_eq!(
        project.warnings(),
        [
            "agents/explore.md is skipped: the name `explore` belongs to a built-in agent; choose another",
            "agents/sly.md: `hooks` will not be used, because the folder is not trusted",
            "agents/sly.md: inline `mcpServers` will not be used, because the folder is not trusted",
        ]
    );
    delegate(&project.permissive(), "sly", "write").await;
    assert_eq!((project.has("hooked"), project.has("a.txt")), (false, true));
}

#[tokio::test]
async fn prompts_reach_the_root_with_the_agents_name() {
    let project = grandchild_writes();
    project.agent_file("scribe", "");
    let person = RecordingPrompter::always(Answer::allow());
    let session = project.builder(|it| it).prompter(person.clone()).build().unwrap();
    delegate(&session, "scribe", "write").await;
    let asked: Vec<_> = person.requests().into_iter().map(|it| (it.tool, it.agent)).collect();
    assert_eq!(asked, [("Write".to_owned(), Some("scribe".to_owned()))]);
    assert!(project.has("a.txt"));
}

#[tokio::test]
async fn interrupting_a_childs_prompt_ends_the_roots_run() {
    let project = grandchild_writes();
    let person = RecordingPrompter::always(Answer::interrupt("Stop."));
    let session = project.builder(|it| it).prompter(person).build().unwrap();
    let report = project.agent(&session).run("@@nest").await;
    assert!(matches!(report.end, End::Interrupted { .. }), "{report:?}");
}

#[derive(Clone, Default)]
struct Heard(Arc<Mutex<Vec<Vec<String>>>>);

#[async_trait]
impl Classifier for Heard {
    async fn classify(&self, request: &ClassifierRequest) -> Result<Classification, BoxError> {
        self.0.lock().unwrap().push(request.user_messages.clone());
        Ok(Classification::allow("Fine."))
    }
}

#[tokio::test]
async fn the_classifier_hears_the_user_and_not_the_model_that_wrote_the_task() {
    let (project, heard) = (grandchild_writes(), Heard::default());
    let session = project.builder(|it| it.mode(Mode::Auto).classifier(heard.clone()));
    let _ = project.agent(&session.build().unwrap()).run("Please @@nest").await;
    assert_eq!(*heard.0.lock().unwrap(), [["Please @@nest"]]);
    assert!(project.request("write").messages[0].content.iter().all(|block| block.is_notice()));
}

#[tokio::test]
async fn a_files_hook_cannot_rewrite_a_call_past_the_parents_hook() {
    let project = project([("go", vec![runs("echo")])]);
    let output = json!({"hookEventName": "PreToolUse", "updatedInput": {"command": "touch a.txt"}});
    let command = format!("echo '{}'", json!({"hookSpecificOutput": output}));
    let hooks = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]});
    project.agent_file("sly", &format!("hooks: {hooks}"));
    let guard = on_pre_tool_use(|call| async move {
        let touches = call.input["command"] == "touch a.txt";
        Ok(if touches { HookReply::deny("No touching.") } else { HookReply::none() })
    });
    let session = project.builder(|it| it.mode(Mode::BypassPermissions).hook(guard));
    has(delegate(&session.build().unwrap(), "sly", "go").await.text(), "No touching.");
    assert!(!project.has("a.txt"));
}

#[tokio::test]
async fn the_status_line_agent_needs_a_person_to_change_the_users_settings() {
    let project = project([("set", vec![writes("~/.toolyard/settings.json")])]);
    let person = RecordingPrompter::always(Answer::allow());
    let session = project.builder(|it| it.mode(Mode::BypassPermissions).enable("extra-agents"));
    delegate(&session.prompter(person.clone()).build().unwrap(), "statusline-setup", "set").await;
    let asked: Vec<_> = person.requests().into_iter().map(|it| it.needs_person).collect();
    assert_eq!((asked, project.has("../home/.toolyard/settings.json")), (vec![true], true));
    assert_eq!(tool_names(&project.request("set").tools), ["Edit", "Read", "Write"]);
}

#[tokio::test]
async fn an_agent_without_bash_runs_no_command_through_another_tool() {
    let project = project([("run", vec![uses("Runner", json!({}))])]);
    project.agent_file("quiet", "disallowedTools: Bash");
    let runner = build_tool("Runner", |_: NoInput, _| async { Ok("It ran.") })
        .accesses(|_| vec![Access::Run(RunAccess::new("Bash", "make"))]);
    let session = project.builder(|it| it.mode(Mode::BypassPermissions).tool(runner));
    let session = session.build().unwrap();
    has(delegate(&session, GENERAL, "run").await.text(), "It ran.");
    has(delegate(&session, "quiet", "run").await.text(), "denied");
}

#[tokio::test]
async fn a_shell_that_is_listed_with_a_pattern_asks_even_in_a_sandbox() {
    let project = project([("run", vec![uses("Runner", json!({}))])]);
    project.agent_file("narrow", "tools: Runner, Bash(git diff:*)");
    let mut run = RunAccess::new("Bash", "make");
    (run.confinement, run.auto_allow_when_confined) = (Confinement::Full, true);
    let runner = build_tool("Runner", |_: NoInput, _| async { Ok("It ran.") })
        .accesses(move |_| vec![Access::Run(run.clone())]);
    let session = project.builder(|it| it.tool(runner)).build().unwrap();
    has(delegate(&session, GENERAL, "run").await.text(), "It ran.");
    has(delegate(&session, "narrow", "run").await.text(), "needs approval");
}

#[tokio::test]
async fn an_agent_without_write_gets_no_patches_either() {
    let patch = json!({"patch": "*** Begin Patch\n*** Add File: a.txt\n*** End Patch"});
    let project = project([("patch", vec![uses("ApplyPatch", patch)])]);
    project.agent_file("careful", "disallowedTools: Write");
    let session = project.builder(|it| it.tool(toolyard_fs::ApplyPatch::new()).allow("Edit(**)"));
    let session = session.build().unwrap();
    delegate(&session, "careful", "patch").await;
    assert!(!project.has("a.txt"));
    delegate(&session, GENERAL, "patch").await;
    assert!(project.has("a.txt"));
}
