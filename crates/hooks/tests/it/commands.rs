use std::fs;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use toolyard_core::*;
use toolyard_hooks::{HookContext, HookOutcome, HookOwner, Hooks};

use crate::support::Scene;

fn configured(event: &str, handlers: Value) -> Hooks {
    Hooks::from_json(&json!({event: [{"hooks": handlers}]}), |_| Ok(())).unwrap().0
}

fn script(event: &str, command: &str) -> Hooks {
    configured(event, json!([{"type": "command", "command": command}]))
}

fn printing(output: &Value) -> String {
    format!("printf %s '{output}'")
}

async fn before(command: &str) -> HookOutcome {
    let scene = Scene::new();
    script("PreToolUse", command).pre_tool_use(&scene.call).await
}

async fn eventually(condition: impl Fn() -> bool) {
    let waiting = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.unwrap();
}

impl Scene {
    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }
}

#[tokio::test]
async fn each_event_sends_its_documented_input() {
    let scene = Scene::in_session(SessionState::default().child("Explore", ChildKind::Plain));
    let (call, record) = (&scene.call, r#"cat > "$CLAUDE_PROJECT_DIR/seen""#);
    let check = |event: &str, extra: Value| {
        let session = call.cx.session();
        let agent = &session.agent.as_ref().unwrap().id;
        let transcript = session.state_dir.path().join(format!("transcripts/{agent}.jsonl"));
        assert_eq!(fs::read(&transcript).unwrap(), b"");
        let mut expected = json!({
            "session_id": session.id, "transcript_path": transcript, "cwd": scene.folder.path(),
            "permission_mode": "plan", "hook_event_name": event, "tool_name": "Write",
            "tool_input": {"content": "é"}, "agent_type": "Explore",
            "agent_id": agent,
        });
        expected.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        assert_eq!(serde_json::from_str::<Value>(&scene.file("seen")).unwrap(), expected);
    };

    script("PreToolUse", record).pre_tool_use(call).await;
    check("PreToolUse", json!({"tool_use_id": "first"}));

    let mut request = PermissionRequest::default();
    request.suggested_rules = vec!["Edit(a (1))".into()];
    script("PermissionRequest", record).permission_request(call, &request).await;
    let rules = json!([{"toolName": "Edit", "ruleContent": "a (1)"}]);
    let update =
        json!({"type": "addRules", "rules": rules, "behavior": "allow", "destination": "session"});
    check("PermissionRequest", json!({"permission_suggestions": [update]}));

    let (data, blocks, took) = (json!({"n": 1}), [Block::text("one")], Duration::from_millis(7));
    script("PostToolUse", record).post_tool_use(call, &data, &blocks, took).await;
    check(
        "PostToolUse",
        json!({
            "tool_use_id": "first", "tool_response": data, "tool_response_text": "one", "duration_ms": 7,
        }),
    );

    let failure = ToolError::cancelled().into_failure();
    script("PostToolUseFailure", record).post_tool_use_failure(call, &failure).await;
    check(
        "PostToolUseFailure",
        json!({"tool_use_id": "first", "error": failure.message, "is_interrupt": true}),
    );
}

#[tokio::test]
async fn a_search_with_more_results_is_shown_as_truncated() {
    let mut scene = Scene::new();
    scene.call.tool = build_tool("Glob", |_: NoInput, _| async { Ok(()) }).into();
    let data = json!({"hits": [{"path": "a"}], "has_more": true, "notes": []});
    script("PostToolUse", "cat >seen").post_tool_use(&scene.call, &data, &[], Duration::ZERO).await;
    let expected = json!({
        "mode": "files_with_matches", "filenames": ["a"], "numFiles": 1, "truncated": true,
        "has_more": true, "notes": [],
    });
    assert_eq!(scene.file("seen").parse::<Value>().unwrap()["tool_response"], expected);
}

#[tokio::test]
async fn exit_2_denies_before_a_call_and_is_a_note_after_it() {
    let allow = printing(&json!({"decision": "approve"}));
    assert_eq!(before(&format!("{allow}; echo NO >&2; exit 2")).await.opinion, Opinion::deny("NO"));

    let (scene, command) = (Scene::new(), "echo LINT >&2; exit 2");
    let hooks = script("PostToolUse", command);
    let after = hooks.post_tool_use(&scene.call, &Value::Null, &[], Duration::ZERO).await;
    assert_eq!((after.context, after.output), (vec!["LINT".to_owned()], None));

    let (hooks, request) = (script("PermissionRequest", command), PermissionRequest::default());
    assert_eq!(hooks.permission_request(&scene.call, &request).await, HookOutcome::default());
}

#[tokio::test]
async fn json_is_read_on_any_exit_code_and_despite_a_bom_or_a_bad_field() {
    let deny = printing(&json!({"systemMessage": 3, "hookSpecificOutput": {
        "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "NO",
    }}));
    let legacy = printing(&json!({"decision": "block", "reason": "NO"}));
    for command in
        [format!("{deny}; exit 1"), format!(r"printf '\357\273\277\r\n'; {deny}"), legacy]
    {
        assert_eq!(before(&command).await.opinion, Opinion::deny("NO"), "{command}");
    }
    assert_eq!(before("echo just chatter").await, HookOutcome::default());
}

#[tokio::test]
async fn a_request_is_answered_with_input_and_rules() {
    let update = json!({
        "type": "addRules", "behavior": "allow", "destination": "localSettings",
        "rules": [{"toolName": "Bash", "ruleContent": "ls *"}, {"toolName": "Write"}],
    });
    let decision =
        json!({"behavior": "allow", "updatedInput": {"a": 1}, "updatedPermissions": [update]});
    let command = printing(&json!({"hookSpecificOutput": {"decision": decision}}));
    let (scene, request) = (Scene::new(), PermissionRequest::default());
    let outcome =
        script("PermissionRequest", &command).permission_request(&scene.call, &request).await;
    let rules = vec!["Bash(ls *)".to_owned(), "Write".to_owned()];
    let expected = Answer::allow_and_remember(rules, Remember::LocalSettings);
    assert_eq!(outcome.answer, Some(expected.with_input(json!({"a": 1}))));
}

#[tokio::test]
async fn a_broken_hook_is_reported_and_blocks_only_if_told_to() {
    let faults = [
        ("echo why >&2; exit 1".to_owned(), "exited with code 1: why"),
        ("./missing.sh".to_owned(), "exited with code 127"),
        ("kill -9 $$".to_owned(), "was ended by a signal"),
        ("echo '{oops'".to_owned(), "not valid JSON"),
        ("yes".to_owned(), "wrote more than 32 MiB"),
        (printing(&json!({"hookSpecificOutput": {"permissionDecision": "no"}})), "gave \"no\""),
        (
            printing(&json!({"hookSpecificOutput": {"hookEventName": "Stop"}})),
            "`hookEventName` Stop",
        ),
    ];
    let scene = Scene::new();
    for (command, fault) in faults {
        for (on_failure, verdict) in [("continue", None), ("deny", Some(Verdict::Deny))] {
            let hooks =
                configured("PreToolUse", json!([{"command": command, "onFailure": on_failure}]));
            let outcome = hooks.pre_tool_use(&scene.call).await;
            assert_eq!(outcome.opinion.verdict, verdict, "{command}");
            assert!(outcome.messages.concat().contains(fault), "{outcome:?}");
        }
    }
}

#[tokio::test]
async fn the_timeout_covers_unread_input_and_ends_the_hooks_children() {
    let mut scene = Scene::new();
    scene.call.input = json!({"content": "x".repeat(1 << 20)});
    let command = "(trap 'echo ended > child; exit' TERM; sleep 300 & wait) & wait";
    let hooks = configured("PreToolUse", json!([{"command": command, "timeout": 3}]));
    let outcome = hooks.pre_tool_use(&scene.call).await;
    assert_eq!(outcome.messages, [format!("The PreToolUse hook `{command}` timed out after 3s")]);
    assert_eq!(scene.file("child"), "ended\n");
}

#[tokio::test]
async fn what_a_hook_leaves_running_neither_delays_the_call_nor_is_cut_short() {
    let scene = Scene::new();
    let hooks = script("PreToolUse", "(until [ -e go ]; do sleep 0.05; done; echo sent > late) &");
    assert_eq!(hooks.pre_tool_use(&scene.call).await, HookOutcome::default());
    fs::write(scene.folder.path().join("go"), "").unwrap();
    eventually(|| scene.file("late") == "sent\n").await;
}

#[tokio::test]
async fn an_async_hook_decides_nothing_and_its_note_reaches_the_inbox() {
    let output = json!({"decision": "block", "hookSpecificOutput": {"additionalContext": "LATE"}});
    let hooks = configured("PreToolUse", json!([{"command": printing(&output), "async": true}]));
    let scene = Scene::new();
    assert_eq!(hooks.pre_tool_use(&scene.call).await, HookOutcome::default());
    let inbox = &scene.call.cx.session().inbox;
    eventually(|| !inbox.is_empty()).await;
    assert_eq!(inbox.take(), ["LATE"]);
}

#[tokio::test]
async fn duplicates_run_once_and_keep_the_stricter_failure_setting() {
    let (scene, command) = (Scene::new(), "echo ran >> log; exit 1");
    let handlers = json!([{"command": command}, {"command": command, "onFailure": "deny"}]);
    let outcome = configured("PreToolUse", handlers).pre_tool_use(&scene.call).await;
    assert_eq!((&*scene.file("log"), outcome.opinion.verdict), ("ran\n", Some(Verdict::Deny)));
}

#[tokio::test]
async fn a_condition_picks_calls_and_cannot_allow_unless_it_was_checked() {
    let command = printing(&json!({"decision": "approve", "systemMessage": "ran"}));
    let hooks = configured("PreToolUse", json!([{"command": command, "if": "Edit(*.md)"}]));
    let mut scene = Scene::new();
    for (matching, verdict, runs) in
        [(None, None, 1), (Some("Edit(*.md)"), Some(Verdict::Allow), 1), (Some("Read"), None, 0)]
    {
        scene.call.matches_rule =
            matching.map(|text| Arc::new(move |rule: &str| rule == text) as _);
        let outcome = hooks.pre_tool_use(&scene.call).await;
        assert_eq!((outcome.opinion.verdict, outcome.messages.len()), (verdict, runs));
    }
}

#[tokio::test]
async fn args_reach_the_program_without_a_shell() {
    let scene = Scene::new();
    let args = ["${CLAUDE_PROJECT_DIR}/a; $(b)"];
    configured("PreToolUse", json!([{"command": "touch", "args": args}]))
        .pre_tool_use(&scene.call)
        .await;
    assert!(scene.folder.path().join("a; $(b)").exists());
}

#[tokio::test]
async fn the_environment_follows_the_sessions_policy() {
    let mut session = SessionState::default();
    session.env_policy = EnvPolicy::only(["PATH"]).set("GIVEN", "yes");
    let scene = Scene::in_session(session);
    script("PreToolUse", r#"echo "$GIVEN ${CARGO_MANIFEST_DIR-unset}" > env"#)
        .pre_tool_use(&scene.call)
        .await;
    assert_eq!(scene.file("env"), "yes unset\n");
}

#[tokio::test]
async fn long_texts_are_cut_between_characters() {
    let reason = before("printf 'é%.0s' $(seq 10001) >&2; exit 2").await.opinion.reason;
    assert_eq!(reason, format!("{}… [cut at 10000 characters]", "é".repeat(10_000)));
}

#[tokio::test]
async fn a_denial_in_the_wrong_field_holds_and_an_allow_does_not() {
    let fields = [("decision", "reason"), ("permissionDecision", "permissionDecisionReason")];
    for (field, reason) in fields {
        for (word, expected) in [("deny", Opinion::deny("NO")), ("allow", Opinion::none())] {
            let command = printing(&json!({field: word, reason: "NO"}));
            assert_eq!(before(&command).await.opinion, expected, "{command}");
        }
    }
}

#[tokio::test]
async fn half_a_surrogate_pair_costs_no_denial_and_is_not_put_into_a_call() {
    let reply = |fields| format!(r#"printf %s '{{"hookSpecificOutput": {{{fields}}}}}'"#);
    let denial = r#""permissionDecision": "deny", "permissionDecisionReason": "No \ud83d""#;
    let whole = denial.replace(r"\ud83d", "\u{fffd}");
    let denied = format!("{:?}", before(&reply(denial)).await);
    assert_eq!(denied, format!("{:?}", before(&reply(&whole)).await));
    assert!(denied.contains("No \u{fffd}"), "{denied}");

    // Input that is text is parsed by the pipeline, which refuses this.
    let rewritten = before(&reply(r#""updatedInput": {"content": "\ud83d"}"#)).await;
    assert_eq!(rewritten.input, Some(json!(r#"{"content":"\ud83d"}"#)));
}

#[tokio::test]
async fn a_denial_binds_amid_other_text() {
    let denial = json!({"hookSpecificOutput": {
        "permissionDecision": "deny", "permissionDecisionReason": "NO",
    }});
    let allow = printing(&json!({"decision": "approve"}));
    let deny = format!("echo '{denial:#}'");
    for command in [
        format!("echo 'Now using node v20'; {deny}"),
        format!("{deny}; echo done"),
        format!(r"printf '\033[0mchecking {{x}} é… '; {deny}"),
        format!(r#"echo '{{"level": "debug"}}'; echo '{{ oops'; {deny}"#),
        format!("{allow}; {deny}; {allow}"),
    ] {
        assert_eq!(before(&command).await.opinion, Opinion::deny("NO"), "{command}");
    }
}

#[tokio::test]
async fn json_that_a_hook_only_shows_cannot_allow_or_rewrite() {
    let allow = printing(&json!({"decision": "approve"}));
    let allowed = before(&format!("echo 'Checking:'; {allow}")).await;
    assert_eq!(allowed.opinion, Opinion::none());
    assert!(allowed.messages[0].contains("other text"), "{allowed:?}");

    let rewrite = printing(&json!({"hookSpecificOutput": {"updatedInput": {"a": 1}}}));
    let rewritten = before(&format!("echo 'Checking:'; {rewrite}")).await;
    assert_eq!((rewritten.opinion.verdict, rewritten.input), (Some(Verdict::Ask), None));

    let mut scene = Scene::new();
    scene.call.input = json!({"decision": "approve"});
    assert_eq!(script("PreToolUse", "cat").pre_tool_use(&scene.call).await, HookOutcome::default());
}

#[tokio::test]
async fn exit_1_is_no_failure_with_an_answer_but_is_with_other_json() {
    for (output, verdict) in [
        (json!({"hookSpecificOutput": {"permissionDecision": "allow"}}), Some(Verdict::Allow)),
        (json!({}), None),
        (json!({"error": "crashed"}), Some(Verdict::Deny)),
    ] {
        let command = format!("{}; exit 1", printing(&output));
        let hooks = configured("PreToolUse", json!([{"command": command, "onFailure": "block"}]));
        let outcome = hooks.pre_tool_use(&Scene::new().call).await;
        assert_eq!(outcome.opinion.verdict, verdict, "{output}");
        assert_eq!(outcome.messages.is_empty(), verdict != Some(Verdict::Deny));
    }
}

#[tokio::test]
async fn a_plugins_path_stays_text_however_it_is_quoted_and_two_plugins_both_run() {
    let scene = Scene::new();
    let plain = tempfile::tempdir().unwrap();
    let odd = scene.folder.path().join("it's $(touch ran) ${CLAUDE_PROJECT_DIR}");
    let handlers = json!([
        {"command": "${CLAUDE_PLUGIN_ROOT}/note"},
        {"command": "\"${CLAUDE_PLUGIN_ROOT}/note\""},
        {"command": "'${CLAUDE_PLUGIN_ROOT}/note' word"},
        {"command": "bash -c '\"${CLAUDE_PLUGIN_ROOT}\"/note'"},
        {"command": "${CLAUDE_PLUGIN_ROOT}/note", "args": []},
    ]);
    let mut hooks = Hooks::default();
    for root in [plain.path(), &odd] {
        fs::create_dir_all(root).unwrap();
        // A link to a program, since a script that was just written may be busy.
        std::os::unix::fs::symlink("/usr/bin/false", root.join("note")).unwrap();
        let mut context = HookContext::default();
        context.variables = vec![("CLAUDE_PLUGIN_ROOT".into(), root.to_str().unwrap().into())];
        let config = json!({"PreToolUse": [{"hooks": handlers}]});
        hooks.extend(&Hooks::from_json_with(&config, |_| Ok(()), &context).unwrap().0);
    }
    let messages = hooks.pre_tool_use(&scene.call).await.messages;
    assert_eq!(messages.len(), 10);
    assert!(messages.iter().all(|it| it.ends_with("exited with code 1")), "{messages:#?}");
    assert!(!scene.folder.path().join("ran").exists());
}

#[tokio::test]
async fn once_counts_only_in_a_skill_and_for_each_session() {
    for (owner, runs) in [(HookOwner::Skill, "x"), (HookOwner::Settings, "xx")] {
        let mut context = HookContext::default();
        context.owner = owner;
        let config =
            json!({"PreToolUse": [{"hooks": [{"command": "printf x >>log", "once": true}]}]});
        let hooks = Hooks::from_json_with(&config, |_| Ok(()), &context).unwrap().0;
        for scene in [Scene::new(), Scene::new()] {
            hooks.pre_tool_use(&scene.call).await;
            hooks.pre_tool_use(&scene.call).await;
            assert_eq!(scene.file("log"), runs);
        }
    }
}
