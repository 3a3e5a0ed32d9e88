use serde_json::{Value, json};
use toolyard_hooks::{ConfigProblem, Hooks};

fn read(value: &Value) -> Result<(Hooks, Vec<ConfigProblem>), ConfigProblem> {
    Hooks::from_json(value, |rule| if rule.ends_with(')') { Ok(()) } else { Err("open".into()) })
}

fn handler(handler: Value) -> Value {
    json!({"PreToolUse": [{"hooks": [handler]}]})
}

#[test]
fn what_is_not_supported_is_skipped_with_a_warning() {
    let (hooks, warnings) = read(&json!({
        "PreToolUse": [{"matchr": "Bash", "hooks": [
            {"type": "prompt", "prompt": "Is it safe?"},
            {"type": "command", "command": "true", "statusMessage": "…", "onfailure": "deny"},
        ]}],
        "PreTooluse": [],
        "Stop": "of any shape",
    }))
    .unwrap();
    assert_eq!(hooks.len(), 1);
    let warnings: Vec<_> = warnings.iter().map(|each| format!("{} {each}", each.pointer)).collect();
    let expected = [
        "/PreToolUse/0/matchr the key `matchr` is ignored; did you mean `matcher`?",
        "/PreToolUse/0/hooks/0 a `prompt` hook is skipped; only `command` hooks are run",
        "/PreToolUse/0/hooks/1/onfailure the key `onfailure` is ignored; did you mean `onFailure`?",
        "/PreTooluse `PreTooluse` hooks are skipped; did you mean `PreToolUse`?",
        "/Stop `Stop` hooks are skipped; the supported events are PreToolUse, PermissionRequest, \
         PostToolUse, PostToolUseFailure",
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn a_malformed_hook_is_an_error_that_says_where() {
    let field = |name: &str, value: Value| {
        (handler(json!({"command": "true", name: value})), format!("/PreToolUse/0/hooks/0/{name}"))
    };
    let faults = [
        (json!([]), String::new()),
        (json!({"PreToolUse": {}}), "/PreToolUse".into()),
        (json!({"PreToolUse": [{"command": "true"}]}), "/PreToolUse/0/hooks".into()),
        (json!({"PreToolUse": [{"matcher": "(", "hooks": []}]}), "/PreToolUse/0/matcher".into()),
        (handler(json!("true")), "/PreToolUse/0/hooks/0".into()),
        (
            handler(json!({"command": "true", "async": true, "onFailure": "deny"})),
            "/PreToolUse/0/hooks/0/onFailure".into(),
        ),
        field("command", json!(" ")),
        field("timeout", json!(-1)),
        field("timeout", json!(0)),
        field("timeout", json!(1e300)),
        field("if", json!("Bash(git *")),
        field("onFailure", json!("denny")),
        field("args", json!([1])),
        field("shell", json!("fish")),
    ];
    for (config, pointer) in faults {
        assert_eq!(read(&config).unwrap_err().pointer, pointer, "{config}");
    }
}

#[test]
fn a_permission_rule_given_as_a_matcher_gets_a_warning() {
    let matchers = ["Bash(git *)", "Edit(src/.*)", "Notebook(Edit|Read)", "Bash(Output)?"];
    let warnings = matchers.map(|matcher| {
        let value = json!({"PreToolUse": [{"matcher": matcher, "hooks": [{"command": "true"}]}]});
        Hooks::from_json(&value, |_| Ok(())).unwrap().1.len()
    });
    assert_eq!(warnings, [1, 1, 0, 0]);
}
