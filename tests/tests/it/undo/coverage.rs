//! What is kept, and what becomes of the rest.

use std::os::unix::fs::MetadataExt;

use serde_json::json;
use toolyard::disk::ErrorKind;
use toolyard::prelude::*;

use super::{Project, bash, call, picture};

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
