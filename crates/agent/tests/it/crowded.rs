//! Images and the user's own messages are more than the window holds.

use std::sync::Arc;

use serde_json::{Value, json};
use toolyard_agent::{Agent, Compaction, End};
use toolyard_core::{
    Block, Message, ModelError, ModelErrorKind, ModelInfo, Role, ToolError, build_tool,
};
use toolyard_test::{ScriptedModel, ScriptedReply, ToolBench};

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

#[tokio::test]
async fn the_images_of_failed_calls_make_room_as_those_of_other_results_do() {
    // One call has more than the window holds, or many calls have together.
    for (calls, images) in [(1, 20), (16, 1)] {
        let click = build_tool("Click", move |_: Value, _| async move {
            let screenshots = vec![Block::image("image/png", "AAAA"); images];
            Err::<(), _>(ToolError::failed("No button.").with_media(screenshots))
        });
        let mut info = ModelInfo::default();
        info.context_tokens = Some(16_000);
        let clicks = (0..calls).map(|x| ScriptedReply::new().call("Click", json!({"x": x})));
        let model = ScriptedModel::new(clicks.chain([says("Done.")])).with_info(info);
        let bench = ToolBench::new(click.harmless()).unwrap();
        let agent = Agent::with_model(bench.session().clone(), Arc::new(model.clone()));
        let report = agent.context_strategy(Compaction::new()).run("Click it.").await;

        assert_eq!(report.text, "Done.", "{:?}", report.end);
        let requests = model.requests();
        assert_eq!(requests.len(), calls + 1, "no summary is needed");
        let sent = requests[calls].messages.iter().flat_map(|message| &message.content);
        let sent = sent.filter(|block| block.kind() == "image").count();
        assert!((1..10).contains(&sent), "{sent}");
    }
}
