#![cfg(unix)]

use serde_json::{Value, json};
use toolyard_core::{Conversation, Message, ModelRequest};
use toolyard_dispatch::Milestone;
use toolyard_hooks::Hooks;

use crate::support::{Actor, alone, kinds};

#[tokio::test]
async fn the_transcript_follows_the_conversation_with_secrets_masked() {
    let command = r#"cp "$(sed 's/.*"transcript_path":"\([^"]*\)".*/\1/')" copy"#;
    let config = json!({"PreToolUse": [{"hooks": [{"command": command}]}]});
    let (hooks, _) = Hooks::from_json(&config, |_| Ok(())).unwrap();
    let bench = Actor::default().bench().runtime(|r| r.hooks(&hooks).secret("hunter2"));
    let bench = bench.build().unwrap();
    let histories: [&[&str]; 4] = [&["hunter2"], &["hunter2", "b"], &["summary", "c"], &["d"]];
    for history in histories {
        let mut request = ModelRequest::new("", "");
        request.messages = history.iter().copied().map(|text| Message::user(text).into()).collect();
        let turn = bench.session().turn([alone("a", 0)]).conversation(Conversation::new(request));
        assert_eq!(kinds(turn.await.results()), "ok");
        let said = |line| {
            let line: Value = serde_json::from_str(line).unwrap();
            json!([line["type"], line["message"]["content"][0]["text"]])
        };
        let copy = bench.read("copy").unwrap();
        let masked = |text: &&str| json!(["user", text.replace("hunter2", "[secret]")]);
        assert_eq!(
            Vec::from_iter(copy.lines().map(said)),
            Vec::from_iter(history.iter().map(masked))
        );
    }
}

#[tokio::test]
async fn a_restored_session_keeps_its_denials_for_now_and_gets_its_added_hooks_again() {
    let config =
        json!({"SessionStart": [{"matcher": "resume", "hooks": [{"command": "echo BACK"}]}]});
    let (hooks, _) = Hooks::from_json(&config, |_| Ok(())).unwrap();
    let bench = Actor::default().bench().runtime(|r| r.restore_hooks(move |_| hooks.clone()));
    let bench = bench.build().unwrap();
    bench.session().deny_until_next_message(&[alone("a", 0).name]).unwrap();
    let builder = bench.runtime().session_builder(bench.dir());
    let session = builder.restore(bench.session().snapshot()).build().unwrap();

    assert_eq!(session.run_hooks(Milestone::start()).await.notices, ["BACK"]);
    assert!(session.turn([alone("a", 0)]).await.results()[0].is_error());
    session.run_hooks(Milestone::prompt("Go on.")).await;
    assert_eq!(kinds(session.turn([alone("b", 0)]).await.results()), "ok");
}
