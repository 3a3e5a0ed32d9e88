//! Counting descriptors and children needs a process in which no other test runs.

use std::time::Duration;

use serde_json::json;
use toolyard_core::{AnyTool, Cancellation, ToolCall};
use toolyard_dispatch::Session;
use toolyard_shell::{Bash, SandboxSettings, ShellSandbox};

use crate::fixture::*;

const ALONE: &str = "TOOLYARD_TEST_ALONE";

#[test]
fn a_thousand_mixed_calls_leave_nothing() {
    alone("leaks::a_thousand_mixed_calls_leave_nothing", || {
        leave_nothing(Bash::new().into(), 1000)
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn mixed_calls_in_the_sandbox_leave_nothing() {
    alone("leaks::mixed_calls_in_the_sandbox_leave_nothing", || {
        let sandbox = ShellSandbox::new(SandboxSettings::enabled()).unwrap();
        leave_nothing(Bash::new().sandbox(sandbox).into(), 200)
    });
}

pub(crate) fn alone<F: Future<Output = ()>>(name: &str, test: impl FnOnce() -> F) {
    if std::env::var_os(ALONE).is_some() {
        return tokio::runtime::Runtime::new().unwrap().block_on(test());
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    let output =
        again.args([name, "--exact", "--include-ignored"]).env(ALONE, "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}

async fn leave_nothing(shell: AnyTool, calls: u64) {
    const SESSIONS: u64 = 4;
    let project = Project::new();
    // The runtime opens what it needs for good on first use.
    let warm_up = project.bypass(shell.clone());
    bash(&warm_up, "true").await;
    warm_up.shutdown().await;
    let before = descriptors();

    let mut sessions = tokio::task::JoinSet::new();
    for seed in 0..SESSIONS {
        let session = project.bypass(shell.clone());
        sessions.spawn(async move {
            let mut state = seed;
            for _ in 0..calls / SESSIONS {
                state = state
                    .wrapping_mul(6_364_136_223_846_793_005)
                    .wrapping_add(1_442_695_040_888_963_407);
                one_call(&session, state >> 33).await;
            }
            // The others are only dropped.
            if seed % 2 == 0 {
                session.shutdown().await;
            }
        });
    }
    sessions.join_all().await;

    // The warm-up's own descriptors may still have been closing when they were counted.
    let opened = || descriptors().saturating_sub(before);
    let left = || (processes(&project), opened(), project.work.read_dir().unwrap().count());
    assert!(eventually(|| left() == (Vec::new(), 0, 0)).await, "{:?}", left());
}

async fn one_call(session: &Session, random: u64) {
    const ENDLESS: [&str; 3] =
        ["sleep 600 | cat", "timeout 600 sleep 600; cd .", "sleep 600 & wait"];
    const BRIEF: [&str; 5] = ["true", "exit 3", "cd . && seq 9000", "sleep 0.3 &", "kill -KILL $$"];
    let (kind, choice, millis) = (random % 10, (random >> 8) as usize, 1 + (random >> 16) % 20);
    let (endless, pause) = (ENDLESS[choice % ENDLESS.len()], Duration::from_millis(millis));
    let turn = |input| session.turn([ToolCall::new("call", "Bash", input)]);
    match kind {
        0 => drop(turn(json!({"command": endless, "timeout": millis})).await),
        1 => drop(tokio::time::timeout(pause, turn(json!({ "command": endless }))).await),
        2 => {
            let stop = Cancellation::new();
            let turn = turn(json!({ "command": endless })).cancellation(stop.clone());
            let cancel = async {
                tokio::time::sleep(pause).await;
                stop.cancel();
            };
            drop(tokio::join!(turn.into_future(), cancel));
        }
        3 => {
            let started =
                call(session, "Bash", json!({"command": endless, "run_in_background": true})).await;
            if choice % 4 != 0 {
                call(session, "TaskStop", json!({"task_id": started.data["job_id"]})).await;
            }
        }
        _ => drop(bash(session, BRIEF[choice % BRIEF.len()]).await),
    }
}

fn descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}

/// Our children, zombies included, and whatever else stands in the project's folder.
fn processes(project: &Project) -> Vec<String> {
    let ours = std::process::id().to_string();
    let describe = |entry: std::fs::DirEntry| {
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        let is_child = stat.rsplit_once(") ")?.1.split(' ').nth(1)? == ours;
        let is_stray = entry.path().join("cwd").read_link().is_ok_and(|cwd| cwd == project.work);
        (is_child || is_stray).then_some(stat)
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(describe).collect()
}
