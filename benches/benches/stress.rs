//! 100,000 mixed calls across 50 conversations in one process, with cancellations and failures. It
//! fails on a lost result, a crash, a stray process, or growth in memory or descriptors.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::json;
use toolyard::prelude::*;

const CONVERSATIONS: u64 = 50;
const ROUNDS: usize = 10;
const TURNS_PER_ROUND: usize = 40;
const CALLS_PER_TURN: usize = 5;
/// The allocator's own wandering, as a share of the memory in use after the warm-up.
const MEMORY_SLACK: f64 = 0.25;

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
        let file = format!("{}.txt", self.below(8));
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
        Ok((self, tally))
    }
}

#[derive(Debug, Clone, Copy)]
struct Use {
    mib: f64,
    descriptors: usize,
    children: usize,
}

async fn measure(scratch: &std::path::Path) -> Result<Use, BoxError> {
    // Abandoned searches and killed commands wind down in the background.
    tokio::time::sleep(Duration::from_secs(3)).await;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let resident = status.split("VmRSS:").nth(1).and_then(|rest| rest.split_whitespace().next());
    let own = std::process::id().to_string();
    let is_ours = |process: &std::path::Path| {
        let stat = std::fs::read_to_string(process.join("stat")).unwrap_or_default();
        let parent = stat.rsplit(')').next().and_then(|rest| rest.split_whitespace().nth(1));
        // An orphan has another parent, but still works in the scratch folder.
        parent == Some(&own)
            || process.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(scratch))
    };
    let children =
        std::fs::read_dir("/proc")?.flatten().filter(|each| is_ours(&each.path())).count();
    let mib = resident.ok_or("no VmRSS")?.parse::<f64>()? / 1024.0;
    Ok(Use { mib, descriptors: std::fs::read_dir("/proc/self/fd")?.count(), children })
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let scratch = tempfile::tempdir()?;
    let runtime = Runtime::builder().default_tools().home(scratch.path()).deny("Read(.env)");
    let runtime = runtime.mode(Mode::BypassPermissions).build()?;
    let mut conversations = Vec::new();
    for number in 1..=CONVERSATIONS {
        let folder = scratch.path().join(number.to_string());
        std::fs::create_dir(&folder)?;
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
    uses.iter().for_each(|each| println!("{each:.1?}"));
    let (warm, last) = (uses[2], uses[ROUNDS - 1]);
    if last.children > 0
        || last.descriptors > warm.descriptors
        || last.mib > warm.mib * (1.0 + MEMORY_SLACK)
    {
        return Err(format!("something grew, from {warm:?} to {last:?}").into());
    }
    Ok(())
}
