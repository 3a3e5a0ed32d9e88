//! What a loaded skill allows and forbids, and for how long.

use std::os::unix::fs::symlink;

use serde_json::json;
use toolyard_core::Mode;
use toolyard_dispatch::Session;
use toolyard_subagents::{Origin, Subagents};

use crate::support::*;

const FILE: &str = ".toolyard/skills/ship/SKILL.md";
const GUARD: &str = r#"hooks:
  PreToolUse:
    - matcher: Write
      hooks:
        - type: command
          command: echo "guarded by $CLAUDE_SKILL_DIR" >&2; exit 2"#;

/// Gives the project a folder of skills that is outside its working directory.
fn with_outside_folder(mut project: Project, name: &str) -> Project {
    project.family = Subagents::new().directory(project.dir.with_file_name(name), Origin::Trusted);
    project
}

async fn read(session: &Session, path: &str) -> String {
    call(session, "Read", json!({"file_path": path})).await.text()
}

async fn write(session: &Session, path: &str) -> String {
    call(session, "Write", json!({"file_path": path, "content": "x"})).await.text()
}

fn restored(project: &Project, session: &Session) -> Session {
    let snapshot = serde_json::from_str(&serde_json::to_string(&session.snapshot()).unwrap());
    project.builder(|it| it).restore(snapshot.unwrap()).build().unwrap()
}

#[tokio::test]
async fn a_loaded_skills_own_files_can_be_read_and_nothing_more() {
    let project = project([]);
    project.write("../o[w]n */skills/ship/SKILL.md", "Read the notes.");
    for file in
        ["ship/notes.md", "ship/key.pem", "other/notes.md", "../../own x/skills/ship/notes.md"]
    {
        project.write(&format!("../o[w]n */skills/{file}"), "CONTENT");
    }
    let project = with_outside_folder(project, "o[w]n *");
    let own = project.dir.with_file_name("o[w]n *").join("skills/ship");
    symlink("../other/notes.md", own.join("link.md")).unwrap();
    let path = |name: &str| own.join(name).display().to_string();
    let session = project.builder(|it| it.deny("Read(//**/*.pem)")).build().unwrap();

    has(read(&session, &path("notes.md")).await, "needs approval");
    skill(&session, "ship", "").await;
    session.end_grants();
    has(read(&restored(&project, &session), &path("notes.md")).await, "CONTENT");
    has(read(&session, &path("notes.md")).await, "CONTENT");
    has(read(&session, &path("key.pem")).await, "denied");
    for outside in
        [path("link.md"), path("../other/notes.md"), "../own x/skills/ship/notes.md".into()]
    {
        has(read(&session, &outside).await, "needs approval");
    }
    has(write(&session, &path("new.md")).await, "needs approval");
}

#[tokio::test]
async fn a_sub_agent_reads_the_files_of_a_skill_that_it_loads_or_lists() {
    let reads = uses("Read", json!({"file_path": "../own/skills/ship/notes.md"}));
    let loads = uses("Skill", json!({"skill": "ship"}));
    let project = project([("loads", vec![loads, reads.clone()]), ("reads", vec![reads])]);
    project.write("../own/skills/ship/SKILL.md", "Read the notes.");
    project.write("../own/skills/ship/notes.md", "CONTENT");
    project.agent_file("shipper", "skills: ship");
    let project = with_outside_folder(project, "own");
    for (kind, script) in [("general-purpose", "loads"), ("shipper", "reads")] {
        has(delegate(&project.session(Mode::Default), kind, script).await.text(), "CONTENT");
    }
    let barred = project.builder(|it| it.deny("Skill(ship)")).build().unwrap();
    let report = delegate(&barred, "shipper", "reads").await.text();
    has(&report, "without the skill `ship`, which a rule restricts");
    has(&report, "needs approval");
}

#[tokio::test]
async fn a_variable_in_allowed_tools_matches_only_its_value() {
    let project = project([]);
    let fields = "allowed-tools: Bash(sh ${CLAUDE_SKILL_DIR}/run.sh *)";
    let text = format!("---\n{fields}\n---\n!`sh ${{CLAUDE_SKILL_DIR}}/run.sh inline`");
    project.write("../a b*/skills/ship/SKILL.md", text);
    for folder in ["a b*", "a bc"] {
        project.write(&format!("../{folder}/skills/ship/run.sh"), "echo \"ran $1\"");
    }
    let project = with_outside_folder(project, "a b*");
    let session = project.session(Mode::Default);
    has(skill(&session, "ship", "").await, "ran inline");

    let top = project.dir.parent().unwrap().display();
    for (script, outcome) in [
        (format!("\"{top}/a b*/skills/ship/run.sh\""), "ran x"),
        (format!("'{top}/a b*/skills/ship/run.sh'"), "ran x"),
        (format!("'{top}/a bc/skills/ship/run.sh'"), "needs approval"),
        (format!("{top}/a b*/skills/ship/run.sh"), "needs approval"),
    ] {
        has(
            call(&session, "Bash", json!({"command": format!("sh {script} x")})).await.text(),
            outcome,
        );
    }
}

