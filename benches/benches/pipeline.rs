//! What the pipeline and the scheduler cost, beside rig's bare tool call.

use std::convert::Infallible;
use std::hint::black_box;
use std::time::{Duration, Instant};

use rig_agent::tool::ToolSet;
use rig_core::tool::{PortableTool, ToolContext};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use toolyard::prelude::*;

const ARGUMENTS: &str = r#"{"text": "hello"}"#;
const SAMPLES: usize = 41;
const CALLS_PER_SAMPLE: usize = 10_000;
/// A model that takes this long to write each call, and tools that take this long to run.
const WRITING: Duration = Duration::from_millis(100);
const RUNNING_MS: [u64; 8] = [900, 300, 700, 100, 500, 200, 300, 100];

#[derive(Deserialize, JsonSchema)]
struct Text {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Wait {
    ms: u64,
}

struct RigNoop;

impl PortableTool for RigNoop {
    const NAME: &'static str = "Noop";
    type Args = Text;
    type Output = String;
    type Error = Infallible;

    fn description(&self) -> String {
        String::new()
    }

    fn parameters(&self) -> Value {
        schemars::schema_for!(Text).into()
    }

    async fn call(&self, input: Text) -> Result<String, Infallible> {
        Ok(input.text)
    }
}

fn session() -> Result<Session, BoxError> {
    let noop = build_tool("Noop", |input: Text, _| async { Ok(input.text) }).concurrency_safe();
    let wait = build_tool("Wait", |input: Wait, _| async move {
        tokio::time::sleep(Duration::from_millis(input.ms)).await;
        Ok(())
    });
    let mut runtime = Runtime::builder().tool(noop).tool(wait.harmless().concurrency_safe());
    for number in 0..33 {
        runtime = (runtime.deny(&format!("Read(secret-{number}/**)")))
            .ask(&format!("Bash(deploy-{number} *)"))
            .allow(&format!("Tool{number}"));
    }
    Ok(runtime.allow("Noop").build()?.session(".")?)
}

/// Microseconds per call, in turns of `size` calls.
async fn ours(session: &Session, size: usize) -> Result<f64, BoxError> {
    let turn = || (0..size).map(|id| ToolCall::new(id.to_string(), "Noop", ARGUMENTS)).collect();
    let turns: Vec<Vec<_>> = (0..CALLS_PER_SAMPLE / size).map(|_| turn()).collect();
    let started = Instant::now();
    for calls in turns {
        if black_box(session.turn(calls).await).results().iter().any(|result| result.is_error()) {
            return Err("a call failed".into());
        }
    }
    Ok(per_call(started))
}

async fn rigs(tools: &ToolSet) -> Result<f64, BoxError> {
    let arguments = vec![ARGUMENTS.to_owned(); CALLS_PER_SAMPLE];
    let (started, mut context) = (Instant::now(), ToolContext::new());
    for arguments in arguments {
        if !black_box(tools.execute("Noop", arguments, &mut context).await).is_success() {
            return Err("rig's call failed".into());
        }
    }
    Ok(per_call(started))
}

fn per_call(started: Instant) -> f64 {
    started.elapsed().as_secs_f64() * 1e6 / CALLS_PER_SAMPLE as f64
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

async fn slow_turn(session: &Session, streamed: bool) -> Result<f64, BoxError> {
    let started = tokio::time::Instant::now();
    let (mut stream, mut batch) = (session.turn([]).stream(), Vec::new());
    for (written, ms) in (1..).zip(RUNNING_MS) {
        tokio::time::sleep_until(started + WRITING * written).await;
        let call = ToolCall::new(written.to_string(), "Wait", serde_json::json!({"ms": ms}));
        if streamed { stream.push(call) } else { batch.push(call) }
    }
    let outcome = if streamed { stream.finish().await } else { session.turn(batch).await };
    if outcome.results().iter().filter(|result| !result.is_error()).count() != RUNNING_MS.len() {
        return Err("a slow call failed".into());
    }
    Ok(started.elapsed().as_secs_f64())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let (session, mut tools) = (session()?, ToolSet::default());
    tools.add_tool(RigNoop);
    let mut samples: [Vec<f64>; 4] = Default::default();
    for _ in 0..SAMPLES {
        samples[0].push(rigs(&tools).await?);
        for (index, size) in (1..).zip([1, 10, 10_000]) {
            samples[index].push(ours(&session, size).await?);
        }
    }
    let [rig, one, ten, many] = samples.map(median);
    println!("no-op call, 100 rules: {one:.2} µs, rig {rig:.2} µs: {:.2}× (target 2×)", one / rig);
    println!("per call in a turn of 10: {ten:.2} µs, of 10,000: {many:.2} µs: {:.2}×", many / ten);

    let ends = (1..).zip(RUNNING_MS).map(|(n, ms)| WRITING * n + Duration::from_millis(ms));
    let critical = ends.max().unwrap_or_default().as_secs_f64();
    let (streamed, batch) = (slow_turn(&session, true).await?, slow_turn(&session, false).await?);
    println!(
        "slow tools, against a critical path of {critical:.1} s: streamed {:.3}× (target 1.05×), batch {:.3}×",
        streamed / critical,
        batch / critical
    );
    Ok(())
}
