//! The Config tool, and the sections that only a trusted file may set.

use serde_json::{Value, json};
use toolyard::prelude::*;
use toolyard::{CallResult, FailureKind};

use crate::support::{Machine, PROJECT, USER};

pub(crate) fn declared(file: Option<&str>) -> String {
    let settings = json!({
        "theme": {"description": "Colours", "default": "dark", "options": ["dark", "light"]},
        "verbose": {"default": false},
    });
    json!({"config": {"file": file, "settings": settings}}).to_string()
}

pub(crate) fn runtime(machine: &Machine) -> Runtime {
    let runtime = Runtime::builder().default_tools().settings(&machine.load(Trust::RestrictOnly));
    runtime.enable("config").allow("Config(theme)").build().unwrap()
}

pub(crate) fn session(machine: &Machine) -> Session {
    runtime(machine).session(machine.path("project")).unwrap()
}

pub(crate) async fn config(session: &Session, input: Value) -> CallResult {
    session.turn([ToolCall::new("a", "Config", input)]).await.into_results().remove(0)
}

#[tokio::test]
async fn a_value_lasts_for_the_session_or_in_a_file_of_its_own() {
    for (file, later) in [(None, "dark"), (Some("~/values.json"), "light")] {
        let machine = Machine::with(USER, declared(file));
        let first = session(&machine);
        config(&first, json!({"setting": "theme", "value": "light"})).await;
        assert_eq!(
            config(&first, json!({})).await.text(),
            "theme = \"light\", one of [\"dark\",\"light\"] (Colours)\nverbose = false"
        );
        let read = config(&session(&machine), json!({"setting": "theme"})).await;
        assert_eq!((read.data, machine.read(USER)), (json!({"theme": later}), declared(file)));
    }
}

#[tokio::test]
async fn only_a_declared_name_with_a_fitting_value_and_permission_is_set() {
    let machine = Machine::with(USER, declared(None));
    let session = session(&machine);
    for (input, kind) in [
        (json!({"setting": "permissions.defaultMode", "value": "auto"}), FailureKind::Invalid),
        (json!({"setting": "theme", "value": "pink"}), FailureKind::Invalid),
        (json!({"setting": "verbose", "value": 3}), FailureKind::Invalid),
        (json!({"value": "light"}), FailureKind::Invalid),
        (json!({"setting": "verbose", "value": "true"}), FailureKind::NeedsApproval),
        (json!({"setting": "verbose", "value": true}), FailureKind::NeedsApproval),
    ] {
        assert_eq!(config(&session, input).await.failure.unwrap().kind, kind);
    }
    assert_eq!(config(&session, json!({})).await.data, json!({"theme": "dark", "verbose": false}));
}

#[tokio::test]
async fn it_cannot_be_pointed_at_the_settings() {
    let content = declared(Some("~/.claude/settings.json"));
    let machine = Machine::with(USER, &content);
    let result = config(&session(&machine), json!({"setting": "theme", "value": "light"})).await;
    assert_eq!((result.is_error(), machine.read(USER)), (true, content));

    machine.write(USER, r#"{"config": {"settings": {"sandbox.enabled": {"default": true}}}}"#);
    assert!(machine.error().ends_with("a model may not set permissions, hooks or the sandbox"));
}

#[test]
fn the_status_line_needs_trust_and_goes_with_the_hooks() {
    let machine =
        Machine::with(PROJECT, r#"{"statusLine": {"type": "command", "command": "date"}}"#);
    assert_eq!(machine.load(Trust::RestrictOnly).status_line(), None);
    assert_eq!(machine.load(Trust::Trusted).status_line(), Some("date"));
    machine.write(USER, r#"{"disableAllHooks": true}"#);
    assert_eq!(machine.load(Trust::Trusted).status_line(), None);
}
