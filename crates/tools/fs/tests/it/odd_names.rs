//! Names that are not UTF-8, have a line break, or are stored in the other Unicode form.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::json;
use toolyard_core::Verdict;
use toolyard_fs::disk::Checkpoints;

use crate::{Project, assert_has};

fn name(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

#[tokio::test]
async fn such_a_file_is_read_and_changed_under_its_shown_name() {
    let project = Project::new();
    for (real, shown) in [
        (&b"d\xff/caf\xe9"[..], r"d\xFF/caf\xE9"),
        (b"d\xff/caf\xe8", r"d\xFF/caf\xE8"),
        (b"na\xefve", "na\u{fffd}ve"),
        (b"two\nlines", r"two\nlines"),
        (br"plain\xE9", r"plain\xE9"),
    ] {
        project.0.write(name(real), "one\n").unwrap();
        assert_eq!(project.read(shown, json!({})).await.unwrap(), "     1\tone");
        project.edit(shown, "one", "two").await.unwrap();
        let patch = format!("*** Begin Patch\n*** Update File: {shown}\n-two\n+3\n*** End Patch");
        project.call("ApplyPatch", json!({"patch": patch})).await.unwrap();
        assert_eq!(project.0.read(name(real)).unwrap(), "3\n");
    }
    project.extensions().get_or_default::<Checkpoints>().undo_to(0);
    assert_eq!(project.0.read(name(b"na\xefve")).unwrap(), "one\n");
    project.write(r"d\xFF/new", "new").await.unwrap();
    assert_eq!(project.0.read(name(b"d\xff/new")).unwrap(), "new");
}

#[tokio::test]
async fn a_name_in_the_other_unicode_form_is_the_same_file_unless_both_exist() {
    for (stored, typed) in [("e\u{301}", "\u{e9}"), ("\u{e9}", "e\u{301}")] {
        let project = Project::new();
        let (real, given) = (format!("{stored}/{stored}"), format!("{typed}/{typed}"));
        project.file(&real, "one\n");
        assert_has(&project.write(&given, "").await.unwrap_err(), &["Read"]);
        let shown = project.read(&given, json!({})).await.unwrap();
        assert_has(&shown, &["     1\tone", &format!("stored as \"{real}\"")]);
        project.edit(&given, "one", "two").await.unwrap();
        assert_eq!(project.bytes(&real), b"two\n");
        assert!(!project.path(typed).exists());

        let patch = format!(
            "*** Begin Patch\n*** Update File: {real}\n*** Move to: {given}\n*** End Patch"
        );
        project.call("ApplyPatch", json!({"patch": patch})).await.unwrap();
        assert!(!project.path(&real).exists());
        project.file(&real, "twin\n");
        let shown = project.read(&given, json!({})).await.unwrap();
        assert_has(&shown, &["     1\ttwo", &format!("stored as \"{stored}/{typed}\"")]);
        assert_eq!(project.read(&real, json!({})).await.unwrap(), "     1\ttwin");
    }
}

#[tokio::test]
async fn a_name_that_stands_for_two_files_is_refused() {
    let project = Project::new();
    for real in [&b"a\xe9"[..], b"a\xe8", br"a\xE9"] {
        project.0.write(name(real), "text").unwrap();
    }
    for shown in [r"a\xE9", "a\u{fffd}"] {
        assert_has(&project.read(shown, json!({})).await.unwrap_err(), &["More than one file"]);
        assert_has(&project.write(shown, "").await.unwrap_err(), &["More than one file"]);
    }
    assert_eq!(fs::read_dir(project.0.dir()).unwrap().count(), 3);
}

#[tokio::test]
async fn rules_judge_the_real_file() {
    let project = Project::new();
    project.0.session().add_rule(Verdict::Deny, "Read(private/**)").unwrap();
    project.0.write(name(b"private/k\xe9"), "hidden").unwrap();
    std::os::unix::fs::symlink(name(b"private/k\xe9"), project.0.dir().join(name(b"l\xe9")))
        .unwrap();
    std::os::unix::fs::symlink(name(b"private/k\xe9"), project.path("e\u{301}")).unwrap();
    for shown in [r"private/k\xE9", r"l\xE9", "l\u{fffd}", "\u{e9}"] {
        assert_has(&project.read(shown, json!({})).await.unwrap_err(), &["denied"]);
    }
}
