//! What sub-agents get of `AGENTS.md`.

use serde_json::json;
use toolyard_agent::ProjectInstructions;
use toolyard_core::{Mode, ModelRequest};
use toolyard_dispatch::Session;

use crate::forks::interactive;
use crate::support::*;
use crate::worktrees::committed;

fn instructed(project: &Project) -> Session {
    let builder = project.builder(|runtime| runtime.mode(Mode::BypassPermissions).enable("all"));
    builder.extension(ProjectInstructions::new()).build().unwrap()
}

fn count(request: &ModelRequest, text: &str) -> usize {
    format!("{} {}", request.system, json!(request.messages)).matches(text).count()
}

#[tokio::test]
async fn a_plain_agent_gets_the_main_instructions_and_those_of_folders_that_it_touches() {
    let project = project([("part", vec![writes("api/new.txt"), say("Done.")])]);
    project.write("AGENTS.md", "ROOT-RULE");
    project.write("api/AGENTS.md", "API-RULE");
    delegate(&instructed(&project), "general-purpose", "part").await;

    let [first, second] = &project.model.requests()[..] else { panic!("two requests") };
    assert!(first.system.starts_with("Another agent has handed you a task"));
    has(&first.system, "ROOT-RULE");
    has(&first.system, "Today is");
    assert_eq!(count(first, "API-RULE"), 0);
    assert_eq!([count(second, "ROOT-RULE"), count(second, "API-RULE")], [1, 1]);
}

#[tokio::test]
async fn a_fork_gets_nothing_twice() {
    let project = project([
        ("root", vec![writes("api/a.txt"), uses("Agent", task("fork", "part"))]),
        ("part", vec![writes("api/b.txt"), writes("web/c.txt"), say("Done.")]),
    ]);
    project.write("AGENTS.md", "ROOT-RULE");
    project.write("api/AGENTS.md", "API-RULE");
    project.write("web/AGENTS.md", "WEB-RULE");
    let session = interactive(&project).extension(ProjectInstructions::new()).build().unwrap();
    let _ = project.agent(&session).run("@@root").await;

    let [.., of_fork, of_parent] = &project.model.requests()[..] else { panic!("requests") };
    let texts = ["ROOT-RULE", "API-RULE", "WEB-RULE", "Today is"];
    assert_eq!(texts.map(|text| count(of_fork, text)), [1, 1, 1, 1]);
    assert_eq!(texts.map(|text| count(of_parent, text)), [1, 1, 0, 1]);
}

#[tokio::test]
#[ignore = "needs git"]
async fn an_agent_in_a_worktree_gets_its_files_and_the_uncommitted_ones() {
    let project = project([("part", vec![say("Done.")])]);
    project.write("AGENTS.md", "COMMITTED-RULE");
    let project = committed(project);
    project.write("AGENTS.md", "EDITED-RULE");
    project.write("CLAUDE.md", "UNTRACKED-RULE");
    let isolated = with(task("general-purpose", "part"), "isolation", "worktree");
    call(&instructed(&project), "Agent", isolated).await;

    let request = project.request("part");
    let texts = ["COMMITTED-RULE", "EDITED-RULE", "UNTRACKED-RULE"];
    assert_eq!(texts.map(|text| count(&request, text)), [1, 0, 1]);
    has(request.system.lines().last().unwrap(), ".toolyard/worktrees/");
}

#[tokio::test]
#[ignore = "needs git"]
async fn entering_a_worktree_tells_the_new_directory_and_repeats_no_instructions() {
    let enter = uses("EnterWorktree", json!({"name": "fix"}));
    let project = project([("root", vec![writes("api/a.txt"), enter, writes("api/b.txt")])]);
    project.write("AGENTS.md", "ROOT-RULE");
    project.write("api/AGENTS.md", "API-RULE");
    let project = committed(project);
    let _ = project.agent(&instructed(&project)).run("@@root").await;

    let last = project.model.requests().pop().unwrap();
    let texts = ["ROOT-RULE", "API-RULE", "worktrees/fix. Relative paths"];
    assert_eq!(texts.map(|text| count(&last, text)), [1, 1, 1]);
}
