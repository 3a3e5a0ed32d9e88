use serde_json::json;
use toolyard_core::ChildKind;
use toolyard_sandbox::Backend;
use toolyard_shell::Bash;

use crate::fixture::*;
use crate::leaks::alone;

#[tokio::test]
async fn only_so_many_commands_may_leave_something_running() {
    const LEAVE: &str = "sleep 600 & echo $!";
    let project = Project::new();
    let session = project.bash();
    let mut kept = Vec::new();
    for _ in 0..64 {
        kept.push(bash(&session, LEAVE).await.1);
    }
    assert_eq!(bash(&session, "echo nothing left").await, ok("nothing left"));

    let agent = session.child("helper", ChildKind::Plain).build().unwrap();
    let (_, text) = bash(&agent, LEAVE).await;
    let (id, note) = text.split_once('\n').unwrap();
    assert!(!is_running(id) && note.contains("64 earlier commands"), "{text}");
    assert!(kept.iter().all(|id| is_running(id)));

    // The advice works, even in the same line.
    let oldest = note.split("process group ").nth(1).unwrap().split(' ').next().unwrap();
    let (_, id) = bash(&session, &format!("kill -- -{oldest}; {LEAVE}")).await;
    assert!(is_running(&id) && !is_running(&kept[0]));
}

#[test]
#[ignore = "needs prlimit"]
fn descriptors_are_left_for_ordinary_commands() {
    alone("leftovers::descriptors_are_left_for_ordinary_commands", || crowd(Bash::new()));
}

#[test]
#[ignore = "needs bubblewrap and prlimit"]
fn descriptors_are_left_for_commands_in_the_sandbox() {
    alone("leftovers::descriptors_are_left_for_commands_in_the_sandbox", || {
        crowd(Bash::new().sandbox(sandbox(Backend::Bubblewrap)))
    });
}

/// Two conversations, neither of which reaches its own limit, share 256 descriptors.
async fn crowd(shell: Bash) {
    const SHORT: &str = "near its limit of open files";
    let project = Project::new();
    project.file("serve", "#!/bin/sh\nexec sleep 600\n");
    project.sh(&format!("prlimit --nofile=256 --pid {}", std::process::id()));
    let sessions = [project.bypass(shell.clone()), project.bypass(shell)];
    let mut refusals = 0;
    for session in sessions.iter().cycle().take(100) {
        let (failure, text) = bash(session, "./serve &").await;
        assert_eq!(failure, None, "{text}");
        refusals += usize::from(text.contains(SHORT));
        if refusals == 10 {
            break;
        }
    }
    assert_eq!(refusals, 10);
    assert_eq!(bash(&sessions[0], "echo fine >a; cat a").await, ok("fine"));

    let job = json!({"command": "./serve", "run_in_background": true});
    let mut last = String::new();
    for _ in 0..20 {
        last = call(&sessions[1], "Bash", job.clone()).await.text();
    }
    assert!(last.contains(SHORT), "{last}");
    assert_eq!(bash(&sessions[1], "echo still >a; cat a").await, ok("still"));
    for session in sessions {
        session.shutdown().await;
    }
}
