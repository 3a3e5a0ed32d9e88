//! The user's own messages are more than the window holds.

use toolyard_agent::End;
use toolyard_core::{Block, Message, ModelError, ModelErrorKind, ModelInfo, Role};
use toolyard_test::{ScriptedModel, ScriptedReply};

use crate::{says, setup_with};

#[tokio::test]
async fn an_unanswered_message_loses_its_images_before_its_words() {
    let mut info = ModelInfo::default();
    info.context_tokens = Some(8_000);
    let too_long = ModelError::new(ModelErrorKind::InputTooLong, "too long");
    let model =
        ScriptedModel::new([ScriptedReply::new().fail(too_long), says("I will.")]).with_info(info);
    let mut agent = setup_with(model, |session| session).agent;
    let words = Block::text("Keep these files.");
    let mut blocks = vec![Block::image("image/png", "AAAA"); 6];
    blocks.push(words.clone());
    agent.steering().send(Message::new(Role::User, blocks));

    assert!(matches!(agent.run("Tidy up.").await.end, End::Answered));
    let kept = &agent.history()[0].content;
    assert_eq!(kept.last(), Some(&words));
    assert!(kept[0].is_notice(), "{kept:?}");
}
