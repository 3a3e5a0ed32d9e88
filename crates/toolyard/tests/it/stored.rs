//! What earlier releases stored must always open. Add samples; never change one.

use serde_json::json;
use toolyard::prelude::*;
use toolyard::{Snapshot, Verdict};

use crate::config::{config, declared, runtime, session};
use crate::support::{Machine, USER};

const VALUES: &str = include_str!("../stored/config-values-v1.json");
const SNAPSHOT: &str = include_str!("../stored/config-snapshot-v1.json");
const SETTINGS: &str = include_str!("../stored/settings-v1.json");

#[tokio::test]
async fn preferences_of_version_1_are_read_from_their_file_and_from_a_snapshot() {
    let chosen = json!({"theme": "light", "verbose": false});
    let machine = Machine::with(USER, declared(Some("~/values.json")));
    machine.write("home/values.json", VALUES);
    assert_eq!(config(&session(&machine), json!({})).await.data, chosen);

    let machine = Machine::with(USER, declared(None));
    let snapshot: Snapshot = serde_json::from_str(SNAPSHOT).unwrap();
    let restored = runtime(&machine).session_builder(machine.path("project")).restore(snapshot);
    assert_eq!(config(&restored.build().unwrap(), json!({})).await.data, chosen);
}

#[tokio::test]
async fn newer_preferences_are_refused_and_left_alone() {
    let machine = Machine::with(USER, declared(Some("~/values.json")));
    let newer = VALUES.replace("\"version\": 1", "\"version\": 2");
    machine.write("home/values.json", &newer);
    let result = config(&session(&machine), json!({"setting": "theme", "value": "dark"})).await;
    assert!(result.is_error() && result.text().contains("newer toolyard"), "{}", result.text());
    assert_eq!(machine.read("home/values.json"), newer);
}

#[tokio::test]
async fn saved_rules_of_version_1_count() {
    let machine = Machine::with("project/.toolyard/settings.local.json", SETTINGS);
    assert_eq!(machine.warnings(Trust::Trusted), [""; 0]);
    let files = ["project/src/a.rs", "project/notes.md", "project/other.md"];
    let verdicts = machine.writing(Trust::Trusted, files).await;
    assert_eq!(verdicts, [Verdict::Allow, Verdict::Allow, Verdict::Ask]);
}
