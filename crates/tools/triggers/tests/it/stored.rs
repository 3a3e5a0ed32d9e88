//! What a release has stored must always open. Never edit a sample; add one for a new version.

use serde_json::{Value, json};
use toolyard_core::ToolCall;
use toolyard_dispatch::{Session, Snapshot};

use crate::cron::{MONDAY, bench, from};

const FILE: &str = include_str!("../stored/cron-v1.json");
const SNAPSHOT: &str = include_str!("../stored/timers-v1.json");

async fn listing(session: &Session) -> String {
    session.turn([ToolCall::new("a", "CronList", json!({}))]).await.results()[0].text()
}

async fn listing_of(snapshot: &str) -> String {
    let bench = bench(&from(MONDAY));
    let snapshot: Snapshot = serde_json::from_str(snapshot).unwrap();
    listing(&bench.runtime().session_builder(bench.dir()).restore(snapshot).build().unwrap()).await
}

#[tokio::test(start_paused = true)]
async fn a_cron_file_opens_unless_it_is_newer() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("schedules.json");
    std::fs::write(&file, FILE).unwrap();
    let bench = bench(&from(MONDAY).file(&file));
    assert_eq!(
        listing(bench.session()).await,
        "It is Mon 2026-06-01 08:00 EDT.\n\
         durable-013dac0a (`30 9 * * 1-5`), next at Mon 2026-06-01 09:30 EDT, repeating until it is \
         cancelled: \"Check the build\"\n\
         durable-14c88043 (`0 0 4 jul *`), once, at Sat 2026-07-04 00:00 EDT: \"Tag the release\""
    );

    let newer = FILE.replace("\"version\": 1", "\"version\": 99");
    std::fs::write(&file, &newer).unwrap();
    let input = json!({"cron": "0 9 * * *", "prompt": "x", "durable": true});
    let refusal = bench.call("CronCreate", input).await.text();
    assert!(refusal.contains("version 99, which needs a newer toolyard"), "{refusal}");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), newer);
}

#[tokio::test(start_paused = true)]
async fn a_snapshots_schedules_open_unless_they_are_newer() {
    assert_eq!(
        listing_of(SNAPSHOT).await,
        "It is Mon 2026-06-01 08:00 EDT.\n\
         cron-02dae869 (`*/20 * * * *`), next at Mon 2026-06-01 08:20 EDT, repeating until \
         Mon 2026-06-08 08:00 EDT: \"Check the build\""
    );
    let mut newer: Value = serde_json::from_str(SNAPSHOT).unwrap();
    newer["extensions"]["toolyard.cron"]["version"] = 99.into();
    assert!(listing_of(&newer.to_string()).await.ends_with("Nothing is scheduled."));
}
