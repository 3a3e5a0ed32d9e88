//! Commands at the events round a conversation.

use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolyard_core::{ChildKind, EnvPolicy, Mode, SessionState};
use toolyard_hooks::{
    AgentTypeNames, ConversationEvent, HookContext, HookFeedback, HookOwner, HookSession, Hooks,
    Occasion,
};

struct Talk {
    session: HookSession,
    folder: TempDir,
}

impl Talk {
    fn new() -> Self {
        Self::in_session(SessionState::default())
    }

    fn in_session(state: SessionState) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let session = HookSession::new(Arc::new(state), folder.path().into(), Mode::Default);
        Self { session, folder }
    }

    async fn fire(&self, hooks: &Hooks, occasion: Occasion, kind: &str) -> HookFeedback {
        hooks.run_at(ConversationEvent::new(occasion, self.session.clone(), kind, "TEXT")).await
    }

    async fn run(&self, occasion: Occasion, handlers: Value) -> HookFeedback {
        self.fire(&configured(occasion, "", handlers), occasion, "KIND").await
    }

    async fn fire_in_background(&self, hooks: &Hooks, occasion: Occasion) {
        let idle = Arc::strong_count(&self.session.state);
        assert_eq!(self.fire(hooks, occasion, "").await, HookFeedback::default());
        // The hook's task holds the session until it has delivered.
        while Arc::strong_count(&self.session.state) > idle {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    }

    fn variable(&self, name: &str) -> Option<String> {
        let all = self.session.state.child_env_policy().current();
        all.into_iter().find(|(other, _)| other == name).map(|it| it.1.into_string().unwrap())
    }
}

fn configured(occasion: Occasion, matcher: &str, handlers: Value) -> Hooks {
    let config = json!({format!("{occasion:?}"): [{"matcher": matcher, "hooks": handlers}]});
    let (hooks, warnings) = Hooks::from_json(&config, |_| Ok(())).unwrap();
    assert_eq!(warnings, []);
    hooks
}

fn command(text: &str) -> Value {
    json!([{"command": text}])
}

#[tokio::test]
async fn each_event_sends_its_own_fields() {
    let stop = json!({"stop_hook_active": false, "last_assistant_message": "TEXT"});
    for (occasion, fields) in [
        (Occasion::SessionStart, json!({"source": "KIND"})),
        (Occasion::UserPromptSubmit, json!({"prompt": "TEXT"})),
        (Occasion::Stop, stop),
        (Occasion::PreCompact, json!({"trigger": "KIND", "custom_instructions": ""})),
        (Occasion::PostCompact, json!({"trigger": "KIND", "compact_summary": "TEXT"})),
        (Occasion::SessionEnd, json!({"reason": "KIND"})),
        (Occasion::Notification, json!({"notification_type": "KIND", "message": "TEXT"})),
    ] {
        let talk = Talk::new();
        let handlers = json!([{"command": "cat >seen", "timeout": 60}]);
        assert_eq!(talk.run(occasion, handlers).await, HookFeedback::default());
        let seen = std::fs::read_to_string(talk.folder.path().join("seen")).unwrap();
        let seen: Value = seen.parse().unwrap();
        assert_eq!(seen["hook_event_name"], format!("{occasion:?}"));
        assert_eq!(seen["cwd"], json!(talk.folder.path()));
        for (name, value) in fields.as_object().unwrap() {
            assert_eq!(&seen[name], value, "{occasion:?}");
        }
    }
}

#[tokio::test]
async fn plain_text_is_a_note_only_at_a_start_and_a_prompt_even_if_it_holds_json() {
    for text in [
        "On branch main",
        r#"{"name": "app"}"#,
        "{ not JSON",
        r#"Has: {"name": "app"}"#,
        "{\"decision\": \"Postgres\"}\n{\"decision\": \"No ORM\"}",
        "Refuse so:\n```json\n{\"decision\": \"block\"}\n{\"continue\": …}\n```",
        r#"Print `{"continue": false}` or `{"decision": …}`."#,
    ] {
        let printing = command(&format!("echo '{text}'"));
        for occasion in [Occasion::SessionStart, Occasion::UserPromptSubmit] {
            let feedback = Talk::new().run(occasion, printing.clone()).await;
            assert_eq!((feedback.notices, feedback.warnings), (vec![text.to_owned()], vec![]));
        }
    }
    assert!(Talk::new().run(Occasion::Stop, command("echo TEXT")).await.notices.is_empty());
}

