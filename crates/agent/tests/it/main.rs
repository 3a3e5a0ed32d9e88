//! The loop, with a scripted model and real sessions.
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod crowded;
mod going_back;
mod hooks;
mod instructions;
mod settings;
mod stored;
mod transcript;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};
use toolyard_agent::{Agent, End};
use toolyard_core::{
    Answer, Block, Budget, BudgetLimit, Cancellation, Extension, Forgotten, ModelError,
    ModelErrorKind, StopReason, Usage, build_tool,
};
use toolyard_dispatch::SessionBuilder;
use toolyard_test::{
    RecordingPrompter, ScriptedModel, ScriptedReply, ToolBench, testing_permission,
};

struct Setup {
    agent: Agent,
    model: ScriptedModel,
    counted: Arc<AtomicU32>,
}

/// `Count` gives a new number each time, `Same` the same text, and `Wait` never returns.
fn setup_with(model: ScriptedModel, session: fn(SessionBuilder) -> SessionBuilder) -> Setup {
    let counted = Arc::new(AtomicU32::new(0));
    let counter = counted.clone();
    let count = move |_: Value, _| std::future::ready(Ok(counter.fetch_add(1, SeqCst) + 1));
    let bench = ToolBench::builder()
        .tool(build_tool("Count", count).harmless())
        .tool(build_tool("Same", |_: Value, _| async { Ok("same") }).harmless())
        .tool(build_tool("Wait", |_: Value, _| std::future::pending::<Result<(), _>>()).harmless())
        .tool(build_tool("Long", |_: Value, _| async { Ok("long\n".repeat(20_000)) }).harmless())
        .tool(testing_permission())
        .runtime(|runtime| runtime.model(Arc::new(model.clone())))
        .session(session);
    let session = bench.build().unwrap().session().clone();
    Setup { agent: Agent::new(session).unwrap(), model, counted }
}

fn setup(replies: impl IntoIterator<Item = ScriptedReply>) -> Setup {
    setup_with(ScriptedModel::new(replies), |session| session)
}

fn calls(tool: &str) -> ScriptedReply {
    ScriptedReply::new().call(tool, json!({}))
}

fn says(text: &str) -> ScriptedReply {
    ScriptedReply::new().text(text)
}

/// The history's block types, message by message.
fn shape(agent: &Agent) -> String {
    let kinds = |blocks: &[Block]| blocks.iter().map(Block::kind).collect::<Vec<_>>().join("+");
    agent.history().iter().map(|message| kinds(&message.content)).collect::<Vec<_>>().join(" ")
}

fn cancelled_soon() -> Cancellation {
    let cancellation = Cancellation::new();
    let signal = cancellation.clone();
    tokio::spawn(async move {
        tokio::time::sleep(Duration::from_secs(1)).await;
        signal.cancel();
    });
    cancellation
}

#[tokio::test]
async fn each_request_only_appends_and_unknown_blocks_go_back_untouched() {
    let thinking = Block::Other(json!({"type": "thinking", "thinking": "", "signature": "s"}));
    let first = ScriptedReply::new()
        .block(thinking.clone())
        .call("Count", json!({}))
        .usage(Usage::new(10, 1));
    let Setup { mut agent, model, .. } = setup([first, says("One.").usage(Usage::new(20, 2))]);
    let report = agent.run("Count.").await;
    assert!(matches!(report.end, End::Answered));
    assert_eq!((report.text.as_str(), report.turns, report.usage), ("One.", 2, Usage::new(30, 3)));
    let [first, second] = &model.requests()[..] else { unreachable!() };
    assert_eq!(
        (&first.system, &first.tools, &first.messages[..]),
        (&second.system, &second.tools, &second.messages[..1])
    );
    assert_eq!(second.messages[1].content[0], thinking);
    assert!(first.system.contains("`&&`") && first.system.contains("same message"));
}

