use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::json;
use toolyard_core::{NoInput, Prepared, ToolCall, build_tool};
use toolyard_test::ToolBench;

use crate::support::{Actor, act, alone, kinds, sleep};

#[tokio::test(start_paused = true)]
async fn nested_calls_run_in_their_callers_slot() {
    let actor = Actor::default();
    let bench = actor.bench().runtime(|r| r.max_concurrency(1)).build().unwrap();
    let outer = act("a", json!({"nest": [{"ms": 5}, {"ms": 1}]}));
    let outcome = bench.session().turn([outer, alone("b", 1)]).await;
    assert_eq!(outcome.results()[0].text(), "a(a.1)(a.2)");
    assert_eq!(actor.log(), "+a +a.1 -a.1 +a.2 -a.2 -a +b -b");
}

#[tokio::test]
async fn a_concurrent_caller_nests_only_safe_calls() {
    let (actor, bench) = Actor::plain();
    let outer = act("a", json!({"safe": true, "nest": [{"safe": true}, {}]}));
    let text = bench.session().turn([outer]).await.results()[0].text();
    assert!(text.starts_with("a(a.1)(Act must run alone"), "{text}");
    assert_eq!(actor.log(), "+a +a.1 -a.1 -a");
}

#[tokio::test]
async fn nested_calls_need_permission_too() {
    let (actor, bench) = Actor::plain();
    let text = bench.call("Act", json!({"nest": [{"asks": true}]})).await.text();
    assert!(text.contains("needs approval"), "{text}");
    assert_eq!(actor.log(), "+call-1 -call-1");
}

#[tokio::test]
async fn endless_nesting_is_refused_and_turn_values_reach_every_level() {
    struct Tenant(&'static str);
    let again = build_tool("Again", |_: NoInput, cx| async move {
        let tenant = cx.turn_values().get::<Tenant>().ok_or("no tenant")?.0;
        Ok(format!("{tenant}{}", cx.call_tool("Again", json!({})).await.text()))
    });
    let bench = ToolBench::new(again).unwrap();
    let outcome = bench.session().turn([ToolCall::new("a", "Again", "")]).value(Tenant("t")).await;
    assert_eq!(kinds(outcome.results()), "ok");
    assert_eq!(outcome.results()[0].text(), "tttttttttTools may call one another 8 deep at most.");
}

#[derive(serde::Deserialize, schemars::JsonSchema, Clone)]
struct Numbered {
    number: u64,
}

#[tokio::test(start_paused = true)]
async fn nested_writes_that_start_together_run_in_order() {
    const COUNT: u64 = 500;
    let log = Arc::new(Mutex::new(Vec::new()));
    let written = log.clone();
    let write = build_tool("Append", move |input: Numbered, _| {
        written.lock().unwrap().push(input.number);
        async { Ok(()) }
    })
    .prepare_with(|input, _| async move {
        // A later call is often prepared sooner.
        sleep(10 - input.number % 10).await;
        Ok(Prepared::harmless())
    });
    let outer = build_tool("Outer", |_: NoInput, cx| async move {
        // The task has been busy, so tokio makes it yield at its next ordinary wait.
        while tokio::task::coop::has_budget_remaining() {
            tokio::task::coop::consume_budget().await;
        }
        let calls = (0..COUNT).map(|number| cx.call_tool("Append", json!({"number": number})));
        Ok(futures_util::future::join_all(calls).await.len())
    });
    let bench = ToolBench::builder().tool(write).tool(outer.harmless()).build().unwrap();
    assert_eq!(bench.call("Outer", json!({})).await.data, COUNT);
    assert_eq!(*log.lock().unwrap(), Vec::from_iter(0..COUNT));
}

#[tokio::test(start_paused = true)]
async fn nested_safe_calls_overlap_but_never_overtake_a_write() {
    let (actor, bench) = Actor::plain();
    let safe = |ms| json!({"safe": true, "ms": ms});
    let outer = act("a", json!({"nest": [safe(5), safe(1), {"ms": 1}, safe(1)]}));
    assert_eq!(kinds(bench.session().turn([outer]).await.results()), "ok");
    assert_eq!(actor.log(), "+a +a.1 +a.2 -a.2 -a.1 +a.3 -a.3 +a.4 -a.4 -a");
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_that_is_not_being_awaited_holds_up_no_other() {
    let outer = build_tool("Outer", |_: NoInput, cx| async move {
        let start = |ms| cx.call_tool("Act", json!({"ms": ms}));
        let mut results = futures_util::stream::iter([1, 2, 3, 4]).map(start).buffered(3);
        while results.next().await.is_some() {
            start(1).await;
        }
        Ok("done")
    });
    let bench = Actor::default().bench().tool(outer.harmless()).build().unwrap();
    assert_eq!(bench.call("Outer", json!({})).await.text(), "done");
}

#[tokio::test(start_paused = true)]
async fn dropping_a_nested_call_ends_it_and_lets_the_next_one_in() {
    let outer = build_tool("Outer", |_: NoInput, cx| async move {
        let running = cx.call_tool("Act", json!({"ms": 60_000}));
        let waiting = cx.call_tool("Act", json!({}));
        let both = futures_util::future::join(running, waiting);
        assert!(tokio::time::timeout(Duration::from_secs(1), both).await.is_err());
        Ok(cx.call_tool("Act", json!({})).await.text())
    });
    let actor = Actor::default();
    let bench = actor.bench().tool(outer.harmless()).build().unwrap();
    let outcome = bench.session().turn([ToolCall::new("a", "Outer", "")]).await;
    assert_eq!(outcome.results()[0].text(), "a.3");
    assert_eq!(actor.log(), "+a.1 -a.1 +a.3 -a.3");
}
