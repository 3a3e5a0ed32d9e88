//! The journal against real trees.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use toolyard_journal::{Detail, Journal, MAX_ENTRIES, Watches};

fn scratch() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap().join("root");
    fs::create_dir(&root).unwrap();
    (folder, root)
}

fn by_name(folder: &Path) -> Detail {
    match folder.file_name().unwrap().to_str().unwrap() {
        "large" => Detail::Outline,
        "hidden" => Detail::Nothing,
        _ => Detail::Files,
    }
}

fn both_ways(root: &Path) -> [Journal; 2] {
    let none = Watches::new(0);
    [Journal::open(root, &mut by_name), Journal::open_within(root, &mut by_name, none, MAX_ENTRIES)]
}

fn changed(journal: &mut Journal) -> BTreeSet<PathBuf> {
    journal.changes(&mut by_name).into_iter().map(|change| change.path).collect()
}

/// Each path with its mode, and its content or target.
fn picture(path: &Path, into: &mut BTreeMap<PathBuf, (u32, Vec<u8>)>) {
    let Ok(found) = path.symlink_metadata() else { return };
    let mut content = Vec::new();
    if found.is_dir() {
        path.read_dir().unwrap().for_each(|entry| picture(&entry.unwrap().path(), into));
    } else if found.is_symlink() {
        content = path.read_link().unwrap().into_os_string().into_encoded_bytes();
    } else {
        content = fs::read(path).unwrap();
    }
    into.insert(path.to_owned(), (found.mode(), content));
}

fn random_step(root: &Path, random: &mut fastrand::Rng) {
    let mut path = || {
        let names = (0..random.usize(1..4)).map(|_| random.choice(["a", "b", "c"]).unwrap());
        root.join(PathBuf::from_iter(names))
    };
    let (one, other) = (path(), path());
    // Most steps make no sense for the tree as it is, and fail.
    let _ = match random.u8(0..9) {
        0 | 1 => fs::write(one, [random.u8(..)]),
        2 => fs::create_dir_all(one),
        3 => fs::remove_dir_all(&one).or_else(|_| fs::remove_file(one)),
        4 | 5 => fs::rename(one, other),
        6 => symlink("/nonexistent/target", one),
        7 => fs::set_permissions(one, fs::Permissions::from_mode(0o700 + random.u32(0..8))),
        _ => fs::remove_dir_all(&one).and_then(|()| fs::create_dir(one)),
    };
}

#[test]
fn every_difference_after_random_steps_is_reported() {
    let mut differences = 0;
    for seed in 0..40 {
        let (_folder, root) = scratch();
        let mut random = fastrand::Rng::with_seed(seed);
        let mut journals = both_ways(&root);
        let mut before = BTreeMap::new();
        picture(&root, &mut before);
        for _ in 0..40 {
            (0..random.u8(1..12)).for_each(|_| random_step(&root, &mut random));
            let mut after = BTreeMap::new();
            picture(&root, &mut after);
            let paths = before.keys().chain(after.keys());
            let differing: BTreeSet<_> =
                paths.filter(|path| before.get(*path) != after.get(*path)).cloned().collect();
            differences += differing.len();
            for journal in &mut journals {
                let changes = journal.changes(&mut by_name);
                for change in &changes {
                    let existed = (change.before.is_some(), change.after.is_some());
                    let path = &change.path;
                    assert_eq!(existed, (before.contains_key(path), after.contains_key(path)));
                }
                let reported = changes.into_iter().map(|change| change.path).collect();
                assert!(differing.is_subset(&reported), "seed {seed}: {differing:?} {reported:?}");
                assert_eq!(journal.entries().count() + 1, after.len(), "seed {seed}");
            }
            before = after;
        }
    }
    assert!(differences > 2_000, "{differences}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_change_after_the_queue_has_overflowed_is_reported_and_new_folders_are_watched() {
    let (_folder, root) = scratch();
    let mut journal = Journal::open(&root, &mut by_name);
    let limit = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    for number in 0..limit.trim().parse::<u32>().unwrap() {
        fs::write(root.join((number % 2).to_string()), "").unwrap();
    }
    fs::create_dir(root.join("late")).unwrap();
    assert!(changed(&mut journal).contains(&root.join("late")));

    fs::write(root.join("late/file"), "").unwrap();
    assert_eq!(changed(&mut journal), BTreeSet::from([root.join("late/file")]));
    assert_eq!(changed(&mut journal), BTreeSet::new());
}

#[test]
fn a_write_through_another_name_is_reported() {
    let (folder, root) = scratch();
    for name in ["shared", "first"] {
        fs::write(root.join(name), "old").unwrap();
    }
    fs::hard_link(root.join("shared"), folder.path().join("outside")).unwrap();
    let mut journals = both_ways(&root);

    fs::write(folder.path().join("outside"), "new").unwrap();
    fs::hard_link(root.join("first"), root.join("second")).unwrap();
    fs::write(root.join("second"), "new").unwrap();

    for journal in &mut journals {
        assert_eq!(changed(journal), ["first", "second", "shared"].map(|it| root.join(it)).into());
    }
}

#[test]
fn an_outline_is_one_change_and_a_folder_that_is_not_entered_is_none() {
    let (_folder, root) = scratch();
    for name in ["large/deep/er", "hidden"] {
        fs::create_dir_all(root.join(name)).unwrap();
    }
    let mut journals = both_ways(&root);
    // Without events, only a folder's time shows the change.
    std::thread::sleep(std::time::Duration::from_millis(20));
    fs::write(root.join("large/deep/er/file"), "").unwrap();
    fs::write(root.join("hidden/file"), "").unwrap();

    for journal in &mut journals {
        let changes = journal.changes(&mut by_name);
        let found: Vec<_> = changes.iter().map(|it| (it.path.clone(), it.is_inside)).collect();
        assert_eq!(found, [(root.join("large"), true)]);
        assert_eq!(changed(journal), BTreeSet::new());
    }
}

#[test]
fn a_root_that_is_removed_and_made_again_is_still_followed() {
    let (_folder, root) = scratch();
    fs::write(root.join("old"), "").unwrap();
    let mut journals = both_ways(&root);
    fs::remove_dir_all(&root).unwrap();
    fs::create_dir(&root).unwrap();
    for journal in &mut journals {
        assert!(changed(journal).contains(&root.join("old")));
    }
    fs::write(root.join("new"), "").unwrap();
    for journal in &mut journals {
        assert!(changed(journal).contains(&root.join("new")));
    }
}

#[test]
fn folders_that_are_nested_very_deeply_are_left_out() {
    let (_folder, root) = scratch();
    let level = |depth| root.join(PathBuf::from_iter(vec!["d"; depth]));
    fs::create_dir_all(level(300)).unwrap();
    for journal in both_ways(&root) {
        assert_eq!(Vec::from_iter(journal.beyond_limit()), [level(201)]);
    }
}

#[test]
fn a_write_through_a_name_in_a_folder_that_was_entered_later_is_reported() {
    let (_folder, root) = scratch();
    let [first, second] = ["first", "hidden/second"].map(|name| root.join(name));
    fs::create_dir(root.join("hidden")).unwrap();
    fs::write(&first, "old").unwrap();
    let mut journal = Journal::open(&root, &mut by_name);
    fs::hard_link(&first, &second).unwrap();
    journal.rescope(&mut |_| Detail::Files);

    fs::write(&second, "new").unwrap();

    assert_eq!(changed(&mut journal), [first, second].into());
}
