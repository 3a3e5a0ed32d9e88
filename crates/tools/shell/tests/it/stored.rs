//! What earlier releases stored must keep opening. Never change a sample; add one.

use serde_json::Value;
use toolyard_dispatch::Session;
use toolyard_shell::Bash;

use crate::fixture::*;

const KEY: &str = "toolyard.shell_directory";

/// A session in `/sample/work` whose shell has moved to `sub`, with `/sample` moved to the project.
fn sample(project: &Project) -> Value {
    project.file("sub/a", "");
    let root = project.work.parent().unwrap().to_str().unwrap();
    include_str!("../stored/snapshot-v1.json").replace("/sample", root).parse().unwrap()
}

fn restored(project: &Project, snapshot: &Value) -> Session {
    let snapshot: toolyard_dispatch::Snapshot = serde_json::from_value(snapshot.clone()).unwrap();
    project.session(Bash::new()).restore(snapshot).build().unwrap()
}

#[tokio::test]
async fn a_version_1_directory_is_where_the_next_command_starts() {
    let project = Project::new();
    let saved = sample(&project);
    let session = restored(&project, &saved);
    assert_eq!(bash(&session, "pwd").await, ok(project.work.join("sub").to_str().unwrap()));
    let again = serde_json::to_value(session.snapshot()).unwrap();
    assert_eq!(again["extensions"][KEY], saved["extensions"][KEY]);
}

#[tokio::test]
async fn a_newer_version_is_not_followed() {
    let project = Project::new();
    let mut saved = sample(&project);
    saved["extensions"][KEY]["version"] = 2.into();
    let session = restored(&project, &saved);
    assert_eq!(bash(&session, "pwd").await, ok(project.work.to_str().unwrap()));
}
