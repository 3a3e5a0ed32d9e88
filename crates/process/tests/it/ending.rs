use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::{Duration, Instant};

use toolyard_process::{Child, Command, Event};

use crate::{AMPLE, bash, shown, text};

/// Starts a script that prints one process id once it is ready.
async fn started(script: &str) -> (Child, u32) {
    let mut child = bash(script).grace(Duration::from_millis(200)).spawn().unwrap();
    loop {
        if let Event::Stdout { bytes: line, .. } = child.next().await.unwrap() {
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
    assert_eq!(events.map(shown), ["bye\n", "exit status: 3", "the end"]);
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
    assert!(matches!(child.next().await, Some(Event::Exited { .. })));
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

#[tokio::test]
async fn a_host_that_is_killed_takes_the_group_with_it() {
    const ROLE: &str = "PLAYS_THE_HOST";
    if let Some(file) = std::env::var_os(ROLE) {
        let (_child, id) = started("trap '' TERM IO; sleep 600 & echo $!; wait").await;
        std::fs::write(file, format!("{id}\n")).unwrap();
        return tokio::time::sleep(AMPLE).await;
    }
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("id");
    let mut host = std::process::Command::new(std::env::current_exe().unwrap());
    host.arg("a_host_that_is_killed").env(ROLE, &file).stdout(std::process::Stdio::null());
    let mut host = host.spawn().unwrap();
    let id = || std::fs::read_to_string(&file).ok()?.strip_suffix('\n')?.parse().ok();
    let was_running = eventually(|| id().is_some_and(is_running));
    host.kill().unwrap();
    host.wait().unwrap();
    assert!(was_running && eventually(|| !is_running(id().unwrap())));
}

/// The host dies at the worst moment: the child exists, and the call that starts it has not returned.
#[tokio::test]
#[allow(unsafe_code)]
async fn a_child_that_is_just_starting_ends_with_its_host() {
    const ROLE: &str = "STARTS_A_CHILD";
    const MARK: &str = "MARK_OF_THE_CHILD";
    if let Ok(way) = std::env::var(ROLE) {
        let host = rustix::process::getpid();
        let kill_the_host = move || {
            rustix::process::kill_process(host, rustix::process::Signal::KILL)?;
            while rustix::process::getppid() == Some(host) {
                std::thread::yield_now();
            }
            Ok(())
        };
        let mut prepared = std::process::Command::new("/bin/sh");
        prepared.args(["-c", "trap '' HUP; sleep 130; :"]).env(MARK, std::env::var(MARK).unwrap());
        // SAFETY: the hook makes only system calls.
        unsafe { std::os::unix::process::CommandExt::pre_exec(&mut prepared, kill_the_host) };
        let command = Command::from(prepared);
        return match way.as_str() {
            "fork" => drop(command.spawn()),
            "vfork" => drop(command.instead_of_hooks(std::sync::Arc::new(kill_the_host)).spawn()),
            _ => drop(command.spawn_in_terminal(24, 80)),
        };
    }
    for way in ["fork", "vfork", "terminal"] {
        let mark = format!("{}-{way}", std::process::id());
        let mut host = std::process::Command::new(std::env::current_exe().unwrap());
        host.arg("a_child_that_is_just_starting").env(ROLE, way).env(MARK, &mark);
        // This returns when the child has given up the host's streams.
        assert_eq!(host.output().unwrap().status.signal(), Some(9), "{way}");
        let has_mark = |process: std::fs::DirEntry| {
            let variables = std::fs::read(process.path().join("environ")).unwrap_or_default();
            String::from_utf8_lossy(&variables).contains(&format!("{MARK}={mark}\0"))
        };
        // In the middle of its `exec`, a process shows no variables.
        std::thread::sleep(Duration::from_millis(200));
        let is_gone = || !std::fs::read_dir("/proc").unwrap().flatten().any(has_mark);
        assert!(eventually(is_gone), "{way}");
    }
}

#[tokio::test]
async fn a_step_in_place_of_the_hooks_runs_in_the_child_and_its_failure_is_the_starts() {
    let prepared = || {
        let mut prepared = std::process::Command::new("/bin/sh");
        prepared.args(["-c", "pwd"]);
        Command::from(prepared)
    };
    let moves = std::sync::Arc::new(|| Ok(rustix::process::chdir(c"/usr")?));
    let output = prepared().instead_of_hooks(moves).run(AMPLE).await;
    assert_eq!(text(&output.unwrap().stdout), "/usr\n");
    assert_ne!(std::env::current_dir().unwrap().to_str(), Some("/usr"));

    let fails = std::sync::Arc::new(|| Err(rustix::io::Errno::ACCESS.into()));
    let error = prepared().instead_of_hooks(fails).spawn().unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::PermissionDenied);
}
