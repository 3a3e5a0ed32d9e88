//! Random mixes of calls, delays, failures and cancellations, through both executors.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use toolyard_core::ToolCall;

use crate::support::{Actor, sleep};

#[derive(Debug, Clone)]
struct Planned {
    safe: bool,
    ms: u64,
    /// Most values mean success; see `call`.
    fate: u8,
    arrives_after: u64,
    cancelled_at: Option<u64>,
}

const TIMEOUT_MS: u64 = 28;

fn planned() -> impl Strategy<Value = Planned> {
    let cancelled_at = prop::option::weighted(0.1, 0..100u64);
    (prop::bool::weighted(0.75), 0..30u64, 0..40u8, 0..5u64, cancelled_at).prop_map(
        |(safe, ms, fate, arrives_after, cancelled_at)| Planned {
            safe,
            ms,
            fate,
            arrives_after,
            cancelled_at,
        },
    )
}

fn call(index: usize, plan: &Planned) -> ToolCall {
    let mut input = json!({"safe": plan.safe, "ms": plan.ms});
    let mut name = "Act";
    match plan.fate {
        0..=2 => input["fail"] = true.into(),
        3 => input["panic"] = true.into(),
        4 => input["asks"] = true.into(),
        5 => input["nonsense"] = true.into(),
        6 => name = "Unknown",
        7 => (input["fail"], input["cascade"]) = (true.into(), true.into()),
        _ => {}
    }
    ToolCall::new(index.to_string(), name, input)
}

async fn check(plans: &[Planned], cap: usize, streamed: bool, turn_cancelled_at: Option<u64>) {
    let actor = Actor::default();
    let timeout = std::time::Duration::from_millis(TIMEOUT_MS);
    let bench = actor.bench().runtime(|r| r.max_concurrency(cap).call_timeout(timeout));
    let bench = bench.build().unwrap();
    let cancellations =
        plans.iter().enumerate().map(|(index, plan)| (Some(index), plan.cancelled_at));
    for (index, at) in cancellations.chain([(None, turn_cancelled_at)]) {
        let (session, Some(at)) = (bench.session().handle(), at) else { continue };
        tokio::spawn(async move {
            sleep(at).await;
            match index {
                Some(index) => drop(session.cancel_call(&index.to_string())),
                None => session.cancel_turns(),
            }
        });
    }
    let calls = plans.iter().enumerate().map(|(index, plan)| call(index, plan));
    let outcome = if streamed {
        let mut turn = bench.session().turn([]).stream();
        for (call, plan) in calls.zip(plans) {
            sleep(plan.arrives_after).await;
            turn.push(call);
        }
        turn.finish().await
    } else {
        bench.session().turn(calls).await
    };

    let answered: Vec<usize> =
        outcome.results().iter().map(|r| r.call_id.parse().unwrap()).collect();
    assert_eq!(answered, Vec::from_iter(0..plans.len()), "one result per call, in order");

    let (mut running, mut started) = (HashSet::new(), Vec::new());
    for entry in actor.log().split_whitespace() {
        let index: usize = entry[1..].parse().unwrap();
        if entry.starts_with('-') {
            running.remove(&index);
            continue;
        }
        assert!(started.last() < Some(&index), "calls start in order, once: {}", actor.log());
        started.push(index);
        running.insert(index);
        assert!(running.len() <= cap, "the cap holds: {}", actor.log());
        let overlap_is_safe = running.len() == 1 || running.iter().all(|index| plans[*index].safe);
        assert!(overlap_is_safe, "nothing overlaps an unsafe call: {}", actor.log());
    }
    assert!(running.is_empty(), "nothing outlives the turn: {}", actor.log());

    let disturbed = turn_cancelled_at.is_some() || (streamed && plans.iter().any(|p| p.fate == 7));
    for (index, (plan, result)) in plans.iter().zip(outcome.results()).enumerate() {
        let is_sound = plan.fate > 7 && plan.ms < TIMEOUT_MS && plan.cancelled_at.is_none();
        if !result.is_error() || (is_sound && !disturbed) {
            assert_eq!(result.text(), index.to_string(), "each call gets its own result");
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn both_executors_keep_the_schedulers_promises(
        plans in prop::collection::vec(planned(), 0..30),
        cap in 1..6usize,
        turn_cancelled_at in prop::option::weighted(0.2, 0..150u64),
    ) {
        for streamed in [false, true] {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let runtime = runtime.enable_time().start_paused(true).build().unwrap();
            runtime.block_on(check(&plans, cap, streamed, turn_cancelled_at));
        }
    }
}
