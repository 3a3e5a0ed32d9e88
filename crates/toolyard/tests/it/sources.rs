use serde_json::{Value, json};
use toolyard::SetupError;
use toolyard::Verdict::{Allow, Ask, Deny};
use toolyard::permissions::Source;
use toolyard::prelude::*;

use crate::support::*;

#[tokio::test]
async fn the_host_decides_how_much_of_a_project_counts() {
    let machine = Machine::new();
    machine.permit(
        PROJECT,
        json!({
            "allow": ["Edit(src/**)"], "deny": ["Edit(*.pem)"], "ask": ["Edit(*.lock)"],
            "defaultMode": "acceptEdits", "additionalDirectories": ["../outside"],
        }),
    );
    machine.permit(USER, json!({"allow": ["Edit(*.pem)", "Edit(*.lock)"]}));
    let files = ["project/a.pem", "project/a.lock", "project/src/a", "project/b", "outside/c"];
    assert_eq!(machine.writing(Trust::Ignored, files).await, [Allow, Allow, Ask, Ask, Ask]);
    assert_eq!(machine.writing(Trust::RestrictOnly, files).await, [Deny, Ask, Ask, Ask, Ask]);
    assert_eq!(machine.writing(Trust::Trusted, files).await, [Deny, Ask, Allow, Allow, Allow]);
    let skipped =
        "ignored until the project is trusted: `allow`, `defaultMode`, `additionalDirectories`";
    assert_eq!(machine.warnings(Trust::RestrictOnly), [format!("{PROJECT}:1: {skipped}")]);
}

#[test]
fn the_mode_follows_precedence() {
    let machine = Machine::new();
    let mut loader = machine.loader(Trust::Trusted);
    let rising = [
        (USER, Mode::BypassPermissions),
        ("home/.toolyard/settings.json", Mode::Auto),
        (PROJECT, Mode::Plan),
        ("project/.toolyard/settings.json", Mode::DontAsk),
        (LOCAL, Mode::AcceptEdits),
        ("project/.toolyard/settings.local.json", Mode::Default),
        ("given.json", Mode::Auto),
        ("the command line", Mode::Plan),
        (MANAGED, Mode::DontAsk),
    ];
    for (place, mode) in rising {
        machine.permit(place, json!({"defaultMode": mode}));
        loader = match place {
            "given.json" => loader.file(machine.path(place)),
            "the command line" => loader.mode(mode),
            _ => loader,
        };
        assert_eq!(loader.clone().load().unwrap().mode(), Some(mode), "{place}");
    }
}

#[test]
fn no_project_selects_auto_or_bypass() {
    for (file, mode) in [(PROJECT, "auto"), (LOCAL, "bypassPermissions")] {
        let machine = Machine::new();
        machine.permit(file, json!({"defaultMode": mode}));
        machine.permit(USER, json!({"defaultMode": "plan"}));
        assert_eq!(machine.load(Trust::Trusted).mode(), Some(Mode::Plan));
        let warning =
            format!("{file}:1: a project cannot select the {mode} mode, so this is ignored");
        assert_eq!(machine.warnings(Trust::Trusted), [warning]);
    }
}

#[test]
fn policy_can_disable_bypass() {
    let machine = Machine::new();
    machine.permit(MANAGED, json!({"disableBypassPermissionsMode": "disable"}));
    let settings = machine.loader(Trust::Trusted).mode(Mode::BypassPermissions).load().unwrap();
    let built = Runtime::builder().settings(&settings).build();
    assert!(matches!(built, Err(SetupError::BypassDisabled)));

    machine.permit(USER, json!({"defaultMode": "bypassPermissions"}));
    assert_eq!(machine.load(Trust::Trusted).mode(), None);
    let warning = "the bypassPermissions mode has been disabled, so this is ignored";
    assert_eq!(machine.warnings(Trust::Trusted), [format!("{USER}:1: {warning}")]);
}

#[tokio::test]
async fn a_slash_starts_at_the_source_and_a_tilde_at_home() {
    let machine = Machine::new();
    machine.permit(PROJECT, json!({"deny": ["Edit(/a)"]}));
    let user =
        json!({"deny": ["Edit(/b)"], "additionalDirectories": ["~"], "defaultMode": "acceptEdits"});
    machine.permit(USER, user);
    let files = ["project/a", "project/sub/a", "home/.claude/b", "project/b", "home/c"];
    assert_eq!(
        machine.writing(Trust::RestrictOnly, files).await,
        [Deny, Allow, Deny, Allow, Allow]
    );
}

#[test]
fn in_the_home_directory_the_users_file_is_read_once_as_the_users() {
    let machine = Machine::with(PROJECT, "{}");
    let settings = machine.loader(Trust::RestrictOnly).home(Some(&machine.path("project"))).load();
    let files: Vec<_> =
        settings.unwrap().files().iter().map(|file| (file.source, file.trusted)).collect();
    assert_eq!(files, [(Source::User, true)]);
}

#[tokio::test]
async fn hooks_need_trust_and_only_policy_switches_off_its_own() {
    let machine = Machine::new();
    let noting = |note: &str, disables: Value| {
        let output = json!({"hookSpecificOutput": {"additionalContext": note}});
        let hook = json!({"type": "command", "command": format!("echo '{output}'")});
        json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}, "disableAllHooks": disables})
            .to_string()
    };
    let notes = async |trust| {
        let session = machine.session(&machine.load(trust));
        session.turn([ToolCall::new("a", "Glob", json!({"pattern": "*"}))]).await.notices().to_vec()
    };
    for file in [MANAGED, PROJECT, USER] {
        machine.write(file, noting(file, Value::Null));
    }
    assert_eq!(notes(Trust::Trusted).await, [MANAGED, PROJECT, USER]);

    machine.write(PROJECT, noting(PROJECT, true.into()));
    assert_eq!(notes(Trust::RestrictOnly).await, [MANAGED, USER]);
    assert_eq!(notes(Trust::Trusted).await, [MANAGED]);
}
