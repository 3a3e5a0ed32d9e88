use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::{Duration, Instant};

use toolyard_process::{Child, Command, Event};

use crate::{AMPLE, bash, text};

/// Starts a script that prints one process id once it is ready.
async fn started(script: &str) -> (Child, u32) {
    let mut child = bash(script).grace(Duration::from_millis(200)).spawn().unwrap();
    loop {
        if let Event::Stdout(line) = child.next().await.unwrap() {
            return (child, text(&line).trim().parse().unwrap());
        }
    }
}

fn is_running(id: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn is_reaped(id: u32) -> bool {
    !Path::new(&format!("/proc/{id}")).exists()
}

fn eventually(condition: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while !condition() && started.elapsed() < AMPLE {
        std::thread::sleep(Duration::from_millis(10));
    }
    condition()
}

const DEAF: &str = "bash -c 'trap \"\" TERM; echo $$; exec sleep 600' & wait";

#[tokio::test]
async fn the_child_leads_a_session_and_so_has_no_terminal() {
    let script = "read id _ _ _ group session terminal _ </proc/$$/stat; \
                  echo $((id == group)) $((id == session)) $terminal";
    let mut prepared = std::process::Command::new("/bin/bash");
    prepared.args(["-c", script]);
    for command in [bash(script), Command::from(prepared)] {
        assert_eq!(text(&command.run(AMPLE).await.unwrap().stdout), "1 1 0\n");
    }
}

#[tokio::test]
async fn term_comes_first_and_last_words_are_delivered() {
    let script = "trap 'echo bye; exit 3' TERM; echo ready; read";
    let mut child = bash(script).pipe_stdin().grace(AMPLE).spawn().unwrap();
    child.next().await;
    child.terminate();
    let events = [child.next().await, child.next().await, child.next().await];
    let exited = Event::Exited(ExitStatusExt::from_raw(3 << 8));
    assert_eq!(events, [Some(Event::Stdout(b"bye\n".into())), Some(exited), None]);
}

#[tokio::test]
async fn a_member_that_ignores_term_is_killed() {
    let (mut child, member) = started(DEAF).await;
    assert_eq!(child.stop().await.unwrap().signal(), Some(15));
    assert!(!is_running(member) && is_reaped(child.id()));
}

#[tokio::test]
async fn a_member_in_another_process_group_is_ended_too() {
    let (mut child, member) = started("timeout 600 bash -c 'echo $$; exec sleep 600'; true").await;
    child.stop().await;
    assert!(!is_running(member));
}

#[tokio::test]
async fn run_ends_what_the_child_left_behind() {
    let output = bash("sleep 600 & echo $!").run(AMPLE).await.unwrap();
    assert!(output.success() && !is_running(text(&output.stdout).trim().parse().unwrap()));
}

#[tokio::test]
async fn the_id_stays_reserved_while_a_member_lives() {
    let (mut child, member) = started("sleep 600 & echo $!").await;
    assert!(matches!(child.next().await, Some(Event::Exited(_))));
    assert!(tokio::time::timeout(Duration::from_millis(100), child.next()).await.is_err());
    assert!(is_running(member) && !is_reaped(child.id()));
    child.stop().await;
    assert!(eventually(|| !is_running(member) && is_reaped(child.id())));
}

#[tokio::test]
async fn dropping_ends_the_group_and_reaps_the_child() {
    let (child, member) = started(DEAF).await;
    let leader = child.id();
    drop(child);
    assert!(eventually(|| !is_running(member) && is_reaped(leader)));
}

#[test]
fn dropping_the_runtime_ends_the_group() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (mut child, member) = runtime.block_on(started(DEAF));
    let leader = child.id();
    runtime.spawn(async move { while child.next().await.is_some() {} });
    drop(runtime);
    assert!(eventually(|| !is_running(member) && is_reaped(leader)));
}

#[test]
fn dropping_outside_a_runtime_ends_the_group() {
    let (child, member) = tokio::runtime::Runtime::new().unwrap().block_on(started(DEAF));
    let leader = child.id();
    drop(child);
    assert!(eventually(|| !is_running(member) && is_reaped(leader)));
}
