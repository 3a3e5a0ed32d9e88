//! What is kept, and what becomes of the rest.

use std::os::unix::fs::MetadataExt;

use serde_json::json;
use toolyard::disk::ErrorKind;
use toolyard::prelude::*;

use super::{Project, bash, call, edit, picture, read};

const IGNORED: &str =
    "printf '.env\ntarget/\n.vscode/\n*.bin\n' >.gitignore; echo KEY=hunter2 >.env
    mkdir -p target/debug .vscode; touch target/debug/{1..300}; echo {} >.vscode/tasks.json
    truncate -s 5M data.bin; truncate -s 70M huge; echo text >notes";

#[tokio::test]
async fn every_kind_of_change_is_taken_back() {
    let project = Project::with(
        "mkdir -p empty tree/deep; echo a >a; echo b >tree/deep/b; ln -s a link; echo c >c; ln c twin
        echo r >read-only; chmod 444 read-only; echo x >$'odd \\xff\\nname'",
    );
    let session = project.session();
    for command in [
        "rmdir empty",
        "mkdir -p new/empty",
        "mv tree moved",
        "chmod -R go-rwx .",
        "chmod -R a-w tree",
        "ln -sfn tree link",
        "rm link; mkdir link; touch link/x",
        "rm -r tree; ln -s empty tree",
        "rm -f read-only odd*",
        "echo more >>twin",
        "ln -f a c",
        "ln -f a c; : >c",
        "mkfifo pipe",
        "truncate -s 70M made",
    ] {
        project.check_undo_of(&session, command).await;
    }
}

#[tokio::test]
async fn small_ignored_files_come_back_and_the_rest_is_named() {
    let project = Project::with(IGNORED);
    let session = project.session();
    project.check_undo_of(&session, "rm -r .env .vscode").await;

    let result =
        bash(&session, "echo x >target/debug/7; echo x >>data.bin; echo x >>huge; echo x >notes")
            .await;
    let undone = session.undo_to(result.mark).await;

    assert_eq!(project.changed(&result), ["data.bin", "huge", "notes", "target"]);
    assert_eq!(project.refused(&undone), ["data.bin", "huge", "target"]);
    assert!(undone.refused.iter().all(|error| error.kind() == ErrorKind::NotKept), "{undone:?}");
    assert_eq!(project.text("notes"), "text\n");
}

#[tokio::test]
async fn what_has_no_copy_is_moved_back() {
    let project = Project::with(IGNORED);
    let session = project.session();
    for command in [
        "mv huge other",
        "mv data.bin data.txt",
        "mv target built",
        "mv huge notes",
        "mv huge huge.old; echo new >huge",
        "mkdir all; mv huge target data.bin notes all",
        "mv huge tmp; mkdir huge; mv tmp huge/file",
    ] {
        let before = project.picture();
        let undone = session.undo_to(bash(&session, command).await.mark).await;
        // The last one cannot be undone, but must lose nothing.
        if command.ends_with("huge/file") {
            assert!(project.has("huge/file") && !undone.refused.is_empty(), "{undone:?}");
        } else {
            assert!(undone.refused.is_empty(), "{command}: {undone:?}");
            assert_eq!(project.picture(), before, "{command}");
        }
    }
}

#[tokio::test]
async fn an_undo_does_not_remove_what_may_be_the_only_copy() {
    let project = Project::with(&format!("{IGNORED}; echo mine >../download; sleep 0.05"));
    let session = project.session();
    let first = bash(&session, "gzip -1 data.bin").await;
    bash(&session, "mv ../download here").await;

    let undone = session.undo_to(first.mark).await;

    assert_eq!(project.refused(&undone), ["data.bin", "data.bin.gz", "here"]);
    assert!(project.has("data.bin.gz") && project.has("here"));
    session.force_undo_to(first.mark).await;
    assert!(!project.has("data.bin.gz") && !project.has("here"));
}

