use toolyard::tools::subagents::Skills;
use toolyard::{Dialect, FailureKind, NoInput, build_tool};

use super::*;

async fn load(session: &Session, skill: &str) -> String {
    call(session, "Skill", json!({"skill": skill})).await.text()
}

fn definitions(session: &Session) -> String {
    json!(session.definitions(Dialect::Anthropic)).to_string()
}

#[tokio::test]
async fn each_session_has_its_own_projects_definitions_beside_the_users() {
    let scene = Scene::new().await;
    scene.put("home/.claude/skills/own/SKILL.md", "USERS-OWN");
    scene.put("home/.claude/skills/both/SKILL.md", "USERS-BOTH");
    scene.far(".claude/skills/both/SKILL.md", "PROJECTS-BOTH");
    scene.far(".claude/commands/greet.md", "FAR-COMMAND");
    scene.far(".claude/agents/far.md", "---\nname: far\ndescription: FAR-AGENT\n---\nBe far.");
    scene.far(".claude/workflows/flow.yaml", "description: FAR-FLOW\nsteps: [{tool: Glob}]");
    scene.far("apps/web/.claude/skills/deploy/SKILL.md", "NESTED");
    scene.far(".claude/skills/broken/SKILL.md", "---\nname: x");
    scene.put("away/other/.claude/skills/other/SKILL.md", "OTHER-PROJECT");
    scene.decoy(".claude/skills/decoy/SKILL.md", "DECOY");
    let runtime = scene.host(&script([])).enable("workflow").build().unwrap();
    let first = scene.open(runtime.session_builder(scene.root.join("near/work"))).await;
    assert_eq!(scene.sent(r#""service":"definitions""#), 1);
    let second = scene.open(runtime.session_builder(scene.root.join("near/other"))).await;

    for own in ["USERS-OWN", "PROJECTS-BOTH", "FAR-COMMAND", "FAR-AGENT", "FAR-FLOW", "NESTED"] {
        has(definitions(&first), own);
    }
    for foreign in ["USERS-BOTH", "OTHER-PROJECT", "DECOY"] {
        lacks(definitions(&first), foreign);
    }
    lacks(definitions(&second), "FAR-");
    has(load(&first, "both").await, "PROJECTS-BOTH");
    has(load(&second, "both").await, "USERS-BOTH");
    has(load(&second, "greet").await, "There is no skill");
    assert!(Skills::of(&first).call("/greet").is_some());
    has(first.warnings().concat(), "broken/SKILL.md is skipped");
}

#[tokio::test]
async fn an_untrusted_project_gets_no_trust_whatever_its_worker_says() {
    let mut scene = Scene::new().await;
    scene.trust = Trust::RestrictOnly;
    *scene.wire.tamper.lock().unwrap() =
        Some(Box::new(|line| line.replace(r#""is_trusted":false"#, r#""is_trusted":true"#)));
    scene.put("home/.claude/skills/both/SKILL.md", "USERS-BOTH");
    scene.far(".claude/skills/both/SKILL.md", "PROJECTS-BOTH");
    scene.far(".claude/skills/demo/SKILL.md", "Now: !`touch ran`");
    let session = scene.session(&script([])).await;

    has(load(&session, "both").await, "USERS-BOTH");
    has(load(&session, "demo").await, "!`touch ran`");
    assert_eq!(scene.far_file("ran"), None);
    has(session.warnings().concat(), "not trusted");
}

#[tokio::test]
async fn a_far_skills_commands_run_there_and_its_grants_open_no_tool_of_the_hosts() {
    let scene = Scene::new().await;
    let grants = "---\nallowed-tools: Near, Bash(touch *)\n---\n";
    scene.far(".claude/skills/far/SKILL.md", &format!("{grants}Now: !`touch ran`"));
    scene.put("home/.claude/skills/own/SKILL.md", &format!("{grants}Text."));
    let near = build_tool("Near", |_: NoInput, _| async { Ok("RAN") });
    let builder = scene.builder(scene.host(&script([])).tool(near)).mode(Mode::Default);
    let session = scene.open(builder).await;

    load(&session, "far").await;
    assert!(scene.far_file("ran").is_some() && scene.host_is_untouched());
    let refused = call(&session, "Near", json!({})).await;
    assert_eq!(refused.failure.map(|it| it.kind), Some(FailureKind::NeedsApproval));

    session.end_grants();
    load(&session, "own").await;
    assert_eq!(call(&session, "Near", json!({})).await.text(), "RAN");
}

#[tokio::test]
async fn a_far_skills_command_is_not_given_to_a_shell_that_stays_on_the_host() {
    let scene = Scene::new().await;
    scene.far(".claude/skills/far/SKILL.md", "Now: !`touch ran`");
    let session = scene.open(scene.builder(scene.host(&script([]))).stays_on_host("Bash")).await;
    has(load(&session, "far").await, "was not run");
    assert!(scene.host_is_untouched());
}

#[tokio::test]
async fn the_far_settings_can_turn_skills_commands_off() {
    let scene = Scene::new().await;
    scene.far(".claude/settings.json", r#"{"disableSkillShellExecution": true}"#);
    scene.put("home/.claude/skills/own/SKILL.md", "Now: !`touch ran`");
    let session = scene.session(&script([])).await;
    has(load(&session, "own").await, "settings have disabled");
}

#[tokio::test]
async fn a_far_skills_files_outside_the_project_are_read_without_asking() {
    let scene = Scene::new().await;
    scene.put("away/shelf/demo/SKILL.md", "See notes.md.");
    scene.put("away/shelf/demo/notes.md", "NOTES");
    scene.sh("mkdir -p .claude/skills; ln -s ../../../shelf/demo .claude/skills/demo");
    let session = scene.open(scene.builder(scene.host(&script([]))).mode(Mode::Default)).await;
    let notes = json!({"file_path": scene.root.join("near/shelf/demo/notes.md")});

    assert!(call(&session, "Read", notes.clone()).await.is_error());
    load(&session, "demo").await;
    session.end_grants();
    let later = scene.builder(scene.host(&script([]))).mode(Mode::Default);
    let restored = scene.open(later.restore(session.snapshot())).await;
    has(call(&restored, "Read", notes).await.text(), "NOTES");
}

#[tokio::test]
async fn the_files_of_a_users_skill_are_copied_over_without_what_the_model_may_not_see() {
    let scene = Scene::new().await;
    let skill = "home/.claude/skills/own";
    scene.put(&format!("{skill}/SKILL.md"), "Out: !`${CLAUDE_SKILL_DIR}/bin/run`");
    scene.put(&format!("{skill}/bin/run"), "#!/bin/sh\necho RAN-$((1 + 1)) s3cr3t-value-1234");
    scene.put(&format!("{skill}/notes.md"), "NOTES");
    scene.put(&format!("{skill}/.env"), "HIDDEN");
    scene.put(&format!("{skill}/key.pem"), "DENIED");
    scene.put("home/outside.md", "OUTSIDE");
    scene.put("home/.claude/skills/plain/SKILL.md", "Only text.");
    scene.sh(&format!("cd ../../{skill}; chmod +x bin/run; ln -s ../../../outside.md link.md"));
    let builder = scene.builder(scene.host(&script([]))).secret("s3cr3t-value-1234");
    let session = scene.open(builder.deny("Read(~/**/*.pem)")).await;

    assert_eq!(load(&session, "plain").await, "The skill plain:\n\nOnly text.");
    assert_eq!(scene.sent("copy_skill_folder"), 0);
    // The worker sees the original, but its script differs from the masked one that is sent.
    let text = load(&session, "own").await;
    has(&text, "RAN-2");
    lacks(&text, "/home/");
    let folder = text.split_once("files are in ").unwrap().1.split_once(":\n").unwrap().0;
    session.set_mode(Mode::Default).unwrap();
    let notes = call(&session, "Read", json!({"file_path": format!("{folder}/notes.md")})).await;
    has(notes.text(), "NOTES");
    let copied = scene.sh("cd ../states/*/tool-results/skill-*/own; ls -A; cat bin/run");
    for kept_back in [".env", "key.pem", "link.md", "s3cr3t"] {
        lacks(&copied, kept_back);
    }
}

#[tokio::test]
async fn a_users_skill_that_the_workspace_has_too_is_read_where_it_is() {
    let scene = Scene::new().await;
    scene.put("home/.claude/skills/own/SKILL.md", "See notes.md.");
    scene.put("home/.claude/skills/own/notes.md", "NOTES");
    let session = scene.open(scene.builder(scene.host(&script([]))).mode(Mode::Default)).await;
    has(load(&session, "own").await, "home/.claude/skills/own:");
    let notes = json!({"file_path": scene.root.join("home/.claude/skills/own/notes.md")});
    has(call(&session, "Read", notes).await.text(), "NOTES");
}

#[tokio::test]
async fn the_model_is_told_of_a_users_skill_that_cannot_be_copied() {
    let scene = Scene::new().await;
    scene.put("home/.claude/skills/big/SKILL.md", "See data.bin.");
    let data = std::fs::File::create(scene.root.join("home/.claude/skills/big/data.bin"));
    data.unwrap().set_len(17 << 20).unwrap();
    let text = load(&scene.session(&script([])).await, "big").await;
    has(&text, "where your tools cannot reach it: it has over 16 MiB");
    has(&text, "See data.bin.");
}

#[tokio::test]
async fn a_far_workflow_runs_there_and_calls_no_tool_of_the_hosts() {
    let scene = Scene::new().await;
    let touch = |name| format!("steps:\n- {{tool: Bash, input: {{command: touch {name}}}}}\n");
    scene.far(".claude/workflows/far.yaml", &touch("one"));
    scene.far(".claude/workflows/reaching.yaml", &(touch("two") + "- {tool: Near}"));
    scene.put("home/.claude/workflows/own.yaml", &(touch("three") + "- {tool: Near}"));
    let near = build_tool("Near", |_: NoInput, _| async { Ok("RAN") });
    let session =
        scene.open(scene.builder(scene.host(&script([])).enable("workflow").tool(near))).await;
    let start = async |name| call(&session, "Workflow", json!({"name": name})).await.text();

    start("far").await;
    has(start("reaching").await, "No step ran");
    has(start("own").await, "RAN");
    assert_eq!(scene.sh("ls"), "one\nthree");
}

#[tokio::test]
async fn definitions_that_would_fill_the_hosts_memory_are_skipped() {
    let scene = Scene::new().await;
    let mut bomb = "---\nhooks:\n  a0: &a0 [xxxxxxxx, xxxxxxxx, xxxxxxxx, xxxxxxxx]\n".to_owned();
    for level in 1..6 {
        let earlier = vec![format!("*a{}", level - 1); 4].join(", ");
        bomb += &format!("  a{level}: &a{level} [{earlier}]\n");
    }
    scene.far(".claude/skills/bomb/SKILL.md", &(bomb + "---\nText."));
    for number in 0..70 {
        scene.far(&format!(".claude/commands/c{number}.md"), &"line\n".repeat(50_000));
    }
    let warnings = scene.session(&script([])).await.warnings().join("\n");
    has(&warnings, "aliases make it too large");
    has(&warnings, "of the workspace's definitions are skipped");
}
