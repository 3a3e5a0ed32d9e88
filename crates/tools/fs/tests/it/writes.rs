//! What all three changing tools share.

use std::fs;

use serde_json::json;
use toolyard_disk::Checkpoints;

use crate::{Project, assert_has};

#[tokio::test]
async fn a_file_must_be_read_and_have_the_same_content_still() {
    let project = Project::new();
    project.file("a", "one\ntwo\n");
    assert_has(&project.write("a", "x").await.unwrap_err(), &["has not been read"]);
    project.read("a", json!({"limit": 1})).await.unwrap();
    project.file("a", "one\ntwo\n");
    project.edit("a", "two", "2").await.unwrap();

    let path = project.path("a");
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    project.file("a", "ONE\n2\n");
    fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    assert_has(&project.edit("a", "2", "3").await.unwrap_err(), &["Read it again"]);
    assert_eq!(project.bytes("a"), b"ONE\n2\n");
}

#[tokio::test]
async fn a_refused_read_does_not_count() {
    let project = Project::new();
    project.file("a", "x\n".repeat(200_000));
    project.read("a", json!({})).await.unwrap_err();
    assert_has(&project.write("a", "").await.unwrap_err(), &["has not been read"]);
}

#[tokio::test]
async fn a_new_file_is_exactly_as_given_and_can_be_edited_at_once() {
    let project = Project::new();
    assert_eq!(project.write("new/a", "a\r\nb\n").await.unwrap(), "Created new/a (2 lines).");
    project.edit("new/a", "b", "c").await.unwrap();
    project.edit("b", "", "made").await.unwrap();
    assert_eq!([project.bytes("new/a"), project.bytes("b")], [&b"a\r\nc\n"[..], b"made"]);
    for path in ["folder/", "folder/.", "folder/deep/.."] {
        assert_has(&project.write(path, "x").await.unwrap_err(), &["names a folder"]);
    }
}

#[tokio::test]
async fn write_keeps_the_mark_and_each_line_ending() {
    let project = Project::having_read("a", "\u{feff}a\r\nb\nc\r\n").await;
    let result = project.write("a", "\u{feff}a\nnew\nb\nC\n").await.unwrap();
    assert_eq!(result, "Updated a (+2 -1). The file kept its own line endings.");
    assert_eq!(project.bytes("a"), "\u{feff}a\r\nnew\r\nb\nC\r\n".as_bytes());
}

#[tokio::test]
async fn the_host_can_undo_what_the_tools_did() {
    let project = Project::having_read("a", "one\n").await;
    let checkpoints = project.extensions().get_or_default::<Checkpoints>();
    project.edit("a", "one", "two").await.unwrap();
    let mark = checkpoints.mark();
    project.write("a", "three\n").await.unwrap();
    project.write("b", "new").await.unwrap();

    assert_eq!(checkpoints.undo_to(mark).restored, [project.path("b"), project.path("a")]);
    assert_eq!((project.bytes("a"), project.path("b").exists()), (b"two\n".into(), false));
    assert_has(&project.edit("a", "two", "2").await.unwrap_err(), &["Read it again"]);
}

#[tokio::test]
async fn a_mark_that_read_showed_in_place_of_text_is_not_written_over_it() {
    let project = Project::new();
    project.0.session().state().secrets.add("hunter2-hunter2");
    for (content, cause) in
        [("x".repeat(2001), "mark for a cut"), ("k=hunter2-hunter2".into(), "hidden")]
    {
        project.file("a", &content);
        let shown = project.read("a", json!({})).await.unwrap();
        let copied = format!("new\n{}", shown.split_once('\t').unwrap().1);
        assert_has(&project.write("a", &copied).await.unwrap_err(), &[cause]);
        assert_eq!(project.bytes("a"), content.as_bytes());
        project.write(cause, &copied).await.unwrap();
    }
    assert_has(&project.edit("a", "k=[secret]", "j").await.unwrap_err(), &["hides a value"]);
    project.edit("a", "k=", "[secret]\nk=").await.unwrap();
}

#[tokio::test]
async fn a_file_that_can_never_be_shown_can_be_replaced_after_trying() {
    for damaged in [&b"%PDF-1.4 cut"[..], b"\x89PNG\r\n\x1a\ncut"] {
        let project = Project::new();
        project.file("a", damaged);
        project.read("a", json!({})).await.unwrap_err();
        project.write("a", "new").await.unwrap();
        assert_eq!(project.bytes("a"), b"new");
    }
}

#[tokio::test]
async fn a_rewrite_longer_than_one_stretch_of_the_comparison_keeps_each_ending() {
    let line = |number: usize| format!("<{number}>{}", ["\n", "\r\n", "\n"][number % 3]);
    let before: String = (0..60_000).map(line).collect();
    let change =
        |text: &str| text.replace("<3>\n", "").replace("9999>", "!").replace("<50001>\n", "");
    let project = Project::new();
    project.file("a", &before);
    project.read("a", json!({"limit": 1})).await.unwrap();
    let result = project.write("a", &change(&before).replace('\r', "")).await.unwrap();
    assert_has(&result, &["(+6 -8)"]);
    assert!(project.bytes("a") == change(&before).as_bytes());
}
