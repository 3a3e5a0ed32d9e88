use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;
use toolyard_core::Cancellation;
use toolyard_dispatch::{Cascade, Stop};
use toolyard_hooks::{HookReply, on_pre_tool_use};

use crate::support::{Actor, act, alone, kinds, safe, sleep};

#[tokio::test(start_paused = true)]
async fn safe_neighbours_overlap_and_others_run_alone() {
    let (actor, bench) = Actor::plain();
    let calls = [safe("a", 20), safe("b", 10), alone("c", 5), alone("d", 1), safe("e", 1)];
    let outcome = bench.session().turn(calls).await;
    assert_eq!(actor.log(), "+a +b -b -a +c -c +d -d +e -e");
    let texts: Vec<_> = outcome.results().iter().map(|result| result.text()).collect();
    assert_eq!(texts, ["a", "b", "c", "d", "e"]);
}

#[tokio::test(start_paused = true)]
async fn simultaneous_turns_obey_the_same_rules() {
    let (actor, bench) = Actor::plain();
    let turn = |after, call| {
        let turn = bench.session().turn([call]);
        async move {
            sleep(after).await;
            kinds(turn.await.results())
        }
    };
    let ended = tokio::join!(
        turn(0, safe("a", 20)),
        turn(1, safe("b", 10)),
        turn(2, alone("c", 5)),
        turn(3, safe("d", 1))
    );
    assert_eq!(<[String; 4]>::from(ended), ["ok"; 4]);
    assert_eq!(actor.log(), "+a +b -b -a +c -c +d -d");
}

#[tokio::test(start_paused = true)]
async fn a_call_that_a_hook_makes_unsafe_runs_alone() {
    let actor = Actor::default();
    let hook = on_pre_tool_use(|call| async move {
        let rewritten = HookReply::none().with_input(json!({"ms": 5}));
        Ok(if call.cx.call_id() == "b" { rewritten } else { HookReply::none() })
    });
    let bench = actor.bench().runtime(|r| r.hook(hook)).build().unwrap();
    let _ = bench.session().turn([safe("a", 10), safe("b", 5), safe("c", 1)]).await;
    assert_eq!(actor.log(), "+a -a +b -b +c -c");
}

#[tokio::test]
async fn only_a_call_that_runs_alone_changes_the_context() {
    let (_, bench) = Actor::plain();
    bench.write("one/keep", "").unwrap();
    bench.write("two/keep", "").unwrap();
    let calls = [act("a", json!({"cd": "one"})), act("b", json!({"cd": "../two", "safe": true}))];
    let outcome = bench.session().turn(calls).await;
    assert_eq!(bench.session().directories().cwd, bench.dir().join("one"));
    assert!(matches!(outcome.warnings(), [only] if only.contains("refused")), "{outcome:?}");
}

#[tokio::test(start_paused = true)]
async fn a_streamed_call_starts_before_the_stream_ends() {
    let (actor, bench) = Actor::plain();
    let mut turn = bench.session().turn([]).stream();
    turn.push(safe("a", 5));
    sleep(10).await;
    assert_eq!(actor.log(), "+a -a");
    turn.push(safe("b", 50));
    sleep(10).await;
    assert_eq!(kinds(turn.abort().await.results()), "ok cancelled");
}

#[tokio::test(start_paused = true)]
async fn dropping_a_turn_or_its_session_cancels_the_work() {
    let (actor, bench) = Actor::plain();
    let streamed = bench.session().turn([alone("a", 1000), alone("b", 1)]).stream();
    sleep(1).await;
    drop(streamed);
    let batch = bench.session().turn([alone("c", 1000)]).into_future();
    assert!(tokio::time::timeout(Duration::from_millis(5), batch).await.is_err());
    let orphan = tokio::spawn(bench.session().turn([alone("d", 1000)]).into_future());
    sleep(1).await;
    drop(bench);
    assert_eq!(orphan.await.unwrap().stop(), &Stop::Cancelled);
    assert_eq!(actor.log(), "+a -a +c -c +d -d");
}

async fn after_a_failure(cascade: Cascade, read_only: bool, streamed: bool) -> String {
    let bench = Actor::default().bench().runtime(|r| r.cascade(cascade)).build().unwrap();
    let failing = act("b", json!({"fail": true, "cascade": true, "safe": read_only, "ms": 5}));
    let turn = bench.session().turn([safe("a", 1), failing, safe("c", 50), alone("d", 1)]);
    let outcome = if streamed { turn.stream().finish().await } else { turn.await };
    assert_eq!(outcome.stop(), &Stop::Finished);
    for cancelled in outcome.results().iter().skip(2).filter(|result| result.is_error()) {
        assert!(cancelled.text().contains("Act call b failed"), "{cancelled:?}");
    }
    kinds(outcome.results())
}

#[tokio::test(start_paused = true)]
async fn a_declared_failure_cancels_siblings_only_in_a_stream() {
    let (cascaded, contained) = ("ok failed cancelled cancelled", "ok failed ok ok");
    assert_eq!(after_a_failure(Cascade::Declared, true, true).await, cascaded);
    assert_eq!(after_a_failure(Cascade::OnlyChanges, false, true).await, cascaded);
    assert_eq!(after_a_failure(Cascade::OnlyChanges, true, true).await, contained);
    assert_eq!(after_a_failure(Cascade::Off, false, true).await, contained);
    assert_eq!(after_a_failure(Cascade::Declared, false, false).await, contained);
}

#[tokio::test(start_paused = true)]
async fn a_handle_cancels_one_call_or_the_turn() {
    let (actor, bench) = Actor::plain();
    let handle = bench.session().handle();
    let calls = ["a", "b", "c", "d", "e"].map(|id| alone(id, 10));
    let steer = async {
        sleep(5).await;
        assert!(handle.cancel_call("a") && handle.cancel_call("b") && !handle.cancel_call("z"));
        sleep(15).await;
        handle.cancel_turns();
    };
    let (outcome, ()) = tokio::join!(bench.session().turn(calls), steer);
    assert_eq!(kinds(outcome.results()), "cancelled cancelled ok cancelled cancelled");
    assert_eq!((outcome.stop(), actor.log().as_str()), (&Stop::Cancelled, "+a -a +c -c +d -d"));
}

#[tokio::test(start_paused = true)]
async fn nothing_starts_after_a_deadline_or_a_cancellation() {
    let (actor, bench) = Actor::plain();
    let soon = Instant::now() + Duration::from_millis(5);
    let late = bench.session().turn([alone("a", 10), alone("b", 0)]).deadline(soon).await;
    assert_eq!(
        (late.stop(), kinds(late.results()).as_str()),
        (&Stop::Deadline, "timed_out timed_out")
    );

    let cancellation = Cancellation::new();
    cancellation.cancel();
    let unwanted = bench.session().turn([alone("c", 0)]).cancellation(cancellation).await;
    assert_eq!((unwanted.stop(), actor.log().as_str()), (&Stop::Cancelled, "+a -a"));
}
