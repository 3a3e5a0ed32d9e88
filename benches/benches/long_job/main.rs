//! One job of 5,000 turns in a window of 32,000 tokens: its time and memory as it goes on, and how
//! much of its input a prompt cache could serve.

mod meter;
mod model;
mod project;

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use toolyard_agent::{Agent, AgentEvent, Compaction, End, Transcript};
use toolyard_core::support::lock;
use toolyard_core::{Block, BoxError, Message, Mode};
use toolyard_dispatch::Runtime;

use self::meter::Meter;
use self::model::Counts;
use self::project::{Project, Work};

const TURNS: u32 = 5_000;
const TURNS_PER_USER_MESSAGE: u32 = 100;

struct Job {
    name: &'static str,
    has_transcript: bool,
    work: Work,
    is_steered: bool,
}

/// The first is the one that counts. The others show what each of its parts costs.
const JOBS: [Job; 4] = [
    Job { name: "the whole job", has_transcript: true, work: Work::Adding, is_steered: true },
    Job { name: "no new files", has_transcript: true, work: Work::Editing, is_steered: true },
    Job { name: "no transcript", has_transcript: false, work: Work::Adding, is_steered: true },
    Job { name: "only reading", has_transcript: true, work: Work::Reading, is_steered: false },
];

/// What the agent has told its observer.
#[derive(Default)]
struct Seen {
    turns: u32,
    rewrites: u32,
    first_failure: Option<String>,
}

fn main() -> Result<(), BoxError> {
    let wanted = std::env::args().nth(1).unwrap_or_default();
    if let Some(job) = JOBS.iter().find(|job| job.name == wanted) {
        return tokio::runtime::Runtime::new()?.block_on(run(job));
    }
    // Each job gets a process of its own, so that the memory which one frees cannot hide the growth
    // of the next.
    for job in &JOBS {
        if !Command::new(std::env::current_exe()?).arg(job.name).status()?.success() {
            return Err(format!("{} failed", job.name).into());
        }
    }
    Ok(())
}

async fn run(job: &'static Job) -> Result<(), BoxError> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().join("project");
    let project = Project::create(&folder, job.work)?;
    let counts = Arc::new(Mutex::new(Counts::default()));
    let runtime = Runtime::builder()
        .tools(toolyard_fs::tools())
        .tools(toolyard_search::tools())
        .model(Arc::new(model::working_on(project, counts.clone())))
        .home(scratch.path())
        .mode(Mode::AcceptEdits)
        .build()?;
    let session = runtime.session_builder(&folder).state_dir(scratch.path().join("state"));
    let mut agent =
        Agent::new(session.build()?)?.context_strategy(Compaction::at_percent(80)).max_turns(TURNS);

    let path = scratch.path().join("job.jsonl");
    let transcript = Transcript::open(&path).await?;
    if job.has_transcript {
        agent = transcript.attach(agent);
    }
    let seen = Arc::new(Mutex::new(Seen::default()));
    let meter = Arc::new(Mutex::new(Meter::start(TURNS / 5)?));
    let mut agent = watch(agent, job, seen.clone(), meter.clone());

    let report = agent.run("Bring every module of this project up to its next revision.").await;
    transcript.close().await?;
    if !matches!(report.end, End::TurnLimit) {
        return Err(format!("the job ended early: {}", report.end).into());
    }
    let opening = Instant::now();
    Transcript::open(&path).await?.close().await?;
    let opening = opening.elapsed();

    let seen = lock(&seen);
    if let Some(failure) = &seen.first_failure {
        return Err(format!("a call failed: {failure}").into());
    }
    println!("{TURNS} turns, {}", job.name);
    lock(&meter).print()?;
    let counts = lock(&counts);
    println!(
        "  {} changes to files, {} user messages, {} rewrites, {} requests for a summary, {} refusals",
        counts.changes,
        agent.user_messages().len(),
        seen.rewrites,
        counts.summaries,
        counts.refusals,
    );
    let share = 100.0 * counts.repeated_tokens as f64 / counts.input_tokens as f64;
    println!(
        "  {share:.1}% of {} input tokens repeat the previous request's start",
        counts.input_tokens
    );
    if job.has_transcript {
        let size = path.metadata()?.len() as f64 / f64::from(1 << 20);
        println!("  the transcript has {size:.1} MiB, and opens in {opening:.2?}");
    }
    Ok(())
}

/// Measures each turn as its results arrive, and now and then writes to the agent as its user.
fn watch(
    agent: Agent,
    job: &'static Job,
    seen: Arc<Mutex<Seen>>,
    meter: Arc<Mutex<Meter>>,
) -> Agent {
    let steering = agent.steering();
    agent.observe(move |event| match event {
        AgentEvent::Rewritten { .. } => lock(&seen).rewrites += 1,
        AgentEvent::Message(message) if matches!(message.content[0], Block::ToolResult(_)) => {
            let mut seen = lock(&seen);
            for block in &message.content {
                if let Block::ToolResult(result) = block
                    && result.is_error
                {
                    seen.first_failure.get_or_insert(Block::join_text(&result.content));
                }
            }
            seen.turns += 1;
            lock(&meter).end_turn();
            if job.is_steered && seen.turns % TURNS_PER_USER_MESSAGE == 50 {
                let words = format!("Good. From turn {} on, keep the public names.", seen.turns);
                steering.send(Message::user(words));
            }
        }
        _ => {}
    })
}
