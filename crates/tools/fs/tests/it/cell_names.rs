//! In a notebook without ids, a name means the cell that Read showed under it, or is refused.

use serde_json::{Value, json};
use toolyard_core::{ChildKind, Forgotten};

use crate::{Answer, Project, assert_has};

const FILE: &str = "a.ipynb";

fn notebook(sources: &[&str]) -> String {
    let cell = |source| json!({"cell_type": "markdown", "metadata": {}, "source": source});
    json!({"cells": Vec::from_iter(sources.iter().map(cell)), "nbformat_minor": 4}).to_string()
}

fn sources(project: &Project) -> String {
    let saved: Value = serde_json::from_slice(&project.bytes(FILE)).unwrap();
    let text =
        |cell: &Value| cell["source"].as_str().or(cell["source"][0].as_str()).map(String::from);
    Vec::from_iter(saved["cells"].as_array().unwrap().iter().filter_map(text)).join(" ")
}

fn input(mode: &str, id: &str, source: &str) -> Value {
    json!({"notebook_path": FILE, "edit_mode": mode, "cell_id": id, "cell_type": "markdown", "new_source": source})
}

async fn change(project: &Project, mode: &str, id: &str, source: &str) -> Answer {
    project.call("NotebookEdit", input(mode, id, source)).await
}

async fn shown_ids(project: &Project) -> String {
    project.0.session().forget(&Forgotten::Everything);
    let shown = project.read(FILE, json!({})).await.unwrap();
    let ids = shown.lines().filter_map(|line| line.split_once("id: cell-")?.1.strip_suffix(" ---"));
    Vec::from_iter(ids).join(" ")
}

#[tokio::test]
async fn a_name_follows_its_cell_within_a_turn_and_across_turns() {
    let project = Project::having_read(FILE, notebook(&["a", "same", "same", "d"])).await;
    let calls = [
        project.0.tool_call("NotebookEdit", input("insert", "cell-1", "same")),
        project.0.tool_call("Read", json!({"file_path": FILE})),
        project.0.tool_call("NotebookEdit", input("replace", "cell-3", "C")),
    ];
    let outcome = project.0.session().turn(calls).await;
    assert!(outcome.results().iter().all(|result| !result.is_error()));
    assert_eq!(sources(&project), "a same same C d");
    assert_eq!(shown_ids(&project).await, "1 5 2 3 4");

    change(&project, "delete", "cell-1", "").await.unwrap();
    let again = change(&project, "delete", "cell-1", "").await.unwrap_err();
    assert_has(&again, &["Use one of: cell-5, cell-2, cell-3, cell-4."]);
    assert_has(&change(&project, "insert", "cell-4", "e").await.unwrap(), &["the cell cell-6."]);
    change(&project, "replace", "cell-5", "X").await.unwrap();
    assert_eq!(sources(&project), "X same C d e");
}

#[tokio::test]
async fn after_another_change_a_name_means_the_same_cell_or_none() {
    let project = Project::having_read(FILE, notebook(&["a", "b", "c", "", "d"])).await;
    project.file(FILE, notebook(&["new", "", "c", "", "a", "B"]));
    assert_has(&change(&project, "delete", "cell-1", "").await.unwrap_err(), &["Read it again"]);
    project.read(FILE, json!({"limit": 1})).await.unwrap();
    for gone in ["cell-2", "cell-5"] {
        assert_has(&change(&project, "delete", gone, "").await.unwrap_err(), &["no cell"]);
    }
    change(&project, "replace", "cell-1", "A").await.unwrap();
    assert_eq!(shown_ids(&project).await, "6 7 3 4 1 8");

    // The model's own Write needs no new Read, and still shifts no name.
    project.write(FILE, &notebook(&["top", "c", "A"])).await.unwrap();
    assert_has(&change(&project, "delete", "cell-6", "").await.unwrap_err(), &["Read it"]);
    change(&project, "replace", "cell-1", "last").await.unwrap();
    assert_eq!(sources(&project), "top c last");
}

#[tokio::test]
async fn a_name_that_read_has_not_shown_is_refused() {
    let project = Project::new();
    project.write(FILE, &notebook(&["a", "b"])).await.unwrap();
    assert_has(&change(&project, "delete", "cell-1", "").await.unwrap_err(), &["Read it"]);
}

#[tokio::test]
async fn names_pass_to_a_restored_session_and_a_fork_and_go_back_with_a_rewind() {
    let project = Project::having_read(FILE, notebook(&["a", "b"])).await;
    change(&project, "insert", "", "top").await.unwrap();
    let earlier = project.extensions().save();
    let stored = include_str!("../stored/cell-names-v1.json");
    let stored = stored.replace("/project", project.0.dir().to_str().unwrap());
    assert_eq!(earlier["toolyard.cell_names"], serde_json::from_str::<Value>(&stored).unwrap());

    let session = project.0.session();
    let before = project.bytes(FILE);
    let restored = project.0.runtime().session_builder(project.0.dir()).restore(session.snapshot());
    for other in [restored, session.child("fork", ChildKind::Fork)] {
        let call = project.0.tool_call("NotebookEdit", input("replace", "cell-1", "A"));
        assert!(!other.build().unwrap().turn([call]).await.results()[0].is_error());
        assert_eq!(sources(&project), "top A b");
        project.file(FILE, &before);
    }

    change(&project, "delete", "cell-2", "").await.unwrap();
    project.file(FILE, &before);
    project.extensions().rewind(&earlier);
    change(&project, "replace", "cell-2", "B").await.unwrap();
    assert_eq!(sources(&project), "top a B");
}
