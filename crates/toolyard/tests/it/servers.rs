//! Which MCP servers a set-up has.
#![cfg(feature = "mcp-http")]

use serde_json::{Value, json};
use toolyard::prelude::*;

use crate::support::*;

/// Nothing here connects, so the programs and addresses need not exist.
fn machine_with(file: &str, settings: &Value) -> Machine {
    let machine = Machine::with(file, settings.to_string());
    let servers = json!({"mcpServers": {
        "a": {"command": "server-a", "args": ["--fast"]},
        "b": {"command": "server-b"},
        "web": {"type": "http", "url": "https://tools.example.invalid/mcp"},
    }});
    machine.write("project/.mcp.json", servers.to_string());
    machine.write("given.json", json!({"own": {"command": "own"}}).to_string());
    machine
}

/// The names, after checking that each missing server is named in a warning.
fn names(machine: &Machine, trust: Trust) -> String {
    let servers = machine.load(trust).mcp_servers(&[machine.path("given.json")]).unwrap();
    let names: Vec<_> = servers.names().collect();
    let warnings = servers.warnings().join("\n");
    for name in ["a", "b", "web", "own"].iter().filter(|name| !names.contains(name)) {
        let is_told = warnings.contains(&format!("{name:?} is left out"));
        assert!(is_told || trust != Trust::Trusted, "{name}: {warnings}");
    }
    names.join(" ")
}

#[test]
fn the_lists_decide_which_servers_start() {
    let url = json!({"serverUrl": "https://*.example.invalid/*"});
    let command = json!({"serverCommand": ["server-a", "--fast"]});
    for (settings, expected) in [
        (json!({}), "a b own web"),
        (json!({"deniedMcpServers": [{"serverName": "own"}, url, command]}), "b"),
        (json!({"deniedMcpServers": [{"serverCommand": ["server-a"]}]}), "a b own web"),
        (json!({"deniedMcpServers": ["b"]}), "a own web"),
        (json!({"deniedMcpServers": ["https://tools.example.invalid"]}), "a b own"),
        (
            json!({"env": {"B": "server-b"}, "deniedMcpServers": [{"serverCommand": ["${B}"]}]}),
            "a own web",
        ),
        (json!({"env": {"B": "server-b"}, "allowedMcpServers": [{"serverCommand": ["${B}"]}]}), ""),
        (json!({"deniedMcpServers": [{"name": "b"}]}), ""),
        (json!({"allowedMcpServers": []}), ""),
        (json!({"allowedMcpServers": [{"serverName": "b"}, {"serverName": "web"}]}), "b web"),
        (
            json!({"allowedMcpServers": [command, {"serverName": "b"}, {"serverName": "web"}]}),
            "a web",
        ),
        (json!({"allowedMcpServers": [url], "deniedMcpServers": [{"serverName": "web"}]}), ""),
        (json!({"disabledMcpjsonServers": ["a", "own"]}), "b own web"),
        (json!({"enabledMcpjsonServers": ["a", "b"], "disabledMcpjsonServers": ["b"]}), "a own"),
        (
            json!({"enabledMcpjsonServers": ["a"], "enableAllProjectMcpServers": true}),
            "a b own web",
        ),
        (json!({"enableAllProjectMcpServers": false}), "own"),
    ] {
        assert_eq!(names(&machine_with(USER, &settings), Trust::Trusted), expected, "{settings}");
    }
}

#[test]
fn approval_in_a_file_is_no_substitute_for_trust() {
    let machine = machine_with(USER, &json!({"enableAllProjectMcpServers": true}));
    assert_eq!(names(&machine, Trust::RestrictOnly), "own");
}

#[test]
fn an_allow_list_is_widened_only_by_files_that_may_grant() {
    let only = |name: &str| json!([{"serverName": name}]);
    let machine = machine_with(MANAGED, &json!({"allowedMcpServers": only("a")}));
    machine.write(PROJECT, json!({"allowedMcpServers": only("own")}).to_string());
    assert_eq!(names(&machine, Trust::Trusted), "a own");
    assert_eq!(names(&machine, Trust::RestrictOnly), "");
    let locked = json!({"allowedMcpServers": only("a"), "allowManagedMcpServersOnly": true});
    machine.write(MANAGED, locked.to_string());
    assert_eq!(names(&machine, Trust::Trusted), "a");
}

