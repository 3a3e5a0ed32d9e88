//! What a release has stored or read must always open. Never edit a sample; add one for a new
//! version.

use serde_json::{Value, json};
use toolyard_core::{Message, Mode};
use toolyard_dispatch::Snapshot;

use crate::forks::interactive;
use crate::support::*;
use crate::worktrees::{branches, committed, sh};

const WORKFLOW: &str = include_str!("../stored/workflow-v1.yaml");
const WORKTREE: &str = include_str!("../stored/worktree-v1.json");

#[tokio::test]
async fn a_workflow_runs_unless_it_is_newer() {
    let project = project([]);
    project.write(".toolyard/workflows/a.yaml", WORKFLOW);
    project.write(".toolyard/workflows/b.yaml", WORKFLOW.replace("version: 1", "version: 99"));
    assert_eq!(
        project.warnings(),
        ["workflows/b.yaml is skipped: its `version` is 99, and this toolyard knows only 1"]
    );
    let session = project.permissive();
    has(
        description(&session, "Workflow"),
        "- greet: Greets someone and keeps the greeting Argument `log` (default \"greeting.txt\"). \
         Where to keep it Argument `who` (required). Whom to greet",
    );
    let result = call(&session, "Workflow", json!({"name": "greet", "args": {"who": "you"}})).await;
    has(result.text(), "Step 2 (Read) failed:");
    assert_eq!(project.read("greeting.txt"), "<hello you>");
}

#[tokio::test]
async fn an_agent_file_and_a_skill_keep_their_meaning() {
    let script = vec![runs("echo no"), runs("touch no"), say("Too late.")];
    let project = project([("review", script)]);
    project.write(".toolyard/agents/a.md", include_str!("../stored/agent.md"));
    project.write(".toolyard/skills/a/SKILL.md", include_str!("../stored/SKILL.md"));
    assert_eq!(project.warnings(), [""; 0]);

    let session = project.permissive();
    has(description(&session, "Agent"), "- reviewer: Use when: a change is ready for review");
    has(delegate(&session, "reviewer", "review").await.text(), "[Usage: 2 turns");
    let request = project.request("review");
    assert_eq!(tool_names(&request.tools), ["Bash", "Read"]);
    has(&request.system, "Review the change for mistakes.\n\nThe skill notes");
    has(results(project.model.requests()[1].messages.last().unwrap()), "Bash(echo *)");
    assert!(!project.has("no"));

    let session = project.session(Mode::Default);
    has(
        description(&session, "Skill"),
        "- notes: Writes release notes. Before a release. Arguments: VERSION",
    );
    let loaded = call(&session, "Skill", json!({"skill": "notes", "args": "2.0 final"})).await;
    has(loaded.text(), "Write notes for 2.0 (2.0 final) from 2.0");
    assert!(project.has("made"));
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_session_is_still_in_its_worktree_unless_the_record_is_newer() {
    let project = committed(project([]));
    sh(&project, "git worktree add -qb toolyard/fix .toolyard/worktrees/fix");
    let here = WORKTREE.replace("/project", project.dir.to_str().unwrap());
    let leave = async |snapshot: &str| {
        let snapshot: Snapshot = serde_json::from_str(snapshot).unwrap();
        let session = project.builder(|it| it.enable("worktrees")).restore(snapshot);
        let session = session.build().unwrap();
        let left = call(&session, "ExitWorktree", json!({"action": "remove"})).await;
        (left.text(), session.directories().cwd == project.dir)
    };

    let mut newer: Value = serde_json::from_str(&here).unwrap();
    newer["extensions"]["toolyard.worktree"]["version"] = 99.into();
    has(leave(&newer.to_string()).await.0, "You have not entered a worktree");
    assert_eq!(branches(&project), "main\ntoolyard/fix");

    let (text, is_back) = leave(&here).await;
    has(text, "The worktree and its branch are removed.");
    assert_eq!((branches(&project).as_str(), is_back), ("main", true));
}

#[tokio::test]
async fn a_forks_history_is_still_known_for_one() {
    let project = project([("again", vec![uses("Agent", task("fork", "never"))])]);
    let history: Vec<Message> =
        serde_json::from_str(include_str!("../stored/fork-history.json")).unwrap();
    let history: Vec<_> = history.into_iter().map(std::sync::Arc::new).collect();
    let mut resumed = project.agent(&interactive(&project).build().unwrap()).with_history(history);
    has(resumed.run("@@again").await.text, "A fork cannot fork again.");
}
