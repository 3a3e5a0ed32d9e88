//! 1,000 sub-agents in a row, a tenth of them cancelled. Each starts a background command.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use toolyard::prelude::*;
use toolyard_test::{ScriptedModel, ScriptedReply};

use crate::usage::{ROUNDS, check_flat, measure};

const CHILDREN_PER_ROUND: usize = 100;
const NEVER_ANSWER: &str = "Never answer.";
const PATIENCE: Duration = Duration::from_millis(100);

pub(crate) async fn run() -> Result<(), BoxError> {
    let model = ScriptedModel::from_fn(|request| match request.messages.as_slice() {
        [_] => ScriptedReply::new()
            .call("Bash", json!({"command": "sleep 600", "run_in_background": true})),
        [task, ..] if task.text().contains(NEVER_ANSWER) => ScriptedReply::new().stall(),
        _ => ScriptedReply::new().text("Done."),
    });
    let scratch = tempfile::tempdir()?;
    let runtime = Runtime::builder().default_tools().model(Arc::new(model.without_recording()));
    let session = runtime.mode(Mode::BypassPermissions).build()?.session(scratch.path())?;
    let mut uses = Vec::new();
    for round in 0..ROUNDS {
        for number in 0..CHILDREN_PER_ROUND {
            let stalls = number % 10 == 0;
            let task = if stalls { NEVER_ANSWER } else { "Answer." };
            let input = json!({"description": "A child", "prompt": task});
            let turn = session.turn([ToolCall::new(format!("{round}-{number}"), "Agent", input)]);
            let turn = if stalls { turn.deadline(Instant::now() + PATIENCE) } else { turn };
            let outcome = turn.await;
            if outcome.results().iter().any(|result| result.text().contains("Done.")) == stalls {
                return Err(format!("a child ended in the wrong way: {outcome:?}").into());
            }
        }
        uses.push(measure(scratch.path()).await?);
    }
    println!("{} children", ROUNDS * CHILDREN_PER_ROUND);
    session.shutdown().await;
    check_flat(&uses)
}
