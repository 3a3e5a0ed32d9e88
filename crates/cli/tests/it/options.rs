use serde_json::{Value, json};

use crate::support::*;

fn decision(place: &Place, file: &str, options: &[&str]) -> Value {
    let input = json!({"file_path": file, "content": ""}).to_string();
    let args = [&["explain", "Write", &input, "--json"], options].concat();
    place.run(&args).lines()[0]["decision"].clone()
}

#[test]
fn a_usage_or_settings_error_exits_2_and_names_its_cause() {
    let place = Place::new();
    place.write("broken.json", "{\n\n  oops");
    let mistakes: [(&[&str], &str); 11] = [
        (&["--permission-mode=sideways"], "sideways"),
        (&["--dialect=klingon"], "klingon"),
        (&["--cwd=nowhere"], "nowhere"),
        (&["--add-dir=nowhere"], "nowhere"),
        (&["--state-dir=broken.json"], "not a directory"),
        (&["--audit-log=nowhere/log"], "nowhere/log"),
        (&["--deny=Bash(a *"], "Bash(a *"),
        (&["--settings=broken.json"], "broken.json:3:"),
        (&["--trust", "--no-project-config"], "--trust"),
        (&["--model=gpt"], "gpt"),
        (&["--model=openai/x"], "OPENAI_API_KEY"),
    ];
    for (options, cause) in mistakes {
        let run = place.exec(options, &[]);
        assert!(
            run.code == Some(2) && run.stdout.is_empty() && run.stderr.contains(cause),
            "{run:?}"
        );
    }
}

#[test]
fn a_project_restricts_unless_it_is_trusted_or_ignored() {
    let place = Place::new();
    let rules = json!({"allow": ["Edit(a)"], "deny": ["Edit(b)"]});
    place.write(".claude/settings.json", json!({"permissions": rules}));
    let cases: [(&[&str], _); 3] = [
        (&[], ["ask", "deny"]),
        (&["--trust"], ["allow", "deny"]),
        (&["--no-project-config"], ["ask", "ask"]),
    ];
    for (options, expected) in cases {
        assert_eq!(["a", "b"].map(|file| decision(&place, file, options)), expected);
    }
}

#[test]
fn the_managed_file_overrides_the_command_line() {
    let place = Place::new();
    assert_eq!(decision(&place, "a", &[BYPASS]), "allow");
    place.write("../managed.json", json!({"permissions": {"defaultMode": "plan"}}));
    assert_eq!(decision(&place, "a", &[BYPASS]), "deny");
}

#[test]
fn paths_in_options_start_where_the_command_was_typed() {
    let place = Place::new();
    place.write("sub/.keep", "");
    place.write("other/.keep", "");
    let options = ["--cwd=sub", "--permission-mode=acceptEdits", "--add-dir=other"];
    assert_eq!(
        ["../other/a", "../a"].map(|file| decision(&place, file, &options)),
        ["allow", "ask"]
    );
}

#[test]
fn the_audit_log_gets_each_decision() {
    let place = Place::new();
    let write = |file| turn("Write", json!({"file_path": file, "content": ""}));
    place
        .exec(
            &["--audit-log=../log", "--allow=Edit(a)", "--deny=Edit(b)"],
            &[write("a"), write("b")],
        )
        .lines();
    let brief = |line| {
        let record: Value = serde_json::from_str(line).unwrap();
        json!([record["decision"], record["layer"], record["rule"], record["source"]])
    };
    let expected = [
        json!(["allow", "allow_rules", "Edit(a)", "host"]),
        json!(["deny", "deny_rules", "Edit(b)", "host"]),
    ];
    assert_eq!(place.read("../log").lines().map(brief).collect::<Vec<_>>(), expected);
}

#[test]
fn the_concurrency_limit_comes_from_the_environment() {
    let place = Place::new();
    let hook = |command: &str| json!([{"hooks": [{"command": command}]}]);
    let hooks = json!({"PreToolUse": hook("echo + >> ../log"), "PostToolUse": hook("sleep 0.2; echo - >> ../log")});
    place.write("../hooks.json", json!({"hooks": hooks}));
    let glob =
        |id| json!({"type": "tool_use", "id": id, "name": "Glob", "input": {"pattern": "*"}});
    let with_limit = |limit: &str, input: String| {
        let mut command = place.command(&["exec", "--settings=../hooks.json"]);
        feed(command.env("TOOLYARD_MAX_TOOL_CONCURRENCY", limit), input.as_bytes())
    };
    with_limit("1", json!([glob("a"), glob("b")]).to_string()).lines();
    assert_eq!(place.read("../log"), "+\n-\n+\n-\n");
    for bad in ["0", "many"] {
        let run = with_limit(bad, String::new());
        assert!(
            run.code == Some(2) && run.stderr.contains("TOOLYARD_MAX_TOOL_CONCURRENCY"),
            "{run:?}"
        );
    }
}

#[test]
fn the_models_key_is_masked_in_results() {
    let (place, key) = (Place::new(), "made-up-key-0123456789");
    place.write("a.txt", key);
    let mut command = place.command(&["exec", "--model=openai/x"]);
    let input = turn("Read", json!({"file_path": "a.txt"})).to_string();
    assert_eq!(
        feed(command.env("OPENAI_API_KEY", key), input.as_bytes()).texts(),
        ["     1\t[secret]"]
    );
}

#[test]
fn an_unknown_gate_is_a_warning() {
    let run = Place::new().exec(&["--enable=all", "--enable=warp"], &[]);
    assert!(run.stderr.starts_with("warning: no tool is behind the gate `warp`"), "{run:?}");
    assert_eq!((run.code, run.stderr.lines().count()), (Some(0), 1));
}
