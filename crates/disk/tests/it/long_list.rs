//! More changes than stay in memory.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use toolyard_core::{Extension, SessionState};

use crate::{Folder, change, checkpoints, restored, text};

/// Call `n` writes `n`.
fn count_up(session: &SessionState, path: &Path, numbers: std::ops::Range<u64>) {
    for number in numbers {
        change(session, &format!("call-{number}"), path, &number.to_string()).unwrap();
    }
}

fn pages(session: &SessionState) -> Vec<PathBuf> {
    let files = session.state_dir.path().join("checkpoints").read_dir().unwrap();
    let paths = files.map(|file| file.unwrap().path());
    paths.filter(|path| path.to_string_lossy().contains("changes-to-")).collect()
}

#[test]
fn every_change_can_be_listed_found_and_undone_but_few_are_in_a_snapshot() {
    let (folder, session) = (Folder::new(), SessionState::default());
    let path = folder.file("a", "start");
    count_up(&session, &path, 0..420);
    let saved = checkpoints(&session).save();
    assert_eq!(saved["state"]["changes"].as_array().unwrap().len(), 120);

    let later = restored(&session);
    let marks: Vec<_> = checkpoints(&later).list().iter().map(|change| change.mark).collect();
    assert_eq!(marks, Vec::from_iter(0..420));
    let mark = checkpoints(&later).mark_before("call-130").unwrap();
    assert_eq!(checkpoints(&later).undo_to(mark).restored, std::slice::from_ref(&path));
    assert_eq!((text(&path), checkpoints(&later).list().len()), ("129".into(), 130));

    count_up(&later, &path, 500..700);
    let undone = checkpoints(&restored(&later)).undo_to(0);
    assert_eq!((text(&path), undone.refused.len()), ("start".into(), 0));
}

#[test]
fn a_refused_change_stays_listed_when_the_list_grows_again() {
    let (folder, session) = (Folder::new(), SessionState::default());
    let (theirs, ours) = (folder.file("theirs", "old"), folder.file("ours", "start"));
    change(&session, "first", &theirs, "new").unwrap();
    count_up(&session, &ours, 0..160);
    fs::write(&theirs, "by hand").unwrap();
    assert_eq!(checkpoints(&session).undo_to(0).refused.len(), 1);

    count_up(&session, &ours, 0..160);
    fs::write(&theirs, "new").unwrap();
    checkpoints(&session).undo_to(0);
    assert_eq!([text(&theirs), text(&ours)], ["old", "start"]);
}

#[test]
fn an_undo_stops_at_a_lost_part_of_the_list_and_says_so() {
    let (folder, session) = (Folder::new(), SessionState::default());
    let path = folder.file("a", "start");
    count_up(&session, &path, 0..160);
    fs::write(&pages(&session)[0], "{\"version\":1,\"chan").unwrap();

    let error = checkpoints(&session).undo_to(0).refused[0].to_string();
    assert!(error.contains("list of older changes cannot be read"), "{error}");
    assert_eq!(text(&path), "99");
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_unicode_is_saved_too() {
    let (folder, session) = (Folder::new(), SessionState::default());
    let path = folder.path.join(OsStr::from_bytes(b"caf\xe9"));
    fs::write(&path, "start").unwrap();
    count_up(&session, &path, 0..160);
    checkpoints(&restored(&session)).undo_to(0);
    assert_eq!(text(&path), "start");
}
