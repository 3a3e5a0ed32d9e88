//! What a patch keeps, refuses and takes back.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use serde_json::json;
use toolyard_core::{Budget, Mode};
use toolyard_fs::Read;

use crate::{Project, assert_has};

const EVERY_KIND: &str = "*** Add File: new/b\n+fresh\n*** Update File: a\n-one\n+1\n\
    *** Update File: run.sh\n*** Move to: bin/run.sh\n-old\n+new\n*** Delete File: tool";

fn every_kind_of_file(project: Project) -> Project {
    project.file("a", "one\n");
    for (name, content, mode) in [("run.sh", &b"old\n"[..], 0o755), ("tool", b"\0\x01\x02", 0o710)]
    {
        project.file(name, content);
        fs::set_permissions(project.path(name), Permissions::from_mode(mode)).unwrap();
    }
    project
}

#[tokio::test]
async fn every_kind_of_change_is_reported_and_undone() {
    let project = every_kind_of_file(Project::new());
    let before = project.listing();
    let patch = format!("*** Begin Patch\n{EVERY_KIND}\n*** End Patch");
    let result = project.0.call("ApplyPatch", json!({"patch": patch})).await;
    assert_eq!(
        result.text(),
        "Created new/b (1 line).\nUpdated a (+1 -1).\nMoved run.sh to bin/run.sh (+1 -1).\nDeleted tool."
    );
    let moved = &result.data["files"][2];
    assert_eq!(moved["moved_from"], project.path("run.sh").to_str().unwrap());
    assert_eq!([&moved["action"], &moved["diff"]], ["moved", "@@ -1,1 +1,1 @@\n-old\n+new"]);
    assert_eq!(project.listing()["bin/run.sh"], (0o100_755, Some(b"new\n".into())));

    let undone = project.undo();
    assert_eq!((undone.restored.len(), undone.refused.len()), (5, 0));
    assert_eq!(project.listing(), before);
}

#[tokio::test]
async fn a_checkpoint_that_cannot_be_stored_takes_the_earlier_steps_back() {
    for stored_bytes in [0, 4, 8] {
        let budget = Budget::new().with_stored_bytes(stored_bytes);
        let bench = Project::tools(Read::new()).session(|session| session.budget(budget));
        let project = Project(bench.mode(Mode::BypassPermissions).build().unwrap());
        let project = every_kind_of_file(project);
        let before = project.listing();
        let error = project.patch(EVERY_KIND).await.unwrap_err();
        assert_has(&error, &["No file was changed", "no checkpoint"]);
        assert_eq!(project.listing(), before);
    }
}

#[tokio::test]
async fn undo_keeps_what_someone_else_did_at_either_end() {
    // A move that stays is reported at both of its ends.
    for stuck in [&["run.sh", "bin/run.sh"][..], &["bin/run.sh", "run.sh"], &["tool"]] {
        let theirs = stuck[0];
        let project = every_kind_of_file(Project::new());
        project.patch(EVERY_KIND).await.unwrap();
        project.file(theirs, "theirs");
        let undone = project.undo();
        let refused: Vec<_> = undone.refused.iter().map(|error| error.path()).collect();
        assert_eq!(refused, Vec::from_iter(stuck.iter().map(|name| project.path(name))));
        assert!(!undone.restored.contains(&project.path(theirs)));
        assert_eq!([project.text(theirs), project.text("a")], ["theirs", "one\n"]);
    }
}

#[tokio::test]
async fn encodings_and_invalid_bytes_are_kept() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let prose = "Le café de l'été était très apprécié à Noël.\n".repeat(8);
    let latin = |text: &str| encoding_rs::WINDOWS_1252.encode(&(prose.clone() + text)).0.to_vec();
    let invalid = |rest: &[u8]| [prose.as_bytes(), rest].concat();
    for (before, hunk, after) in [
        (utf16("\u{feff}a\r\nb\r\n"), "-a\n+é\n+è", utf16("\u{feff}é\r\nè\r\nb\r\n")),
        (latin("a\n"), "-a\n+ça", latin("ça\n")),
        (invalid(b"x\xfe\nx\xff\n"), "-x\u{fffd}\n x\u{fffd}", invalid(b"x\xff\n")),
    ] {
        let project = Project::new();
        project.file("a", before);
        project.patch(&format!("*** Update File: a\n*** Move to: b\n{hunk}")).await.unwrap();
        assert_eq!(project.bytes("b"), after);
    }
}

#[tokio::test]
async fn a_file_that_is_deleted_and_added_again_is_rewritten() {
    let project = Project::with_files(&[("a", "one\r\n")]);
    fs::set_permissions(project.path("a"), Permissions::from_mode(0o750)).unwrap();
    let result = project.patch("*** Delete File: a\n*** Add File: a\n+1\n+2").await.unwrap();
    assert_has(&result, &["Updated a (+2 -1)."]);
    assert_eq!(project.listing()["a"], (0o100_750, Some(b"1\r\n2\r\n".into())));
}

#[tokio::test]
async fn sections_see_the_work_of_earlier_ones() {
    let project = Project::with_files(&[("a", "a\n"), ("b", "b\n")]);
    let before = project.listing();
    let moved = |from, to| format!("*** Update File: {from}\n*** Move to: {to}\n");
    let swap = [moved("a", "t"), moved("b", "a"), moved("t", "b"), moved("b", "./b")].concat();
    project.patch(&format!("{swap}-a\n+1\n*** Update File: b\n-1\n+2")).await.unwrap();
    assert_eq!([project.text("a"), project.text("b")], ["b\n", "2\n"]);
    project.undo();
    assert_eq!(project.listing(), before);
}

