//! A process that is killed between two steps of a transaction.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use toolyard_core::SessionState;
use toolyard_disk::{Checkpoints, Fingerprint, LockedFile, Step, Transaction};

use crate::failures::{TARGET, target};
use crate::{Folder, change, checkpoints, session_in, text};

/// The work of the process that is killed.
fn patch(folder: &Path, session: &SessionState) {
    let old = Fingerprint::of(b"old");
    let steps = [
        Step::write(folder.join("a"), Some(old), "new"),
        Step::remove(folder.join("b"), old),
        Step::write(folder.join("c"), Some(old), "new"),
    ];
    Transaction::lock(&[].into()).unwrap().commit(&steps, session, "patch-1").unwrap();
}

/// Runs the test again, with `folder` as its temporary directory too.
fn again(test: &str, folder: &Folder) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", &format!("killed::{test}")]);
    command.env(TARGET, &folder.path).env("TMPDIR", &folder.path);
    command
}

/// A process that has changed `a` and removed `b`, and waits for our lock on `c`.
struct HalfDone {
    process: Child,
    _lock: LockedFile,
}

impl HalfDone {
    fn start(test: &str, folder: &Folder) -> Self {
        let [_, b, c] = ["a", "b", "c"].map(|name| folder.file(name, "old"));
        let lock = LockedFile::open(&c).unwrap();
        let process = again(test, folder).stdout(Stdio::null()).spawn().unwrap();
        let half_done = Self { process, _lock: lock };
        let deadline = Instant::now() + Duration::from_secs(60);
        while b.exists() {
            assert!(Instant::now() < deadline);
            thread::sleep(Duration::from_millis(5));
        }
        half_done
    }
}

impl Drop for HalfDone {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// Checks what a report says of each file, and that `a`'s old content is where it says.
fn check_report(report: &str, folder: &Path) {
    let (changed, unchanged) = report.split_once("Not changed:").unwrap();
    let named = |part: &str, name| part.contains(&format!("- {}", folder.join(name).display()));
    assert!(report.contains("(patch-1) was killed"), "{report}");
    assert!(named(changed, "a") && named(changed, "b") && named(unchanged, "c"), "{report}");
    let old_content = changed.split("(old content: ").nth(1).unwrap().split(')').next().unwrap();
    assert!(text(Path::new(old_content)).ends_with("}\nold"));
}

#[test]
fn the_next_change_is_refused_once_and_the_half_can_be_undone() {
    if let Some(folder) = target() {
        return patch(&folder, &session_in(&folder.join("state")));
    }
    let folder = Folder::new();
    let (session, other) = (session_in(&folder.path.join("state")), folder.file("other", "old"));
    let running =
        HalfDone::start("the_next_change_is_refused_once_and_the_half_can_be_undone", &folder);
    assert_eq!(Checkpoints::recover(&session), [""; 0], "it is still at work");
    drop(running);

    check_report(&change(&session, "1", &other, "new").unwrap_err().to_string(), &folder.path);
    assert_eq!(text(&other), "old");
    change(&session, "2", &other, "new").unwrap();
    checkpoints(&session).undo_to(0);
    assert_eq!(["a", "b", "c", "other"].map(|name| text(&folder.path.join(name))), ["old"; 4]);
}

#[test]
fn nothing_is_reported_once_a_person_has_put_the_files_back() {
    if let Some(folder) = target() {
        return patch(&folder, &session_in(&folder.join("state")));
    }
    let folder = Folder::new();
    drop(HalfDone::start("nothing_is_reported_once_a_person_has_put_the_files_back", &folder));
    folder.file("a", "old");
    folder.file("b", "old");
    assert_eq!(Checkpoints::recover(&session_in(&folder.path.join("state"))), [""; 0]);
}

#[test]
fn a_temporary_state_folder_is_found_by_the_next_session_that_changes_those_files() {
    let test = "a_temporary_state_folder_is_found_by_the_next_session_that_changes_those_files";
    if let Some(folder) = target() {
        let session = SessionState::default();
        if folder.join("b").exists() {
            return patch(&folder, &session);
        }
        session.state_dir.remove_abandoned();
        change(&session, "1", &folder.join("other"), "new").unwrap();
        let report = change(&session, "2", &folder.join("c"), "ours").unwrap_err().to_string();
        session.state_dir.remove_abandoned();
        check_report(&report, &folder);
        return change(&session, "3", &folder.join("c"), "ours").unwrap();
    }
    let folder = Folder::new();
    drop(HalfDone::start(test, &folder));
    let output = again(test, &folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(fs::read_to_string(folder.path.join("c")).unwrap(), "ours");
}
