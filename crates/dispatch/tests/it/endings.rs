//! Turns and calls that end badly: dropped, broken off, or crashing on the way out.

use std::sync::Mutex;
use std::time::Duration;

use serde_json::json;
use toolyard_core::{Extension, Forgotten, NoInput, ToolCall, build_tool};
use toolyard_dispatch::{EventKind, Events, event_channel};
use toolyard_hooks::{HookReply, on_post_tool_use_failure};

use crate::support::{Actor, act, alone, kinds, sleep};

fn finished(events: &mut Events) -> Vec<String> {
    let all = std::iter::from_fn(|| events.try_recv());
    all.filter(|event| matches!(event.kind, EventKind::Finished(_))).map(|it| it.call_id).collect()
}

#[derive(Default)]
struct Unseen(Mutex<Vec<Forgotten>>);

impl Extension for Unseen {
    fn forget(&self, forgotten: &Forgotten) {
        self.0.lock().unwrap().push(forgotten.clone());
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_turn_finishes_each_call_forgets_its_results_and_leaves_the_inbox() {
    for streamed in [false, true] {
        let ((_, bench), (sink, mut events)) = (Actor::plain(), event_channel());
        let state = bench.session().state();
        let unseen = state.extensions.get_or_default::<Unseen>();
        state.inbox.push("A job has finished.");
        let calls = [alone("a", 1), act("b", json!({"nest": [{"ms": 99}]})), alone("c", 1)];
        let turn = bench.session().turn(calls).events(sink);
        let work = async { if streamed { turn.stream().finish().await } else { turn.await } };
        assert!(tokio::time::timeout(Duration::from_millis(10), work).await.is_err());
        sleep(10).await;

        let mut ids = finished(&mut events);
        ids.sort();
        assert_eq!(ids, ["a", "b", "b.1", "c"], "streamed: {streamed}");
        assert!(unseen.0.lock().unwrap().iter().any(|each| each.includes("a")));
        assert_eq!(state.inbox.take(), ["A job has finished."]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_is_finished_before_the_caller_that_timed_out() {
    let (sink, mut events) = event_channel();
    let outer = build_tool("Outer", |_: NoInput, cx| async move {
        Ok(cx.call_tool("Act", json!({"ms": 99})).await.text())
    });
    let outer = outer.harmless().with_timeout(Duration::from_millis(5));
    let bench = Actor::default().bench().tool(outer).build().unwrap();
    let outcome = bench.session().turn([ToolCall::new("a", "Outer", "")]).events(sink).await;
    assert_eq!(kinds(outcome.results()), "timed_out");
    assert_eq!(finished(&mut events), ["a.1", "a"]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_cancels_its_siblings_keeps_its_output_through_a_slow_hook() {
    let hook = on_post_tool_use_failure(|_| async {
        sleep(5_000).await;
        Ok(HookReply::none())
    });
    let bench = Actor::default().bench().runtime(|r| r.hook(hook)).build().unwrap();
    let failing = act("a", json!({"fail": true, "cascade": true}));
    let mut turn = bench.session().turn([failing, alone("b", 1)]).stream();
    sleep(10).await;
    turn.push(alone("c", 1));
    let outcome = turn.finish().await;
    assert_eq!(kinds(outcome.results()), "failed cancelled cancelled");
    assert_eq!(outcome.results()[0].text(), "a failed");
}

#[tokio::test(start_paused = true)]
async fn a_broken_stream_is_not_blamed_on_the_user() {
    let (_, bench) = Actor::plain();
    for (by_user, why) in [(false, "your reply broke off"), (true, "the user cancelled it")] {
        let turn = bench.session().turn([alone("a", 99)]).stream();
        sleep(1).await;
        if by_user {
            bench.session().cancel_turns();
        }
        let text = turn.abort().await.results()[0].text();
        assert!(text.contains(why), "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_panics_as_it_is_dropped_costs_only_its_own_result() {
    struct Fragile;
    impl Drop for Fragile {
        fn drop(&mut self) {
            panic!("dropped half way");
        }
    }
    let tool = build_tool("Fragile", |_: NoInput, _| async {
        let _held = Fragile;
        sleep(99).await;
        Ok(())
    });
    let tool = tool.harmless().with_timeout(Duration::from_millis(5));
    let bench = Actor::default().bench().tool(tool).build().unwrap();
    let outcome = bench.session().turn([ToolCall::new("a", "Fragile", ""), alone("b", 1)]).await;
    assert_eq!(kinds(outcome.results()), "failed ok");
}
