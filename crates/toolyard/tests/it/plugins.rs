//! Plugin folders, marketplaces and installed plugins.
#![cfg(feature = "subagents")]

use serde_json::{Value, json};
use toolyard::prelude::*;
use toolyard::tools::subagents::Subagents;

use crate::support::*;

const SKILL: &str = "---\ndescription: For tests\n---\nDo it.\n";

fn guard(command: &str) -> Value {
    json!({"PreToolUse": [{"matcher": "Glob", "hooks": [{"type": "command", "command": command}]}]})
}

fn load(machine: &Machine, folder: &str) -> Settings {
    machine.loader(Trust::RestrictOnly).plugin(machine.path(folder)).load().unwrap()
}

/// The names that have a plugin's in front.
fn definitions(settings: &Settings) -> Vec<String> {
    let loaded = settings.add_definitions(Subagents::new()).loaded();
    let mut names: Vec<_> = loaded.into_iter().flat_map(|it| it.names).collect();
    names.retain(|name| name.contains(':'));
    names.sort();
    names
}

async fn glob(machine: &Machine, settings: &Settings) -> String {
    let call = ToolCall::new("a", "Glob", json!({"pattern": "*"}));
    machine.session(settings).turn([call]).await.results()[0].text()
}

#[tokio::test]
async fn a_plugin_brings_the_parts_in_the_usual_places_and_those_that_it_names() {
    let manifest = json!({"name": "kit", "commands": ["./more/b.md", "./commands/a.md"],
        "skills": "./extra", "hooks": ["./hooks/hooks.json", guard("echo 2 >>ran")]});
    let machine = Machine::with("my $kit/.claude-plugin/plugin.json", manifest.to_string());
    for file in ["commands/a.md", "more/b.md", "skills/c/SKILL.md", "extra/d/SKILL.md"] {
        machine.write(&format!("my $kit/{file}"), SKILL);
    }
    let hooks =
        guard(r#"echo 1 >>ran; cp "${CLAUDE_PLUGIN_ROOT}/more/b.md" "$CLAUDE_PLUGIN_DATA""#);
    machine
        .write("my $kit/hooks/hooks.json", json!({"description": "x", "hooks": hooks}).to_string());

    let settings = load(&machine, "my $kit");
    assert_eq!(settings.warnings(), []);
    assert_eq!(definitions(&settings), ["kit:a", "kit:b", "kit:c", "kit:d"]);
    glob(&machine, &settings).await;
    assert_eq!(machine.read("project/ran").lines().count(), 2);
    assert_eq!(machine.read("home/.toolyard/plugin-data/kit-inline/b.md"), SKILL);
}

#[tokio::test]
async fn a_faulty_hook_of_a_plugin_warns_and_leaves_the_others_standing() {
    let mut hooks = guard("echo GUARDED >&2; exit 2");
    hooks["PreToolUse"].as_array_mut().unwrap().insert(0, json!({"hooks": [{"type": "command"}]}));
    hooks["Stop"] = json!("not a list");
    let machine = Machine::with("kit/hooks/hooks.json", json!({"hooks": hooks}).to_string());
    let settings = load(&machine, "kit");
    assert!(glob(&machine, &settings).await.contains("GUARDED"));
    assert_eq!(settings.warnings().len(), 2);
    assert!(settings.warnings().iter().all(|it| it.message.ends_with("is not enforced")));
}

#[test]
fn each_part_that_is_left_out_is_named() {
    let manifest = json!({"name": "kit", "agents": "./gone", "experimental": {"monitors": "./m.json"},
        "userConfig": {"token": {"required": true}}});
    let machine = Machine::with("kit/.claude-plugin/plugin.json", manifest.to_string());
    machine.write("kit/output-styles/terse.md", "");
    machine.write("kit/hooks/hooks.json", "{");
    let settings = load(&machine, "kit");
    let warnings: Vec<_> = settings.warnings().iter().map(|it| machine.shown(it)).collect();
    let expected = ["`token`", "./gone", "hooks.json:1", "output-styles", "`monitors`"];
    assert_eq!(warnings.len(), expected.len(), "{warnings:#?}");
    for (warning, expected) in warnings.iter().zip(expected) {
        assert!(warning.contains(expected), "{warning}");
    }
}

#[test]
fn a_marketplace_brings_its_plugins_and_loses_no_skill() {
    let plugins = json!([
        {"name": "office", "source": "./", "skills": ["./skills/a"]},
        {"name": "shop", "source": "./", "commands": ["./more/d.md"]},
        {"name": "kit", "source": "./plugins/kit"},
        {"name": "far", "source": {"source": "github", "repo": "x/y"}},
    ]);
    let listing = json!({"plugins": plugins}).to_string();
    let machine = Machine::with("shop/.claude-plugin/marketplace.json", listing);
    for file in ["skills/a/SKILL.md", "skills/b/SKILL.md", "plugins/kit/commands/c.md", "more/d.md"]
    {
        machine.write(&format!("shop/{file}"), SKILL);
    }
    let settings = load(&machine, "shop");
    assert_eq!(definitions(&settings), ["kit:c", "office:a", "shop:b", "shop:d"]);
    assert!(matches!(settings.warnings(), [one] if one.message.contains("left out: `far`")));
}

fn with_installed_kit() -> Machine {
    let folder = "home/.claude/plugins/cache/shop/kit/1.0.0";
    let machine = Machine::with(&format!("{folder}/commands/a.md"), SKILL);
    let hooks = guard("echo \"GUARDED $CLAUDE_PLUGIN_OPTION_LEVEL\" >&2; exit 2");
    let manifest = json!({"hooks": hooks, "userConfig": {"level": {"default": "low"}}});
    machine.write(&format!("{folder}/.claude-plugin/plugin.json"), manifest.to_string());
    let copies = json!([{"scope": "user", "installPath": machine.path(folder)}]);
    let installed = json!({"version": 2, "plugins": {"kit@shop": copies}});
    machine.write("home/.claude/plugins/installed_plugins.json", installed.to_string());
    machine
}

#[tokio::test]
async fn an_enabled_plugin_is_found_where_it_was_installed_or_warns() {
    let machine = with_installed_kit();
    assert_eq!(definitions(&machine.load(Trust::Trusted)), [""; 0]);
    let choices = json!({"kit@shop": true, "gone@shop": true, "far@x": true, "off@shop": false});
    let options = json!({"kit@shop": {"options": {"level": "high"}}});
    machine.write(USER, json!({"enabledPlugins": choices, "pluginConfigs": options}).to_string());
    let settings = machine.load(Trust::Trusted);
    assert_eq!(definitions(&settings), ["kit:a"]);
    assert!(glob(&machine, &settings).await.contains("GUARDED high"));
    assert!(
        matches!(settings.warnings(), [one] if one.message.contains("`far@x`, `gone@shop` cannot be found"))
    );
}

#[test]
fn an_untrusted_project_switches_no_plugin_on_or_off() {
    let machine = with_installed_kit();
    for is_on in [true, false] {
        machine.write(USER, json!({"enabledPlugins": {"kit@shop": is_on}}).to_string());
        machine.write(PROJECT, json!({"enabledPlugins": {"kit@shop": !is_on}}).to_string());
        assert_eq!(definitions(&machine.load(Trust::RestrictOnly)).len(), usize::from(is_on));
        assert_eq!(definitions(&machine.load(Trust::Trusted)).len(), usize::from(!is_on));
    }
}

#[tokio::test]
async fn a_plugin_that_the_administrator_enables_keeps_its_hooks() {
    let machine = with_installed_kit();
    let policy = json!({"allowManagedHooksOnly": true, "enabledPlugins": {"kit@shop": true}});
    machine.write(MANAGED, policy.to_string());
    machine.write(USER, json!({"disableAllHooks": true}).to_string());
    assert!(glob(&machine, &machine.load(Trust::Trusted)).await.contains("GUARDED low"));
}

#[tokio::test]
async fn a_plugin_among_a_projects_skills_runs_only_if_that_is_trusted() {
    let manifest = json!({"name": "kit", "hooks": guard("echo GUARDED >&2; exit 2")});
    let machine = Machine::with(
        "project/.claude/skills/kit/.claude-plugin/plugin.json",
        manifest.to_string(),
    );
    assert!(glob(&machine, &machine.load(Trust::Trusted)).await.contains("GUARDED"));
    assert!(!glob(&machine, &machine.load(Trust::RestrictOnly)).await.contains("GUARDED"));
    assert!(machine.warnings(Trust::RestrictOnly)[0].contains("until the project is trusted"));
}

#[tokio::test]
async fn a_named_folder_replaces_the_users_plugin_but_not_the_administrators() {
    for (file, is_on, expected) in
        [(USER, true, &["kit:own"][..]), (MANAGED, true, &["kit:a"]), (MANAGED, false, &[])]
    {
        let machine = with_installed_kit();
        machine.write("kit/commands/own.md", SKILL);
        machine.write(file, json!({"enabledPlugins": {"kit@shop": is_on}}).to_string());
        let settings = load(&machine, "kit");
        assert_eq!(definitions(&settings), expected);
        assert_eq!(settings.warnings().len(), usize::from(file == MANAGED));
        assert_eq!(glob(&machine, &settings).await.contains("GUARDED"), expected == ["kit:a"]);
    }
}

#[test]
fn a_plugin_that_is_switched_off_brings_nothing_and_is_reported() {
    let plugins = json!([
        {"name": "office", "source": "./", "skills": ["./skills/a"]},
        {"name": "art", "source": "./", "skills": ["./skills/b"]},
        {"name": "costly", "source": "./costly", "defaultEnabled": false},
    ]);
    let machine = with_installed_kit();
    machine.write("shop/.claude-plugin/marketplace.json", json!({"plugins": plugins}).to_string());
    for file in ["skills/a/SKILL.md", "skills/b/SKILL.md", "costly/commands/c.md"] {
        machine.write(&format!("shop/{file}"), SKILL);
    }
    machine.write("home/.claude/skills/shy/commands/d.md", SKILL);
    machine.write(
        "home/.claude/skills/shy/.claude-plugin/plugin.json",
        r#"{"defaultEnabled": false}"#,
    );
    machine.write(USER, json!({"enabledPlugins": {"office@inline": false}}).to_string());

    let settings = load(&machine, "shop");
    assert_eq!(definitions(&settings), ["art:b"]);
    let report = format!("{:?}", settings.report());
    for id in ["office@inline", "costly@inline", "shy@skills-dir", "kit@shop"] {
        assert!(report.contains(&format!("the plugin {id}, which")), "{report}");
    }
    let both = machine.loader(Trust::RestrictOnly).plugin(machine.path("shop"));
    let both = both.plugin(machine.path("shop/costly")).load().unwrap();
    assert_eq!(definitions(&both), ["art:b", "costly:c"]);
}

#[test]
fn what_a_plugin_needs_or_misplaces_is_named() {
    let manifest = json!({"name": "kit", "dependencies": ["kit", {"name": "guards"}]});
    let machine = Machine::with("all/kit/.claude-plugin/plugin.json", manifest.to_string());
    let hooks = json!({"description": "x", "hooks": {}, "PreToolUse": []});
    machine.write("all/kit/hooks/hooks.json", hooks.to_string());
    let settings = load(&machine, "all/kit");
    let [misplaced, needed] = settings.warnings() else { panic!("{:?}", settings.warnings()) };
    assert!(misplaced.message.starts_with("`PreToolUse` is outside `hooks`"), "{misplaced}");
    assert!(needed.message.contains("needs `guards`"), "{needed}");
    assert!(load(&machine, "all").warnings()[0].message.contains("no part of a plugin"));
}

#[tokio::test]
async fn an_option_may_have_several_values() {
    let machine = with_installed_kit();
    let options = json!({"kit@shop": {"options": {"level": ["a", "b"]}}});
    let settings = json!({"enabledPlugins": {"kit@shop": true}, "pluginConfigs": options});
    machine.write(USER, settings.to_string());
    assert!(glob(&machine, &machine.load(Trust::Trusted)).await.contains("GUARDED a,b"));
}

#[test]
fn a_plugin_with_no_usable_name_is_called_after_its_folder() {
    for (manifest, warnings) in [(r#"{"name": " "}"#, 0), (r#"{"name": "#, 1)] {
        let machine = Machine::with("kit/.claude-plugin/plugin.json", manifest);
        machine.write("kit/commands/a.md", SKILL);
        let settings = load(&machine, "kit");
        assert_eq!(definitions(&settings), ["kit:a"]);
        assert_eq!(settings.warnings().len(), warnings);
        assert!(settings.warnings().iter().all(|it| it.message.ends_with("is not enforced")));
    }
}

#[tokio::test]
async fn a_plugin_among_the_skills_of_a_folder_above_is_named() {
    let manifest = json!({"hooks": guard("echo GUARDED >&2; exit 2")}).to_string();
    let machine = Machine::with(".claude/skills/kit/.claude-plugin/plugin.json", manifest);
    machine.write(".git/HEAD", "");
    assert!(!glob(&machine, &machine.load(Trust::Trusted)).await.contains("GUARDED"));
    assert!(machine.warnings(Trust::Trusted)[0].contains("unless toolyard starts in"));
}
