//! Every tool that changes something, interrupted at each of its steps.
//!
//! A step is a system call that changes a file or folder, made by the tool or by a git that it
//! runs. Afterwards there must be the old state, the new state, or an error that says what is left.
//! `TOOLYARD_INTERRUPTION_SEED` picks other contents, and another order for the patch.

mod place;
mod scenes;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use tokio::sync::Notify;
use toolyard::prelude::*;
use toolyard_sandbox::{DiskStep, intercept_disk_steps};

use self::place::{Place, State};
use self::scenes::Scene;

const EIO: i32 = 5;
const ENOSPC: i32 = 28;
const WORDS_FOR_LEFT: [&str; 6] =
    ["is left", "are left", "is kept", "still shows", "except for these", "not undone"];

#[derive(Clone, Copy, Debug)]
enum Interruption {
    /// This one step fails.
    FailedWrite,
    /// This step and the later ones fail if they need room, those of the clean-up too.
    FullDisk,
    Cancellation,
}

/// What one call did.
struct Trial {
    /// The path of each step.
    steps: Vec<String>,
    before: State,
    result: CallResult,
    after: State,
    /// After the same call again, undisturbed, if the first left something other than `goal`.
    retried: Option<(CallResult, State)>,
}

fn seed() -> u64 {
    std::env::var("TOOLYARD_INTERRUPTION_SEED").map_or(1, |seed| seed.parse().unwrap())
}

fn trial(scene: &Scene, at: Option<(usize, Interruption)>, goal: Option<&State>) -> Trial {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().canonicalize().unwrap();
    let (is_watched, cancel) = (AtomicBool::new(false), Notify::new());
    let mut steps = Vec::new();

    let decide = |step: &DiskStep| {
        let path = step.path.strip_prefix(&root).ok().filter(|_| is_watched.load(SeqCst))?;
        let index = steps.len();
        steps.push(path.display().to_string());
        match at? {
            (at, Interruption::FailedWrite) if index == at => Some(EIO),
            (at, Interruption::FullDisk) if index >= at && step.takes_room => Some(ENOSPC),
            (at, Interruption::Cancellation) if index == at => {
                cancel.notify_one();
                // Long enough for the cancellation to arrive while the step still waits.
                std::thread::sleep(Duration::from_millis(10));
                None
            }
            _ => None,
        }
    };
    let work = async {
        let place = Place::set_up(&root, scene).await;
        let before = place.state().await;
        is_watched.store(true, SeqCst);
        let result = place.call(cancel.notified()).await;
        is_watched.store(false, SeqCst);
        let after = place.state().await;
        let mut retried = None;
        if !scene.is_delegated && goal.is_some_and(|goal| *goal != after) {
            retried = Some((place.call(std::future::pending::<()>()).await, place.state().await));
        }
        place.close().await;
        (before, result, after, retried)
    };
    let run = || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
    };
    let (before, result, after, retried) = intercept_disk_steps(decide, run).unwrap();
    Trial { steps, before, result, after, retried }
}

/// The names under which two states differ.
fn differences<'a>(one: &'a State, other: &'a State) -> BTreeSet<&'a str> {
    let names = one.keys().chain(other.keys()).filter(|name| one.get(*name) != other.get(*name));
    names.map(String::as_str).collect()
}

/// How a trial's end differs from `expected`, apart from what its result says is left.
fn unexplained<'a>(trial: &'a Trial, expected: &'a State) -> BTreeSet<&'a str> {
    let text = trial.result.text();
    let mut left = differences(&trial.after, expected);
    // Any error names its file, which is not yet to say that the file was changed.
    let says_left = WORDS_FOR_LEFT.iter().any(|words| text.contains(words));
    if says_left && !text.contains("No file was changed") {
        let is_named = |name: &&str| text.contains(name.trim_start_matches("work/"));
        let named: Vec<_> = left.iter().copied().filter(is_named).collect();
        left.retain(|name| !named.iter().any(|folder| Path::new(name).starts_with(folder)));
    }
    left
}

