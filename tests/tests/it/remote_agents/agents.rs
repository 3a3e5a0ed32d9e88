use toolyard::tools::subagents::{InlineServers, McpConnector, Subagents};
use toolyard::{Answer, BoxError, ToolSource, async_trait};
use toolyard_test::RecordingPrompter;

use super::*;

const COMMIT: &str = "git init -qb main; echo one >a.txt; git add .; \
                      git -c user.name=t -c user.email=t@localhost commit -qm One";

fn task(more: Value) -> Value {
    let mut task = json!({"description": "A test", "prompt": "Work."});
    task.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    task
}

fn agent_file(name: &str, fields: &str) -> String {
    format!("---\nname: {name}\ndescription: Tests.\n{fields}\n---\nBe {name}.")
}

async fn until(holds: impl Fn() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), waiting).await.unwrap();
}

#[tokio::test]
async fn a_sub_agent_works_there_its_jobs_end_with_it_and_its_call_can_be_undone() {
    let scene = Scene::new().await;
    let job = json!({"command": "echo $$ >../pid; exec sleep 300", "run_in_background": true});
    let waits = runs("until test -s ../pid; do sleep 0.01; done");
    let model = script([writes("made.txt", "text"), uses("Bash", job), waits, says("Done.")]);
    let session = scene.session(&model).await;

    let result = call(&session, "Agent", task(json!({}))).await;
    has(result.text(), "was stopped with it");
    assert!(scene.far_file("made.txt").is_some() && scene.host_is_untouched());
    assert_eq!(scene.sh("kill -0 $(cat ../pid) 2>/dev/null || echo GONE"), "GONE");

    let _ = session.undo_to(session.mark_before(&result.call_id).await.unwrap()).await;
    assert_eq!(scene.far_file("made.txt"), None);
}

#[tokio::test]
async fn a_fork_knows_the_far_files_that_its_parent_has_read() {
    let scene = Scene::new().await;
    scene.far("a.txt", "one");
    let edit = json!({"file_path": "a.txt", "old_string": "one", "new_string": "two"});
    let fork = uses("Agent", task(json!({"subagent_type": "fork"})));
    let model = script([reads("a.txt"), fork, uses("Edit", edit), says("Edited."), says("Done.")]);
    let builder = scene.builder(scene.host(&model).enable("fork"));
    let session = scene.open(builder.prompter(RecordingPrompter::new([]))).await;
    let _ = Agent::new(session).unwrap().run("Go.").await;
    assert_eq!(scene.far_file("a.txt").unwrap(), "two");
}

#[tokio::test]
async fn a_teammate_works_there() {
    let scene = Scene::new().await;
    let model = script([writes("made.txt", "text"), says("Done.")]);
    let session = scene.open(scene.builder(scene.host(&model).enable("teams"))).await;
    let created = call(&session, "TeamCreate", json!({"team_name": "crew"})).await;
    assert!(!created.is_error(), "{}", created.text());
    has(call(&session, "Agent", task(json!({"name": "ann"}))).await.text(), "SendMessage");
    until(|| scene.far_file("made.txt").is_some()).await;
    session.shutdown().await;
    assert!(scene.host_is_untouched());
}

/// Notes what it is asked to start, and starts nothing.
#[derive(Clone, Default)]
struct Starts(Arc<Mutex<Vec<InlineServers>>>);

#[async_trait]
impl McpConnector for Starts {
    async fn connect(&self, servers: InlineServers) -> Result<Arc<dyn ToolSource>, BoxError> {
        self.0.lock().unwrap().push(servers);
        Err("NOT-STARTED".into())
    }
}

#[tokio::test]
async fn a_far_agent_starts_no_server_on_the_host_and_gets_no_laxer_mode() {
    let scene = Scene::new().await;
    let servers = "mcpServers: [{plain: {command: 'true'}}, \
                   {files: {command: 'true', args: ['${CLAUDE_PROJECT_DIR}']}}]";
    let fields = format!("permissionMode: acceptEdits\n{servers}");
    scene.far(".claude/agents/far.md", &agent_file("far", &fields));
    scene.put("home/.claude/agents/own.md", &agent_file("own", servers));
    let starts = Starts::default();
    let model = script([writes("made.txt", ""), says("Refused.")]);
    let host = scene.host(&model).configure_defaults(Subagents::new().mcp(starts.clone()));
    let session = scene.open(scene.builder(host).mode(Mode::Default)).await;

    has(session.warnings().concat(), "inline `mcpServers` will not be used");
    let far = call(&session, "Agent", task(json!({"subagent_type": "far"}))).await;
    has(far.text(), "without the MCP server `plain`");
    assert!(starts.0.lock().unwrap().is_empty() && scene.far_file("made.txt").is_none());

    call(&session, "Agent", task(json!({"subagent_type": "own"}))).await;
    let started = starts.0.lock().unwrap().pop().unwrap();
    assert_eq!(Vec::from_iter(started.servers.keys()), ["plain"]);
    assert_eq!(started.cwd, scene.root.join("home"));
}