#[test]
fn the_administrators_servers_are_the_only_ones() {
    let machine = machine_with(USER, &json!({"deniedMcpServers": [{"serverName": "disliked"}]}));
    let servers = json!({"mcpServers": {"firm": {"command": "x"}, "disliked": {"command": "x"}}});
    machine.write("managed-mcp.json", servers.to_string());
    assert_eq!(names(&machine, Trust::Trusted), "firm");
    machine.write("managed-mcp.json", "{");
    assert!(machine.load(Trust::Trusted).mcp_servers(&[]).is_err());
}

#[test]
fn sideloading_can_be_forbidden() {
    let machine = machine_with(MANAGED, &json!({"disableSideloadFlags": true}));
    assert_eq!(names(&machine, Trust::Trusted), "a b web");
    let refusal = machine.loader(Trust::Trusted).plugin(machine.path("outside")).load();
    assert!(refusal.unwrap_err().message.contains("disableSideloadFlags"));
}

#[test]
fn a_plugins_server_is_denied_under_each_of_its_names() {
    for (denied, expected) in [("other", 1), ("db", 0), ("plugin:kit:db", 0), ("plugin_kit_db", 0)]
    {
        let machine = Machine::with(USER, json!({"deniedMcpServers": [denied]}).to_string());
        machine.write("kit/.mcp.json", json!({"db": {"command": "x"}}).to_string());
        let settings = machine.loader(Trust::Trusted).plugin(machine.path("kit")).load().unwrap();
        assert_eq!(settings.mcp_servers(&[]).unwrap().names().count(), expected, "{denied}");
    }
}

#[test]
fn a_denial_covers_every_port_and_an_allowance_only_the_usual_one() {
    let host = json!([{"serverUrl": "https://*.example.invalid/*"}]);
    for (list, expected) in [("deniedMcpServers", "a b"), ("allowedMcpServers", "web")] {
        let machine = machine_with(USER, &json!({list: host}));
        let own = json!({"own": {"url": "https://own.example.invalid:8443/mcp"}});
        machine.write("given.json", own.to_string());
        assert_eq!(names(&machine, Trust::Trusted), expected, "{list}");
    }
}

#[test]
fn no_server_starts_while_a_deny_list_is_given_twice() {
    let machine = machine_with(USER, &json!({}));
    machine.write(USER, r#"{"deniedMcpServers": ["a"], "deniedMcpServers": []}"#);
    assert_eq!(names(&machine, Trust::Trusted), "");
}

#[test]
fn servers_that_the_user_has_switched_off_in_claude_code_stay_off() {
    let machine = machine_with(USER, &json!({}));
    let here = machine.path("project").display().to_string();
    let account = json!({"projects": {
        here: {"disabledMcpServers": ["own"], "disabledMcpjsonServers": ["a"]},
        "/elsewhere": {"disabledMcpServers": ["b"]},
    }});
    machine.write("home/.claude.json", account.to_string());
    assert_eq!(names(&machine, Trust::Trusted), "b web");
}

#[cfg(all(unix, feature = "subagents"))]
#[tokio::test]
async fn the_hosts_setup_reaches_the_servers_of_an_agent_file() {
    let agent = "---\nname: own\ndescription: Has a server.\n\
                 mcpServers: {silent: {command: sleep, args: ['60']}}\n---\nWork.";
    let machine = Machine::with("project/.claude/agents/own.md", agent);
    let limit = std::time::Duration::from_millis(70);
    let settings = machine.load(Trust::Trusted).with_mcp_setup(move |it| it.connect_timeout(limit));
    let model = std::sync::Arc::new(toolyard_test::ScriptedModel::new([]));
    let runtime = Runtime::builder().default_tools().settings(&settings).model(model);
    let runtime = runtime.mode(Mode::BypassPermissions).build().unwrap();
    let session = runtime.session(machine.path("project")).unwrap();

    let input = json!({"subagent_type": "own", "description": "Work", "prompt": "Work."});
    let outcome = session.turn([ToolCall::new("a", "Agent", input)]).await;
    let failure = format!("{:?}", outcome.results()[0].failure);
    assert!(failure.contains("within 70ms"), "{failure}");
}