#[tokio::test]
async fn an_ignored_folder_that_grows_large_is_given_up() {
    let project = Project::with("echo out >.gitignore; mkdir out; echo old >out/first");
    let session = project.session();
    let result = bash(&session, "echo new >out/first; touch out/{1..300}").await;
    assert_eq!(project.changed(&result), ["out", "out/first"]);
    let undone = session.undo_to(result.mark).await;
    assert_eq!(
        (project.refused(&undone), project.text("out/first")),
        (vec!["out".into()], "old\n".into())
    );
}

#[tokio::test]
async fn the_budget_goes_to_the_smallest_files_and_holds_however_often_they_change() {
    let project = Project::with("seq 3000 >small; seq 90000 >large");
    let session =
        project.builder(Runtime::builder()).extension(toolyard::undo::commands_within(40_000));
    let session = session.build().unwrap();
    for _ in 0..10 {
        project.check_undo_of(&session, "seq $RANDOM 1 40000 | head -3000 >small").await;
    }
    let undone = session.undo_to(bash(&session, "rm large").await.mark).await;
    assert_eq!(project.refused(&undone), ["large"]);
}

#[tokio::test]
async fn kept_content_is_private_and_no_search_finds_it() {
    let project = Project::with(IGNORED);
    let state = project.work.join("state");
    let session =
        project.builder(Runtime::builder().undo_commands()).state_dir(&state).build().unwrap();
    let result = bash(&session, "rm .env").await;
    assert_eq!(project.changed(&result), [".env"]);

    let stored = picture(&state.join("checkpoints"));
    assert!(stored.len() > 1 && stored.values().all(|(mode, _)| mode & 0o077 == 0), "{stored:?}");
    assert_eq!(state.metadata().unwrap().mode() & 0o077, 0);
    assert!(!bash(&session, "cat state/checkpoints/*").await.text().contains("hunter2"));
    assert!(session.undo_to(result.mark).await.refused.is_empty());
    assert_eq!(project.text(".env"), "KEY=hunter2\n");
}

#[tokio::test]
async fn a_call_that_only_reads_costs_nothing() {
    let project = Project::with("echo text >a");
    let session = project.session();
    bash(&session, "cat a | wc -l").await;
    call(&session, "Grep", json!({"pattern": "text"})).await;
    assert!(!project.outside.join("state/checkpoints").exists());
    bash(&session, "touch b").await;
    assert!(project.outside.join("state/checkpoints").exists());
}

#[tokio::test]
async fn a_directory_that_is_added_later_is_covered() {
    let project = Project::with("mkdir ../second; echo text >../second/a; echo text >b");
    let session = project.session();
    let first = bash(&session, "rm b").await;
    session.add_dir("../second").unwrap();
    bash(&session, "mv ../second/a a").await;
    assert!(session.undo_to(first.mark).await.refused.is_empty());
    assert_eq!(project.person("cat b ../second/a; ls"), "text\ntext\nb\n");
}

#[tokio::test]
async fn a_backup_of_what_cannot_be_restored_stays() {
    for commands in [
        &["cp data.bin backup; echo >data.bin; touch small"][..],
        &["cp data.bin backup; touch small", "rm data.bin"],
        &["tar cf backup target; touch small", "rm -r target"],
    ] {
        let project = Project::with(IGNORED);
        let session = project.session();
        for command in commands {
            bash(&session, command).await;
        }
        let undone = session.undo_to(0).await;
        assert!(project.refused(&undone).contains(&"backup".into()), "{undone:?}");
        assert!(project.has("backup") && !project.has("small"), "{commands:?}");
    }
}

#[tokio::test]
async fn a_change_in_a_large_ignored_folder_is_named_even_if_it_was_also_moved() {
    for commands in [
        &["rm target/debug/1; mv target built"][..],
        &["mv target built", "rm built/debug/1", "mv built other"],
    ] {
        let project = Project::with(IGNORED);
        let session = project.session();
        for command in commands {
            bash(&session, command).await;
        }
        assert_eq!(project.refused(&session.undo_to(0).await), ["target"], "{commands:?}");
        assert!(project.has("target/debug/2"));
    }
}