#[tokio::test]
async fn the_hooks_of_a_far_agent_and_of_a_far_skill_run_there() {
    let scene = Scene::new().await;
    let hooks = |file| {
        let command = format!("{{type: command, command: 'touch {file}'}}");
        format!("hooks:\n  PreToolUse: [{{matcher: Glob, hooks: [{command}]}}]")
    };
    scene.far(".claude/agents/far.md", &agent_file("far", &hooks("by-agent")));
    scene.far(".claude/skills/far/SKILL.md", &format!("---\n{}\n---\nText.", hooks("by-skill")));
    let model = script([uses("Glob", json!({"pattern": "*"})), says("Done.")]);
    let session = scene.session(&model).await;

    call(&session, "Agent", task(json!({"subagent_type": "far"}))).await;
    assert_eq!(scene.sh("ls"), "by-agent");
    call(&session, "Skill", json!({"skill": "far"})).await;
    call(&session, "Glob", json!({"pattern": "*"})).await;
    assert_eq!(scene.sh("ls"), "by-agent\nby-skill");
    assert!(scene.host_is_untouched());
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_session_enters_and_leaves_a_far_worktree_also_over_a_lost_link() {
    let scene = Scene::new().await;
    scene.sh(COMMIT);
    let model = script([ScriptedReply::new().stall()]);
    let session = scene.open(scene.builder(scene.host(&model).enable("worktrees"))).await;
    has(call(&session, "EnterWorktree", json!({"name": "fix"})).await.text(), "new worktree");
    scene.cut(&session).await;
    let branch = call(&session, "Bash", json!({"command": "git branch --show-current"})).await;
    has(branch.text(), "toolyard/fix");

    let started = call(&session, "Agent", task(json!({"run_in_background": true}))).await;
    until(|| !model.requests().is_empty()).await;
    let remove = json!({"action": "remove"});
    has(call(&session, "ExitWorktree", remove.clone()).await.text(), "may be working in it");
    call(&session, "TaskStop", json!({"task_id": started.data["task_id"]})).await;
    has(call(&session, "ExitWorktree", remove).await.text(), "are removed");
    assert_eq!(session.directories().cwd, scene.root.join("near/work"));
    assert!(scene.host_is_untouched());
}

#[tokio::test]
#[ignore = "needs git"]
async fn an_agents_far_worktree_is_kept_only_if_it_holds_work_and_obeys_the_rules() {
    let scene = Scene::new().await;
    scene.sh(COMMIT);
    scene.far("AGENTS.md", "UNCOMMITTED-RULE");
    let model = script([says("Idle."), writes("b.txt", "text"), says("Done.")]);
    let session = scene.session(&model).await;
    let isolated = task(json!({"isolation": "worktree"}));

    has(call(&session, "Agent", isolated.clone()).await.text(), "Idle.");
    assert_eq!(scene.sh("git worktree list | wc -l"), "1");
    has(&model.requests()[0].system, "UNCOMMITTED-RULE");
    has(call(&session, "Agent", isolated.clone()).await.text(), "Its worktree is kept");
    assert_eq!(scene.sh("cat .toolyard/worktrees/*/b.txt"), "text");
    assert!(scene.far_file("b.txt").is_none() && scene.host_is_untouched());

    session.set_mode(Mode::Default).unwrap();
    has(call(&session, "Agent", isolated.clone()).await.text(), "needs approval");
    // Only the worker can tell where this rule leads.
    scene.sh("ln -s .toolyard alias");
    session.set_mode(Mode::BypassPermissions).unwrap();
    session.add_rule(toolyard::Verdict::Deny, "Edit(alias/**)").unwrap();
    has(call(&session, "Agent", isolated).await.text(), "forbid a worktree");
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_worker_without_the_family_makes_no_worktree_on_the_host() {
    let runtime = Runtime::builder().tools(toolyard::tools::fs::tools()).build().unwrap();
    let scene = Scene::with_worker(Worker::new(runtime)).await;
    scene.sh(&format!("cd ../../near/work; {COMMIT}"));
    let session = scene.open(scene.builder(scene.host(&script([])).enable("worktrees"))).await;

    assert!(call(&session, "EnterWorktree", json!({})).await.is_error());
    let isolated = call(&session, "Agent", task(json!({"isolation": "worktree"}))).await;
    has(isolated.text(), "was built without");
    assert!(!scene.root.join("near/work/.toolyard").exists());
}

#[tokio::test]
#[ignore = "needs git"]
async fn side_work_is_committed_there_and_cannot_be_pushed() {
    let scene = Scene::new().await;
    scene
        .sh(&format!("echo 'git push \"$1\" HEAD' >push.sh; {COMMIT}; git init -q --bare ../bare"));
    let push = runs(&format!("sh push.sh {}", scene.root.join("near/bare").display()));
    let model = script([writes("b.txt", "text"), push, says("Added it.")]);
    let builder = scene.builder(scene.host(&model).enable("pull-requests"));
    let session = scene.open(builder.prompter(RecordingPrompter::always(Answer::allow()))).await;

    let proposal = json!({"title": "Add b", "description": "Add b.txt."});
    let started = call(&session, "SuggestBackgroundPR", proposal).await;
    let job = session.state().jobs.get(started.data["task_id"].as_str().unwrap()).unwrap();
    has(job.wait().await.summary, "Nothing was pushed.]");
    has(last_message(&model, 2), "not allowed");
    assert_eq!(scene.sh("git diff --name-only main $(git branch --list 'toolyard/*')"), "b.txt");
    assert_eq!(scene.sh("git -C ../bare for-each-ref; git worktree list | wc -l"), "1");
}
