//! What earlier releases stored must keep opening. Never change a sample; add one.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::{Value, json};
use toolyard_core::{Extension, SessionState};
use toolyard_disk::{Checkpoints, FilesRead, Fingerprint};

use crate::{Folder, checkpoints, session_in, text};

const SNAPSHOT: &str = include_str!("../stored/snapshot-v1.json");
const CHECKPOINT: &str = include_str!("../stored/checkpoint-v1.txt");

/// The sample's session, with its `/sample` moved to `folder`: it read and changed `work/a.txt`,
/// created `work/new/b.txt`, and read `work/a.txt` again.
fn restored(folder: &Folder, checkpoint: &str) -> (SessionState, Value) {
    folder.file("work/a.txt", "new\n");
    folder.file("work/new/b.txt", "made\n");
    folder.file("state/checkpoints/edit.txt", checkpoint);
    let moved = SNAPSHOT.replace("/sample", folder.path.to_str().unwrap());
    let saved = serde_json::from_str::<Value>(&moved).unwrap()["extensions"].take();
    let session = SessionState::default();
    session.extensions.restore(serde_json::from_value(saved.clone()).unwrap());
    (session, saved)
}

#[test]
fn version_1_checkpoints_undo() {
    let folder = Folder::new();
    let (session, saved) = restored(&folder, CHECKPOINT);
    let checkpoints = session.extensions.get::<Checkpoints>().unwrap();
    let [a, b] = ["work/a.txt", "work/new/b.txt"].map(|name| folder.path.join(name));
    let listed = checkpoints.list().into_iter().map(|it| (it.mark, it.call_id, it.path));
    assert_eq!(
        Vec::from_iter(listed),
        [(0, "edit".into(), a.clone()), (1, "write".into(), b.clone())]
    );
    assert_eq!((checkpoints.mark(), &checkpoints.save()), (2, &saved["toolyard.checkpoints"]));
    assert_eq!(checkpoints.undo_to(0).restored, [b, a.clone()]);
    assert_eq!((text(&a), folder.path.join("work/new").exists()), ("old\n".into(), false));
}

/// The sample's session removed `work/old/run.sh` and then its folder, and moved `work/a.txt` to
/// `work/new/b.txt`.
#[test]
fn version_2_checkpoints_undo_removals_and_moves() {
    let folder = Folder::new();
    folder.file("work/new/b.txt", "made\n");
    folder.file("state/checkpoints/patch.txt", CHECKPOINT);
    let sample = include_str!("../stored/checkpoints-v2.json");
    let saved: Value =
        serde_json::from_str(&sample.replace("/sample", folder.path.to_str().unwrap())).unwrap();
    let checkpoints = Checkpoints::restore(&saved).unwrap();
    assert_eq!(checkpoints.save(), saved);

    assert_eq!(checkpoints.undo_to(0).restored.len(), 4);
    let path = |name| folder.path.join("work").join(name);
    let mode = |name| fs::metadata(path(name)).unwrap().mode() & 0o7777;
    assert_eq!([text(&path("a.txt")), text(&path("old/run.sh"))], ["made\n", "old\n"]);
    assert_eq!([mode("old"), mode("old/run.sh")], [0o700, 0o750]);
    assert!(!path("new").exists());
}

/// A folder in which `work/a.txt` was changed from "old" to "made", with a sample as the file `name`.
fn after_an_edit(name: &str, sample: &str) -> Folder {
    let folder = Folder::new();
    folder.file("work/a.txt", "made\n");
    folder.file("state/checkpoints/edit.txt", CHECKPOINT);
    folder.file(name, &sample.replace("/sample", folder.path.to_str().unwrap()));
    folder
}

#[test]
fn a_version_1_page_of_older_changes_undoes() {
    let page = include_str!("../stored/page-v1.json");
    let folder = after_an_edit("state/checkpoints/changes-to-100.txt", page);
    let sample = include_str!("../stored/checkpoints-v2-paged.json");
    let saved: Value =
        serde_json::from_str(&sample.replace("/sample", folder.path.to_str().unwrap())).unwrap();
    let checkpoints = Checkpoints::restore(&saved).unwrap();
    assert_eq!(checkpoints.save(), saved);

    let undone = checkpoints.undo_to(0);
    assert_eq!(undone.refused[0].path(), folder.path.join("work/first.txt"));
    assert_eq!(text(&folder.path.join("work/a.txt")), "old\n");
}

#[test]
fn a_version_1_record_of_a_killed_call_is_reported_and_undoes() {
    let record = include_str!("../stored/unfinished-v1.jsonl");
    let folder = after_an_edit("state/unfinished/record.txt", record);
    let session = session_in(&folder.path.join("state"));
    let reports = Checkpoints::recover(&session);
    assert!(reports[0].contains("work/b.txt"), "{reports:?}");
    checkpoints(&session).undo_to(0);
    assert_eq!(text(&folder.path.join("work/a.txt")), "old\n");
}

#[test]
fn a_version_1_record_knows_its_files_and_what_was_shown() {
    let folder = Folder::new();
    let (session, saved) = restored(&folder, CHECKPOINT);
    let record = session.extensions.get::<FilesRead>().unwrap();
    assert_eq!(record.save(), saved["toolyard.files_read"]);
    let (a, content) = (folder.path.join("work/a.txt"), Fingerprint::of(b"new\n"));
    record.check(&a, content).unwrap();
    record.check(&folder.path.join("work/new/b.txt"), Fingerprint::of(b"made\n")).unwrap();
    assert!(record.record_view(&a, Some(content), Fingerprint::of(b"     1\tnew"), "again"));
}

/// The sample's command wrote `work/a.txt`, and removed the link `work/link` and the folder `work/dir`.
#[test]
fn version_2_checkpoints_undo_a_command() {
    let folder = Folder::new();
    let file = folder.file("work/a.txt", "new\n");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    let stored = folder.file("state/checkpoints/call.txt", "");
    fs::write(stored, include_bytes!("../stored/checkpoint-v2.bin")).unwrap();
    let own = fs::metadata(&file).unwrap();
    let sample = include_str!("../stored/checkpoints-v2-commands.json")
        .replace("/sample", folder.path.to_str().unwrap())
        .replace("[0, 0]", &format!("[{}, {}]", own.uid(), own.gid()));
    let saved: Value = serde_json::from_str(&sample).unwrap();
    let checkpoints = Checkpoints::restore(&saved).unwrap();
    assert_eq!((checkpoints.save(), checkpoints.mark_before("call")), (saved, Some(0)));

    assert_eq!(checkpoints.undo_to(0).restored.len(), 3);
    assert_eq!(text(&folder.path.join("work/link")), "old\n");
    assert!(folder.path.join("work/dir").is_dir());
}

#[test]
fn a_newer_version_is_refused_and_left_alone() {
    let (folder, newer) = (Folder::new(), CHECKPOINT.replace("\"version\":1", "\"version\":3"));
    let (session, _) = restored(&folder, &newer);
    let undone = session.extensions.get::<Checkpoints>().unwrap().undo_to(0);
    let state = |version| json!({"version": version, "state": {}});
    for error in [
        undone.refused[0].to_string(),
        Checkpoints::restore(&state(3)).unwrap_err().to_string(),
        FilesRead::restore(&state(2)).unwrap_err().to_string(),
    ] {
        assert!(error.contains("format version") && error.contains("upgrade"), "{error}");
    }
    assert_eq!(text(&folder.path.join("work/a.txt")), "new\n");
    assert_eq!(fs::read_to_string(folder.path.join("state/checkpoints/edit.txt")).unwrap(), newer);
}
