//! Each git command of each worktree operation is interrupted in turn, through a wrapper for git.

use std::time::Duration;

use serde_json::{Value, json};
use toolyard_core::{Answer, Mode};
use toolyard_dispatch::Session;
use toolyard_test::RecordingPrompter;

use crate::support::*;
use crate::worktrees::{TREE, branches, committed, enter, sh};

/// `~/step` counts down. The command at which it reaches zero fails, or runs and then waits.
const WRAPPER: &str = r#"#!/bin/sh
PATH=${PATH#*:}
read left how < ~/step
echo $((left - 1)) $how > ~/step
[ "$left" = 0 ] || exec git "$@"
if [ $how = Fail ]; then : > ~/reached; echo No space left on device >&2; exit 1; fi
git "$@"; status=$?
: > ~/reached
until [ -e ~/go ]; do sleep 0.01; done
exit $status
"#;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    Fail,
    Cancel,
    /// The turn is dropped, so nothing is cleaned up, as after a kill.
    Abandon,
}

fn wrapped(project: &Project) -> Session {
    project.write("../home/step", "-1 Fail\n");
    let session =
        project.builder(|it| it.mode(Mode::BypassPermissions).enable("all").trust_project(true));
    let session = session.env_policy(project.with_program("git", WRAPPER));
    session.prompter(RecordingPrompter::always(Answer::allow())).build().unwrap()
}

/// All that the model is told of a call and its job, or `None` if they have fewer steps.
async fn interrupted(
    project: &Project,
    session: &Session,
    (tool, input): (&str, Value),
    (step, fault): (usize, Fault),
) -> Option<String> {
    project.write("../home/step", format!("{step} {fault:?}\n"));
    let work = async {
        let outcome = session.turn([toolyard_core::ToolCall::new("a", tool, input)]).await;
        for job in session.state().jobs.list() {
            job.wait().await;
        }
        let notices = [outcome.notices().to_vec(), session.state().inbox.take()].concat();
        format!("{}\n{}", outcome.results()[0].text(), notices.join("\n"))
    };
    let interruption = async {
        until(|| project.has("../home/reached")).await;
        if fault == Fault::Cancel {
            session.cancel_turns();
            session.state().jobs.list().iter().for_each(|job| job.cancellation().cancel());
            project.write("../home/go", "");
        }
        if fault != Fault::Abandon {
            std::future::pending::<()>().await;
        }
    };
    let told = tokio::select! {
        told = work => told,
        () = interruption => String::new(),
    };
    project.write("../home/go", "");
    project.has("../home/reached").then_some(told)
}

fn worktrees(project: &Project) -> Vec<String> {
    let list = sh(project, "git worktree list --porcelain | sed -n 's/^worktree //p'");
    list.lines().skip(1).map(str::to_owned).collect()
}

async fn assert_can_be_entered_whole(project: &Project) {
    enter(&project.permissive()).await;
    let state = sh(project, &format!("cd {TREE}; git status -sb; cat a.txt; ls -A .."));
    assert_eq!(state, "## toolyard/fix\nold\n.gitignore\n.lock\nfix");
}

