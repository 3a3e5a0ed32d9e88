//! Kills one side or the other at random moments, while a host keeps changing files and starting
//! processes.

use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::support::*;

const KILLS: u64 = 200;
const AT_ONCE: u64 = 4;
const ROLE: &str = "TOOLYARD_TEST_BUSY_HOST";
const FILES: [&str; 5] = ["written", "edited", "patched-1", "patched-2", "by-sed"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Victim {
    Host,
    /// It stands for ssh: the worker is behind it, and sees only its streams end.
    Relay,
    /// The process that the connecting command starts.
    Keeper,
    Worker,
}

fn victim_of(seed: u64) -> Victim {
    [Victim::Host, Victim::Relay, Victim::Keeper, Victim::Worker][(seed / AT_ONCE % 4) as usize]
}

/// A file is long enough to take several writes, and its first line is `old` or `new`.
fn content(first: &str) -> String {
    format!("{first}\n{}end\n", "a line in the middle\n".repeat(5000))
}

#[tokio::test]
#[ignore = "needs a minute"]
async fn each_file_is_old_or_new_and_no_process_is_left() {
    if let Some(root) = std::env::var_os(ROLE) {
        let seed = std::env::var("SEED").unwrap().parse().unwrap();
        return busy_host(Path::new(&root), seed).await;
    }
    let mut lanes = JoinSet::new();
    for lane in 0..AT_ONCE {
        lanes.spawn(async move {
            let mut changed = 0;
            for seed in (lane..KILLS).step_by(AT_ONCE as usize) {
                changed += kill_once(seed).await;
            }
            changed
        });
    }
    let changed: usize = lanes.join_all().await.into_iter().sum();
    assert!(changed > 0, "every kill came before the first change");
}

/// Returns how many files are new.
async fn kill_once(seed: u64) -> usize {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    let work = root.join("work");
    fs::create_dir(&work).unwrap();
    for file in FILES {
        fs::write(work.join(file), content("old")).unwrap();
    }
    let name = "kills::each_file_is_old_or_new_and_no_process_is_left";
    let mut host = host_process(name, ROLE, root).env("SEED", seed.to_string()).spawn().unwrap();
    assert!(eventually(|| root.join("busy").exists()).await, "seed {seed}: it never began");
    let pause = fastrand::Rng::with_seed(seed).u64(..400_000);
    tokio::time::sleep(Duration::from_micros(pause)).await;

    let victim = victim_of(seed);
    let before = marked(root);
    let find = |line: &str, is_kept| {
        let mut fitting = before.iter().filter(|it| it.line == line && it.is_kept == is_kept);
        // A later one is a child that has not yet started its own program.
        fitting.next().unwrap_or_else(|| panic!("seed {seed}: no {line} in {before:?}")).id
    };
    kill(match victim {
        Victim::Host => host.id(),
        Victim::Relay => find("cat", false),
        Victim::Keeper => find(WORKER, false),
        Victim::Worker => find(WORKER, true),
    });

    // A host that lives gets a new worker, but nothing of the old one may stay.
    let is_old = |process: &Process| before.iter().any(|old| old.id == process.id);
    let has_gone = eventually(|| !marked(root).iter().any(is_old)).await;
    host.stop().await;
    let is_clean = eventually(|| marked(root).is_empty()).await;
    let left = marked(root);
    for process in &left {
        kill(process.id);
    }
    assert!(has_gone && is_clean, "seed {seed}, {victim:?}: {left:?}");
    assert!(!root.join("failed").exists(), "{:?}", fs::read_to_string(root.join("failed")));

    let mut changed = 0;
    for file in FILES {
        let text = fs::read_to_string(work.join(file)).unwrap();
        assert!(text == content("old") || text == content("new"), "seed {seed}: {file} is torn");
        changed += usize::from(text == content("new"));
    }
    changed
}

async fn busy_host(root: &Path, seed: u64) {
    let victim = victim_of(seed);
    let relayed = ["sh", "-c", "cat | \"$0\"", WORKER];
    let words = if victim == Victim::Relay { &relayed[..] } else { &[WORKER] };
    let work = root.join("work");
    let (_workspace, session) = open(local(words, root), &work).await;
    let mut random = fastrand::Rng::with_seed(seed);
    // Once its keeper is dead, nothing holds a daemon.
    let mut lasting = vec!["sleep 300", "timeout 300 sleep 300", "set -m; sleep 300 & wait"];
    lasting.extend((victim != Victim::Keeper).then_some("setsid -w sleep 300"));
    fs::write(root.join("busy"), "").unwrap();

    let mut failures = 0;
    for _ in 0..1000 {
        let lasting = lasting[random.usize(..lasting.len())];
        for (tool, input) in next_calls(random.u8(..7), &work, lasting) {
            let result = call(&session, tool, input).await;
            if result.is_error() && !result.text().contains("link") {
                failures += 1;
            }
            // A few calls may find a file changed that they had read, but no more.
            if failures > 5 {
                fs::write(root.join("failed"), result.text()).unwrap();
            }
        }
    }
}

fn next_calls(choice: u8, work: &Path, lasting: &str) -> Vec<(&'static str, Value)> {
    let change = |file: &str| {
        let is_old = fs::read_to_string(work.join(file)).unwrap().starts_with("old");
        if is_old { ("old", "new") } else { ("new", "old") }
    };
    let read = |file| ("Read", json!({"file_path": file, "limit": 2}));
    let command = |line: String| ("Bash", json!({"command": line}));
    match choice {
        0 => {
            let input = json!({"file_path": "written", "content": content(change("written").1)});
            vec![read("written"), ("Write", input)]
        }
        1 => {
            let (old, new) = change("edited");
            let input = json!({"file_path": "edited", "old_string": old, "new_string": new});
            vec![read("edited"), ("Edit", input)]
        }
        2 => {
            let mut patch = "*** Begin Patch\n".to_owned();
            for file in ["patched-1", "patched-2"] {
                let (old, new) = change(file);
                patch.push_str(&format!("*** Update File: {file}\n@@\n-{old}\n+{new}\n"));
            }
            patch.push_str("*** End Patch");
            vec![read("patched-1"), read("patched-2"), ("ApplyPatch", json!({"patch": patch}))]
        }
        3 => {
            let (old, new) = change("by-sed");
            vec![command(format!("sed -i 's/^{old}/{new}/' by-sed"))]
        }
        4 => vec![command("sleep 0.02".to_owned())],
        5 => vec![command(format!("({lasting}) &"))],
        _ => vec![("Bash", json!({"command": lasting, "run_in_background": true}))],
    }
}
