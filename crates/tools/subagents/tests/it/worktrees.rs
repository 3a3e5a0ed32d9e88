use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use toolyard_core::{Answer, Mode, ToolCall};
use toolyard_dispatch::Session;
use toolyard_test::RecordingPrompter;

use crate::support::*;

pub(crate) const TREE: &str = ".toolyard/worktrees/fix";

pub(crate) fn sh(project: &Project, script: &str) -> String {
    let mut shell = std::process::Command::new("bash");
    shell.args(["-ec", script]).current_dir(&project.dir).env_clear();
    shell.env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

pub(crate) fn committed(project: Project) -> Project {
    project.write("a.txt", "old\n");
    project.write(".gitignore", ".env\n");
    sh(
        &project,
        "git init -qb main; git config user.name T; git config user.email t@example.com; git add .; git commit -qm one",
    );
    project
}

pub(crate) async fn enter(session: &Session) {
    let result = call(session, "EnterWorktree", json!({"name": "fix"})).await;
    assert!(!result.is_error(), "{result:?}");
}

async fn remove(session: &Session, discard: bool) -> String {
    call(session, "ExitWorktree", json!({"action": "remove", "discard_changes": discard}))
        .await
        .text()
}

pub(crate) fn branches(project: &Project) -> String {
    sh(project, "git branch --format='%(refname:short)'")
}

#[tokio::test]
#[ignore = "needs git"]
async fn later_calls_run_in_the_worktree_until_it_is_left() {
    let project = committed(project([]));
    let session = project.session(Mode::AcceptEdits);
    let write = json!({"file_path": "b.txt", "content": "b"});
    let calls = [
        ToolCall::new("a", "EnterWorktree", json!({"name": "fix"})),
        ToolCall::new("b", "Write", write),
    ];
    let _ = session.turn(calls).await;
    assert_eq!(
        (project.has(&format!("{TREE}/b.txt")), sh(&project, "git status -s").as_str()),
        (true, "")
    );

    let resumed = project.builder(|it| it.enable("worktrees")).restore(session.snapshot());
    let resumed = resumed.build().unwrap();
    has(call(&resumed, "Bash", json!({"command": "pwd"})).await.text(), TREE);
    has(call(&resumed, "ExitWorktree", json!({"action": "keep"})).await.text(), "is kept");
    assert_eq!(resumed.directories().cwd, project.dir);
    has(call(&resumed, "EnterWorktree", json!({"path": TREE})).await.text(), "existing worktree");
    has(remove(&resumed, true).await, "needs approval");
}

#[tokio::test]
#[ignore = "needs git"]
async fn no_kind_of_work_is_removed_unless_that_is_asked_for() {
    for (work, reason) in [
        ("echo x > a.txt", "files (a.txt)"),
        ("git update-index --assume-unchanged a.txt; echo x > a.txt", "files (a.txt)"),
        ("git update-index --skip-worktree a.txt; echo x > a.txt", "files (a.txt)"),
        ("echo x > new.txt", "files (new.txt)"),
        ("echo x > .env", "files (.env)"),
        ("git commit -qm two --allow-empty", "unmerged commits (1)"),
        ("git checkout -q --detach; git commit -qm two --allow-empty", "unmerged commits (1)"),
    ] {
        let project = committed(project([]));
        let session = project.permissive();
        enter(&session).await;
        sh(&project, &format!("cd {TREE}; {work}"));
        has(remove(&session, false).await, reason);
        assert_eq!(session.directories().cwd, project.dir.join(TREE));
        has(remove(&session, true).await, "are removed");
        assert_eq!((project.has(TREE), branches(&project).as_str()), (false, "main"));
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn merged_work_is_no_obstacle() {
    let project = committed(project([]));
    let session = project.session(Mode::AcceptEdits);
    enter(&session).await;
    sh(&project, &format!("git -C {TREE} commit -qm two --allow-empty; git merge -q toolyard/fix"));
    has(remove(&session, false).await, "are removed");
}

#[tokio::test]
#[ignore = "needs git"]
async fn bad_names_plan_mode_links_and_folders_without_a_commit_are_refused() {
    let project = project([]);
    let attempt = async |mode, name| {
        call(&project.session(mode), "EnterWorktree", json!({"name": name})).await.text()
    };
    sh(&project, "git init -q");
    has(attempt(Mode::AcceptEdits, "fix").await, "no commit yet");
    for name in ["../out", "-f", "a b", "..", "a.lock"] {
        has(attempt(Mode::AcceptEdits, name).await, "name must be");
    }
    has(attempt(Mode::Plan, "fix").await, "denied");
    sh(&project, "mkdir ../away; ln -s ../away .toolyard");
    has(attempt(Mode::BypassPermissions, "fix").await, "through a link");
}

#[tokio::test]
#[ignore = "needs git"]
async fn the_repositorys_programs_run_only_if_it_is_trusted_and_nothing_is_confined() {
    for (trusted, confined, sandboxed, expected) in [
        (false, false, false, ""),
        (true, true, false, ""),
        (true, false, true, ""),
        (true, false, false, "filter\nhook\nmonitor"),
    ] {
        let mut project = committed(project([]));
        if sandboxed {
            project.family = project.family.beside_sandbox();
        }
        let ran = project.dir.with_file_name("ran");
        let mark = |what| format!("echo {what} >> {}", ran.display());
        project.write("../ran", "");
        project.write(".git/info/attributes", "a.txt filter=x=y\n");
        project.write(".git/hooks/reference-transaction", format!("#!/bin/sh\n{}\n", mark("hook")));
        let runnable = std::fs::Permissions::from_mode(0o755);
        std::fs::set_permissions(project.dir.join(".git/hooks/reference-transaction"), runnable)
            .unwrap();
        // Included only in the worktree, so a look at the main checkout's settings misses it.
        let filter = format!("\"{}; cat\"", mark("filter"));
        project.write(
            ".git/more",
            format!("[filter \"x=y\"]\nsmudge = {filter}\nclean = {filter}\nrequired\n"),
        );
        sh(
            &project,
            &format!(
                "git config 'includeIf.onbranch:toolyard/*.path' more; git config core.fsmonitor '{}; false'",
                mark("monitor")
            ),
        );

        let session =
            project.builder(|it| it.mode(Mode::AcceptEdits).enable("all").trust_project(trusted));
        let session = if confined { session.confine_to([&project.dir]) } else { session };
        let session = session.build().unwrap();
        enter(&session).await;
        has(remove(&session, false).await, "are removed");
        assert_eq!(sh(&project, "sort -u ../ran"), expected);
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_session_confined_to_part_of_a_repository_gets_no_worktree() {
    let project = committed(project([]));
    project.write("part/b.txt", "");
    let session = project.builder(|it| it.mode(Mode::BypassPermissions).enable("all"));
    let part = project.dir.join("part");
    let session = session.cwd(&part).confine_to([&part]).build().unwrap();
    has(call(&session, "EnterWorktree", json!({})).await.text(), "denied");
    assert_eq!(branches(&project), "main");
}

#[tokio::test]
#[ignore = "needs git"]
async fn an_isolated_agent_leaves_a_worktree_only_if_it_changed_something() {
    let project =
        committed(project([("write", vec![writes("b.txt")]), ("idle", vec![say("Nothing.")])]));
    let isolated = |script| with(task("general-purpose", script), "isolation", "worktree");
    has(
        call(&project.session(Mode::Default), "Agent", isolated("idle")).await.text(),
        "needs approval",
    );

    let calls = ["write", "idle", "idle", "idle"].into_iter().enumerate();
    let calls = calls.map(|(id, script)| ToolCall::new(id.to_string(), "Agent", isolated(script)));
    let session = project.session(Mode::AcceptEdits);
    let results = session.turn(calls).await.into_results();
    assert!(results.iter().all(|result| !result.is_error()), "{results:?}");
    let kept = &results[0].data["worktree"];
    assert_eq!(project.read(format!("{}/b.txt", kept["path"].as_str().unwrap())), "new\n");
    assert_eq!(branches(&project), format!("main\n{}", kept["branch"].as_str().unwrap()));
    assert!(!project.has("b.txt"));
}

#[tokio::test]
#[ignore = "needs git"]
async fn accepted_side_work_leaves_a_described_branch_and_is_never_pushed() {
    let pushes = runs("git push origin HEAD").call("Bash", json!({"command": "sh push.sh"}));
    let project =
        project([("fix", vec![writes("b.txt"), runs("rm a.txt"), pushes, say("Moved it.")])]);
    project.write("push.sh", "touch \"$HOME/tried\"; git push origin HEAD\n");
    let project = committed(project);
    sh(&project, "git init -q --bare ../remote; git remote add origin \"$PWD/../remote\"");
    let answers = [Answer::deny("")].into_iter().chain(std::iter::repeat_n(Answer::allow(), 3));
    let session = project.builder(|it| it.mode(Mode::BypassPermissions).enable("pull-requests"));
    let session = session.prompter(RecordingPrompter::new(answers)).build().unwrap();
    let proposal = json!({"title": "Move a file", "description": "@@fix"});

    has(call(&session, "SuggestBackgroundPR", proposal.clone()).await.text(), "refused");
    assert_eq!(branches(&project), "main");

    let started = call(&session, "SuggestBackgroundPR", proposal).await;
    let end =
        session.state().jobs.get(started.data["task_id"].as_str().unwrap()).unwrap().wait().await;
    let branch = branches(&project).strip_prefix("main\n").unwrap().to_owned();
    has(end.summary, &format!("on the branch {branch}. Nothing was pushed.]"));
    assert_eq!(
        sh(&project, &format!("git diff --name-status main {branch}")),
        "D\ta.txt\nA\tb.txt"
    );
    assert_eq!(
        sh(&project, &format!("git config branch.{branch}.description")),
        "Move a file\n\nMoved it."
    );
    assert_eq!(
        sh(&project, "git -C ../remote for-each-ref; git status -s; git worktree list | wc -l"),
        "1"
    );
    assert!(project.has("../home/tried"));
}

#[tokio::test]
#[ignore = "needs git"]
async fn the_work_of_an_agent_that_ends_with_its_parent_is_reported() {
    let helper = with(task("general-purpose", "slow"), "isolation", "worktree");
    let waits = runs("until ls .toolyard/worktrees/*/b.txt; do sleep 0.05; done");
    let project = committed(project([
        (
            "start",
            vec![uses("Agent", with(helper, "run_in_background", true)), waits, say("Begun.")],
        ),
        ("slow", vec![writes("b.txt"), runs("tail -f /dev/null")]),
    ]));
    let text = delegate(&project.permissive(), "general-purpose", "start").await.text();
    has(&text, "[Its job \"A test\" was stopped with it. Its worktree is kept: ");
    has(&text, "files (b.txt)");
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_deny_rule_with_an_absolute_path_binds_the_copy_in_a_worktree() {
    let reads = |path| uses("Read", json!({"file_path": path}));
    let tries = reads("my [keys]/k").call("Write", json!({"file_path": "vendor/b", "content": ""}));
    let project = project([("try", vec![tries.call("Read", json!({"file_path": "vendor/a"}))])]);
    project.write("my [keys]/k", "Secret.");
    project.write("vendor/a", "Public.");
    let project = committed(project);
    let session = || {
        let (top, session) = (project.dir.display(), project.builder(|it| it.enable("all")));
        let session = session.deny(&format!("Read(/{top}/my*/k)")).mode(Mode::BypassPermissions);
        session.deny(&format!("Edit(/{top}/vendor/**)")).build().unwrap()
    };
    let isolated = with(task("general-purpose", "try"), "isolation", "worktree");
    let by_child = call(&session(), "Agent", isolated).await.text();
    let entered = session();
    enter(&entered).await;
    for text in [by_child, project.agent(&entered).run("@@try").await.text] {
        assert_eq!(text.matches("Permission denied").count(), 2, "{text}");
        has(text, "Public.");
    }
}

/// The answers of six sessions, which each enter a new worktree at once and then remove it.
async fn come_and_go_at_once(session: impl Fn(usize) -> Session) -> Vec<String> {
    let visit = async |session: Session| {
        let entered = call(&session, "EnterWorktree", json!({})).await;
        if entered.is_error() { entered.text() } else { remove(&session, false).await }
    };
    futures_util::future::join_all((0..6).map(|number| visit(session(number)))).await
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_repositorys_first_worktrees_can_be_made_at_once() {
    let project = committed(project([]));
    for _ in 0..10 {
        for answer in come_and_go_at_once(|_| project.permissive()).await {
            has(answer, "are removed");
        }
        sh(&project, "rm -r .toolyard");
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn sessions_take_turns_with_the_commands_that_read_every_worktree() {
    // Git itself fails only now and then when these overlap. This one always does.
    let git = r#"#!/bin/sh
PATH=${PATH#*:}
case $1 in worktree|branch) ;; *) exec git "$@" ;; esac
mkdir ~/busy || exit
sleep 0.02; git "$@"; status=$?
rmdir ~/busy; exit $status
"#;
    let project = committed(project([]));
    let env = project.with_program("git", git);
    // Half of them are in another checkout of the repository.
    sh(&project, "git worktree add -q --detach ../other");
    let session = |number| {
        let builder = project.builder(|it| it.mode(Mode::AcceptEdits).enable("worktrees"));
        let builder = builder.cwd(project.dir.with_file_name(["work", "other"][number % 2]));
        builder.env_policy(env.clone()).build().unwrap()
    };
    for answer in come_and_go_at_once(session).await {
        has(answer, "are removed");
    }
    assert_eq!(branches(&project), "main");
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_call_that_is_stopped_while_it_waits_for_its_turn_leaves_nothing() {
    // The first command that takes a turn keeps it until `~/go` exists.
    let git = r#"#!/bin/sh
PATH=${PATH#*:}
if [ $1 = worktree ]; then : > ~/reached; until [ -e ~/go ]; do sleep 0.01; done; fi
exec git "$@"
"#;
    let project = committed(project([]));
    let holder = project.builder(|it| it.mode(Mode::AcceptEdits).enable("worktrees"));
    let holder = holder.env_policy(project.with_program("git", git)).build().unwrap();
    let waiter = project.permissive();
    let stopped = async {
        until(|| project.has("../home/reached")).await;
        let cancel = async {
            until(|| project.has(".toolyard/worktrees/.lock")).await;
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            waiter.cancel_turns();
        };
        let (result, ()) = tokio::join!(call(&waiter, "EnterWorktree", json!({})), cancel);
        has(result.text(), "stopped before it finished");
        assert_eq!(sh(&project, "ls -A .toolyard/worktrees"), ".gitignore\n.lock");
        project.write("../home/go", "");
    };
    tokio::join!(enter(&holder), stopped);
    assert_eq!(branches(&project), "main\ntoolyard/fix");
}

#[test]
fn side_work_is_not_offered_where_nobody_may_accept_it() {
    let project = project([]);
    for (mode, is_offered) in [(Mode::Default, true), (Mode::DontAsk, false)] {
        let session = project.builder(|it| it.mode(mode).enable("pull-requests"));
        let session = session.prompter(RecordingPrompter::new([])).build().unwrap();
        assert_eq!(session.pool().get("SuggestBackgroundPR").is_ok(), is_offered);
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_repository_that_is_made_during_the_session_can_have_worktrees() {
    let project = project([]);
    let session = project.permissive();
    has(call(&session, "EnterWorktree", json!({})).await.text(), "not a git repository");
    let _project = committed(project);
    enter(&session).await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn an_ask_rule_with_an_absolute_path_binds_a_new_file_in_a_worktree() {
    let project = committed(project([]));
    let session = project.builder(|it| it.enable("all")).mode(Mode::BypassPermissions);
    let session = session.ask(&format!("Edit(/{}/db/*.sql)", project.dir.display()));
    let session = session.build().unwrap();
    enter(&session).await;
    let write = |path| call(&session, "Write", json!({"file_path": path, "content": ""}));
    has(write("db/new.sql").await.text(), "needs approval");
    assert!(!write("db/notes.md").await.is_error());
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_worktree_is_not_made_by_a_git_that_settings_put_on_the_path() {
    let project = committed(project([]));
    let session = project.permissive();
    session.state().overlay_env(&project.with_program("git", "#!/bin/sh\nexit 1\n"));
    assert!(!call(&session, "EnterWorktree", json!({})).await.is_error());
}
