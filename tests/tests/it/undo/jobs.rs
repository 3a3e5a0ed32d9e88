//! Jobs, terminals and the REPL.

use std::time::Duration;

use serde_json::json;
use toolyard::disk::ErrorKind;
use toolyard::prelude::*;

use super::{Project, bash, call, edit, read};

/// A line that waits until the file exists beside the working directory.
fn until(name: &str) -> String {
    format!("until [ -e ../{name} ]; do sleep 0.02; done")
}

async fn start(session: &Session, command: &str) -> CallResult {
    call(session, "Bash", json!({"command": command, "run_in_background": true})).await
}

pub(super) async fn wait_for(project: &Project, name: &str) {
    let appears = async {
        while !project.has(name) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), appears).await.unwrap();
}

/// Longer than the time in which a job's changes are surely its own.
async fn let_time_pass() {
    tokio::time::sleep(Duration::from_millis(3200)).await;
}

#[tokio::test]
async fn a_job_that_has_ended_is_undone_with_the_edits_beside_it() {
    let project = Project::with("echo old | tee a b >/dev/null");
    let before = project.picture();
    let session = project.session();
    let job = start(&session, &format!("{}; rm a; echo job >>b; touch made", until("go"))).await;
    read(&session, "b").await;
    assert_eq!(project.changed(&edit(&session, "b", "old", "edited").await), ["b"]);
    let_time_pass().await;
    project.person("touch ../go");
    session.state().jobs.list()[0].wait().await;

    let undone = session.undo_to(job.mark).await;

    assert!(undone.refused.is_empty(), "{undone:?}");
    assert_eq!(project.picture(), before);
}

#[tokio::test]
async fn a_persons_work_is_safe_while_a_server_runs() {
    let project = Project::with("echo old | tee a b >/dev/null");
    let session = project.session();
    let server = start(&session, &format!("touch pid; {}", until("never"))).await;
    wait_for(&project, "pid").await;
    let_time_pass().await;
    let later = bash(&session, "echo command >a").await;
    project.person("echo person >b");

    let undone = session.undo_to(later.mark).await;
    assert!(undone.refused.is_empty(), "{undone:?}");
    assert_eq!(project.person("cat a b"), "old\nperson\n");

    let undone = session.undo_to(server.mark).await;
    assert_eq!(
        (project.refused(&undone), undone.refused[0].kind()),
        (vec!["b".into()], ErrorKind::Doubtful)
    );
    assert_eq!(project.person("ls; cat b"), "a\nb\nperson\n");
    session.shutdown().await;
}

#[tokio::test]
async fn what_a_terminal_does_belongs_to_the_call_that_typed_it() {
    let project = Project::with("echo old >a");
    let session = project.session();
    call(
        &session,
        "Terminal",
        json!({"action": "start", "name": "t", "command": "touch early; sh"}),
    )
    .await;
    wait_for(&project, "early").await;
    let line = format!("{}; rm a; touch late", until("go"));
    let typed = call(
        &session,
        "Terminal",
        json!({"action": "send", "name": "t", "text": line, "keys": ["Enter"]}),
    )
    .await;
    project.person("touch ../go");
    wait_for(&project, "late").await;

    // On a busy machine the change may come late enough to be in doubt.
    session.force_undo_to(typed.mark).await;

    assert_eq!(project.person("ls"), "a\nearly\n");
    session.shutdown().await;
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_repl_is_undone_and_a_persons_change_while_it_idles_is_not() {
    let project = Project::with("echo old | tee a b >/dev/null");
    let session = project.session();
    let result =
        call(&session, "Repl", json!({"language": "python", "code": "import os; os.remove('a')"}))
            .await;
    project.person("echo person >b");
    assert!(session.undo_to(result.mark).await.refused.is_empty());
    assert_eq!(project.person("cat a b"), "old\nperson\n");
    session.shutdown().await;
}

#[tokio::test]
async fn a_command_that_is_cancelled_or_dropped_is_undone_too() {
    for is_dropped in [false, true] {
        let project = Project::with("echo old >a");
        let session = project.session();
        let command = format!("rm a; touch started; {}", until("never"));
        let turn = session.turn([ToolCall::new("call", "Bash", json!({"command": command}))]);
        let running = tokio::spawn(turn.into_future());
        wait_for(&project, "started").await;
        if is_dropped {
            running.abort()
        } else {
            session.cancel_turns()
        }
        let _ = running.await;

        assert!(session.undo_to(0).await.refused.is_empty());
        assert_eq!(project.person("ls"), "a\n");
    }
}

#[tokio::test]
async fn a_persons_work_is_safe_after_a_server_has_died_or_a_terminal_was_left() {
    for is_terminal in [false, true] {
        let project = Project::with("echo old >a");
        let session = project.session();
        let started = if is_terminal {
            call(&session, "Terminal", json!({"action": "start", "name": "t", "command": "sh"}))
                .await
        } else {
            start(&session, &format!("touch pid; {}; exit 1", until("go"))).await
        };
        let_time_pass().await;
        project.person("echo person >a; touch ../go");
        if is_terminal {
            let exit = json!({"action": "send", "name": "t", "text": "exit 0", "keys": ["Enter"]});
            call(&session, "Terminal", exit).await;
        }
        session.state().jobs.list()[0].wait().await;

        let undone = session.undo_to(started.mark).await;

        assert_eq!(project.refused(&undone), ["a"]);
        assert_eq!(project.text("a"), "person\n");
    }
}

#[tokio::test]
async fn what_a_command_leaves_running_is_followed_like_a_job() {
    let project = Project::with("echo old | tee a b >/dev/null");
    let session = project.session();
    let plain = bash(&session, "touch early").await;
    project.person("echo person >b");
    let line = format!("({}; rm a; touch late) >/dev/null 2>&1 &", until("go"));
    bash(&session, &line).await;
    project.person("touch ../go");
    wait_for(&project, "late").await;

    session.force_undo_to(plain.mark).await;

    assert_eq!(project.person("ls; cat b"), "a\nb\nperson\n");
    assert!(session.state().jobs.list().is_empty());
}
