use std::time::Duration;

use serde_json::json;
use toolyard_core::{
    Access, Answer, Block, BoxError, Budget, BudgetLimit, Context, NoInput, PathAccess,
    PermissionRequest, Prepared, Prompter, Reply, ResultLimit, ToolCall, async_trait, build_tool,
};
use toolyard_dispatch::Stop;
use toolyard_test::{ToolBench, overflow_test};

use crate::support::{Actor, act, alone, kinds, sleep};

fn overflow(id: &str, chars: usize) -> ToolCall {
    ToolCall::new(id, "OverflowTest", json!({"chars": chars}))
}

#[tokio::test]
async fn a_result_goes_to_a_file_only_past_its_limit() {
    let bench = ToolBench::new(overflow_test()).unwrap();
    let outcome = bench.session().turn([overflow("at", 50_000), overflow("../past", 50_001)]).await;
    let [at, past] = outcome.results() else { panic!("{outcome:?}") };
    assert_eq!(at.text().len(), 50_000);
    let file = bench.root().join("state/tool-results/___past.txt");
    assert_eq!(json!(std::fs::read_to_string(&file).unwrap()), past.data);
    let text = past.text();
    assert!(text.starts_with("1....") && text.contains("\n625...") && text.len() <= 10_000);
    assert!(text.contains("50001 characters") && text.contains(file.to_str().unwrap()), "{text}");
}

#[tokio::test]
async fn limits_count_characters_and_a_paging_tool_bounds_itself() {
    let wide = |name| build_tool(name, |_: NoInput, _| async { Ok("日".repeat(1000)) }).harmless();
    let bench = ToolBench::builder()
        .tool(wide("Fits").with_result_limit(ResultLimit::Chars(1000)))
        .tool(wide("Pages").with_result_limit(ResultLimit::SelfBounded))
        .tool(wide("Cut"))
        .runtime(|r| r.result_limit(600));
    let bench = bench.build().unwrap();
    assert_eq!(bench.call("Fits", json!({})).await.text().chars().count(), 1000);
    assert_eq!(bench.call("Pages", json!({})).await.text().chars().count(), 1000);
    assert!((590..=600).contains(&bench.call("Cut", json!({})).await.text().chars().count()));
}

#[tokio::test]
async fn a_turns_longest_results_give_way_to_its_budget() {
    let bench = ToolBench::builder().tool(overflow_test()).runtime(|r| r.turn_result_limit(12_000));
    let bench = bench.build().unwrap();
    let calls = [overflow("small", 2_000), overflow("long", 40_000), overflow("stored", 90_000)];
    let outcome = bench.session().turn(calls).await;
    let sizes: Vec<_> = outcome.results().iter().map(|result| result.text().len()).collect();
    assert!(sizes[0] == 2_000 && sizes.iter().sum::<usize>() <= 12_000, "{sizes:?}");
    assert_eq!(bench.read("../state/tool-results/long.txt").unwrap().len(), 40_000);
    assert_eq!(bench.read("../state/tool-results/stored.txt").unwrap().len(), 90_000);
    assert_eq!(outcome.results()[2].text().matches("stored.txt").count(), 1);
}

#[tokio::test]
async fn nothing_that_an_api_rejects_is_sent() {
    let odd = build_tool("Odd", |_: NoInput, _| async {
        Ok(Reply::new(()).with_blocks(vec![Block::text(" \n"), Block::pdf("AA==")]))
    });
    let quiet = build_tool("Quiet", |_: NoInput, _| async { Ok("") });
    let bench = ToolBench::builder().tool(odd.harmless()).tool(quiet.harmless()).build().unwrap();
    let left_out = Block::text("[One document is left out: this model cannot view it.]");
    assert_eq!(bench.call("Odd", json!({})).await.content, [left_out]);
    assert_eq!(bench.call("Quiet", json!({})).await.text(), "(no output)");
}

#[tokio::test(start_paused = true)]
async fn a_budget_is_charged_by_nested_calls_and_ends_the_turn() {
    let actor = Actor::default();
    let bench = actor.bench().session(|s| s.budget(Budget::new().with_calls(2))).build().unwrap();
    let outcome = bench.session().turn([act("a", json!({"nest": [{}]})), alone("b", 0)]).await;
    assert_eq!(
        (outcome.stop(), actor.log().as_str()),
        (&Stop::Budget(BudgetLimit::Calls), "+a +a.1 -a.1 -a")
    );

    let budget = Budget::new().with_deadline(tokio::time::Instant::now() + Duration::from_secs(1));
    let bench = actor.bench().session(|s| s.budget(budget)).build().unwrap();
    let outcome = bench.session().turn([alone("c", 2000)]).await;
    assert_eq!(outcome.stop(), &Stop::Budget(BudgetLimit::Deadline));
}

#[tokio::test]
async fn a_result_that_cannot_be_stored_still_gives_head_and_tail() {
    let budget = Budget::new().with_stored_bytes(1000);
    let bench = ToolBench::builder().tool(overflow_test()).session(|s| s.budget(budget));
    let bench = bench.build().unwrap();
    let text = bench.call("OverflowTest", json!({"chars": 60_000})).await.text();
    assert!(text.contains("could not be stored") && text.contains("\n750..."), "{text}");
    assert!(!bench.root().join("state/tool-results").exists());
}

struct Slow;

#[async_trait]
impl Prompter for Slow {
    async fn ask(&self, _: PermissionRequest) -> Result<Answer, BoxError> {
        sleep(3_600_000).await;
        Ok(Answer::allow())
    }
}

#[tokio::test(start_paused = true)]
async fn time_at_a_prompt_does_not_count() {
    let asker = |name, ms| {
        let tool = build_tool(name, move |_: NoInput, cx| async move {
            sleep(600).await;
            cx.ask_permission(Prepared::new([Access::Write(PathAccess::file("a"))])).await?;
            cx.call_tool("Act", json!({"asks": true})).await.failure.map_or(Ok(()), Err)?;
            sleep(ms).await;
            Ok(())
        });
        tool.with_timeout(Duration::from_secs(1))
    };
    let bench = Actor::default().bench().tool(asker("InTime", 300)).tool(asker("Late", 500));
    let bench = bench.session(|s| s.prompter(Slow)).build().unwrap();
    let results = [bench.call("InTime", json!({})).await, bench.call("Late", json!({})).await];
    assert_eq!(kinds(&results), "ok timed_out");
}

#[tokio::test(start_paused = true)]
async fn a_renewed_timeout_starts_afresh_up_to_its_ceiling() {
    // Each works in steps of 600 ms, and then falls silent for `last_ms`.
    let worker = |name, steps: u32, last_ms: u64| {
        let tool = build_tool(name, move |_: NoInput, cx: Context| async move {
            for _ in 0..steps {
                sleep(600).await;
                cx.renew_timeout(Duration::from_secs(5));
            }
            sleep(last_ms).await;
            Ok(())
        });
        tool.harmless().with_timeout(Duration::from_secs(1))
    };
    let bench = ToolBench::builder()
        .tool(worker("InTime", 5, 900))
        .tool(worker("Silent", 5, 1100))
        .tool(worker("Endless", u32::MAX, 0));
    let bench = bench.build().unwrap();
    assert!(!bench.call("InTime", json!({})).await.is_error());
    assert!(bench.call("Silent", json!({})).await.text().contains("timed out after 4s"));
    assert!(bench.call("Endless", json!({})).await.text().contains("timed out after 5s"));
}