#[tokio::test]
async fn links_stay_links() {
    let project = Project::with_files(&[("a", "one\n")]);
    symlink("a", project.path("soft")).unwrap();
    fs::hard_link(project.path("a"), project.path("hard")).unwrap();
    project
        .patch("*** Update File: soft\n-one\n+two\n*** Update File: a\n-two\n+six")
        .await
        .unwrap();
    project.patch("*** Update File: hard\n*** Move to: moved\n-six\n+ten").await.unwrap();
    assert!(project.path("soft").is_symlink());
    assert_eq!([project.text("a"), project.text("moved")], ["ten\n"; 2]);
    assert_eq!(fs::metadata(project.path("a")).unwrap().nlink(), 2);
}

#[tokio::test]
async fn what_would_lose_something_is_refused() {
    let notebook = "{\"cells\": [],\n\"metadata\": {}, \"nbformat\": 4, \"nbformat_minor\": 5}\n";
    let long = "x".repeat(3000);
    let files =
        [("a", "a\n"), ("b", "b\n"), ("dir/c", "c\n"), ("dir/d", ""), ("binary", "\0\0\x01")];
    let project = Project::with_files(&files);
    for (name, content) in [("n.ipynb", notebook), ("long", &long), ("locked", "a\n")] {
        project.file(name, content);
    }
    fs::set_permissions(project.path("locked"), Permissions::from_mode(0o444)).unwrap();
    fs::hard_link(project.path("b"), project.path("twin")).unwrap();
    symlink("a", project.path("link")).unwrap();
    symlink("nowhere", project.path("dangling")).unwrap();
    let before = project.listing();
    for (body, cause) in [
        ("*** Add File: a\n+x", "a already exists"),
        ("*** Add File: dangling\n+x", "already exists"),
        ("*** Add File: first\n+x", "already exists"),
        ("*** Update File: a\n*** Move to: b", "b already exists"),
        ("*** Delete File: dir/c\n*** Add File: dir\n+x", "dir already exists"),
        ("*** Add File: a/b\n+x", "a is a file"),
        ("*** Delete File: A", "Did you mean \"a\""),
        ("*** Delete File: a\n*** Update File: a\n-a", "moved or deleted"),
        ("*** Delete File: dir", "is a directory"),
        ("*** Delete File: link", "symbolic link"),
        ("*** Update File: link\n*** Move to: c", "symbolic link"),
        ("*** Delete File: locked", "read-only"),
        ("*** Update File: b\n-b\n*** Update File: twin\n-b", "same file"),
        ("*** Update File: binary\n+x", "not a text file"),
        ("*** Update File: n.ipynb\n-{\"cells\": [],", "break the notebook"),
        ("*** Delete File: long\n*** Add File: long\n+x[line cut; continue with offset=1", "a cut"),
    ] {
        let error = project.patch(&format!("*** Add File: first\n{body}")).await.unwrap_err();
        assert_has(&error, &["No file was changed", cause]);
        assert_eq!(project.listing(), before, "{body}");
    }
}

#[tokio::test]
async fn a_patch_does_not_count_as_reading_the_rest_of_a_file() {
    let project = Project::with_files(&[("unread", "a\nunseen\n"), ("read", "a\n")]);
    project.read("read", json!({})).await.unwrap();
    let body = "*** Update File: unread\n-a\n+b\n*** Update File: read\n*** Move to: moved\n-a\n+b\n\
                *** Add File: new\n+b";
    project.patch(body).await.unwrap();
    assert_has(&project.write("unread", "x").await.unwrap_err(), &["has not been read"]);
    project.edit("moved", "b", "c").await.unwrap();
    project.edit("new", "b", "c").await.unwrap();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_can_move_to_another_file_system_and_back() {
    let project = every_kind_of_file(Project::new());
    let before = project.listing();
    let other = tempfile::tempdir_in("/dev/shm").unwrap();
    let to = other.path().join("bin/run.sh");
    let body = format!("*** Update File: run.sh\n*** Move to: {}\n-old\n+new", to.display());
    project.patch(&body).await.unwrap();
    assert_eq!(fs::metadata(&to).unwrap().mode(), 0o100_755);
    assert_eq!((fs::read(&to).unwrap(), project.path("run.sh").exists()), (b"new\n".into(), false));
    project.undo();
    assert_eq!((project.listing(), fs::read_dir(other.path()).unwrap().count()), (before, 0));
}

#[tokio::test]
async fn a_failed_patch_leaves_hard_links_joined() {
    let project = Project::with_files(&[("a", "a\n")]);
    fs::hard_link(project.path("a"), project.path("twin")).unwrap();
    let body = format!("*** Delete File: a\n*** Add File: new/{}", "n".repeat(300));
    project.patch(&body).await.unwrap_err();
    assert_eq!(fs::metadata(project.path("a")).unwrap().nlink(), 2);
}

#[tokio::test]
async fn more_files_than_are_locked_at_once_move_together() {
    let project = Project::new();
    let mut body = String::new();
    for number in 0..100 {
        project.file(&format!("old/{number}"), "text\n");
        body += &format!("*** Update File: old/{number}\n*** Move to: new/{number}\n@@\n");
    }
    project.patch(&body).await.unwrap();
    let count = |folder| fs::read_dir(project.path(folder)).unwrap().count();
    assert_eq!([count("old"), count("new")], [0, 100]);
}

#[tokio::test]
async fn a_patch_of_too_many_lines_is_refused() {
    let body = format!("*** Add File: a{}", "\n+".repeat(2_000_000));
    assert_has(&Project::new().patch(&body).await.unwrap_err(), &["2,000,000 lines"]);
}
