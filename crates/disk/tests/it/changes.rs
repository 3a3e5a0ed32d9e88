//! A transcript asks the two extensions only for what has changed since the last turn.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::{Value, json};
use toolyard_core::support::delta::{Delta, LastSeen};
use toolyard_core::{Forgotten, SessionState};
use toolyard_disk::{Checkpoints, FilesRead, Fingerprint, LockedFile};

use crate::Folder;

#[derive(Default)]
struct Follower {
    saved: serde_json::Map<String, Value>,
    seen: HashMap<&'static str, LastSeen>,
}

impl Follower {
    /// Checks that the change leads to the whole saved state, and returns its size in bytes.
    #[track_caller]
    fn catch_up(&mut self, session: &SessionState) -> usize {
        let earlier = Value::Object(self.saved.clone());
        let changes = session.extensions.save_changes(&earlier, &mut self.seen);
        let size = if changes.is_empty() { 0 } else { json!(changes).to_string().len() };
        self.saved = session.extensions.save().into_iter().collect();
        assert_eq!(Delta::Fields(changes).apply(earlier), Some(json!(self.saved)));
        size
    }
}

fn write(session: &SessionState, path: &Path, content: &str) {
    let checkpoints = session.extensions.get_or_default::<Checkpoints>();
    checkpoints.replace(LockedFile::open(path).unwrap(), content.as_bytes(), session, "w").unwrap();
    let content = Fingerprint::of(content.as_bytes());
    let files = session.extensions.get_or_default::<FilesRead>();
    files.record_view(path, Some(content), content, "r");
}

#[test]
fn each_change_is_small_and_leads_to_what_a_whole_save_gives() {
    let folder = Folder::new();
    let session = SessionState::default();
    let mut follower = Follower::default();
    // JSON cannot hold this name, so the saved lists are shorter than the real ones.
    let not_unicode = folder.path.join(OsStr::from_bytes(b"5\xff"));
    let files = session.extensions.get_or_default::<FilesRead>();
    files.record(&not_unicode, Fingerprint::of(b""));
    for number in 0..40 {
        write(&session, &folder.path.join((number * 7 % 23).to_string()), &number.to_string());
        let size = follower.catch_up(&session);
        assert!((1..2_000).contains(&size), "change {number} has {size} bytes");
        assert_eq!(follower.catch_up(&session), 0);
    }

    session.extensions.forget(&Forgotten::Everything);
    follower.catch_up(&session);
    // One file's checkpoints stay, so that the others go from the middle of the list.
    folder.file("7", "someone else's");
    assert_eq!(session.extensions.get_or_default::<Checkpoints>().undo_to(10).refused.len(), 1);
    follower.catch_up(&session);
    files.always_show();
    follower.catch_up(&session);
    session.extensions.insert(FilesRead::default());
    follower.catch_up(&session);
}

#[test]
fn a_restored_session_is_not_saved_whole_again() {
    let folder = Folder::new();
    let first = SessionState::default();
    let mut follower = Follower::default();
    for number in 0..20 {
        write(&first, &folder.path.join(number.to_string()), "text");
    }
    assert!(follower.catch_up(&first) > 5_000);

    let second = SessionState::default();
    second.extensions.restore(first.extensions.save());
    assert_eq!(follower.catch_up(&second), 0);
    write(&second, &folder.path.join("more"), "text");
    assert!(follower.catch_up(&second) < 2_000);

    follower.catch_up(&SessionState::default());
    assert!(follower.saved.is_empty());
}
