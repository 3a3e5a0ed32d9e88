use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};
use toolyard_core::{ChildKind, FailureKind, Mode, ToolCall};
use toolyard_test::ToolBench;
use toolyard_triggers::{Cron, CronCreate, CronDelete, CronList};

use crate::failure;

pub(crate) const MONDAY: &str = "2026-06-01T08:00:30-04:00";

/// New York's time, on a wall clock that starts at `time` and follows the paused one.
pub(crate) fn from(time: &str) -> Cron {
    let (wall, started) =
        (SystemTime::try_from(time.parse::<Timestamp>().unwrap()).unwrap(), Instant::now());
    Cron::new().time_zone("EST5EDT,M3.2.0,M11.1.0").unwrap().clock(move || wall + started.elapsed())
}

fn bench_in(mode: Mode, cron: &Cron) -> ToolBench {
    let bench = ToolBench::builder().mode(mode).tool(CronCreate::new(cron.clone()));
    bench.tool(CronList::new(cron.clone())).tool(CronDelete::new(cron.clone())).build().unwrap()
}

pub(crate) fn bench(cron: &Cron) -> ToolBench {
    bench_in(Mode::BypassPermissions, cron)
}

async fn create(bench: &ToolBench, cron: &str, mut more: Value) -> Value {
    (more["cron"], more["prompt"]) = (cron.into(), "Check the build".into());
    let result = bench.call("CronCreate", more).await;
    assert!(!result.is_error(), "{}", result.text());
    result.data["id"].clone()
}

/// For each notice of the next hours: the minutes until it came, and when it says that it was due.
async fn firings(bench: &ToolBench, hours: u64) -> Vec<String> {
    let (inbox, started, mut all) = (&bench.session().state().inbox, Instant::now(), Vec::new());
    while timeout_at(started + Duration::from_secs(hours * 3600), inbox.wait()).await.is_ok() {
        for notice in inbox.take() {
            assert!(notice.ends_with("\nCheck the build"), "{notice}");
            let due = notice.split_once("due at ").unwrap().1.split_once('.').unwrap().0;
            all.push(format!("{}: {due}", started.elapsed().as_secs().div_ceil(60)));
        }
    }
    all
}