/// What is wrong with a trial whose call should have led to `goal`, if anything.
fn fault_in(scene: &Scene, trial: &Trial, goal: &State) -> Option<String> {
    let has_failed = trial.result.is_error();
    let left = unexplained(trial, if has_failed { &trial.before } else { goal });
    let may_end_either_way = scene.is_delegated
        && [&trial.before, goal].iter().any(|state| unexplained(trial, state).is_empty());
    if !left.is_empty() && !may_end_either_way {
        return Some(format!("it does not say that this is left: {left:?}"));
    }

    // What an interruption has left must be finished or refused, never taken as sound.
    let (result, state) = trial.retried.as_ref()?;
    let must_finish = trial.after == trial.before || !result.is_error();
    (must_finish && state != goal).then(|| {
        format!("a second try left {:?}, and said: {}", differences(state, goal), result.text())
    })
}

fn interrupt_each_step(scenes: Vec<Scene>) {
    let mut faults = Vec::new();
    for scene in &scenes {
        let (tool, input) = &scene.call;
        let whole = trial(scene, None, None);
        assert!(!whole.result.is_error(), "{tool}: {}", whole.result.text());
        assert!(whole.before != whole.after, "{tool} changed nothing");

        let mut stopped = 0;
        for (index, path) in whole.steps.iter().enumerate() {
            use Interruption::*;
            for interruption in [FailedWrite, FullDisk, Cancellation] {
                let trial = trial(scene, Some((index, interruption)), Some(&whole.after));
                stopped += usize::from(trial.after == whole.before);
                if let Some(fault) = fault_in(scene, &trial, &whole.after) {
                    let input = toolyard_core::support::clip(&input.to_string(), 80).to_string();
                    let text = trial.result.text();
                    faults.push(format!(
                        "{tool} {input}, {interruption:?} at step {index} ({path}): {fault}\n    {text}"
                    ));
                }
            }
        }
        println!("{tool}: {} steps, {stopped} trials left the old state", whole.steps.len());
        assert!(stopped > 0, "no interruption reached {tool}");
    }
    assert!(faults.is_empty(), "seed {}:\n{}", seed(), faults.join("\n"));
}

#[test]
fn tools_that_change_one_file() {
    interrupt_each_step(scenes::one_file(&mut Rng::with_seed(seed())));
}

#[test]
fn a_patch() {
    interrupt_each_step(scenes::patch(&mut Rng::with_seed(seed())));
}

#[test]
fn tools_that_keep_a_store() {
    interrupt_each_step(scenes::stores());
}

#[test]
#[ignore = "needs git"]
fn tools_that_make_a_worktree() {
    interrupt_each_step(scenes::making_worktrees());
}

#[test]
#[ignore = "needs git"]
fn tools_that_remove_a_worktree() {
    interrupt_each_step(scenes::removing_worktrees());
}

#[test]
#[ignore = "needs git"]
fn agents_in_worktrees() {
    interrupt_each_step(scenes::agents_in_worktrees());
}

#[test]
fn every_tool_has_a_scene_or_a_reason_to_have_none() {
    let runtime = Runtime::builder().default_tools().build().unwrap();
    let tools = runtime.registry().catalogue().map(|(tool, _)| tool.name());
    let mut random = Rng::with_seed(seed());
    let scenes = [
        scenes::one_file(&mut random),
        scenes::patch(&mut random),
        scenes::stores(),
        scenes::making_worktrees(),
        scenes::removing_worktrees(),
        scenes::agents_in_worktrees(),
    ];
    let mut known: BTreeSet<_> = scenes.iter().flatten().map(|scene| scene.call.0).collect();
    known.extend(scenes::WITHOUT_STEPS.iter().flat_map(|names| names.split_whitespace()));
    assert_eq!(tools.collect::<BTreeSet<_>>(), known);
}
