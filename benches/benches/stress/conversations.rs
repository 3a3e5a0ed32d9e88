//! 100,000 mixed calls across 50 conversations, with cancellations and failures.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::json;
use toolyard::disk::Checkpoints;
use toolyard::prelude::*;

use crate::usage::{ROUNDS, check_flat, measure};

const CONVERSATIONS: u64 = 50;
const FILES: u64 = 8;
const TURNS_PER_ROUND: usize = 40;
const CALLS_PER_TURN: usize = 5;

type Tally = BTreeMap<&'static str, usize>;

struct Conversation {
    session: Session,
    random: u64,
    calls: usize,
}

impl Conversation {
    fn below(&mut self, limit: u64) -> u64 {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        self.random % limit
    }

    fn call(&mut self) -> ToolCall {
        self.calls += 1;
        let file = format!("{}.txt", self.below(FILES));
        let (tool, input) = match self.below(100) {
            0..35 => ("Read", json!({"file_path": file})),
            35..50 => ("Grep", json!({"pattern": "line", "output_mode": "content"})),
            50..60 => ("Glob", json!({"pattern": "*.txt"})),
            60..63 => {
                ("Write", json!({"file_path": file, "content": format!("line {}\n", self.calls)}))
            }
            63..66 => {
                ("Edit", json!({"file_path": file, "old_string": "line", "new_string": "line"}))
            }
            66..69 => ("Bash", json!({"command": "echo out; echo err >&2"})),
            69 => ("Bash", json!({"command": "exit 3"})),
            70 => ("Bash", json!({"command": "sleep 9 | cat", "timeout": 20})),
            71..80 => ("Read", json!({"file_path": ".env"})),
            80..90 => ("Read", json!({"path": 7})),
            90..95 => ("Raed", json!({})),
            _ => ("Read", r#"{"file_path": "cut o"#.into()),
        };
        ToolCall::new(self.calls.to_string(), tool, input)
    }

    async fn round(mut self) -> Result<(Self, Tally), BoxError> {
        let mut tally = Tally::new();
        for _ in 0..TURNS_PER_ROUND {
            let calls: Vec<_> = (0..CALLS_PER_TURN).map(|_| self.call()).collect();
            let ids: Vec<_> = calls.iter().map(|call| call.id.clone()).collect();
            let mut turn = self.session.turn(calls);
            if self.below(10) == 0 {
                turn = turn.deadline(Instant::now() + Duration::from_millis(self.below(50)));
            }
            let outcome = match self.below(20) {
                0 => turn.stream().abort().await,
                1..10 => turn.stream().finish().await,
                _ => turn.await,
            };
            if !outcome.results().iter().map(|result| &result.call_id).eq(&ids) {
                return Err(format!("results were lost: {outcome:?}").into());
            }
            for result in outcome.results() {
                if result.text().contains("crashed") {
                    return Err(format!("a call crashed: {result:?}").into());
                }
                *tally
                    .entry(result.failure.as_ref().map_or("ok", |f| f.kind.as_str()))
                    .or_default() += 1;
            }
        }
        // Each round ends with an undo, which shows that no checkpoint was lost.
        let checkpoints = self.session.state().extensions.get_or_default::<Checkpoints>();
        let undone = tokio::task::spawn_blocking(move || checkpoints.undo_to(0)).await?;
        match undone.refused.first() {
            Some(error) => Err(format!("a change could not be undone: {error}").into()),
            None => Ok((self, tally)),
        }
    }
}

pub(crate) async fn run() -> Result<(), BoxError> {
    let scratch = tempfile::tempdir()?;
    let runtime = Runtime::builder().default_tools().home(scratch.path()).deny("Read(.env)");
    let runtime = runtime.mode(Mode::BypassPermissions).build()?;
    let mut conversations = Vec::new();
    for number in 1..=CONVERSATIONS {
        let folder = scratch.path().join(number.to_string());
        std::fs::create_dir(&folder)?;
        // One of the names is left for Write to create.
        (1..FILES)
            .try_for_each(|name| std::fs::write(folder.join(format!("{name}.txt")), "line\n"))?;
        let random = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        conversations.push(Conversation { session: runtime.session(folder)?, random, calls: 0 });
    }
    let (mut tally, mut uses) = (Tally::new(), Vec::new());
    for _ in 0..ROUNDS {
        let running: Vec<_> =
            conversations.drain(..).map(|each| tokio::spawn(each.round())).collect();
        for task in running {
            let (conversation, more) = task.await??;
            more.into_iter().for_each(|(kind, count)| *tally.entry(kind).or_default() += count);
            conversations.push(conversation);
        }
        uses.push(measure(scratch.path()).await?);
    }
    println!("{} results: {tally:?}", tally.values().sum::<usize>());
    check_flat(&uses)
}