#[tokio::test]
#[ignore = "needs git"]
async fn entering_is_done_or_undone_at_every_step() {
    for fault in [Fault::Fail, Fault::Cancel, Fault::Abandon] {
        for step in 0.. {
            let project = committed(project([]));
            let session = wrapped(&project);
            let call = ("EnterWorktree", json!({"name": "fix"}));
            let Some(told) = interrupted(&project, &session, call, (step, fault)).await else {
                assert!(step > 5, "{step}");
                break;
            };
            if session.directories().cwd != project.dir {
                assert_eq!(sh(&project, &format!("git -C {TREE} status -s")), "");
            } else if fault != Fault::Abandon {
                let state = (project.has(TREE), worktrees(&project).len(), branches(&project));
                assert_eq!(state, (false, 0, "main".into()), "{fault:?} {step}: {told}");
                assert!(fault != Fault::Fail || told.contains("No space left"), "{told}");
            }
            assert_can_be_entered_whole(&project).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn removing_is_done_or_not_begun_at_every_step() {
    for fault in [Fault::Fail, Fault::Cancel, Fault::Abandon] {
        for step in 0.. {
            let project = committed(project([]));
            let session = wrapped(&project);
            enter(&session).await;
            let call = ("ExitWorktree", json!({"action": "remove"}));
            let Some(told) = interrupted(&project, &session, call, (step, fault)).await else {
                assert!(step > 5, "{step}");
                break;
            };
            if fault != Fault::Abandon {
                let is_inside = session.directories().cwd != project.dir;
                assert_eq!(is_inside, project.has(TREE), "{fault:?} {step}: {told}");
                assert!(
                    is_inside || worktrees(&project).is_empty() || told.contains("still shows")
                );
                assert!(
                    is_inside
                        || branches(&project) == "main"
                        || told.contains("toolyard/fix is left")
                );
            }
            assert_can_be_entered_whole(&project).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn whatever_an_agent_leaves_is_whole_and_is_named_at_every_step() {
    let isolated = with(task("general-purpose", "write"), "isolation", "worktree");
    let proposal = json!({"title": "Add a file", "description": "@@write"});
    for (call, fault) in [
        (("Agent", isolated.clone()), Fault::Fail),
        (("Agent", with(isolated, "run_in_background", true)), Fault::Cancel),
        (("SuggestBackgroundPR", proposal.clone()), Fault::Fail),
        (("SuggestBackgroundPR", proposal), Fault::Cancel),
    ] {
        for step in 0.. {
            let project = committed(project([("write", vec![writes("b.txt"), say("Done.")])]));
            let session = wrapped(&project);
            let Some(told) = interrupted(&project, &session, call.clone(), (step, fault)).await
            else {
                assert!(step > 5, "{step}");
                break;
            };
            let case = format!("{} {fault:?} {step}: {told}", call.0);
            let mut has_work = false;
            for branch in branches(&project).lines().skip(1) {
                assert!(told.contains(branch), "{case}");
                let changes = sh(&project, &format!("git diff --name-status main {branch}"));
                assert!(["", "A\tb.txt"].contains(&changes.as_str()), "{changes} in {case}");
                has_work |= !changes.is_empty();
            }
            for path in worktrees(&project).iter().filter(|path| project.has(path)) {
                assert!(told.contains(path), "{case}");
                assert_eq!(project.read(format!("{path}/a.txt")), "old\n", "{case}");
                has_work |= project.has(&format!("{path}/b.txt"));
            }
            let has_written = project.model.requests().len() > 1;
            assert_eq!(has_work, has_written, "{case}");
            assert_eq!(sh(&project, "git status -s; git rev-list --count main"), "1", "{case}");
        }
    }
}

/// A repository whose checkout stops at `m.bin`, after `a.txt`, until `~/go` exists.
fn slow_to_check_out() -> Project {
    let project = project([]);
    project.write(".gitattributes", "*.bin filter=slow\n");
    project.write("m.bin", "m");
    let filter = "touch ~/reached; until [ -e ~/go ]; do sleep 0.01; done; cat";
    project.write("../home/.gitconfig", format!("[filter \"slow\"]\nsmudge = \"{filter}\"\n"));
    committed(project)
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_cancelled_checkout_leaves_nothing() {
    let project = slow_to_check_out();
    let session = project.permissive();
    let cancel = async {
        until(|| project.has("../home/reached")).await;
        session.cancel_turns();
    };
    let (result, ()) =
        tokio::join!(call(&session, "EnterWorktree", json!({"name": "fix"})), cancel);
    has(result.text(), "stopped before it finished");
    assert_eq!(sh(&project, "ls -A .toolyard/worktrees"), ".gitignore\n.lock");
    assert_eq!((worktrees(&project).len(), branches(&project).as_str()), (0, "main"));
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_checkout_that_another_session_is_making_is_waited_for() {
    let project = slow_to_check_out();
    let (first, second) = (project.permissive(), project.permissive());
    let input = json!({"name": "fix"});
    let later = async {
        until(|| project.has("../home/reached")).await;
        let release = async {
            tokio::time::sleep(Duration::from_millis(300)).await;
            project.write("../home/go", "");
        };
        tokio::join!(call(&second, "EnterWorktree", input.clone()), release).0
    };
    let (made, entered) = tokio::join!(call(&first, "EnterWorktree", input.clone()), later);
    has(made.text(), "the new worktree");
    has(entered.text(), "the existing worktree");
    assert_eq!(project.read(format!("{TREE}/m.bin")), "m");
}

#[tokio::test]
#[ignore = "needs git"]
async fn an_unfinished_checkout_is_made_again_and_work_in_it_is_kept() {
    // As the first release leaves one, with no mark of ours.
    let add = format!("git worktree add -q --no-checkout -b toolyard/fix {TREE}; cd {TREE}");
    for (remains, kept) in [
        ("true", None),
        (": > a.txt", None),
        ("echo old > a.txt; git worktree lock --reason initializing .", None),
        ("git reset -q --hard; rm .git", None),
        ("echo old > a.txt; git add a.txt; touch ../.fix.unfinished", None),
        ("echo new > a.txt", Some("a.txt")),
        ("echo new > .env", Some(".env")),
        ("git reset -q --hard; rm .git; echo new > a.txt", Some("a.txt")),
    ] {
        let project = committed(project([]));
        sh(&project, &format!("{add}; {remains}"));
        let told = call(&project.permissive(), "EnterWorktree", json!({"path": TREE})).await.text();
        has(&told, "the new worktree");
        assert_eq!(sh(&project, &format!("git -C {TREE} status -sb")), "## toolyard/fix");
        let aside = sh(&project, "find \"$PWD\" -name 'fix.kept-*'");
        assert_eq!(aside.is_empty(), kept.is_none(), "{remains}");
        if let Some(file) = kept {
            has(told, &aside);
            assert_eq!(project.read(format!("{aside}/{file}")), "new\n");
        }
        assert_eq!(sh(&project, "git status -s"), "");
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_worktree_whose_folder_has_gone_is_made_again_with_its_commits() {
    let commit = "git commit -qm two --allow-empty";
    for (before, after, told, subject) in [
        (commit, "true", "that branch's commits", "two"),
        (commit, "git worktree prune", "that branch's commits", "two"),
        (&format!("git checkout -q --detach; {commit}"), "true", "kept on toolyard/fix-", "one"),
    ] {
        let project = committed(project([]));
        let session = project.permissive();
        enter(&session).await;
        sh(&project, &format!("(cd {TREE}; {before}); rm -r {TREE}; {after}"));
        has(call(&session, "ExitWorktree", json!({"action": "remove"})).await.text(), "unmerged");
        has(
            call(&project.permissive(), "EnterWorktree", json!({"name": "fix"})).await.text(),
            told,
        );
        assert_eq!(
            sh(&project, &format!("cd {TREE}; git status -s; git log -1 --format=%s")),
            subject
        );
        has(sh(&project, "git log --branches --format=%s"), "two");
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_write_does_not_bring_a_lost_worktree_back_as_a_plain_folder() {
    let script = vec![runs("rm -r \"$PWD\""), writes("b.txt")];
    let project = committed(project([("lose", script)]));
    let session = wrapped(&project);
    let isolated = with(task("general-purpose", "lose"), "isolation", "worktree");
    has(call(&session, "Agent", isolated).await.text(), "has gone");

    enter(&session).await;
    sh(&project, "rm -r .toolyard");
    let write = json!({"file_path": "b.txt", "content": "b"});
    has(call(&session, "Write", write.clone()).await.text(), "enter it again");
    assert!(!project.has(".toolyard"));

    has(call(&session, "ExitWorktree", json!({"action": "keep"})).await.text(), "has gone");
    enter(&session).await;
    call(&session, "Write", write).await;
    assert_eq!(sh(&project, &format!("git -C {TREE} status -sb")), "## toolyard/fix\n?? b.txt");
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_folder_that_git_does_not_know_is_replaced_only_if_it_is_empty() {
    let project = committed(project([]));
    sh(&project, &format!("mkdir -p {TREE}"));
    assert_can_be_entered_whole(&project).await;

    // This is how git's record looks after the repository has been moved.
    sh(&project, &format!("echo \"$PWD-old/{TREE}/.git\" > .git/worktrees/fix/gitdir"));
    project.write(&format!("{TREE}/b.txt"), "mine");
    let told = call(&project.permissive(), "EnterWorktree", json!({"name": "fix"})).await.text();
    has(told, "git worktree repair");
    sh(&project, &format!("git worktree repair {TREE}"));
    enter(&project.permissive()).await;
    assert_eq!(project.read(format!("{TREE}/b.txt")), "mine");
}

#[tokio::test]
#[ignore = "needs git"]
async fn work_that_only_git_has_outlasts_the_folder() {
    let submodule = "git -c protocol.file.allow=always submodule add -q \"$OLDPWD\" sub; git commit -qm sub; \
        git -C sub -c user.name=T -c user.email=t@example.com commit -qm mine --allow-empty";
    let in_submodule =
        "git --git-dir=.git/worktrees/fix/modules/sub --work-tree=. log -1 --format=%s";
    let in_file = format!("cat {TREE}/b.txt");
    for (work, named, shown_by) in [
        ("echo mine > b.txt; git add b.txt", "staged changes", in_file.as_str()),
        (submodule, "submodules", in_submodule),
    ] {
        let project = committed(project([]));
        let session = project.permissive();
        enter(&session).await;
        sh(&project, &format!("(cd {TREE}; {work}); git clean -qxdff"));
        has(call(&session, "ExitWorktree", json!({"action": "remove"})).await.text(), named);
        let told =
            call(&project.permissive(), "EnterWorktree", json!({"name": "fix"})).await.text();
        has(&told, named);

        let advised: Vec<_> = told.split('`').collect();
        sh(&project, &format!("mkdir {TREE}; {}; cd {TREE}; {}", advised[1], advised[3]));
        enter(&project.permissive()).await;
        assert_eq!(sh(&project, shown_by), "mine");
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_checkout_that_was_completed_by_hand_is_entered_as_it_is() {
    let project = committed(project([]));
    let killed = format!(
        "git worktree add -q --no-checkout -b toolyard/fix {TREE}; cd {TREE}; touch ../.fix.unfinished"
    );
    sh(&project, &format!("{killed}; git reset -q --hard; echo new > a.txt"));
    let told = call(&project.permissive(), "EnterWorktree", json!({"name": "fix"})).await.text();
    has(told, "the existing worktree");
    let state = sh(&project, &format!("cd {TREE}; cat a.txt; ls -A .."));
    assert_eq!(state, "new\n.gitignore\n.lock\nfix");
}

#[tokio::test]
#[ignore = "needs git"]
async fn an_ignore_file_is_written_only_if_it_is_missing_or_empty() {
    for made in [": > .gitignore", "echo '*' > .gitignore; chmod a-w .gitignore"] {
        let project = committed(project([]));
        sh(&project, &format!("mkdir -p .toolyard/worktrees; cd .toolyard/worktrees; {made}"));
        assert_can_be_entered_whole(&project).await;
        assert_eq!(sh(&project, "git status -s"), "");
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_lock_is_respected_and_missing_files_are_pointed_out() {
    let project = committed(project([]));
    let session = project.permissive();
    enter(&session).await;
    sh(&project, &format!("git worktree lock {TREE}; rm {TREE}/a.txt"));
    let discard = json!({"action": "remove", "discard_changes": true});
    has(call(&session, "ExitWorktree", discard).await.text(), "locked");
    let again = async || call(&project.permissive(), "EnterWorktree", json!({"name": "fix"})).await;
    has(again().await.text(), "are missing from it (1)");
    sh(&project, &format!("mv {TREE} ../unplugged"));
    has(again().await.text(), "git worktree unlock");
}

#[tokio::test]
#[ignore = "needs git"]
async fn side_work_in_a_damaged_worktree_is_not_committed_to_the_checkout_around_it() {
    let project = committed(project([("break", vec![runs("rm .git"), say("Done.")])]));
    sh(&project, "echo mine > a.txt; git add a.txt");
    let session = wrapped(&project);
    call(&session, "SuggestBackgroundPR", json!({"title": "Tidy", "description": "@@break"})).await;
    has(session.state().jobs.list()[0].wait().await.summary, "its checkout is damaged");
    assert_eq!(sh(&project, "git status -s; git rev-list --count main"), "M  a.txt\n1");
}

#[tokio::test]
#[ignore = "needs git, and root to mount a small disk"]
#[cfg(target_os = "linux")]
async fn a_checkout_that_fills_the_disk_is_reported_and_undone() {
    struct Mounted<'a>(&'a Project);
    impl Drop for Mounted<'_> {
        fn drop(&mut self) {
            sh(self.0, "umount -l .toolyard");
        }
    }
    let project = project([]);
    project.write("large.txt", "x".repeat(200_000));
    let project = committed(project);
    sh(&project, "mkdir .toolyard; mount -t tmpfs -o size=64k tmpfs .toolyard");
    let _mounted = Mounted(&project);
    let result = call(&project.permissive(), "EnterWorktree", json!({"name": "fix"})).await;
    has(result.text(), "large.txt");
    assert_eq!((project.has(TREE), branches(&project).as_str()), (false, "main"));
    sh(&project, "mount -o remount,size=1m .toolyard");
    assert_can_be_entered_whole(&project).await;
}
