use serde_json::json;
use toolyard_core::{Answer, ChildKind, FailureKind, Mode, NoInput, ToolCall, build_tool};
use toolyard_dispatch::{Session, event_channel};
use toolyard_planning::{EnterPlanMode, ExitPlanMode};
use toolyard_test::{RecordingPrompter, ToolBench, ToolBenchBuilder};

use crate::{call, child, failure, pool};

fn bench(mode: Mode, prompter: &RecordingPrompter) -> ToolBenchBuilder {
    let prompter = prompter.clone();
    let bench = ToolBench::builder().tool(EnterPlanMode::new()).mode(mode);
    bench.session(|session| session.prompter(prompter))
}

#[tokio::test]
async fn only_a_persons_approval_ends_plan_mode_and_the_old_mode_returns() {
    let edited = Answer::allow().with_input(json!({"plan": "Edited"}));
    let person = RecordingPrompter::new([Answer::deny("Too big"), edited]);
    let bench = (bench(Mode::BypassPermissions, &person).tool(ExitPlanMode::new()))
        .tool(build_tool("Change", |_: NoInput, _| async { Ok("changed") }))
        .runtime(|runtime| runtime.allow("ExitPlanMode"));
    let bench = bench.build().unwrap();

    assert_eq!(failure(&bench.call("EnterPlanMode", json!({})).await), None);
    assert_eq!(failure(&bench.call("Change", json!({})).await), Some(FailureKind::Denied));
    let refused = bench.call("ExitPlanMode", json!({"plan": "First"})).await;
    assert!(refused.text().contains("Too big"), "{}", refused.text());
    assert_eq!(bench.session().mode(), Mode::Plan);

    let approved = bench.call("ExitPlanMode", json!({"plan": "Second"})).await;
    assert_eq!(approved.data, json!({"plan": "Edited"}));
    assert_eq!(bench.session().mode(), Mode::BypassPermissions);
    let asked = person.requests().into_iter().map(|it| (it.rendered, it.needs_person));
    let expected = ["ExitPlanMode\nFirst", "ExitPlanMode\nSecond"].map(|it| (it.to_owned(), true));
    assert_eq!(asked.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn plan_mode_is_not_offered_when_it_could_never_end() {
    let person = RecordingPrompter::new([]);
    let both = |mode| bench(mode, &person).tool(ExitPlanMode::new());
    for trap in [
        bench(Mode::Default, &person),
        both(Mode::DontAsk),
        both(Mode::Default).runtime(|runtime| runtime.deny("ExitPlanMode")),
        both(Mode::Default).session(|s| s.filter_tools(|tool| tool.name() != "ExitPlanMode")),
    ] {
        let trap = trap.build().unwrap();
        assert_eq!(pool(trap.session()), [""; 0]);
        assert!(trap.call("EnterPlanMode", json!({})).await.is_error());
        assert_ne!(trap.session().mode(), Mode::Plan);
    }
}

#[tokio::test]
async fn the_tools_come_and_go_with_prompts() {
    let mute = build_tool("Mute", |_: NoInput, cx| async move {
        Session::of(&cx).unwrap().set_mode(Mode::DontAsk).unwrap();
        Ok("muted")
    });
    let bench = bench(Mode::DontAsk, &RecordingPrompter::new([])).tool(ExitPlanMode::new());
    let bench = bench.tool(mute.harmless()).build().unwrap();
    let session = bench.session();
    assert_eq!(pool(session), ["Mute"]);
    session.set_mode(Mode::Default).unwrap();
    assert_eq!(pool(session), ["EnterPlanMode", "ExitPlanMode", "Mute"]);

    let calls = ["Mute", "EnterPlanMode"].map(|tool| ToolCall::new(tool, tool, json!({})));
    let text = session.turn(calls).await.results()[1].text();
    assert!(text.contains("could never end"), "{text}");
    assert_eq!((session.mode(), pool(session)), (Mode::DontAsk, vec!["Mute".to_owned()]));
}

#[tokio::test]
async fn neither_tool_is_offered_without_a_person_or_to_a_sub_agent() {
    let alone = ToolBench::builder().tool(EnterPlanMode::new()).tool(ExitPlanMode::new());
    assert_eq!(pool(alone.build().unwrap().session()), [""; 0]);

    let person = RecordingPrompter::always(Answer::allow());
    let bench = bench(Mode::Plan, &person).tool(ExitPlanMode::new()).build().unwrap();
    assert_eq!(pool(bench.session()), ["EnterPlanMode", "ExitPlanMode"]);
    assert_eq!(pool(&child(bench.session(), "helper")), [""; 0]);
    let fork = bench.session().child("fork", ChildKind::Fork).build().unwrap();
    assert!(call(&fork, "ExitPlanMode", json!({"plan": "Mine"})).await.is_error());
    assert_eq!((fork.mode(), person.requests().len()), (Mode::Plan, 0));
}

#[tokio::test]
async fn nobody_is_asked_about_a_plan_outside_plan_mode() {
    let person = RecordingPrompter::new([]);
    let bench = bench(Mode::Default, &person).tool(ExitPlanMode::new()).build().unwrap();
    let result = bench.call("ExitPlanMode", json!({"plan": "Late"})).await;
    assert_eq!((failure(&result), person.requests().len()), (Some(FailureKind::Invalid), 0));
}

#[tokio::test]
async fn entering_plan_mode_makes_no_other_call() {
    let bench = bench(Mode::Default, &RecordingPrompter::new([])).tool(ExitPlanMode::new());
    let (bench, (sink, mut events)) = (bench.build().unwrap(), event_channel());
    let _ =
        bench.session().turn([ToolCall::new("a", "EnterPlanMode", json!({}))]).events(sink).await;
    let mut ids: Vec<_> = std::iter::from_fn(|| events.try_recv()).map(|it| it.call_id).collect();
    ids.dedup();
    assert_eq!((bench.session().mode(), ids), (Mode::Plan, vec!["a".to_owned()]));
}

#[tokio::test]
async fn the_fields_that_models_add_to_a_plan_are_accepted_and_grant_nothing() {
    let person = RecordingPrompter::new([Answer::allow(), Answer::deny("No")]);
    let bench = bench(Mode::Plan, &person).tool(ExitPlanMode::new());
    let bench = bench.tool(build_tool("Change", |_: NoInput, _| async { Ok("changed") }));
    let bench = bench.build().unwrap();
    let prompts = json!([{"tool": "Change", "prompt": "change things"}]);
    let input = json!({"plan": "Do it", "allowedPrompts": prompts, "planFilePath": "/no/plan.md"});
    let approved = bench.call("ExitPlanMode", input).await;
    assert_eq!(approved.data, json!({"plan": "Do it"}));
    assert!(approved.text().contains("granted nothing"), "{}", approved.text());
    assert!(bench.call("Change", json!({})).await.is_error());
    assert_eq!(person.requests().len(), 2);
}
