use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};
use toolyard_core::FailureKind;
use toolyard_test::ToolBench;
use toolyard_triggers::Sleep;

use crate::failure;

#[tokio::test(start_paused = true)]
async fn it_waits_up_to_an_hour() {
    let bench = ToolBench::new(Sleep::new()).unwrap();
    assert_eq!(bench.call("Sleep", json!({"seconds": 3600})).await.text(), "Slept for 3600 s.");
    for seconds in [-1, 3601] {
        let result = bench.call("Sleep", json!({"seconds": seconds})).await;
        assert_eq!(failure(&result), Some(FailureKind::Invalid));
    }
}

#[tokio::test(start_paused = true)]
async fn a_notice_ends_the_wait_and_follows_the_result() {
    let bench = ToolBench::new(Sleep::new()).unwrap();
    let turn = bench.session().turn([bench.tool_call("Sleep", json!({"seconds": 600}))]);
    let (outcome, ()) = tokio::join!(turn.into_future(), async {
        sleep(Duration::from_secs(7)).await;
        bench.session().state().inbox.push("Built.");
    });
    assert_eq!(outcome.results()[0].data, json!({"seconds": 7.0, "woken": true}));
    assert_eq!(outcome.notices(), ["Built."]);
}

#[tokio::test(start_paused = true)]
async fn cancelling_ends_the_wait() {
    let (bench, started) = (ToolBench::new(Sleep::new()).unwrap(), Instant::now());
    let (result, ()) = tokio::join!(bench.call("Sleep", json!({"seconds": 600})), async {
        sleep(Duration::from_secs(7)).await;
        bench.session().cancel_turns();
    });
    assert_eq!((failure(&result), started.elapsed().as_secs()), (Some(FailureKind::Cancelled), 7));
}
