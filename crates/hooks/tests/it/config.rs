use serde_json::{Value, json};
use toolyard_hooks::{ConfigProblem, Hooks};

fn read(value: &Value) -> Result<(Hooks, Vec<ConfigProblem>), ConfigProblem> {
    Hooks::from_json(value, |rule| if rule.ends_with(')') { Ok(()) } else { Err("open".into()) })
}

fn handler(handler: Value) -> Value {
    json!({"PreToolUse": [{"hooks": [handler]}]})
}

#[test]
fn what_is_skipped_warns_and_says_if_a_restriction_is_lost() {
    let any = json!([{"hooks": [{"command": "true"}]}]);
    let (hooks, warnings) = read(&json!({
        "PreToolUse": [{"matchr": "Bash", "hooks": [
            {"type": "agent", "prompt": "Is it safe?"},
            {"command": "true", "statusMessage": "…", "once": true, "onfailure": "deny"},
        ]}],
        "PreTooluse": any,
        "TaskCompleted": any,
        "FileChanged": any,
        "TeammateIdle": [],
        "Stop": [{"matcher": "(", "hooks": [{"command": "true", "if": "Bash(ls)"}]}],
        "SessionStart": [{"hooks": [{"type": "mcp_tool"}, {"command": 3}, {"command": "true"}]}],
    }))
    .unwrap();
    let listed = hooks.list();
    assert_eq!(listed, ["PreToolUse: true", "SessionStart: true"]);
    let expected = [
        ("/PreToolUse/0/matchr", "did you mean `matcher`?", false),
        ("/PreToolUse/0/hooks/0", "the type `agent`", true),
        ("/PreToolUse/0/hooks/1/onfailure", "did you mean `onFailure`?", false),
        ("/PreTooluse", "did you mean `PreToolUse`?", true),
        ("/TaskCompleted", "not supported", true),
        ("/FileChanged", "not supported", false),
        ("/Stop/0/hooks/0/if", "never runs", false),
        ("/SessionStart/0/hooks/0", "the type `mcp_tool`", false),
        ("/SessionStart/0/hooks/1/command", "is skipped", false),
    ];
    assert_eq!(warnings.len(), expected.len(), "{warnings:#?}");
    for (warning, (pointer, words, restricts)) in warnings.iter().zip(expected) {
        assert_eq!(warning.pointer, pointer);
        assert!(warning.message.contains(words), "{warning}");
        assert_eq!(warning.message.contains("not enforced"), restricts, "{warning}");
    }
}

#[tokio::test]
async fn a_required_guard_that_cannot_run_fails_closed() {
    let guard = json!({"type": "agent", "prompt": "Is it safe?", "onFailure": "block"});
    let (hooks, warnings) = read(&handler(guard.clone())).unwrap();
    assert!(warnings[0].message.contains("denies all that it matches"), "{warnings:?}");
    let outcome = hooks.pre_tool_use(&crate::support::Scene::new().call).await;
    assert_eq!(outcome.opinion.verdict, Some(toolyard_core::Verdict::Deny));

    let error = read(&json!({"TaskCompleted": [{"hooks": [guard]}]})).unwrap_err();
    assert!(error.message.contains("must not fail open"), "{error}");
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

#[test]
fn a_fault_in_any_other_hook_only_warns_unless_the_hook_must_not_fail_open() {
    let inner = |hook: Value| json!([{"hooks": [hook, {"command": "kept"}]}]);
    for on_failure in [Value::Null, json!("continue"), json!("block"), json!("denny")] {
        let hook = json!({"command": "true", "onFailure": on_failure});
        let slow = json!({"command": "true", "timeout": "30", "onFailure": on_failure});
        let http = json!({"type": "http", "url": "${GUARD}", "onFailure": on_failure});
        let prompt = json!({"type": "prompt", "onFailure": on_failure});
        for (config, kept) in [
            (json!({"Stop": hook}), 0),
            (json!({"UserPromptSubmit": [hook]}), 0),
            (json!({"SubagentStop": [{"matcher": "(", "hooks": [hook]}]}), 0),
            (json!({"PreCompact": inner(slow)}), 1),
            (json!({"PreToolUse": inner(http)}), 1),
            (json!({"PostToolUse": inner(prompt)}), 1),
        ] {
            if on_failure == "block" || on_failure == "denny" {
                assert!(read(&config).is_err(), "{config}");
                continue;
            }
            let (hooks, warnings) = read(&config).unwrap();
            assert_eq!((hooks.len(), warnings.len()), (kept, 1), "{config}");
            assert!(warnings[0].message.contains("not enforced"), "{warnings:?}");
        }
    }
}

#[tokio::test]
async fn a_guard_is_waited_for_if_it_is_required_or_its_flag_is_malformed() {
    for guard in [
        json!({"command": "exit 2", "asyncRewake": "true"}),
        json!({"command": "exit 2", "asyncRewake": true, "onFailure": "deny"}),
        json!({"command": "exit 1", "async": true, "onFailure": "block"}),
    ] {
        let (hooks, warnings) = read(&handler(guard)).unwrap();
        assert_eq!(warnings.len(), 1);
        let outcome = hooks.pre_tool_use(&crate::support::Scene::new().call).await;
        assert_eq!(outcome.opinion.verdict, Some(toolyard_core::Verdict::Deny));
    }
}

#[test]
fn on_failure_warns_where_nothing_can_be_blocked() {
    let config = json!({"SessionStart": [{"hooks": [{"command": "true", "onFailure": "block"}]}]});
    let (hooks, warnings) = read(&config).unwrap();
    assert_eq!(hooks.len(), 1);
    assert!(warnings[0].message.contains("not enforced"), "{warnings:?}");
}