#[tokio::test(start_paused = true)]
async fn cancellation_leaves_a_valid_history() {
    let in_stream = calls("Count")
        .call("Wait", json!({}))
        .block(Block::Other(json!({"type": "thinking"})))
        .stall();
    let Setup { mut agent, .. } = setup([in_stream, calls("Wait"), ScriptedReply::new().stall()]);
    for _ in 0..3 {
        assert!(matches!(
            agent.run("Go.").cancellation(cancelled_soon()).await.end,
            End::Cancelled
        ));
    }
    assert_eq!(
        shape(&agent),
        "text tool_use+tool_use tool_result+tool_result text tool_use tool_result text"
    );
}

#[tokio::test(start_paused = true)]
async fn the_calls_of_a_dropped_run_are_answered_by_the_next() {
    let Setup { mut agent, .. } = setup([calls("Wait"), says("Back.")]);
    assert!(tokio::time::timeout(Duration::from_secs(1), agent.run("Go.")).await.is_err());
    assert_eq!(agent.run("Again.").await.text, "Back.");
    assert_eq!(shape(&agent), "text tool_use tool_result text text");
}

#[tokio::test(start_paused = true)]
async fn calls_from_a_broken_stream_are_reported_and_not_run_again() {
    let broken = || ModelError::new(ModelErrorKind::Connection, "reset");
    let Setup { mut agent, counted, .. } = setup([
        calls("Count").text("lost").fail(broken()),
        says("lost").fail(broken()),
        says("Done."),
    ]);
    assert_eq!(agent.run("Go.").await.text, "Done.");
    assert_eq!(
        (shape(&agent).as_str(), counted.load(SeqCst)),
        ("text tool_use tool_result text", 1)
    );

    let model = ScriptedModel::from_fn(move |_| ScriptedReply::new().fail(broken()));
    let report = setup_with(model, |session| session).agent.run("Go.").await;
    assert!(matches!((report.end, report.turns), (End::Failed(_), 3)));
}

#[tokio::test]
async fn repeating_without_effect_ends_the_run_after_a_warning() {
    for tool in ["Same", "Long"] {
        let model = ScriptedModel::from_fn(move |_| calls(tool));
        let mut agent = setup_with(model, |s| s).agent.max_turns(9);
        let report = agent.run("Go.").await;
        assert!(matches!((report.end, report.turns), (End::Repeating, 4)), "{tool}");
        assert!(agent.history()[6].text().contains("Another repeat"));
    }
}

#[tokio::test]
async fn repeating_with_effect_goes_on_to_the_turn_limit_or_the_budget() {
    let model = || ScriptedModel::from_fn(|_| calls("Count").usage(Usage::new(40, 0)));
    let report = setup_with(model(), |s| s).agent.max_turns(7).run("Go.").await;
    assert!(matches!((report.end, report.turns), (End::TurnLimit, 7)));
    let report =
        setup_with(model(), |s| s.budget(Budget::new().with_tokens(100))).agent.run("Go.").await;
    assert!(matches!((report.end, report.turns), (End::Budget(BudgetLimit::Tokens), 3)));
}

