use serde_json::json;
use toolyard_core::{Block, Message};

#[test]
fn every_block_survives_a_round_trip_untouched() {
    let sent = json!({"role": "assistant", "content": [
        {"type": "thinking", "thinking": "", "signature": "s"},
        {"type": "text", "text": "Hi", "citations": [{"url": "u"}]},
        {"type": "tool_use", "id": "a", "name": "Read", "input": {"x": 1}, "caller": {"type": "direct"}},
        {"type": "novel", "anything": [1, null]},
    ]});
    let message: Message = serde_json::from_value(sent.clone()).unwrap();
    let kinds: Vec<_> = message.content.iter().map(Block::kind).collect();
    assert_eq!(kinds, ["thinking", "text", "tool_use", "novel"]);
    assert_eq!(message.calls().count(), 1);
    assert_eq!(serde_json::to_value(&message).unwrap(), sent);
}

#[test]
fn content_may_be_a_string() {
    let message: Message =
        serde_json::from_value(json!({"role": "user", "content": "Hi"})).unwrap();
    assert_eq!(message, Message::user("Hi"));
}

#[test]
fn media_blocks_give_back_their_data() {
    assert_eq!(Block::image("image/png", "AA==").as_media(), Some(("image/png", "AA==")));
    assert_eq!(Block::pdf("AA==").kind(), "document");
    assert_eq!(Block::text("AA==").as_media(), None);
}
