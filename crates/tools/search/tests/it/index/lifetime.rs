//! Which trees get an index, how much it takes, and when it goes.

use std::time::Duration;

use serde_json::json;
use toolyard_search::Index;

use super::{Pair, any_size, wait_until};
use crate::project::{Project, tools};

/// Ten folders of ten files, each with much variety.
fn project() -> Project {
    let project = Project::of(&[]);
    let random = &mut fastrand::Rng::with_seed(0);
    for number in 0..100 {
        let text: String = (0..2000).map(|_| random.alphanumeric()).collect();
        project.write(&format!("{}/{number}", number / 10), format!("{text} file{number}."), 0);
    }
    project
}

#[test]
fn a_large_tree_is_indexed_after_its_second_search_and_a_small_one_never() {
    let project = project();
    let small = Pair::new(&project.path(""), &Index::new().min_files(111), tools);
    small.build();
    small.build();
    assert_eq!(small.index.status().trees, 0);

    let large = Pair::new(&project.path(""), &Index::new().min_files(110), tools);
    large.grep("file7");
    assert_eq!(large.index.status().trees, 0);
    large.grep("file7");
    assert_eq!(large.index.status().trees, 1);
}

#[test]
fn sessions_in_one_tree_share_its_index() {
    let project = project();
    let index = any_size();
    let [inner, outer] = ["3", ""].map(|cwd| Pair::new(&project.path(cwd), &index, tools));
    inner.build();
    outer.build();
    let before = index.status().searches;

    assert_eq!(inner.grep("file31"), "31");
    assert_eq!(outer.grep("file31"), "3/31");
    assert_eq!((index.status().trees, index.status().searches), (1, before + 2));
}

#[test]
fn an_ignored_worktree_gets_an_index_of_its_own() {
    let project = project();
    project.write(".ignore", "/3", 0);
    let index = any_size();
    let [outer, inner] = ["", "3"].map(|cwd| Pair::new(&project.path(cwd), &index, tools));
    outer.build();
    inner.build();
    let before = index.status().searches;

    assert_eq!(inner.grep("file31"), "31");
    assert_eq!(outer.grep("file41"), "4/41");
    assert_eq!((index.status().trees, index.status().searches), (2, before + 2));
}

#[test]
fn searches_above_the_working_directory_leave_it_its_index() {
    let project = project();
    let pair = Pair::new(&project.path("3"), &any_size(), || tools().allow("Read(//**)"));
    pair.build();
    for trees in [1, 2] {
        let found = pair.call("Grep", json!({"pattern": "file41", "path": project.path("")}));
        assert_eq!(found, project.path("4/41").to_str().unwrap());
        assert_eq!(pair.index.status().trees, trees);
    }
}

#[test]
fn without_watches_a_search_that_is_quicker_than_catching_up_is_a_scan() {
    let project = project();
    (0..1_000).for_each(|number| project.write(&format!("many/{number}"), "", 0));
    let pair = Pair::new(&project.path(""), &Index::new().min_files(500).max_watches(0), tools);
    pair.build();
    let uses_index = |tool, input| {
        let before = pair.index.status().searches;
        pair.call(tool, input);
        pair.index.status().searches > before
    };

    assert!(uses_index("Grep", json!({"pattern": "file31"})));
    assert!(!uses_index("Grep", json!({"pattern": "file31", "path": "3"})));
    assert!(!uses_index("Glob", json!({"pattern": "**/31"})));
}

#[test]
fn files_are_read_only_for_a_grep_that_may_read_them() {
    let project = project();
    let index = any_size();
    let denied = Pair::new(&project.path(""), &index, || tools().deny("Read(./[0-9]/*)"));
    let allowed = Pair::new(&project.path(""), &index, tools);
    for _ in 0..3 {
        allowed.call("Glob", json!({"pattern": "**/*"}));
        allowed.settle();
    }
    let names_only = index.status().bytes;
    denied.build();
    assert_eq!(index.status().bytes, names_only);
    allowed.build();
    assert!(index.status().bytes > names_only + 100_000);
}

#[test]
fn a_large_file_is_read_once_it_is_no_longer_being_written() {
    let project = Project::of(&[]);
    let log = "a line of a log\n".repeat(70_000);
    std::fs::write(project.path("log"), &log).unwrap();
    let pair = Pair::built(&project.path(""));
    let while_busy = pair.index.status().bytes;

    project.write("log", &log, 0);
    assert_eq!(pair.grep_now_and_later("line"), "log");
    assert!(pair.index.status().bytes > while_busy);
}

#[test]
fn it_stays_within_its_budget() {
    let project = project();
    for (budget, trees) in [(0, 0), (20_000, 1), (150_000, 1)] {
        let pair = Pair::new(&project.path(""), &any_size().budget(budget), tools);
        pair.build();
        assert_eq!(pair.index.status().trees, trees, "{budget}");
        assert_eq!(pair.grep("file99"), "9/99");
        pair.settle();
        assert!(pair.index.status().bytes <= budget, "{:?}", pair.index.status());
    }
}

#[test]
fn memory_is_given_back_when_files_go() {
    let project = project();
    let pair = Pair::built(&project.path(""));
    (0..10).for_each(|folder| std::fs::remove_dir_all(project.path(folder.to_string())).unwrap());
    pair.grep("file");
    assert!(pair.index.status().bytes < 1_000, "{:?}", pair.index.status());
}

#[test]
fn a_tree_that_is_no_longer_searched_is_dropped() {
    let project = project();
    let index = any_size().idle_time(Duration::from_secs(1));
    let pair = Pair::new(&project.path(""), &index, tools);
    wait_until(|| {
        pair.build();
        index.status().bytes > 0
    });
    wait_until(|| (index.status().trees, index.status().bytes) == (0, 0));
}

#[test]
#[cfg(target_os = "linux")]
fn its_trees_share_one_limit_on_watches_and_give_them_back() {
    use std::os::unix::fs::MetadataExt;

    let project = project();
    let inode = |folder: u8| project.path(folder.to_string()).metadata().unwrap().ino();
    let marks: Vec<_> = (0..10).map(|folder| format!(" ino:{:x} ", inode(folder))).collect();
    let watched = || {
        let descriptors = std::fs::read_dir("/proc/self/fdinfo").unwrap().flatten();
        let text: String = descriptors.flat_map(|it| std::fs::read_to_string(it.path())).collect();
        marks.iter().filter(|mark| text.contains(*mark)).count()
    };
    let index = any_size().max_watches(3);
    let pairs = ["0", "1", "2", "3"].map(|cwd| Pair::new(&project.path(cwd), &index, tools));
    pairs.iter().for_each(Pair::build);
    assert_eq!((index.status().trees, watched()), (4, 3));

    drop((index, pairs));
    wait_until(|| watched() == 0);
}
