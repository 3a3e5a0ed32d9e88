//! Random changes and searches. `TOOLYARD_TEST_SEEDS` asks for more of them than the usual few.

use std::process::Command;

use fastrand::Rng;
use serde_json::{Value, json};
use toolyard_dispatch::{Runtime, RuntimeBuilder};
use toolyard_search::{Glob, Grep, Index};

use super::{Pair, any_size, as_anyone};
use crate::project::{Project, tools};
use crate::random_files::{WORDS, add_file, change, change_mode, folder, one_of, overflow};

const ROUNDS: usize = 20;
const PATTERNS: [&str; 12] = [
    r"alpha\w*",
    r"^GAMMA$",
    r"gamma|delta\(",
    r"kelvin",
    r"(?-u:gr\xf6\xdfer)",
    r"\x{e4}rger",
    r"alpha\n.*GAMMA",
    r"main.*alpha",
    r"\Aalpha",
    r"k9\z",
    "de\u{301}ja\u{300}",
    "nowhere",
];
const GLOBS: [&str; 8] =
    ["**/*", "*", "**/*.rs", "*/*.{txt,log}", "**/build/**", "*/b/*", "**/.git/**", "**/é.md"];

fn grep(random: &mut Rng) -> Value {
    let pattern = match random.bool() {
        true => regex::escape(one_of(random, &WORDS)),
        false => one_of(random, &PATTERNS).to_owned(),
    };
    let mode = one_of(random, &["files_with_matches", "content", "count"]);
    let mut input = json!({"pattern": pattern, "output_mode": mode});
    let options = [
        ("-i", json!(true)),
        ("-o", json!(true)),
        ("-C", json!(1)),
        ("multiline", json!(true)),
        ("head_limit", json!(random.usize(1..4))),
        ("offset", json!(random.usize(1..3))),
        ("path", json!(folder(random))),
        ("glob", json!(one_of(random, &["*.rs", "!b", "a/**", "!*.txt"]))),
    ];
    for (name, value) in options {
        if random.u8(..4) == 0 {
            input[name] = value;
        }
    }
    input
}

fn with_rules() -> RuntimeBuilder {
    let runtime = Runtime::builder().tool(Grep::new()).tool(Glob::new().max_results(3));
    runtime.deny("Read(*.env)").deny("Read(./a/b/**)").ask("Read(y.txt)").ask("Read(a.d/)")
}

fn without_ignore_files() -> RuntimeBuilder {
    Runtime::builder().tool(Grep::new().ignore_files(false)).tool(Glob::new().ignore_files(false))
}

/// Returns how many searches there were.
fn run(seed: u64, index: &Index) -> usize {
    println!("seed {seed}");
    let random = &mut Rng::with_seed(seed);
    let project = Project::of(&["root/x.rs", "root/.git/HEAD"]);
    let root = &project.path("root");
    for _ in 0..30 {
        let _ = add_file(root, random);
    }
    let pairs = [with_rules, tools, without_ignore_files].map(|it| Pair::new(root, index, it));
    pairs.iter().for_each(Pair::build);
    let mut searches = 0;
    for round in 0..ROUNDS {
        if round % 10 == 5 {
            overflow(root);
        }
        for _ in 0..random.usize(1..8) {
            let _ = change(root, random);
        }
        let _ = change_mode(root, random);
        for _ in 0..6 {
            let pair = &pairs[one_of(random, &[0, 0, 1, 1, 2])];
            match random.u8(..4) {
                0 => pair.call("Glob", json!({"pattern": one_of(random, &GLOBS)})),
                _ => pair.call("Grep", grep(random)),
            };
            searches += 1;
            // The other searches, and the changes after them, race with the builder.
            if random.u8(..4) > 0 {
                pair.settle();
            }
        }
    }
    // What is closed could not be removed.
    assert!(Command::new("chmod").args(["-R", "u+rwx"]).arg(root).status().unwrap().success());
    searches
}

fn compare(first_seed: u64, index: impl Fn() -> Index) {
    let seeds = std::env::var("TOOLYARD_TEST_SEEDS").map_or(2, |count| count.parse().unwrap());
    let mut searches = 0;
    let mut indexed = 0;
    for seed in (first_seed..).take(seeds) {
        let index = index();
        searches += as_anyone(|| run(seed, &index));
        indexed += index.status().searches;
    }
    assert!(indexed > searches / 2, "only {indexed} of {searches} searches used the index");
}

#[test]
fn random_searches_after_random_changes_give_what_a_scan_gives() {
    compare(0, any_size);
}

#[test]
fn so_they_do_without_watches() {
    compare(1_000_000, || any_size().max_watches(0));
}

#[test]
fn so_they_do_with_too_few_watches_and_too_little_memory() {
    compare(2_000_000, || any_size().max_watches(4).budget(120_000));
}
