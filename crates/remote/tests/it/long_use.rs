//! Many sessions and sub-agents on several threads, which are dropped and cut off at any moment.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use toolyard_core::{ChildKind, Forgotten, Mode};
use toolyard_dispatch::Runtime;

use crate::support::*;

const LANES: u64 = 4;
const SESSIONS: u64 = 10;

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn no_call_runs_twice_and_nothing_is_left_running() {
    let scene = Arc::new(Scene::new().await);
    let tasks = || Handle::current().metrics().num_alive_tasks();
    let at_rest = tasks();

    let mut lanes = JoinSet::new();
    for lane in 0..LANES {
        let scene = scene.clone();
        lanes.spawn(async move {
            for number in 0..SESSIONS {
                let seed = lane * SESSIONS + number;
                let patience = Duration::from_millis(Rng::with_seed(seed).u64(..600));
                let _ = timeout(patience, converse(&scene, seed)).await;
            }
        });
    }
    let cutting = async {
        loop {
            sleep(Duration::from_millis(400)).await;
            scene.wire.cut();
        }
    };
    tokio::select! {
        _ = lanes.join_all() => {}
        () = cutting => {}
    }

    // The last link stays, so that what was not closed on it stays too.
    let session = loop {
        let builder = scene.builder(Runtime::builder()).mode(Mode::BypassPermissions);
        if let Ok(session) = scene.workspace.open(builder).await {
            break session;
        }
    };
    ok(&session, bash("echo last >>log")).await;
    drop(session);
    until(|| tasks() <= at_rest).await;
    let log = scene.read("log");
    let mut lines: Vec<_> = log.lines().collect();
    lines.sort_unstable();
    assert!(lines.windows(2).all(|pair| pair[0] != pair[1]), "{log}");
}

async fn converse(scene: &Scene, seed: u64) {
    let builder = scene.builder(Runtime::builder()).mode(Mode::BypassPermissions);
    let Ok(session) = scene.workspace.open(builder).await else { return };
    for round in 0..3 {
        let file = format!("{seed}-{round}");
        let sub_agent = session.child("helper", ChildKind::Fork).build().unwrap();
        let logging = run(&sub_agent, bash(&format!("echo {file} >>log")));
        let (logged, written) = tokio::join!(logging, run(&session, write(&file, "one")));
        for result in [logged, written] {
            assert!(!result.is_error() || result.text().contains("link"), "{}", result.text());
        }
        session.forget(&Forgotten::Everything);
    }
    session.shutdown().await;
}