#[tokio::test]
async fn a_prompt_or_a_summary_is_refused_in_each_way_and_a_start_in_none() {
    for handler in [
        json!({"command": "echo NOTE; echo WHY >&2; exit 2"}),
        json!({"command": r#"echo stray; echo '{"decision": "block", "reason": "WHY"}'"#}),
        json!({"command": r#"echo '``` a`b'; echo '{"decision": "block", "reason": "``` WHY"}'"#}),
        json!({"command": "exit 1", "onFailure": "block"}),
    ] {
        for occasion in [Occasion::UserPromptSubmit, Occasion::PreCompact] {
            let feedback = Talk::new().run(occasion, json!([handler])).await;
            let refusal = feedback.refusal.unwrap();
            assert!(refusal.ends_with("WHY") || refusal.contains("hook failed"), "{refusal}");
            assert!(feedback.notices.is_empty());
        }
        let start =
            Talk::new().run(Occasion::SessionStart, json!([{"command": handler["command"]}])).await;
        assert_eq!(start.refusal, None);
    }
}

#[tokio::test]
async fn a_stop_in_the_background_wakes_the_model_only_so_often_for_each_prompt() {
    let talk = Talk::new();
    let handlers = json!([{"command": "echo RED; exit 2", "asyncRewake": true}]);
    let hooks = configured(Occasion::Stop, "", handlers);
    let state = &talk.session.state;
    let wakes = async || {
        talk.fire_in_background(&hooks, Occasion::Stop).await;
        state.inbox.take().concat().ends_with("RED")
    };
    for round in 0..9 {
        assert_eq!(wakes().await, round < 8, "{round}");
    }
    talk.fire(&hooks, Occasion::UserPromptSubmit, "").await;
    assert!(wakes().await);
}

#[tokio::test]
async fn a_sub_agent_is_matched_by_any_name_of_its_type_and_its_files_stop_is_its_own() {
    let talk = Talk::in_session(SessionState::default().child("ann", ChildKind::Plain));
    let names = AgentTypeNames(vec!["counter".into(), "kit:counter".into()]);
    talk.session.state.extensions.insert(names);
    let objecting = command(r#"grep -o '"agent_type":"[a-z]*"' >&2; exit 2"#);
    for (matcher, runs) in [("counter", true), ("^kit:counter$", true), ("Explore", false)] {
        let hooks = configured(Occasion::SubagentStop, matcher, objecting.clone());
        let notices = talk.fire(&hooks, Occasion::SubagentStop, "").await.notices;
        assert_eq!(notices.concat().ends_with(r#""agent_type":"counter""#), runs, "{matcher}");
    }

    let mut context = HookContext::default();
    context.owner = HookOwner::Agent;
    let config = json!({"Stop": [{"matcher": "ignored", "hooks": objecting}]});
    let hooks = Hooks::from_json_with(&config, |_| Ok(()), &context).unwrap().0;
    assert_eq!(talk.fire(&hooks, Occasion::SubagentStop, "").await.notices.len(), 1);
    assert!(hooks.inherited().is_empty());

    let config = json!({"UserPromptSubmit": [{"hooks": objecting}]});
    let warnings = Hooks::from_json_with(&config, |_| Ok(()), &context).unwrap().1;
    assert!(warnings[0].message.contains("never runs"), "{warnings:?}");
}

#[tokio::test]
async fn the_env_file_is_shell_code_and_several_add_up_in_their_order() {
    let mut state = SessionState::default();
    state.env_policy = EnvPolicy::only(["PATH"]).set("OLD", "x").set("LIST", "0");
    let talk = Talk::in_session(state);
    std::fs::write(talk.folder.path().join("activate"), "export SOURCED=yes; f() { :; }").unwrap();
    let first = r#"until [ -e second ]; do sleep 0.02; done; cat >>"$CLAUDE_ENV_FILE" <<'END'
export LIST="$LIST:1"
export QUOTED='a "b"
$c'
PLAIN=$CLAUDE_PROJECT_DIR
source ./activate
unset OLD
echo chatter; cd /
END"#;
    let second = r#"echo 'export LIST=$LIST:2 PATH=/nowhere' >"$CLAUDE_ENV_FILE"; touch second"#;
    let handlers = json!([{"command": first}, {"command": second}]);
    assert_eq!(talk.run(Occasion::SessionStart, handlers).await, HookFeedback::default());

    let expected = [
        ("LIST", "0:1:2"),
        ("PATH", "/nowhere"),
        ("PLAIN", talk.folder.path().to_str().unwrap()),
        ("QUOTED", "a \"b\"\n$c"),
        ("SOURCED", "yes"),
    ];
    for (name, value) in expected {
        assert_eq!(talk.variable(name).as_deref(), Some(value));
    }
    assert_eq!(talk.session.state.child_env_policy().current().len(), expected.len());
}

#[tokio::test]
async fn a_fault_in_the_env_file_is_reported() {
    for (code, kept) in [("export A=1\nexport B=\"", Some("1")), ("export A=1; exit", None)] {
        let talk = Talk::new();
        let writing = command(&format!("echo '{code}' >\"$CLAUDE_ENV_FILE\""));
        let warnings = talk.run(Occasion::SessionStart, writing).await.warnings;
        assert!(warnings.concat().contains("CLAUDE_ENV_FILE"), "{warnings:?}");
        assert_eq!(talk.variable("A").as_deref(), kept);
    }
}

#[tokio::test]
async fn a_long_note_is_cut_and_kept_whole_in_a_file() {
    let talk = Talk::new();
    let note = talk.run(Occasion::SessionStart, command("seq 9000")).await.notices.concat();
    let (start, path) = note.split_once("The whole note is in ").unwrap();
    assert!(start.starts_with("1\n2\n") && start.len() < 10_100, "{start}");
    assert!(std::fs::read_to_string(path).unwrap().ends_with("\n9000"));
}

#[tokio::test]
async fn a_late_note_wakes_nobody_and_comes_with_the_next_prompt_or_call() {
    let note = r#"echo '{"hookSpecificOutput": {"additionalContext": "FYI"}}'"#;
    let hooks = configured(Occasion::Stop, "", json!([{"command": note, "async": true}]));
    let scene = crate::support::Scene::new();
    let mut talk = Talk::new();
    talk.session.state = scene.call.cx.session().clone();
    let inbox = &talk.session.state.inbox;

    talk.fire_in_background(&hooks, Occasion::Stop).await;
    assert!(inbox.is_empty());
    assert_eq!(talk.fire(&hooks, Occasion::UserPromptSubmit, "").await.notices, ["FYI"]);

    talk.fire_in_background(&hooks, Occasion::Stop).await;
    hooks.pre_tool_use(&scene.call).await;
    assert_eq!(inbox.take(), ["FYI"]);
}

#[tokio::test]
async fn an_objection_that_is_unread_when_the_model_answers_sends_it_back() {
    let talk = Talk::new();
    let handlers = json!([{"command": "echo RED >&2; exit 2", "asyncRewake": true}]);
    let hooks = configured(Occasion::UserPromptSubmit, "", handlers);
    talk.fire_in_background(&hooks, Occasion::UserPromptSubmit).await;
    talk.session.state.inbox.push("A job has ended.");
    let notices = talk.fire(&hooks, Occasion::Stop, "").await.notices;
    assert!(notices.concat().ends_with("RED"), "{notices:?}");
    assert_eq!(talk.session.state.inbox.take(), ["A job has ended."]);
}

#[tokio::test]
async fn the_env_file_cannot_choose_the_programs_that_hooks_run() {
    let mut state = SessionState::default();
    state.env_policy = EnvPolicy::only(["PATH"]).set("OLD", "x");
    let talk = Talk::in_session(state);
    std::os::unix::fs::symlink("/usr/bin/true", talk.folder.path().join("env")).unwrap();
    for code in ["PATH=$PWD:$PATH NEW=1; unset OLD", "PATH=/nowhere:$PATH NEW=2 OLD=y"] {
        let writing = command(&format!("echo '{code}' >\"$CLAUDE_ENV_FILE\""));
        assert_eq!(talk.run(Occasion::SessionStart, writing).await, HookFeedback::default());
    }
    assert_eq!(talk.variable("NEW").as_deref(), Some("2"));

    let mut child = Talk::new();
    child.session.state = Arc::new(talk.session.state.child("ann", ChildKind::Plain));
    for talk in [&talk, &child] {
        let guard = command(r#"env sh -c 'echo "<$OLD$NEW>" >&2; exit 2'"#);
        let refusal = talk.run(Occasion::PreCompact, guard).await.refusal;
        assert!(refusal.unwrap().ends_with("<x>"));
    }
}

#[tokio::test]
async fn a_start_hook_that_tries_to_stop_the_session_is_reported() {
    let stopping = command(r#"echo '{"continue": false, "stopReason": "WHY"}'"#);
    let warnings = Talk::new().run(Occasion::SessionStart, stopping).await.warnings;
    assert!(warnings.concat().ends_with("cannot block. WHY"), "{warnings:?}");
}
