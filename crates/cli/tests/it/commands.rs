use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_table_and_the_definitions_list_the_same_pool() {
    let place = Place::new();
    let table = place.run(&["tools", "--deny=Bash"]).stdout;
    let listed: Vec<_> = table.lines().skip(1).filter_map(|row| row.split(' ').next()).collect();
    assert!(listed.contains(&"Read") && !listed.contains(&"Bash"), "{table}");
    for (format, name) in
        [("anthropic", "/name"), ("openai", "/function/name"), ("gemini", "/name")]
    {
        let json = place.run(&["tools", "--deny=Bash", "--format", format]).stdout;
        let tools: Vec<Value> = serde_json::from_str(&json).unwrap();
        assert_eq!(
            tools.iter().map(|tool| tool.pointer(name).unwrap()).collect::<Vec<_>>(),
            listed
        );
    }
}

#[test]
fn explain_runs_neither_the_call_nor_its_hooks_and_its_rule_works() {
    let place = Place::new();
    let hooks = json!({"PreToolUse": [{"hooks": [{"command": "touch hooked"}]}]});
    place.write("../home/.toolyard/settings.json", json!({"hooks": hooks}));
    let call = ["explain", "Write", r#"{"file_path": "a [1].txt", "content": ""}"#];
    let asked = place.run(&[&call[..], &["--json"]].concat()).lines().remove(0);
    assert_eq!(asked["decision"], "ask");
    let rule = asked["suggested_rules"][0].as_str().unwrap();
    let allowed = place.run(&[&call[..], &["--allow", rule]].concat()).stdout;
    assert!(allowed.starts_with("allow: ") && allowed.contains("safety checks"), "{allowed}");
    assert_eq!(place.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn explain_denies_a_removed_tool_and_refuses_an_invalid_call() {
    let place = Place::new();
    let removed = place.run(&["explain", "Bash", r#"{"command": "ls"}"#, "--json", "--deny=Bash"]);
    let explained = removed.lines().remove(0);
    assert_eq!(
        ["decision", "layer", "rule", "source"].map(|field| &explained[field]),
        ["deny", "deny_rules", "Bash", "host"]
    );
    for (tool, input, cause) in
        [("Raed", "{}", "Read"), ("Read", "{}", "file_path"), ("Read", "{", "JSON")]
    {
        let run = place.run(&["explain", tool, input]);
        assert!(run.code == Some(2) && run.stderr.contains(cause), "{run:?}");
    }
}

#[test]
fn doctor_reports_trust_and_goes_on_past_broken_settings() {
    let place = Place::new();
    place.write(".claude/settings.json", "{}");
    assert!(
        place.run(&["doctor"]).stdout.contains("settings.json (project settings, not trusted)")
    );
    assert!(place.run(&["doctor", "--trust"]).stdout.contains("(project settings, trusted)"));

    place.write(".claude/settings.json", "{");
    let run = feed(place.command(&["doctor"]).env("PATH", place.path("")), b"");
    assert!(
        run.stdout.contains("settings.json:1:") && run.stdout.contains("bash: not on PATH"),
        "{run:?}"
    );
    assert_eq!(run.code, Some(2));
}

#[test]
fn analyze_answers_each_line_and_reads_no_settings() {
    let place = Place::new();
    place.write(".claude/settings.json", "{");
    let input = b"{\"command\": \"ls\"}\n{\"command\": \"touch a\"}\n";
    let lines = feed(&mut place.command(&["analyze", "--jsonl"]), input).lines();
    assert_eq!(lines.iter().map(|line| &line["read_only"]).collect::<Vec<_>>(), [true, false]);
}
