//! Changes that random steps do not make.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{Pair, any_size, as_anyone};
use crate::project::{Project, assert_starts, tools};

fn git(folder: &Path, arguments: &str) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=n", "-c", "user.email=n@example.com"]).args(arguments.split(' '));
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(folder);
    let output = git.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn a_branch_switch_is_seen_with_its_ignore_file() {
    let project = Project::new(&[("old/a", "needle"), ("same", "plain")]);
    let root = project.path("");
    git(&root, "init -b first");
    git(&root, "add .");
    git(&root, "commit -m first");
    git(&root, "switch -c second");
    git(&root, "mv old new");
    project.write("same", "needle", 0);
    project.write(".gitignore", "new/", 0);
    git(&root, "add .");
    git(&root, "commit -m second");
    let pair = Pair::built(&root);

    assert_eq!(pair.grep_now_and_later("needle"), "same");
    git(&root, "switch first");
    assert_eq!(pair.grep_now_and_later("needle"), "old/a");
}

#[test]
fn a_worktree_follows_the_excludes_of_its_repository() {
    let project = Project::new(&[("main/a", "needle"), ("main/b", "needle")]);
    for step in ["init", "add .", "commit -m first", "worktree add ../other"] {
        git(&project.path("main"), step);
    }
    let pair = Pair::built(&project.path("other"));
    project.write("main/.git/info/exclude", "a", 0);
    assert_eq!(pair.grep_now_and_later("needle"), "b");
}

#[test]
fn an_ignore_file_is_followed_through_a_link() {
    let project = Project::new(&[("root/a", "needle"), ("root/b", "needle"), ("rules", "a")]);
    symlink("../rules", project.path("root/.ignore")).unwrap();
    let pair = Pair::built(&project.path("root"));
    assert_eq!(pair.grep_now_and_later("needle"), "b");
    project.write("rules", "b", 0);
    assert_eq!(pair.grep_now_and_later("needle"), "a");
}

#[test]
fn an_ignore_file_that_is_a_pipe_holds_up_nothing() {
    let project = Project::new(&[("sub/a", "plain")]);
    let pair = Pair::built(&project.path(""));
    assert!(Command::new("mkfifo").arg(project.path("sub/.ignore")).status().unwrap().success());
    project.write("sub/new/b", "needle", 0);
    assert_eq!(pair.grep_now_and_later("needle"), "sub/new/b");

    fs::remove_file(project.path("sub/.ignore")).unwrap();
    project.write("sub/.ignore", "new", 0);
    assert_starts(&pair.grep_now_and_later("needle"), "No matches in 2 files.");
}

/// A path over the system's length limit is unreadable even for root.
#[test]
fn an_unreadable_folder_is_reported() {
    let project = Project::of(&["a"]);
    let pair = Pair::built(&project.path(""));
    let script = r#"for _ in {1..22}; do mkdir "$0" && cd "$0" || exit; done; echo x > a.txt"#;
    let mut nest = Command::new("bash");
    nest.args(["-c", script, &"d".repeat(200)]).current_dir(project.path(""));
    assert!(nest.status().unwrap().success());
    assert_starts(&pair.grep_now_and_later("x"), "a\n\nThe search is incomplete: 1 path");
}

#[test]
fn an_ignore_file_counts_again_when_its_folder_is_opened_again() {
    as_anyone(|| {
        let project = Project::new(&[("sub/.ignore", "a"), ("sub/a", "x"), ("sub/b", "x")]);
        let set_mode = |mode| {
            fs::set_permissions(project.path("sub"), Permissions::from_mode(mode)).unwrap();
        };
        // A file that was written a moment before it was listed counts as changed in any case.
        std::thread::sleep(std::time::Duration::from_millis(50));
        let pair = Pair::built(&project.path(""));
        set_mode(0o000);
        project.write(".ignore", "other", 0);
        assert_starts(&pair.grep_now_and_later("x"), "Nothing turned up");
        set_mode(0o700);
        assert_eq!(pair.grep_now_and_later("x"), "sub/b");
    });
}

#[test]
fn folders_that_a_runaway_script_has_nested_are_searched() {
    let project = Project::of(&["a"]);
    let pair = Pair::built(&project.path(""));
    let deep = format!("{}file", "d/".repeat(450));
    project.write(&deep, "needle", 0);
    assert_eq!(pair.grep_now_and_later("needle"), deep);
}

#[test]
fn a_tree_that_is_replaced_is_indexed_anew() {
    let project = Project::new(&[("root/old", "needle"), ("next/new", "needle")]);
    let pair = Pair::built(&project.path("root"));
    fs::rename(project.path("root"), project.path("gone")).unwrap();
    fs::rename(project.path("next"), project.path("root")).unwrap();
    assert_eq!(pair.grep_now_and_later("needle"), "new");
}

#[test]
fn notes_are_about_the_files_up_to_the_end_of_the_page() {
    let project = Project::of(&["a", "b.key", "c", "d", "y.key"]);
    project.write("z", format!("x\n{}\0", "filler\n".repeat(20_000)), 0);
    let pair = Pair::new(&project.path(""), &any_size(), || tools().ask("Read(*.key)"));
    pair.build();
    let page = |offset| {
        let input =
            json!({"pattern": "x", "output_mode": "count", "head_limit": 1, "offset": offset});
        pair.call("Grep", input)
    };
    assert!(page(0).ends_with(
        "search.\nLeft out, because a rule asks first: b.key. To ask, give one as `path`."
    ));
    assert!(page(3).contains("z: it turns binary"));
    assert!(page(3).contains("b.key, y.key"));
}

/// This is the limit that the manual states. It also proves that the other files go unread.
#[test]
#[cfg(target_os = "linux")]
fn a_write_through_a_new_hard_link_outside_the_tree_is_not_seen() {
    let project = Project::new(&[("root/a", "plain")]);
    let pair = Pair::built(&project.path("root"));
    assert_starts(&pair.grep_now_and_later("needle"), "No matches");
    fs::hard_link(project.path("root/a"), project.path("outside")).unwrap();
    fs::write(project.path("outside"), "needle").unwrap();

    let input = json!({"pattern": "needle"});
    assert_starts(&super::call(&pair.indexed, "Grep", &input).text(), "No matches in 1 file");
    project.write("root/a", "needle", 0);
    assert_eq!(pair.grep("needle"), "a");
}

#[test]
fn a_write_while_the_builder_reads_the_file_is_seen() {
    let project = Project::of(&["large"]);
    let pair = Pair::built(&project.path(""));
    for pause in [0, 2, 10] {
        project.write("large", "filler\n".repeat(140_000), 0);
        // This sets the builder going, and the next search takes in the write before it is done.
        super::call(&pair.indexed, "Grep", &json!({"pattern": "filler"}));
        std::thread::sleep(std::time::Duration::from_millis(pause));
        let file = fs::File::options().write(true).open(project.path("large")).unwrap();
        file.write_all_at(b"needle", 0).unwrap();
        drop(file);
        assert_eq!(pair.grep_now_and_later("needle"), "large");
    }
}
