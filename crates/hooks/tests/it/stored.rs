//! People's scripts read the transcript, so its fields must stay. Never change a sample; add one.

use serde_json::{Value, json};
use toolyard_core::{Block, Conversation, Message, ModelRequest, Role, SessionState};
use toolyard_hooks::Hooks;

use crate::support::Scene;

#[tokio::test]
async fn the_transcript_has_the_fields_of_version_1() {
    let conversation = Conversation::new(ModelRequest::new("", "Save it."));
    conversation.set_reply(Message::new(Role::Assistant, vec![Block::text("Saving.")]));
    let scene = Scene::in_conversation(SessionState::default(), Some(conversation));
    let config = json!({"PreToolUse": [{"hooks": [{"command": "cat >seen"}]}]});
    Hooks::from_json(&config, |_| Ok(())).unwrap().0.pre_tool_use(&scene.call).await;

    let seen: Value =
        std::fs::read_to_string(scene.folder.path().join("seen")).unwrap().parse().unwrap();
    let written = std::fs::read_to_string(seen["transcript_path"].as_str().unwrap()).unwrap();
    let written = written
        .replace(scene.folder.path().to_str().unwrap(), "/sample")
        .replace(&scene.call.cx.session().id, "sample");
    let lines =
        |text: &str| Vec::from_iter(text.lines().map(|line| line.parse::<Value>().unwrap()));
    assert_eq!(lines(&written), lines(include_str!("../stored/transcript-v1.jsonl")));
}
