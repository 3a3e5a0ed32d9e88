use std::fs;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use serde_json::json;
use toolyard::remote::Endpoint;

use crate::support::*;

/// Each of these escapes another way of ending a command.
const STUBBORN: &str = "sleep 1001 & timeout 1000 sleep 1002 & setsid sleep 1003 & \
                        (trap '' TERM HUP; setsid sleep 1004 &) ; echo started";

fn sleepers(root: &std::path::Path) -> usize {
    marked(root).iter().filter(|process| process.line.starts_with("sleep")).count()
}

#[tokio::test]
async fn even_daemons_end_with_the_link() {
    let root = tempfile::tempdir().unwrap();
    let (workspace, session) = open(local(&[WORKER], root.path()), root.path()).await;
    bash(&session, STUBBORN).await;
    assert!(eventually(|| sleepers(root.path()) == 4).await);
    workspace.shutdown().await;
    assert_eq!(marked(root.path()), []);
}

#[tokio::test]
async fn even_daemons_end_with_a_worker_that_is_killed() {
    let root = tempfile::tempdir().unwrap();
    let (_workspace, session) = open(local(&[WORKER], root.path()), root.path()).await;
    bash(&session, STUBBORN).await;
    assert!(eventually(|| sleepers(root.path()) == 4).await);
    let all = marked(root.path());
    kill(all.iter().find(|process| process.is_kept && process.line == WORKER).unwrap().id);
    assert!(eventually(|| marked(root.path()).is_empty()).await, "{:?}", marked(root.path()));
}

#[tokio::test]
async fn what_ran_before_the_worker_is_not_its_to_end() {
    let root = tempfile::tempdir().unwrap();
    let script = format!("setsid sleep 30 <&- >&- 2>&- & exec {WORKER}");
    let (workspace, _) = open(local(&["sh", "-c", &script], root.path()), root.path()).await;
    workspace.shutdown().await;
    let [left] = marked(root.path()).try_into().unwrap();
    kill(left.id);
    assert_eq!(left.line, "sleep 30");
}

#[tokio::test]
async fn what_the_worker_prints_does_not_get_into_the_link() {
    let root = tempfile::tempdir().unwrap();
    let (_workspace, session) = open(local(&[WORKER], root.path()), root.path()).await;
    bash(&session, "echo stray >/proc/$PPID/fd/1").await;
    assert_eq!(bash(&session, "echo still there").await, "still there");
}

#[tokio::test]
async fn one_socket_can_be_all_three_streams_and_commands_do_not_get_it() {
    let root = tempfile::tempdir().unwrap();
    let (near, far) = UnixStream::pair().unwrap();
    let stream = || Stdio::from(OwnedFd::from(far.try_clone().unwrap()));
    let mut worker = Command::new(WORKER);
    worker.envs([("HOME", root.path()), ("TMPDIR", root.path())]);
    let mut worker = worker.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
    near.set_nonblocking(true).unwrap();
    let (reader, writer) = tokio::net::UnixStream::from_std(near).unwrap().into_split();
    let (workspace, session) = open(Endpoint::stream(reader, writer), root.path()).await;

    let socket = format!("socket:[{}]", rustix::fs::fstat(&far).unwrap().st_ino);
    assert!(bash(&session, "ls -l /proc/$PPID/fd/").await.contains(&socket));
    assert!(!bash(&session, "ls -l /proc/$$/fd/").await.contains(&socket));
    bash(&session, "echo stray >/proc/$PPID/fd/2").await;
    let content = "a line of some length\n".repeat(200_000);
    ok(&session, "Write", json!({"file_path": "a.txt", "content": content})).await;

    assert!(fs::read_to_string(root.path().join("a.txt")).unwrap() == content);
    workspace.shutdown().await;
    assert!(worker.wait().unwrap().success());
}

#[test]
fn its_exit_code_says_whether_the_host_was_one() {
    let hosts = [("", 0, ""), ("toolyard-link host 0 0.0.1\n", 1, "host is toolyard 0.0.1")];
    for (said, code, complaint) in hosts {
        let root = tempfile::tempdir().unwrap();
        let mut worker = Command::new(WORKER);
        worker.envs([("HOME", root.path()), ("TMPDIR", root.path())]);
        worker.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut worker = worker.spawn().unwrap();
        worker.stdin.take().unwrap().write_all(said.as_bytes()).unwrap();
        let mut stderr = String::new();
        worker.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        assert_eq!(worker.wait().unwrap().code(), Some(code));
        assert!(stderr.contains(complaint), "{stderr}");
    }
    assert_eq!(Command::new(WORKER).arg("--what").output().unwrap().status.code(), Some(2));
}
