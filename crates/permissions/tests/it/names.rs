use serde_json::json;
use toolyard_core::{Access, McpOrigin, Mode, NamedAccess, PathAccess};
use toolyard_permissions::ToolName;

use crate::support::*;

fn by(tool: ToolName) -> Call {
    Call { tool, ..Call::new("", [Access::Unknown]) }
}

#[test]
fn a_bare_allow_names_a_tool_and_a_bare_deny_also_covers_its_kind() {
    let w = World::new();
    let calls =
        [Call::new("Edit", [Access::Write(w.file("../outside/a"))]), w.write("a"), w.read("a")];
    let verdicts =
        |rule| calls.each_ref().map(|call| call.verdict(&w.session(Mode::Default, &[rule])));
    assert_eq!(verdicts((ALLOW, "Edit")), [ALLOW, ASK, ALLOW]);
    assert_eq!(verdicts((DENY, "Edit")), [DENY, DENY, ALLOW]);
    assert_eq!(verdicts((DENY, "Write")), [ASK, DENY, ALLOW]);
    assert_eq!(verdicts((DENY, "Read")), [DENY; 3]);
}

#[test]
fn only_a_bare_deny_removes_a_tool() {
    let rules =
        [(DENY, "Bash(*)"), (DENY, "Web*"), (DENY, "Task"), (DENY, "Read(a)"), (ASK, "Edit")];
    let session = World::new().session(Mode::Default, &rules);
    let removed = ["Bash", "WebSearch", "Read", "Edit"]
        .map(|name| session.removes_tool(&ToolName::new(name)));
    assert_eq!(removed, [true, true, false, false]);
    assert!(session.removes_tool(&ToolName::new("Agent").with_aliases(["Task"])));
}

#[test]
fn mcp_rules_find_a_tool_by_its_server_even_if_its_name_was_changed() {
    let w = World::new();
    let call =
        by(ToolName::new("mcp__my_db__r_1a2b")
            .with_mcp_origin(&McpOrigin::new("my.db", "run.sql")));
    let verdict = |rule| call.verdict(&w.session(Mode::Default, &[rule]));
    for rule in [
        "mcp__my.db",
        "mcp__my_db",
        "mcp__my_db__*",
        "mcp__my.db__run*",
        "mcp__my_db__run_sql",
        "mcp__my_db__r_1a2b",
    ] {
        assert_eq!([verdict((ALLOW, rule)), verdict((DENY, rule))], [ALLOW, DENY], "{rule}");
    }
    for rule in ["mcp__*", "mcp__my*__run_sql", "*"] {
        assert_eq!([verdict((ALLOW, rule)), verdict((DENY, rule))], [ASK, DENY], "{rule}");
    }
    for rule in ["mcp__my", "mcp__my_db__run", "mcp__other__*"] {
        assert_eq!([verdict((ALLOW, rule)), verdict((DENY, rule))], [ASK, ASK], "{rule}");
    }
}

#[test]
fn a_grant_to_one_server_does_not_reach_another_whose_name_starts_alike() {
    let session = World::new().session(Mode::Default, &[(ALLOW, "mcp__a"), (ALLOW, "mcp__a__*")]);
    let call = |server, tool| {
        by(ToolName::new("mcp__a__b__c").with_mcp_origin(&McpOrigin::new(server, tool)))
    };
    assert_eq!(
        [call("a", "b__c").verdict(&session), call("a__b", "c").verdict(&session)],
        [ALLOW, ASK]
    );
}