#[tokio::test]
async fn a_move_is_taken_back_as_a_move() {
    let project = Project::with("mkdir d; echo same | tee d/a d/b; touch -d 2020-01-01 d/b");
    let files = "stat -c '%i %y' d/*";
    let before = project.person(files);
    project.check_undo_of(&project.session(), "mv d e").await;
    assert_eq!(project.person(files), before);
}

#[tokio::test]
async fn files_that_grow_keep_their_copies_in_a_project_beyond_the_budget() {
    let project = Project::with("for i in {100..199}; do printf %1000s $i >$i; done; echo text >a");
    let session =
        project.builder(Runtime::builder()).extension(toolyard::undo::commands_within(40_005));
    let session = session.build().unwrap();
    bash(&session, "seq 500 >>a").await;
    project.check_undo_of(&session, "rm a").await;
}

/// Runs the test again as the last arguments of a script, which gets a scratch folder as `$0`.
/// Returns whether this is that second run.
fn is_rerun(test: &str, launcher: &[&str], script: &str) -> bool {
    const RERUN: &str = "TOOLYARD_TEST_RERUN";
    if std::env::var_os(RERUN).is_some() {
        return true;
    }
    let scratch = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new(launcher[0]);
    command.args(&launcher[1..]).args(["sh", "-ec", script]).arg(scratch.path());
    command.arg(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", &format!("undo::coverage::{test}")]);
    let output = command.env(RERUN, "1").env("TMPDIR", scratch.path()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    false
}

#[tokio::test]
#[ignore = "needs root"]
async fn closed_folders_neither_stop_an_undo_nor_cost_a_file() {
    let as_anyone = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"];
    if !is_rerun("closed_folders_neither_stop_an_undo_nor_cost_a_file", &as_anyone, r#"exec "$@""#)
    {
        return;
    }
    let project = Project::with("mkdir -p d/e shut; echo a >d/e/a; echo b >shut/b; chmod 555 shut");
    let before = project.picture();
    let session = project.session();
    bash(&session, "echo changed >d/e/a; cp -a shut made").await;
    bash(&session, "chmod 644 d made").await;
    let undone = session.undo_to(0).await;
    assert_eq!(project.refused(&undone), Vec::<String>::new());
    assert_eq!(project.picture(), before);

    let result =
        bash(&session, "cp -a shut made; chmod u+w shut; mv shut/b b; chmod u-w shut").await;
    project.person("chmod u+w made; touch made/own; chmod u-w made");
    assert_eq!(project.refused(&session.undo_to(result.mark).await), ["b", "made", "shut/b"]);
    assert_eq!(project.person("cat b; stat -c %a made"), "b\n555\n");

    let unseen = bash(&session, "chmod 700 d/e; chmod 0 d").await;
    assert_eq!(project.refused(&session.undo_to(unseen.mark).await), ["d"]);
}

#[tokio::test]
#[ignore = "needs root"]
async fn the_copies_leave_a_small_disk_room_for_the_command() {
    let mount = r#"mount -t tmpfs -o size=8m tmpfs "$0"; exec "$@""#;
    let test = "the_copies_leave_a_small_disk_room_for_the_command";
    if !is_rerun(test, &["unshare", "--mount"], mount) {
        return;
    }
    let project =
        Project::with("for i in {1..40}; do head -c 100K /dev/urandom >$i; done; seq 9 >a");
    project.check_undo_of(&project.session(), "rm a; head -c 2M /dev/zero >new").await;
}

#[tokio::test]
async fn an_edit_through_a_hard_link_is_not_taken_for_someone_elses() {
    let project = Project::with("echo old >a");
    let before = project.picture();
    let session = project.session();
    bash(&session, "ln a b").await;
    read(&session, "a").await;
    assert_eq!(project.changed(&edit(&session, "a", "old", "new").await), ["a", "b"]);
    assert!(session.undo_to(0).await.refused.is_empty());
    assert_eq!(project.picture(), before);
}
