//! A patch made from any two trees turns the one into the other, or leaves the first.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use similar::{ChangeTag, TextDiff};
use toolyard_core::{Budget, Mode};
use toolyard_fs::Read;

use crate::Project;

/// Files by their paths.
type Tree = BTreeMap<String, String>;

/// Few, so that the two trees share paths, and a file of one is often a folder of the other.
const NAMES: [&str; 3] = ["a", "b c", "é"];
/// Few, so that lines repeat, and with some that look like the format's own.
const LINES: [&str; 9] = ["", "x", " x", "x ", "y", "@@", "+z", "*** End Patch", "日本"];

fn tree() -> impl Strategy<Value = Tree> {
    let path = vec(select(&NAMES[..]), 1..=3).prop_map(|names| names.join("/"));
    let text = (vec(select(&LINES[..]), 0..14), prop::bool::weighted(0.8)).prop_map(
        |(lines, final_newline)| lines.join("\n") + if final_newline { "\n" } else { "" },
    );
    vec((path, text), 0..12).prop_map(|files| {
        let mut tree = Tree::new();
        for (path, text) in files {
            if !tree.keys().any(|other| clashes(other, &path)) {
                tree.insert(path, text);
            }
        }
        tree
    })
}

/// Whether one path would be a folder of the other.
fn clashes(one: &str, other: &str) -> bool {
    one.starts_with(&format!("{other}/")) || other.starts_with(&format!("{one}/"))
}

fn line(sign: char, text: &str) -> String {
    match text.ends_with('\n') {
        true => format!("{sign}{text}"),
        false => format!("{sign}{text}\n\\ No newline at end of file\n"),
    }
}

/// Hunks with the least context that makes the first match of each the right one.
fn hunks(old: &str, new: &str) -> String {
    let diff = TextDiff::from_lines(old, new);
    let old_lines: Vec<_> = old.lines().collect();
    let with_context = |context| {
        let mut text = String::new();
        let mut cursor = 0;
        for group in diff.grouped_ops(context) {
            let changes: Vec<_> = group.iter().flat_map(|op| diff.iter_changes(op)).collect();
            let covered: Vec<_> = changes.iter().filter_map(|it| it.old_index()).collect();
            if let (Some(&first), Some(&last)) = (covered.first(), covered.last()) {
                let wanted = &old_lines[first..=last];
                if (cursor..first).any(|at| old_lines[at..].starts_with(wanted)) {
                    return None;
                }
                cursor = last + 1;
            }
            text += "@@\n";
            for change in changes {
                let sign = match change.tag() {
                    ChangeTag::Equal => ' ',
                    ChangeTag::Delete => '-',
                    ChangeTag::Insert => '+',
                };
                text += &line(sign, change.value());
            }
        }
        Some(text)
    };
    (1..).find_map(with_context).unwrap()
}

/// Where it can, it gets a new file by moving one that would be deleted.
fn sections(old: &Tree, new: &Tree) -> Vec<String> {
    let mut gone: Vec<_> = old.keys().filter(|path| !new.contains_key(*path)).collect();
    let mut sections = Vec::new();
    for (path, text) in new {
        let is_free = |from: &&String| !new.keys().any(|other| clashes(other, from));
        if let Some(before) = old.get(path) {
            if before != text {
                sections.push(format!("*** Update File: {path}\n{}", hunks(before, text)));
            }
        } else if let Some(index) = gone.iter().position(is_free).filter(|_| text.len() % 2 == 0) {
            let from = gone.remove(index);
            let hunks = hunks(&old[from], text);
            sections.push(format!("*** Update File: {from}\n*** Move to: {path}\n{hunks}"));
        } else {
            let lines: String = text.split_inclusive('\n').map(|it| line('+', it)).collect();
            sections.push(format!("*** Add File: {path}\n{lines}"));
        }
    }
    gone.iter().map(|path| format!("*** Delete File: {path}\n")).chain(sections).collect()
}

/// `room` is for checkpoints, in bytes.
fn planted(tree: &Tree, room: u64) -> Project {
    let budget = Budget::new().with_stored_bytes(room);
    let bench = Project::tools(Read::new()).session(|session| session.budget(budget));
    let project = Project(bench.mode(Mode::BypassPermissions).build().unwrap());
    for (path, text) in tree {
        project.file(path, text);
    }
    // No new file or folder has these modes, so one that was made anew shows.
    for (path, (_, content)) in project.listing() {
        let mode = if content.is_some() { 0o741 } else { 0o751 };
        fs::set_permissions(project.path(&path), Permissions::from_mode(mode)).unwrap();
    }
    project
}

async fn check(old: &Tree, new: &Tree) {
    let sections = sections(old, new);
    if sections.is_empty() {
        return;
    }
    let project = planted(old, u64::MAX);
    let first = project.listing();
    // Only the file system knows that this name is too long, once the steps before it are taken.
    let failing = [format!("*** Add File: unwritable/{}\n", "n".repeat(300))];
    for step in 0..=sections.len() {
        let body = [&sections[..step], &failing, &sections[step..]].concat().concat();
        let error = project.patch(body.strip_suffix('\n').unwrap()).await.unwrap_err();
        assert!(error.starts_with("No file was changed. /"), "{error}");
        assert_eq!(project.listing(), first, "{body}");
    }

    let body = sections.concat();
    let body = body.strip_suffix('\n').unwrap();
    project.patch(body).await.unwrap();
    let files = project.listing().into_iter().filter_map(|(path, (_, content))| {
        content.map(|bytes| (path, String::from_utf8(bytes).unwrap()))
    });
    assert_eq!(&files.collect::<Tree>(), new, "{body}");
    assert!(project.undo().refused.is_empty());
    assert_eq!(project.listing(), first, "{body}");

    // With too little room, a deletion or a replacement fails, also one that follows a move.
    let changed = old.iter().filter(|(path, text)| new.get(*path) != Some(text));
    let mut room = 0;
    for (_, text) in changed {
        let cramped = planted(old, room);
        if let Err(error) = cramped.patch(body).await {
            assert!(error.starts_with("No file was changed.") && error.contains("no checkpoint"));
            assert_eq!(cramped.listing(), first, "{body}");
        }
        room += text.len() as u64;
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_patch_turns_one_tree_into_another_or_leaves_the_first(old in tree(), new in tree()) {
        tokio::runtime::Runtime::new().unwrap().block_on(check(&old, &new));
    }
}