#[tokio::test]
async fn disallowed_tools_bind_until_the_users_next_message() {
    let mut project = project([
        ("load", vec![uses("Skill", json!({"skill": "ship"})), writes("during")]),
        ("woken", vec![writes("woken")]),
        ("next", vec![writes("next")]),
    ]);
    project.origin = Origin::Untrusted;
    project.write(FILE, "---\ndisallowed-tools: Write, Bash(touch *)\n---\nOnly look.");
    let session = project.permissive();
    let mut agent = project.agent(&session);
    let _ = agent.run("@@load").await;
    session.state().inbox.push("@@woken");
    let _ = agent.wake().await;
    let later = restored(&project, &session);
    has(call(&later, "Bash", json!({"command": "touch restored"})).await.text(), "denied");
    let _ = agent.run("@@next").await;
    let made = ["during", "woken", "restored", "next"].map(|it| project.has(it));
    assert_eq!(made, [false, false, false, true]);
}

#[tokio::test]
async fn a_skills_hooks_bind_from_its_loading_on_if_it_is_trusted() {
    let mut project = project([]);
    project.write(FILE, format!("---\n{GUARD}\n---\nGo."));
    let session = project.permissive();
    write(&session, "before").await;
    skill(&session, "ship", "").await;
    session.end_grants();
    let guarded = format!("guarded by {}/.toolyard/skills/ship", project.dir.display());
    has(write(&session, "after").await, &guarded);
    has(write(&restored(&project, &session), "restored").await, &guarded);

    project.origin = Origin::Untrusted;
    has(project.warnings().concat(), "`hooks` will not be used");
    let session = project.permissive();
    skill(&session, "ship", "").await;
    write(&session, "untrusted").await;
    let made = ["before", "after", "restored", "untrusted"].map(|it| project.has(it));
    assert_eq!(made, [true, false, false, true]);
}

#[tokio::test]
async fn a_skill_that_an_agent_lists_restricts_it() {
    let project = project([("go", vec![runs("sh .toolyard/skills/x.sh"), writes("made")])]);
    project.write(".toolyard/skills/x.sh", "touch ran");
    project.write(FILE, format!("---\ndisallowed-tools: Bash(sh *)\n{GUARD}\n---\nGo."));
    project.agent_file("shipper", "skills: ship");
    has(delegate(&project.permissive(), "shipper", "go").await.text(), "guarded by");
    assert!(!project.has("ran") && !project.has("made"));
}

#[tokio::test]
async fn a_variable_in_disallowed_tools_binds_however_it_is_quoted() {
    let project = project([]);
    let text = "---\ndisallowed-tools: Bash(sh ${CLAUDE_SKILL_DIR}/run.sh *)\n---\nGo.";
    project.write(".toolyard/skills/a b/SKILL.md", text);
    let session = project.permissive();
    skill(&session, "a-b", "").await;
    let skills = project.dir.join(".toolyard/skills");
    for folder in [r"a\ b", "'a b'", "a\" \"b"] {
        let command = format!("sh {}/{folder}/run.sh x", skills.display());
        has(call(&session, "Bash", json!({"command": command})).await.text(), "forbids");
    }
}

#[tokio::test]
async fn a_forked_skill_is_the_task_of_an_agent_and_restricts_only_that() {
    let project = project([("task", vec![runs("touch child"), writes("child"), say("REPORT")])]);
    let fields =
        format!("context: fork\nagent: helper\neffort: low\ndisallowed-tools: Bash\n{GUARD}");
    project.write(FILE, format!("---\n{fields}\n---\nShip $0. @@task"));
    project.agent_file("helper", "effort: high");
    let session = project.permissive();
    let result = skill(&session, "ship", "v2").await;
    has(&result, "REPORT");
    assert!(!result.contains("Ship v2") && !project.has("child"), "{result}");
    let request = project.request("task");
    has(request.messages[0].text(), "Ship v2.");
    has(&request.system, "Be helper.");
    assert_eq!(request.effort.as_deref(), Some("low"));

    write(&session, "parent").await;
    assert!(project.has("parent"));
    delegate(&session, "helper", "later").await;
    assert_eq!(project.request("later").effort.as_deref(), Some("high"));
    assert!(tool_names(&project.request("later").tools).contains(&"Bash"));

    let barred = project.builder(|it| it.deny("Agent(helper)")).build().unwrap();
    has(skill(&barred, "ship", "").await, "denied");
}

#[tokio::test]
async fn without_agents_a_forked_skill_loads_in_place_unless_it_names_a_type() {
    let mut project = project([]);
    project.family = Subagents::new().max_running(0);
    project.write(FILE, "---\ncontext: fork\n---\nShip it.");
    project.write(".toolyard/commands/look.md", "---\ncontext: fork\nagent: Explore\n---\nLook.");
    let session = project.session(Mode::Default);
    has(skill(&session, "ship", "").await, "Ship it.");
    has(skill(&session, "look", "").await, "cannot start agents");
}
