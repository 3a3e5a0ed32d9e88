//! Random jobs, in which a user steers, stops, compacts, rewinds and reopens an agent whose model
//! has a small window and often fails. Whatever happens, the history must be one that every API
//! takes, with each of the user's messages in it once.
//!
//! `TOOLYARD_SEEDS=0..20000` runs more seeds, and `TOOLYARD_SEEDS=7..8` only one. A seed fixes every
//! choice, but not whether a file tool has started by the time that a message or a stop arrives.

mod history;
mod host;
mod ledger;
mod model;
#[allow(dead_code, reason = "the binary's tests use the rest")]
#[path = "../../../../crates/cli/tests/it/model_server.rs"]
mod model_server;
mod reopen;
mod tools;
mod user;
mod wire;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use self::host::Host;
use self::user::User;

const SEEDS: Range<u64> = 0..200;
const THREADS: u64 = 4;
/// How often the default seeds must reach each case, so that none is covered only by luck.
const MIN_TIMES: u32 = 3;

/// Each line is something that a job notes when it happens.
const CASES: &str = include_str!("cases.txt");

#[test]
fn every_history_is_valid_and_holds_each_user_message_once() {
    let seeds = chosen_seeds();
    let mut times: BTreeMap<String, u32> = BTreeMap::new();
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for thread in 0..THREADS {
            let own_seeds = seeds.clone().filter(move |seed| seed % THREADS == thread);
            threads.push(scope.spawn(|| own_seeds.flat_map(run_job).collect::<Vec<_>>()));
        }
        for thread in threads {
            for case in thread.join().unwrap() {
                *times.entry(case).or_default() += 1;
            }
        }
    });
    println!("{times:#?}");
    if seeds.end - seeds.start >= SEEDS.end {
        let is_rare = |case: &&str| times.get(*case).is_none_or(|times| *times < MIN_TIMES);
        let rare: Vec<_> = CASES.lines().filter(is_rare).collect();
        assert!(rare.is_empty(), "the jobs hardly ever reach these cases: {rare:#?}");
    }
}

fn chosen_seeds() -> Range<u64> {
    let Ok(text) = std::env::var("TOOLYARD_SEEDS") else { return SEEDS };
    let (start, end) = text.split_once("..").unwrap();
    start.parse().unwrap()..end.parse().unwrap()
}

/// Returns the cases that the job reached.
fn run_job(seed: u64) -> Vec<String> {
    // With one thread for blocking work, a job can wait for all of it by queuing some more.
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.max_blocking_threads(1).enable_all().build().unwrap();
    let user = User::default();
    let job = async {
        let requests = Host::start(seed, user.clone()).await.work().await;
        wire::check_on_every_protocol(&requests).await;
    };
    let in_time = async { tokio::time::timeout(Duration::from_secs(120), job).await.unwrap() };
    if catch_unwind(AssertUnwindSafe(|| runtime.block_on(in_time))).is_err() {
        panic!("seed {seed} failed after this:\n{}", user.notes().join("\n"));
    }
    user.notes()
}
