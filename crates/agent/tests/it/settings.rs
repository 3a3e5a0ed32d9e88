//! What a host sets on an agent or a run, and what it can read back.

use std::sync::{Arc, Mutex};

use serde_json::Value;
use toolyard_agent::{Agent, AgentEvent, End, replace_results};
use toolyard_core::{Block, Message, Role, StopReason, TurnValues, Usage, build_tool};
use toolyard_test::{ScriptedModel, ToolBench};

use crate::{Setup, calls, says, setup, setup_with};

#[tokio::test]
async fn instructions_and_the_limit_on_a_reply_reach_the_model() {
    let Setup { agent, model, .. } = setup([says("Oui.")]);
    let report = agent.instructions(" Answer in French.\n").max_tokens(77).run("Go.").await;
    assert_eq!(report.text, "Oui.");

    let request = &model.requests()[0];
    assert_eq!(request.max_tokens, Some(77));
    assert!(request.system.contains("\n\nAnswer in French.\n\nThe working directory is"));
}

#[tokio::test]
async fn the_limit_on_repeats_can_be_changed_and_is_at_least_one() {
    for (max_repeats, turns) in [(0, 2), (1, 2), (5, 6)] {
        let model = ScriptedModel::from_fn(|_| calls("Same"));
        let Setup { agent, .. } = setup_with(model, |session| session);
        let report = agent.max_repeats(max_repeats).run("Go.").await;
        assert!(matches!(report.end, End::Repeating), "{}", report.end);
        assert_eq!(report.turns, turns);
    }
}

#[tokio::test]
async fn a_message_with_an_image_is_sent_as_it_is() {
    let Setup { mut agent, model, .. } = setup([says("A cat.")]);
    let blocks = vec![Block::text("What is this?"), Block::image("image/png", "QUJD")];
    let message = Message::new(Role::User, blocks);
    assert_eq!(agent.send(message.clone()).await.text, "A cat.");
    assert_eq!(*model.requests()[0].messages[0], message);
}

#[tokio::test]
async fn an_agent_adds_up_the_usage_of_its_runs() {
    let first = says("One.").usage(Usage::new(10, 1));
    let second = says("Tw").usage(Usage::new(20, 2)).stop(StopReason::ContextFull);
    let Setup { mut agent, .. } = setup([first, second]);
    assert_eq!(agent.run("Go.").await.usage, Usage::new(10, 1));

    let report = agent.run("More.").await;
    assert!(matches!(report.end, End::ContextFull), "{}", report.end);
    assert_eq!(report.usage, Usage::new(20, 2));
    assert_eq!(agent.usage(), Usage::new(30, 3));
}

#[tokio::test]
async fn values_replace_those_that_were_attached_before() {
    let show = build_tool("Show", |_: Value, cx| async move {
        let values = cx.turn_values();
        Ok(format!("{:?} {:?}", values.get::<u8>(), values.get::<char>()))
    });
    let bench = ToolBench::builder().tool(show.harmless()).build().unwrap();
    let model = ScriptedModel::new([calls("Show"), says("Done.")]);
    let mut agent = Agent::with_model(bench.session().clone(), Arc::new(model));

    let mut values = TurnValues::default();
    values.insert('x');
    assert_eq!(agent.run("Go.").value(1u8).values(values).await.text, "Done.");
    assert_eq!(result_text(&agent.history()[2]), "None Some('x')");
}

#[tokio::test]
async fn an_observer_hears_of_text_and_of_a_rewritten_history() {
    let long = build_tool("Long", |_: Value, _| async { Ok("a long result") });
    let shorten = build_tool("Shorten", |_: Value, cx| async move {
        replace_results(&cx, [("call_1".to_owned(), "a stub".to_owned())])?;
        Ok("shortened")
    });
    let bench =
        ToolBench::builder().tool(long.harmless()).tool(shorten.harmless()).build().unwrap();
    let model = ScriptedModel::new([calls("Long"), calls("Shorten"), says("Done.")]);

    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = heard.clone();
    let observer = move |event: AgentEvent<'_>| match event {
        AgentEvent::Text { text, .. } => log.lock().unwrap().push(text.to_owned()),
        AgentEvent::Rewritten { history, .. } => log.lock().unwrap().push(result_text(&history[2])),
        _ => {}
    };
    let mut agent = Agent::with_model(bench.session().clone(), Arc::new(model)).observe(observer);
    assert_eq!(agent.run("Go.").await.text, "Done.");
    assert_eq!(*heard.lock().unwrap(), ["a stub", "Done."]);
}

/// The text of the result that a message starts with.
fn result_text(message: &Message) -> String {
    let Block::ToolResult(result) = &message.content[0] else { unreachable!() };
    Block::join_text(&result.content)
}
