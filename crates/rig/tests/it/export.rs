use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use rig_agent::AgentBuilder;
use rig_agent::test_utils::{MockCompletionModel, MockTurn};
use rig_core::tool::ToolErrorKind;
use serde_json::json;
use toolyard_core::{Block, NoInput, Reply, ToolError, build_tool};
use toolyard_dispatch::Runtime;
use toolyard_fs::{Edit, Read};
use toolyard_rig::dynamic_tools;

#[tokio::test]
async fn an_agent_works_under_the_rules_and_its_model_reads_each_refusal() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.txt"), "ALPHA\n").unwrap();
    fs::write(folder.path().join(".env"), "HIDDEN\n").unwrap();
    let runtime = Runtime::builder().tool(Read::default()).tool(Edit::default());
    let session =
        runtime.allow("Edit").deny("Read(.env)").build().unwrap().session(folder.path()).unwrap();
    let edit = json!({"file_path": "a.txt", "old_string": "ALPHA", "new_string": "BETA"});
    let model = MockCompletionModel::from_turns([
        MockTurn::tool_call("1", "Read", json!({"file_path": ".env"})),
        MockTurn::tool_call("2", "Read", json!({"file_path": "a.txt"})),
        MockTurn::tool_call("3", "Read", json!({"file_path": "a.txt"})),
        MockTurn::tool_call("4", "Edit", edit),
        MockTurn::text("Done."),
    ]);

    let agent = AgentBuilder::new(model.clone()).dynamic_tools(dynamic_tools(&session)).build();
    agent.prompt("Go.").max_turns(10).await.unwrap();

    assert_eq!(fs::read_to_string(folder.path().join("a.txt")).unwrap(), "BETA\n");
    let requests = model.requests();
    let offered: Vec<_> = requests[0].tools.iter().map(|tool| tool.name.to_string()).collect();
    assert_eq!(offered, ["Edit", "Read"]);
    let answer = |turn: usize| serde_json::to_string(&requests[turn].chat_history.last()).unwrap();
    assert!(answer(1).contains("Read(.env)") && !answer(1).contains("HIDDEN"), "{}", answer(1));
    assert!(answer(2).contains("ALPHA") && answer(3).contains("ALPHA"), "{}", answer(3));
}

#[tokio::test]
async fn simultaneous_calls_of_an_unsafe_tool_run_one_at_a_time() {
    let running = Arc::new(AtomicUsize::new(0));
    let tool = build_tool("Count", move |_: NoInput, _| {
        let running = running.clone();
        async move {
            running.fetch_add(1, SeqCst);
            tokio::time::sleep(Duration::from_millis(10)).await;
            Ok(running.fetch_sub(1, SeqCst))
        }
    });
    let session = Runtime::builder().tool(tool.harmless()).build().unwrap().session(".").unwrap();
    let tool = dynamic_tools(&session).remove(0);
    let call = async || tool.execute(json!({})).await.unwrap().render();
    assert_eq!(<[String; 3]>::from(tokio::join!(call(), call(), call())), ["1", "1", "1"]);
}

#[tokio::test]
async fn failures_keep_their_kind_and_images_and_notices_arrive() {
    let show = || {
        |_: NoInput, _| async {
            Ok(Reply::new(())
                .with_blocks(vec![Block::image("image/png", "AAAA")])
                .with_follow_up("NOTE"))
        }
    };
    let runtime = Runtime::builder()
        .tool(build_tool("Asks", show()))
        .tool(build_tool("Show", show()).harmless());
    let tools = dynamic_tools(&runtime.build().unwrap().session(".").unwrap());

    let refusal = tools[0].execute(json!({})).await.unwrap_err();
    assert!(refusal.is_refusal() && refusal.model_feedback().unwrap().contains("the rule Asks"));
    assert_eq!(tools[1].execute(json!([1])).await.unwrap_err().kind(), ToolErrorKind::InvalidArgs);
    let shown = tools[1].execute(json!({})).await.unwrap().into_content();
    let png = rig_core::message::ImageMediaType::PNG;
    use rig_core::message::ToolResultContent as Content;
    assert_eq!(shown, [Content::image_base64("AAAA", Some(png), None), Content::text("NOTE")]);
}

#[tokio::test]
async fn a_failed_result_holds_only_text_because_anthropic_takes_nothing_else() {
    let click = build_tool("Click", |_: NoInput, _| async {
        let screenshot = Block::image("image/png", "AAAA");
        Err::<(), _>(ToolError::failed("No button.").with_media([screenshot]))
    });
    let session = Runtime::builder().tool(click.harmless()).build().unwrap().session(".").unwrap();
    let turns = [MockTurn::tool_call("1", "Click", json!({})), MockTurn::text("Done.")];
    let model = MockCompletionModel::from_turns(turns);
    let agent = AgentBuilder::new(model.clone()).dynamic_tools(dynamic_tools(&session)).build();
    agent.prompt("Go.").max_turns(3).await.unwrap();

    let answer = json!(model.requests()[1].chat_history.last()).to_string();
    assert!(answer.contains("No button.") && answer.contains("One image is left out"), "{answer}");
    assert!(!answer.contains("AAAA"), "{answer}");
}
