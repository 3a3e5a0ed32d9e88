//! Names that are not UTF-8, or have a line break, as Glob shows them.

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
    for shown in [r"private/k\xE9", r"l\xE9", "l\u{fffd}"] {
        assert_has(&project.read(shown, json!({})).await.unwrap_err(), &["denied"]);
    }
}