#[test]
fn deny_and_ask_rules_can_test_a_scalar_parameter() {
    let rules = [
        (DENY, "Agent(model:opus*)"),
        (ASK, "Bash(run_in_background:true)"),
        (DENY, "Bash(timeout:*)"),
        (DENY, "mcp__fs__rm(path:/etc/*)"),
    ];
    let session = World::new().session(BYPASS, &rules);
    let verdicts = [
        ("Agent", json!({"model": "opus-5"})),
        ("Agent", json!({"model": ["opus"]})),
        ("Other", json!({"model": "opus"})),
        ("Bash", json!({"run_in_background": true})),
        ("Bash", json!({"run_in_background": false, "timeout": 5})),
        ("mcp__fs__rm", json!({"path": "/etc/a"})),
    ]
    .map(|(tool, input)| Call { input, ..by(ToolName::new(tool)) }.verdict(&session));
    assert_eq!(verdicts, [DENY, ALLOW, ALLOW, ASK, ALLOW, DENY]);
}

#[test]
fn named_things_match_by_kind_and_arguments_cannot_dodge_a_denial() {
    let w = World::new();
    let verdict = |rule, kind, name| {
        let tool = ToolName::new(kind).with_aliases(["Old"]);
        let call = Call { tool, ..Call::new("", [Access::Named(NamedAccess::new(kind, name))]) };
        call.verdict(&w.session(Mode::Default, &[rule]))
    };
    assert_eq!(verdict((ALLOW, "Skill(ship)"), "Skill", "ship now"), ASK);
    assert_eq!(verdict((ALLOW, "Skill(ship *)"), "Skill", "ship now"), ALLOW);
    assert_eq!(verdict((DENY, "Skill(ship)"), "Skill", "ship now"), DENY);
    assert_eq!(verdict((DENY, "Skill(ship)"), "Agent", "ship"), ASK);
    assert_eq!(verdict((DENY, "Skill(tools:lint)"), "Skill", "tools:lint"), DENY);
    assert_eq!(verdict((DENY, "Old(Explore)"), "Agent", "Explore"), DENY);
}

#[test]
fn host_patterns_match_as_documented() {
    let w = World::new();
    let table: &[(&str, &[&str], &[&str])] = &[
        ("Example.com.", &["example.com", "EXAMPLE.com."], &["a.example.com", "example.com.test"]),
        ("*.example.com", &["a.example.com", "a.b.example.com"], &["example.com", "aexample.com"]),
        ("example.*", &["example.org"], &["example.co.uk"]),
        ("api-*.test", &["api-1.test"], &["api-1.b.test"]),
        ("*", &["localhost", "a.b.c", "[::1]"], &[]),
        ("0:0::1", &["[::1]", "::1"], &["[::2]"]),
        ("192.0.2.1", &["192.0.2.1", "[::ffff:c000:201]"], &["192.0.2.10"]),
    ];
    for (pattern, matching, others) in table {
        let session = w.session(Mode::Default, &[(ALLOW, &format!("WebFetch(domain:{pattern})"))]);
        for (hosts, expected) in [(matching, ALLOW), (others, ASK)] {
            for host in *hosts {
                assert_eq!(fetch(host).verdict(&session), expected, "{pattern} on {host}");
            }
        }
    }
}

#[test]
fn a_hooks_condition_matches_any_part_and_whatever_cannot_be_seen_through() {
    let w = World::new();
    let session = w.session(Mode::Default, &[(ASK, "Bash(make)")]);
    let meets = |rule: &str, call: &Call| session.matches(&rule.parse().unwrap(), &call.subject());
    let line = Call::new("Bash", [run("make", |_| {}), run("git push", |_| {})]);
    assert_eq!(
        ["Bash(git *)", "Bash", "Bash(rm *)", "Edit"].map(|rule| meets(rule, &line)),
        [true, true, false, false]
    );
    let write = w.write("src/a.ts");
    assert_eq!(
        ["Edit(*.ts)", "Write(*.ts)", "Write(*.rs)", "NotebookEdit(*.ts)"]
            .map(|rule| meets(rule, &write)),
        [true, true, false, false]
    );
    assert!(meets("Bash(rm *)", &bash_with("$x", |run| run.opaque = true)));
    assert!(meets("Edit(*.ts)", &Call::new("Bash", [Access::Write(PathAccess::unknown("$x"))])));
}