#[tokio::test(start_paused = true)]
async fn each_pattern_has_crons_meaning() {
    let bench = bench(&from(MONDAY));
    for (pattern, next) in [
        ("* * * * *", "Mon 2026-06-01 08:01"),
        ("*/20 9-17 * * 1-5", "Mon 2026-06-01 09:00"),
        ("5/25,59 8 * * *", "Mon 2026-06-01 08:05"),
        ("0 8 * * *", "Tue 2026-06-02 08:00"),
        ("0 0 * * 7", "Sun 2026-06-07 00:00"),
        ("0 0 * * 0", "Sun 2026-06-07 00:00"),
        ("0 0 * JUL sat-sun", "Sat 2026-07-04 00:00"),
        ("0 0 * * sun-sun", "Sun 2026-06-07 00:00"),
        ("0 0 * * 6-0", "Sat 2026-06-06 00:00"),
        ("*/60 */24 * * *", "Tue 2026-06-02 00:00"),
        ("0 0 15 * 5", "Fri 2026-06-05 00:00"),
        ("0 0 */2 * 2", "Tue 2026-06-09 00:00"),
        ("0 0 31 * *", "Fri 2026-07-31 00:00"),
        ("0 0 29 2 *", "Tue 2028-02-29 00:00"),
    ] {
        let text = bench.call("CronCreate", json!({"cron": pattern, "prompt": "x"})).await.text();
        assert!(text.contains(&format!("at {next} E")), "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_pattern_is_refused_with_its_cause() {
    let bench = bench(&from(MONDAY));
    for (pattern, cause) in [
        ("* * * * * *", "6 fields"),
        ("60 * * * *", "minute must be from 0 to 59"),
        ("*/0 * * * *", "step"),
        ("*/90 * * * *", "step"),
        ("0 9-sun * * *", "hour must be"),
        ("0 9-5 * * *", "backwards"),
        ("0 0 0 * *", "day of the month"),
        ("0 0 * * 1,", "day of the week"),
        ("0 0 30 2 *", "no date matches"),
    ] {
        let result = bench.call("CronCreate", json!({"cron": pattern, "prompt": "x"})).await;
        assert_eq!(failure(&result), Some(FailureKind::Invalid));
        assert!(result.text().contains(cause), "{}", result.text());
    }
}

#[tokio::test(start_paused = true)]
async fn a_schedule_fires_once_or_until_it_is_deleted() {
    let bench = bench(&from(MONDAY));
    create(&bench, "10 * * * *", json!({"recurring": false})).await;
    let id = create(&bench, "30 * * * *", json!({})).await;
    let expected = [
        "10: Mon 2026-06-01 08:10 EDT",
        "30: Mon 2026-06-01 08:30 EDT",
        "90: Mon 2026-06-01 09:30 EDT",
    ];
    assert_eq!(firings(&bench, 2).await, expected);
    assert!(!bench.call("CronDelete", json!({"id": id})).await.is_error());
    assert!(bench.call("CronDelete", json!({"id": id})).await.is_error());
    assert_eq!(firings(&bench, 2).await, [""; 0]);
    let listed = bench.call("CronList", json!({})).await;
    assert_eq!(listed.text(), "It is Mon 2026-06-01 12:00 EDT.\nNothing is scheduled.");
}

#[tokio::test(start_paused = true)]
async fn a_recurring_schedule_ends_after_a_week() {
    let bench = bench(&from(MONDAY));
    create(&bench, "0 9 * * *", json!({})).await;
    assert_eq!(firings(&bench, 24 * 7 + 2).await.len(), 7);
}

#[tokio::test(start_paused = true)]
async fn a_durable_schedule_repeats_until_it_is_cancelled() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("schedules.json");
    create(&bench(&from(MONDAY).file(&file)), "0 9 * * mon", json!({"durable": true})).await;
    let later = bench(&from("2027-01-01T08:00:00-05:00").file(&file));
    let text = later.call("CronList", json!({})).await.text();
    assert!(text.contains("Mon 2027-01-04 09:00 EST, repeating until it is cancelled"), "{text}");
}

#[tokio::test(start_paused = true)]
async fn a_time_that_the_clocks_skip_fires_an_hour_later() {
    for (pattern, expected) in [
        ("30 2 * * *", &["90: Sun 2026-03-08 03:30 EDT"][..]),
        ("30 * * * *", &["30: Sun 2026-03-08 01:30 EST", "90: Sun 2026-03-08 03:30 EDT"]),
    ] {
        let bench = bench(&from("2026-03-08T01:00:00-05:00"));
        create(&bench, pattern, json!({})).await;
        assert_eq!(firings(&bench, 2).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_time_that_the_clocks_repeat_fires_once_unless_it_is_hourly() {
    for (pattern, expected) in [
        ("30 1 * * *", &["30: Sun 2026-11-01 01:30 EDT"][..]),
        ("30 * * * *", &["30: Sun 2026-11-01 01:30 EDT", "90: Sun 2026-11-01 01:30 EST"]),
    ] {
        let bench = bench(&from("2026-11-01T01:00:00-04:00"));
        create(&bench, pattern, json!({})).await;
        assert_eq!(firings(&bench, 2).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_durable_schedule_survives_downtime_and_fires_once_among_its_users() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("schedules.json");
    let first = bench(&from(MONDAY).file(&file));
    create(&first, "30 * * * *", json!({"durable": true})).await;
    create(&first, "45 * * * *", json!({})).await;
    drop(first);

    let cron = from("2026-06-03T08:00:00-04:00").file(&file);
    let (one, other) = (bench(&cron), bench(&cron));
    tokio::join!(cron.start(one.session().state()), cron.start(other.session().state()));
    let (mut all, rest) = tokio::join!(firings(&one, 2), firings(&other, 2));
    all.extend(rest);
    all.sort();
    let expected = [
        "0: Mon 2026-06-01 08:30 EDT",
        "30: Wed 2026-06-03 08:30 EDT",
        "90: Wed 2026-06-03 09:30 EDT",
    ];
    assert_eq!(all, expected);
}

#[tokio::test(start_paused = true)]
async fn only_a_durable_schedule_needs_approval_and_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let durable = json!({"cron": "0 9 * * *", "prompt": "x", "durable": true});
    let asking = bench_in(Mode::Default, &from(MONDAY).file(folder.path().join("s.json")));
    create(&asking, "0 9 * * *", json!({})).await;
    let text = asking.call("CronCreate", durable.clone()).await.text();
    assert!(text.ends_with("the rule CronCreate(durable)"), "{text}");
    let without_file = bench(&from(MONDAY)).call("CronCreate", durable).await;
    assert_eq!(failure(&without_file), Some(FailureKind::Invalid));
}

#[tokio::test(start_paused = true)]
async fn a_damaged_file_is_reported_once_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("schedules.json");
    std::fs::write(&file, r#"{"version": 2}"#).unwrap();
    let cron = from(MONDAY).file(&file);
    let bench = bench(&cron);
    cron.start(bench.session().state()).await;
    sleep(Duration::from_secs(600)).await;
    assert_eq!(bench.session().state().inbox.take().len(), 1);
    let input = json!({"cron": "0 9 * * *", "prompt": "x", "durable": true});
    assert!(bench.call("CronCreate", input).await.text().contains("schedules.json cannot be used"));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), r#"{"version": 2}"#);
}

#[tokio::test(start_paused = true)]
async fn a_sub_agents_schedule_ends_with_it_and_a_snapshot_keeps_the_roots() {
    let cron = from(MONDAY);
    let bench = bench(&cron);
    let child = bench.session().child("helper", ChildKind::Plain).build().unwrap();
    let input = json!({"cron": "* * * * *", "prompt": "Child"});
    assert!(!child.turn([ToolCall::new("a", "CronCreate", input)]).await.results()[0].is_error());
    child.shutdown().await;
    create(&bench, "30 8 * * *", json!({})).await;
    let restored = bench.runtime().session_builder(bench.dir()).restore(bench.session().snapshot());
    let restored = restored.build().unwrap();
    cron.start(restored.state()).await;
    assert_eq!(firings(&bench, 1).await, ["30: Mon 2026-06-01 08:30 EDT"]);
    assert_eq!((child.state().inbox.take().len(), restored.state().inbox.take().len()), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn there_are_at_most_fifty() {
    let bench = bench(&from(MONDAY));
    for _ in 0..50 {
        create(&bench, "0 9 * * *", json!({})).await;
    }
    let result = bench.call("CronCreate", json!({"cron": "0 9 * * *", "prompt": "x"})).await;
    assert!(result.text().contains("which is the limit"));
}
