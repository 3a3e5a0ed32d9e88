//! A state folder on a small disk. Each test runs itself again, with a mount that only it sees.
#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use toolyard_disk::ErrorKind;

use crate::failures::{TARGET, target};
use crate::{Folder, change, checkpoints, session_in, text};

const KIB: usize = 1024;

/// Returns a disk of 1 MiB in the second run, and `None` in the first, once the second has passed.
fn small_disk(test: &str) -> Option<PathBuf> {
    if target().is_some() {
        return target();
    }
    let folder = Folder::new();
    let mount = format!(r#"mount -t tmpfs -o size=1m tmpfs "${TARGET}" && exec "$@""#);
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", &mount, "-"]).arg(env::current_exe().unwrap());
    command.args(["--ignored", "--exact", &format!("full_disk::{test}")]);
    let output = command.env(TARGET, &folder.path).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    None
}

fn version(number: usize, size: usize) -> String {
    format!("{number:04}").repeat(size / 4)
}

fn fill(disk: &Path) {
    fs::write(disk.join("filler"), vec![0; 1024 * KIB]).unwrap_err();
}

#[test]
#[ignore = "needs root"]
fn edits_go_on_when_the_files_and_their_checkpoints_share_the_disk() {
    let test = "edits_go_on_when_the_files_and_their_checkpoints_share_the_disk";
    let Some(disk) = small_disk(test) else { return };
    let (session, path) = (session_in(&disk.join("state")), disk.join("a"));
    for number in 0..200 {
        change(&session, "call", &path, &version(number, 100 * KIB)).unwrap();
    }
    fs::write(disk.join("state/job-output"), vec![0; 300 * KIB]).unwrap();

    let undone = checkpoints(&session).undo_to(1);
    assert_eq!(undone.refused[0].kind(), ErrorKind::Expired);
    assert!(text(&path) == version(195, 100 * KIB), "{}", &text(&path)[..4]);
}

#[test]
#[ignore = "needs root"]
fn old_content_gives_way_on_a_full_disk_but_not_to_a_file_that_can_never_fit() {
    let test = "old_content_gives_way_on_a_full_disk_but_not_to_a_file_that_can_never_fit";
    let Some(disk) = small_disk(test) else { return };
    let (folder, session) = (Folder::new(), session_in(&disk));
    let huge = folder.file("huge", &version(0, 2048 * KIB));
    let small = folder.file("small", &version(0, 100 * KIB));
    for number in 1..=3 {
        change(&session, "call", &small, &version(number, 100 * KIB)).unwrap();
    }

    let error = change(&session, "call", &huge, "new").unwrap_err().to_string();
    assert!(error.contains("no checkpoint") && error.contains("No space"), "{error}");
    assert_eq!(fs::read_dir(disk.join("checkpoints")).unwrap().count(), 3);
    assert_eq!(text(&huge).len(), 2048 * KIB);

    fill(&disk);
    change(&session, "last", &small, "new").unwrap();
    let checkpoints = checkpoints(&session);
    assert_eq!(checkpoints.undo_to(checkpoints.mark_before("last").unwrap()).refused.len(), 0);
    assert!(text(&small) == version(3, 100 * KIB));
}

#[test]
#[ignore = "needs root"]
fn old_content_gives_way_to_the_edited_file_when_something_else_has_filled_their_disk() {
    let test = "old_content_gives_way_to_the_edited_file_when_something_else_has_filled_their_disk";
    let Some(disk) = small_disk(test) else { return };
    let (session, path) = (session_in(&disk.join("state")), disk.join("a"));
    for number in 0..20 {
        change(&session, "call", &path, &version(number, 50 * KIB)).unwrap();
    }
    fill(&disk);
    change(&session, "last", &path, &version(20, 50 * KIB)).unwrap();

    let checkpoints = checkpoints(&session);
    assert_eq!(checkpoints.undo_to(checkpoints.mark_before("last").unwrap()).refused.len(), 0);
    assert!(text(&path) == version(19, 50 * KIB));
}

#[test]
#[ignore = "needs root"]
fn what_earlier_sessions_left_gives_way_but_not_while_another_call_runs() {
    let test = "what_earlier_sessions_left_gives_way_but_not_while_another_call_runs";
    let Some(disk) = small_disk(test) else { return };
    let folder = Folder::new();
    let sessions = Vec::from_iter((0..30).map(|_| session_in(&disk)));
    let path = |number: usize| folder.path.join(number.to_string());
    for (number, session) in sessions.iter().enumerate() {
        fs::write(path(number), version(number, 100 * KIB)).unwrap();
        change(session, "call", &path(number), "new").unwrap();
    }

    let record = fs::File::create(disk.join("unfinished/running.txt")).unwrap();
    record.lock().unwrap();
    let large = folder.file("large", &version(0, 300 * KIB));
    change(&session_in(&disk), "call", &large, "new").unwrap_err();

    assert_eq!(checkpoints(&sessions[0]).undo_to(0).refused[0].kind(), ErrorKind::Expired);
    assert_eq!(checkpoints(&sessions[25]).undo_to(0).restored, [path(25)]);
}
