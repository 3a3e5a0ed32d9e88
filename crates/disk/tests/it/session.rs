use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_core::{Budget, ChildKind, Forgotten, SessionState};
use toolyard_disk::{ErrorKind, FilesRead, Fingerprint};

use crate::{Folder, change, checkpoints, restored, text};

fn files_read(session: &SessionState) -> Arc<FilesRead> {
    session.extensions.get_or_default()
}

#[test]
fn undo_goes_back_to_any_call_and_covers_sub_agents_and_snapshots() {
    let (folder, parent) = (Folder::new(), SessionState::default());
    let (path, created) = (folder.file("a", "zero\n"), folder.path.join("new/deep/b"));
    change(&parent, "1", &path, "one").unwrap();
    change(&parent.child("helper", ChildKind::Plain), "2", &path, "two").unwrap();
    change(&parent, "3", &created, "made").unwrap();
    change(&parent, "4", &path, "four").unwrap();

    let history = checkpoints(&restored(&parent));
    let undone = history.undo_to(history.mark_before("2").unwrap());
    assert_eq!((undone.restored, undone.refused.len()), (vec![created, path.clone()], 0));
    assert_eq!((text(&path), folder.names()), ("one".into(), vec!["a".into()]));
    history.undo_to(0);
    assert_eq!((text(&path), history.list()), ("zero\n".into(), vec![]));
}

#[test]
fn undo_never_loses_a_change_by_someone_else() {
    let (folder, session) = (Folder::new(), SessionState::default());
    let [after, between, alone] =
        ["after", "between", "alone"].map(|name| folder.file(name, "old"));
    for path in [&after, &between, &alone] {
        change(&session, "1", path, "ours").unwrap();
    }
    fs::write(&after, "theirs").unwrap();
    fs::write(&between, "theirs").unwrap();
    change(&session, "2", &between, "ours again").unwrap();

    let undone = checkpoints(&session).undo_to(0);
    let refused: Vec<_> = undone.refused.iter().map(|error| (error.path(), error.kind())).collect();
    assert_eq!(refused, [(&*between, ErrorKind::Changed), (&*after, ErrorKind::Changed)]);
    assert_eq!([&after, &between, &alone].map(|path| text(path)), ["theirs", "theirs", "old"]);
    assert_eq!(undone.restored, [alone]);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn a_removed_file_comes_back_with_its_owner_and_attributes_after_a_restore() {
    use std::os::unix::fs::{MetadataExt, chown};

    use toolyard_disk::{Step, Transaction};

    let folder = Folder::new();
    let session = SessionState::default();
    let path = folder.file("a", "old");
    chown(&path, Some(12345), Some(23456)).unwrap();
    rustix::fs::setxattr(&path, "user.origin", b"here", rustix::fs::XattrFlags::empty()).unwrap();
    let removal = Step::remove(&path, Fingerprint::of(b"old"));
    Transaction::lock(&[path.clone()].into()).unwrap().commit(&[removal], &session, "1").unwrap();
    assert!(!path.exists());

    checkpoints(&restored(&session)).undo_to(0);
    let metadata = fs::metadata(&path).unwrap();
    let mut origin = [0; 4];
    rustix::fs::getxattr(&path, "user.origin", &mut origin).unwrap();
    assert_eq!((metadata.uid(), metadata.gid(), &origin), (12345, 23456, b"here"));
}

#[test]
fn a_damaged_checkpoint_is_not_restored() {
    let (folder, session) = (Folder::new(), SessionState::default());
    let path = folder.file("a", "old");
    change(&session, "call", &path, "new").unwrap();
    fs::write(session.state_dir.path().join("checkpoints/call.txt"), "{\"version\":1}\nol")
        .unwrap();
    assert_eq!((checkpoints(&session).undo_to(0).refused.len(), text(&path)), (1, "new".into()));
}

#[test]
fn no_checkpoint_means_no_change() {
    let (folder, mut session) = (Folder::new(), SessionState::default());
    session.budget = Budget::new().with_stored_bytes(2);
    let path = folder.file("a", "old");
    assert!(change(&session, "1", &path, "new").unwrap_err().to_string().contains("no checkpoint"));
    assert_eq!((text(&path), checkpoints(&session).list()), ("old".into(), vec![]));
}

#[test]
fn forks_and_snapshots_know_the_files_read_and_plain_children_do_not() {
    let (parent, path, content) = (SessionState::default(), Path::new("/a"), Fingerprint::of(b"a"));
    files_read(&parent).record(path, content);
    let sessions = [
        parent.child("a", ChildKind::Fork),
        restored(&parent),
        parent.child("b", ChildKind::Plain),
    ];
    let verdicts = sessions
        .map(|session| files_read(&session).check(path, content).map_err(|error| error.kind()));
    assert_eq!(verdicts, [Ok(()), Ok(()), Err(ErrorKind::Unread)]);
}

#[test]
fn a_view_is_known_until_its_own_result_leaves_the_context() {
    let (session, path, content) =
        (SessionState::default(), Path::new("/a"), Fingerprint::of(b"a"));
    let record = files_read(&session);
    let view = |call_id| record.record_view(path, Some(content), content, call_id);
    let forget = |call_id: &str| session.extensions.forget(&Forgotten::Calls(vec![call_id.into()]));
    assert_eq!([view("1"), view("2")], [false, true]);
    forget("2");
    assert!(view("3"));
    forget("1");
    assert!(record.check(path, content).is_ok());
    assert_eq!([view("4"), view("5")], [false, true]);
    record.always_show();
    assert!(!view("6"));
}

#[test]
fn the_record_drops_the_file_used_longest_ago() {
    let (record, content) = (FilesRead::default(), Fingerprint::of(b""));
    let path = |number: usize| PathBuf::from(format!("/{number}"));
    (0..10_000).chain([0, 10_000]).for_each(|number| record.record(&path(number), content));
    let known = [0, 1, 2, 10_000].map(|number| record.check(&path(number), content).is_ok());
    assert_eq!(known, [true, false, true, true]);
}
