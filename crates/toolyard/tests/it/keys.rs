//! No key that matters is dropped in silence.

use serde_json::{Value, json};
use toolyard::Verdict::{Allow, Ask, Deny};
use toolyard::prelude::*;

use crate::support::*;

fn warnings_about(file: &str, settings: &Value) -> Vec<String> {
    Machine::with(file, settings.to_string()).warnings(Trust::Trusted)
}

#[test]
fn keys_that_mean_nothing_here_are_quiet_and_reported() {
    let settings = json!({"$schema": "x", "model": "opus", "theme": "dark", "myEditor": 1,
        "disableWorkflows": false, "permissions": {"_comment": "x", "//": "y"}});
    let settings = Machine::with(USER, settings.to_string()).load(Trust::Trusted);
    assert_eq!(settings.warnings(), []);
    let report: Vec<_> = settings.report().into_iter().map(|(_, text)| text).collect();
    let report = report.join("\n");
    for key in ["model", "theme", "disableWorkflows", "unknown, and ignored: myEditor"] {
        assert!(report.contains(key), "{report}");
    }
}

#[test]
fn each_key_that_is_left_out_warns_and_a_restriction_says_that_it_is_one() {
    for (file, settings, expected) in [
        (USER, json!({"outputStyle": "x"}), "`outputStyle` is not supported; say it in"),
        (USER, json!({"availableModels": []}), "so this restriction is not enforced"),
        (
            USER,
            json!({"permissions": {"blockReadsOutsideWorkingDirectories": true}}),
            "restriction",
        ),
        (USER, json!({"sandbox": {"network": {"httpProxyPort": 1}}}), "restriction"),
        (USER, json!({"permissions": {"never": ["x"]}}), "`permissions.never` is unknown"),
        (USER, json!({"sandbox": {"filesystem": {"hidden": []}}}), "`sandbox.filesystem.hidden`"),
        (USER, json!({"disableEverything": true}), "`disableEverything` is unknown"),
        (USER, json!({"deniedMCPServers": []}), "did you mean `deniedMcpServers`?"),
        (USER, json!({"sandbox": {"denyRead": ["x"]}}), "it belongs in `sandbox.filesystem`"),
        (USER, json!({"sandbox.enabled": true}), "it belongs in `sandbox`, as `enabled`"),
        (USER, json!({"allowManagedHooksOnly": true}), "counts only in managed settings"),
        (PROJECT, json!({"pluginConfigs": {}}), "is ignored in a project"),
        (MANAGED, json!({"newPolicy": 1}), "`newPolicy` is unknown"),
    ] {
        let warnings = warnings_about(file, &settings);
        assert!(
            matches!(&warnings[..], [one] if one.contains(expected)),
            "{settings} {warnings:?}"
        );
    }
}

#[test]
fn any_file_can_disable_auto_mode_and_none_can_bring_it_back() {
    for disabling in [
        json!({"disableAutoMode": "disable"}),
        json!({"disableAutoMode": true}),
        json!({"permissions": {"disableAutoMode": "disable"}}),
    ] {
        let machine = Machine::with(PROJECT, disabling.to_string());
        machine.write(MANAGED, json!({"disableAutoMode": false}).to_string());
        let settings = machine.loader(Trust::RestrictOnly).mode(Mode::Auto).load().unwrap();
        assert_eq!(machine.session(&settings).mode(), Mode::Default, "{disabling}");
    }
}

#[tokio::test]
async fn drop_in_files_join_the_managed_file_and_the_last_wins() {
    let machine = Machine::new();
    machine.permit(MANAGED, json!({"deny": ["Edit(a)"], "defaultMode": "plan"}));
    machine.permit(
        "managed-settings.d/10.json",
        json!({"deny": ["Edit(b)"], "defaultMode": "dontAsk"}),
    );
    machine.permit("managed-settings.d/20.json", json!({"defaultMode": "acceptEdits"}));
    machine.write("managed-settings.d/.20.json", "an editor's copy");
    machine.write("managed-settings.d/README", "prose");
    let files = ["project/a", "project/b", "project/c"];
    assert_eq!(machine.writing(Trust::Trusted, files).await, [Deny, Deny, Allow]);

    machine.write("managed-settings.d/30.json", "{");
    assert!(machine.error().starts_with("managed-settings.d/30.json:1"));
}

#[tokio::test]
async fn only_managed_rules_grant_but_all_rules_restrict() {
    let policy =
        json!({"allowManagedPermissionRulesOnly": true, "permissions": {"allow": ["Edit(m*)"]}});
    let machine = Machine::with(MANAGED, policy.to_string());
    machine.permit(USER, json!({"allow": ["Edit(u)"], "deny": ["Edit(mine)"]}));
    let files = ["project/m", "project/u", "project/mine"];
    assert_eq!(machine.writing(Trust::Trusted, files).await, [Allow, Ask, Deny]);
    assert!(machine.warnings(Trust::Trusted)[0].contains("allowManagedPermissionRulesOnly"));
}

#[tokio::test]
async fn only_managed_hooks_run() {
    let marking =
        |name: &str| json!({"PreToolUse": [{"hooks": [{"command": format!("touch {name}")}]}]});
    let policy = json!({"allowManagedHooksOnly": true, "hooks": marking("managed")});
    let machine = Machine::with(MANAGED, policy.to_string());
    let own =
        json!({"hooks": marking("user"), "statusLine": {"type": "command", "command": "true"}});
    machine.write(USER, own.to_string());
    machine.write("kit/hooks/hooks.json", json!({"hooks": marking("plugin")}).to_string());

    let settings = machine.loader(Trust::Trusted).plugin(machine.path("kit")).load().unwrap();
    let session = machine.session(&settings);
    let _ = session.turn([ToolCall::new("a", "Glob", json!({"pattern": "*"}))]).await;
    let ran = ["managed", "user", "plugin"].map(|name| machine.path("project").join(name).exists());
    assert_eq!(ran, [true, false, false]);
    assert_eq!((settings.status_line(), settings.warnings().len()), (None, 2));
}

#[test]
fn a_fault_in_a_key_without_rules_warns_and_the_file_opens() {
    for (settings, expected) in [
        (&br#"{"disableAutoMode": true, "disableAutoMode": false}"#[..], "appears twice"),
        (br#"{"env": {"A": "1"}, "env": {"A": "2"}}"#, "`env` appears twice"),
        (b"{\"deniedMcpServers\": [\"caf\xe9\"]}", "not valid UTF-8"),
        (br#"{"allowedHttpHookUrls": "*"}"#, "this list allows nothing"),
        (br#"{"httpHookAllowedEnvVars": [1], "theme": 1, "theme": 2}"#, "must be a string"),
    ] {
        let warnings = Machine::with(USER, settings).warnings(Trust::Trusted);
        assert!(matches!(&warnings[..], [one] if one.contains(expected)), "{warnings:?}");
    }
}

#[test]
fn an_empty_list_that_would_forbid_everything_is_not_dropped_in_silence() {
    let settings = json!({"allowedHttpHookUrls": [], "passEnv": []});
    let warnings = Machine::with(PROJECT, settings.to_string()).warnings(Trust::RestrictOnly);
    assert!(matches!(&warnings[..], [one] if one.ends_with("trusted: `allowedHttpHookUrls`")));
}