#[tokio::test]
async fn stop_reasons_are_obeyed() {
    let cut_off =
        ScriptedReply::new().call("Count", r#"{"a": "#.into()).stop(StopReason::MaxTokens);
    let Setup { mut agent, counted, .. } = setup([
        says("Searching.").stop(StopReason::Paused),
        cut_off,
        says("Lo").stop(StopReason::MaxTokens),
        says("Discard this.").stop(StopReason::Refusal),
    ]);
    assert!(matches!(agent.run("Go.").await.end, End::MaxTokens));
    assert!(matches!(agent.run("More.").await.end, End::Refused));
    assert_eq!(
        (shape(&agent).as_str(), counted.load(SeqCst)),
        ("text text tool_use tool_result text text", 0)
    );
}

#[tokio::test]
async fn a_session_without_a_model_needs_one_given() {
    let bench = ToolBench::builder().build().unwrap();
    let missing = Agent::new(bench.session().clone()).unwrap_err();
    assert!(missing.to_string().contains("no model"));
    let model = Arc::new(ScriptedModel::new([says("Here.")]));
    assert_eq!(Agent::with_model(bench.session().clone(), model).run("Go.").await.text, "Here.");
}

#[tokio::test]
async fn a_suspended_run_resumes() {
    let model = ScriptedModel::new([calls("TestingPermission"), says("Done.")]);
    let Setup { mut agent, .. } =
        setup_with(model, |s| s.prompter(RecordingPrompter::always(Answer::Defer)));
    let End::Suspended(suspension) = agent.run("Go.").await.end else { unreachable!() };
    let answers = || [("call_1".to_owned(), Answer::allow())];
    assert_eq!(agent.resume(suspension.clone(), answers()).await.text, "Done.");
    assert_eq!(json!(agent.history()[2])["content"][0]["is_error"], false);
    assert!(matches!(agent.resume(suspension, answers()).await.end, End::Interrupted { .. }));
}

#[tokio::test]
async fn waking_answers_the_inbox_as_a_notice_or_does_nothing() {
    let Setup { mut agent, .. } = setup([says("Noted.")]);
    assert_eq!(agent.wake().await.turns, 0);
    agent.session().state().inbox.push("A job has finished.");
    assert_eq!(agent.wake().await.text, "Noted.");
    assert!(agent.history()[0].content[0].is_notice());
}

#[tokio::test]
async fn a_blank_prompt_is_never_sent() {
    let Setup { mut agent, .. } = setup([says("Hello.")]);
    for (prompt, turns) in [("", 0), ("Hello.", 1), (" \n", 0)] {
        assert_eq!(agent.run(prompt).await.turns, turns);
    }
    assert_eq!(shape(&agent), "text text");
}

#[tokio::test]
async fn the_results_of_an_abandoned_suspension_count_as_unseen() {
    #[derive(Default)]
    struct Unseen(AtomicU32);
    impl Extension for Unseen {
        fn forget(&self, forgotten: &Forgotten) {
            self.0.fetch_add(forgotten.includes("call_1").into(), SeqCst);
        }
    }
    let model =
        ScriptedModel::new([calls("Same").call("TestingPermission", json!({})), says("Ok")]);
    let Setup { mut agent, .. } =
        setup_with(model, |s| s.prompter(RecordingPrompter::always(Answer::Defer)));
    let unseen = agent.session().state().extensions.get_or_default::<Unseen>();
    assert!(matches!(agent.run("Go.").await.end, End::Suspended(_)));
    assert_eq!(agent.run("Never mind.").await.text, "Ok");
    assert_eq!(unseen.0.load(SeqCst), 1);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_ending_is_no_answer_and_stops_its_calls() {
    let odd = |reply: ScriptedReply| reply.stop(StopReason::Other("error".into()));
    let Setup { agent, .. } = setup([odd(calls("Wait")), odd(says("I will")), odd(says("I will"))]);
    let waits = Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = waits.clone();
    let mut agent = agent.observe(move |event| {
        if let toolyard_agent::AgentEvent::Retrying { wait, .. } = event {
            seen.lock().unwrap().push(wait.as_secs());
        }
    });
    let started = tokio::time::Instant::now();
    let End::Failed(error) = agent.run("Go.").await.end else {
        panic!("it was taken for an answer")
    };
    assert_eq!((error.kind, error.code.unwrap()), (ModelErrorKind::Aborted, "error".into()));
    assert_eq!(
        (shape(&agent), &*waits.lock().unwrap()),
        ("text tool_use tool_result".into(), &vec![1, 2])
    );
    // On the paused clock, a call that was left to run would have taken its whole two minutes.
    assert!(started.elapsed() < Duration::from_secs(60));
}
