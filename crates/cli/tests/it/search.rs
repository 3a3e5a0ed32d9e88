//! The binary and its worker index a large tree by themselves.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::support::{Place, eventually, turn};

/// Whether a process, or one that it has started, watches the folder with this inode.
fn watches(process: &str, inode: u64) -> bool {
    let files_in = |folder: &str| {
        let entries = std::fs::read_dir(format!("/proc/{process}/{folder}"));
        entries.into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let read = |file| std::fs::read_to_string(file).unwrap_or_default();
    let children: String = files_in("task").map(|task| read(task.join("children"))).collect();
    files_in("fdinfo").any(|file| read(file).contains(&format!(" ino:{inode:x} ")))
        || children.split_whitespace().any(|child| watches(child, inode))
}

fn indexes_and_follows_the_global_excludes(options: &[&str]) {
    let place = Place::new();
    (0..3_000).for_each(|number| place.write(&format!("many/{number}"), ""));
    place.write(".git/HEAD", "");
    place.write("a.log", "needle");
    let mut child = place.command(&["exec"]).args(options).spawn().unwrap();
    let process = child.id().to_string();
    let mut input = child.stdin.take().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut grep = || {
        writeln!(input, "{}", turn("Grep", json!({"pattern": "needle"}))).unwrap();
        let answer: Value = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
        answer["content"][0]["content"][0]["text"].as_str().unwrap().to_owned()
    };
    let inode = place.path("many").metadata().unwrap().ino();

    assert_eq!(grep(), "a.log");
    assert!(!watches(&process, inode));
    eventually(|| grep() == "a.log" && watches(&process, inode));
    for round in 0..10 {
        place.write("b.txt", "needle");
        place.write("../home/.config/git/ignore", ["*.log", "*.txt"][round % 2]);
        assert_eq!(grep(), ["b.txt", "a.log"][round % 2]);
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_binary_indexes_a_large_tree() {
    indexes_and_follows_the_global_excludes(&[]);
}

#[test]
fn so_does_its_worker() {
    let workspace = format!("--workspace={} worker", env!("CARGO_BIN_EXE_toolyard"));
    indexes_and_follows_the_global_excludes(&[&workspace]);
}
