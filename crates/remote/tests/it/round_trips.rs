//! How often a turn waits for the link. The clock is simulated, so the counts are exact.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;
use toolyard_core::{Answer, ToolCall};
use toolyard_dispatch::{Runtime, Session};
use toolyard_test::RecordingPrompter;

use crate::support::*;

const ROUND_TRIP: Duration = Duration::from_millis(100);

async fn slow_scene() -> (Scene, Session) {
    let scene = Scene::new().await;
    for number in 0..300 {
        scene.write(format!("src/{}/{number}.txt", number % 30), "needle\n");
    }
    *scene.wire.delay.lock().unwrap() = ROUND_TRIP / 2;
    let host = Runtime::builder().deny("Read(*.pem)");
    let started = Instant::now();
    let session = scene.builder(host).prompter(RecordingPrompter::always(Answer::allow()));
    let session = scene.open(session).await;
    assert_eq!(started.elapsed().as_millis() / ROUND_TRIP.as_millis(), 1);
    (scene, session)
}

async fn round_trips(session: &Session, calls: impl IntoIterator<Item = ToolCall>) -> u128 {
    let started = Instant::now();
    let outcome = session.turn(calls).await;
    assert!(outcome.results().iter().all(|result| !result.is_error()), "{outcome:#?}");
    started.elapsed().as_millis() / ROUND_TRIP.as_millis()
}

fn reads(count: usize) -> impl Iterator<Item = ToolCall> {
    (0..count).map(|number| read(format!("src/{}/{number}.txt", number % 30)))
}

#[tokio::test(start_paused = true)]
async fn a_call_takes_two_also_with_a_prompt() {
    let (_scene, session) = slow_scene().await;
    for call in [
        read("src/0/0.txt"),
        edit("src/0/0.txt", "needle", "pin"),
        write("new/a.txt", "one\n"),
        tool_call("Grep", json!({"pattern": "needle"})),
        tool_call("Glob", json!({"pattern": "**/*.txt"})),
    ] {
        let tool = call.name.clone();
        assert_eq!(round_trips(&session, [call]).await, 2, "{tool}");
    }
}

#[tokio::test(start_paused = true)]
async fn safe_neighbours_share_their_round_trips() {
    let (_scene, session) = slow_scene().await;
    assert_eq!(round_trips(&session, reads(10)).await, 2);
    // Ten run at a time, while the next ten are prepared.
    assert!(round_trips(&session, reads(30)).await <= 4);
    let mixed = reads(3).chain([edit("src/0/0.txt", "needle", "pin")]).chain(reads(3));
    assert!(round_trips(&session, mixed).await <= 6);
}
