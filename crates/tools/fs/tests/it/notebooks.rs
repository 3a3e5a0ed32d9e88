use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use crate::{Project, assert_has};

// Keys are in alphabetical order throughout, as Jupyter saves them.
fn code(id: &str, source: &[&str], outputs: Value) -> Value {
    let count = (outputs != json!([])).then_some(1);
    json!({"cell_type": "code", "execution_count": count, "id": id, "metadata": {}, "outputs": outputs, "source": source})
}

fn markdown(id: &str, source: &[&str]) -> Value {
    json!({"cell_type": "markdown", "id": id, "metadata": {}, "source": source})
}

fn printed(text: &str) -> Value {
    json!([{"name": "stdout", "output_type": "stream", "text": [text]}])
}

fn notebook(cells: &[Value]) -> Value {
    json!({"cells": cells, "metadata": {"scale": 1.5}, "nbformat": 4, "nbformat_minor": 5})
}

fn indented(value: &Value, indent: &str) -> String {
    let mut bytes = Vec::new();
    let formatter = PrettyFormatter::with_indent(indent.as_bytes());
    value.serialize(&mut Serializer::with_formatter(&mut bytes, formatter)).unwrap();
    String::from_utf8(bytes).unwrap() + "\n"
}

async fn change(project: &Project, mut input: Value) -> Result<String, String> {
    input["notebook_path"] = "a.ipynb".into();
    project.call("NotebookEdit", input).await
}

#[tokio::test]
async fn each_change_gives_what_the_same_editor_would_have_saved() {
    let layouts: [fn(&Value) -> String; 4] = [
        |value| indented(value, " "),
        |value| indented(value, "\t"),
        |value| format!("\u{feff}{}", indented(value, "    ").replace('\n', "\r\n")),
        Value::to_string,
    ];
    let (a, b) = (code("a", &["é\n", "x"], printed("1\n")), markdown("b", &["# B"]));
    let new = markdown("NEW", &["n"]);
    let insert = |after: Option<&str>| json!({"edit_mode": "insert", "cell_id": after, "cell_type": "markdown", "new_source": "n"});
    let delete = |id: &str| json!({"edit_mode": "delete", "cell_id": id, "new_source": ""});
    let both = || vec![a.clone(), b.clone()];
    let cases = [
        (
            both(),
            json!({"cell_id": "a", "new_source": "\"y\"\nz"}),
            vec![code("a", &["\"y\"\n", "z"], json!([])), b.clone()],
        ),
        (
            both(),
            json!({"cell_id": "a", "new_source": "t", "cell_type": "markdown"}),
            vec![markdown("a", &["t"]), b.clone()],
        ),
        (
            both(),
            json!({"cell_id": "b", "new_source": "", "cell_type": "code"}),
            vec![a.clone(), code("b", &[], json!([]))],
        ),
        (both(), insert(None), vec![new.clone(), a.clone(), b.clone()]),
        (both(), insert(Some("a")), vec![a.clone(), new.clone(), b.clone()]),
        (both(), insert(Some("b")), vec![a.clone(), b.clone(), new.clone()]),
        (vec![], insert(None), vec![new.clone()]),
        (both(), delete("a"), vec![b.clone()]),
        (both(), delete("b"), vec![a.clone()]),
        (vec![a.clone()], delete("a"), vec![]),
    ];
    for layout in layouts {
        for (before, input, after) in &cases {
            let project = Project::having_read("a.ipynb", layout(&notebook(before))).await;
            let result = change(&project, input.clone()).await.unwrap();
            let id = result.trim_end_matches('.').rsplit(' ').next().unwrap();
            let saved = String::from_utf8(project.bytes("a.ipynb")).unwrap();
            assert_eq!(saved, layout(&notebook(after)).replace("NEW", id));
        }
    }
}

#[tokio::test]
async fn cells_of_an_older_format_go_by_position_and_get_no_id() {
    let old =
        |cells: &str| format!(r#"{{"cells": [{cells}], "nbformat": 4, "nbformat_minor": 2}}"#);
    let first = r#"{"source": "a", "cell_type": "markdown", "metadata": {"n": 1.50}}"#;
    let project = Project::having_read("a.ipynb", old(first)).await;
    change(&project, json!({"cell_id": "cell-1", "new_source": "b"})).await.unwrap();
    let insert = json!({"cell_id": "cell-1", "new_source": "c", "edit_mode": "insert", "cell_type": "markdown"});
    assert_has(&change(&project, insert).await.unwrap(), &["cell-2"]);
    let second = r#"{"cell_type": "markdown", "metadata": {}, "source": ["c"]}"#;
    let cells = format!("{}, {second}", first.replace(r#""a""#, r#""b""#));
    assert_eq!(project.bytes("a.ipynb"), old(&cells).as_bytes());
}

#[tokio::test]
async fn a_change_that_is_unclear_or_would_break_the_notebook_is_refused() {
    let saved = notebook(&[markdown("a", &["text"])]).to_string();
    let project = Project::having_read("a.ipynb", &saved).await;
    let refusals = [
        (json!({"new_source": "x"}), "cell_id"),
        (json!({"new_source": "x", "cell_id": "z"}), "Use one of: a."),
        (json!({"new_source": "x", "edit_mode": "insert"}), "cell_type"),
    ];
    for (input, cause) in refusals {
        assert_has(&change(&project, input).await.unwrap_err(), &[cause]);
    }
    assert_has(&project.edit("a.ipynb", "text", "\"").await.unwrap_err(), &["break the notebook"]);
    assert_eq!(project.bytes("a.ipynb"), saved.as_bytes());
}

#[tokio::test]
async fn read_pages_by_cell_and_trims_outputs() {
    let error = json!([{"ename": "E", "evalue": "v", "output_type": "error", "traceback": ["\u{1b}[0;31mhere\u{1b}[0m"]}]);
    let cells = [
        markdown("a", &["A"]),
        code("b", &["B"], error),
        code("c", &["C"], printed(&"x".repeat(2500))),
    ];
    let project = Project::having_read("a.ipynb", notebook(&cells).to_string()).await;
    let kept = "x".repeat(1000);
    assert_eq!(
        project.read("a.ipynb", json!({"offset": 2, "limit": 9})).await.unwrap(),
        format!(
            "--- Cell 2 of 3, code, id: b ---\nB\n--- Output ---\nE: v\nhere\n\n\
             --- Cell 3 of 3, code, id: c ---\nC\n--- Output ---\n\
             {kept}\n[500 characters of output left out]\n{kept}"
        )
    );
}

#[tokio::test]
async fn half_a_surrogate_pair_costs_one_character_and_keeps_its_bytes() {
    let cells = [code("a", &["cut HALF here"], printed("log HALF end")), markdown("b", &["old"])];
    let text = notebook(&cells).to_string().replace("HALF", r"\ud83d");
    let project = Project::new();
    project.file("a.ipynb", &text);
    let shown = project.read("a.ipynb", json!({})).await.unwrap();
    assert_has(&shown, &["cut \u{fffd} here", "log \u{fffd} end"]);
    let input = json!({"notebook_path": "a.ipynb", "cell_id": "b", "new_source": "new"});
    project.call("NotebookEdit", input).await.unwrap();
    assert_eq!(project.bytes("a.ipynb"), text.replace("old", "new").as_bytes());
}

#[tokio::test]
async fn a_broken_notebook_is_shown_as_text_and_can_be_mended() {
    let project = Project::new();
    project.file("a.ipynb", "{\"cells\": [,]}");
    assert_has(
        &project.read("a.ipynb", json!({})).await.unwrap(),
        &["not a valid notebook", "     1\t{"],
    );
    project.edit("a.ipynb", ",", "").await.unwrap();
    assert_eq!(project.read("a.ipynb", json!({})).await.unwrap(), "The notebook has no cells.");
}

#[tokio::test]
async fn a_huge_cell_is_cut_and_can_be_continued_and_deleted() {
    let source = "x".repeat(200_000) + "end";
    let project = Project::new();
    project.file("a.ipynb", notebook(&[markdown("a", &[&source])]).to_string());
    let shown = project.read("a.ipynb", json!({})).await.unwrap();
    assert!(shown.ends_with("x… [cell cut; continue with offset=1, limit=1, column=20001]"));
    let rest = project.read("a.ipynb", json!({"column": 200_001})).await.unwrap();
    assert_eq!(rest, "--- Cell 1 of 1, markdown, id: a ---\nend");

    let copied = change(&project, json!({"cell_id": "a", "new_source": shown})).await;
    assert_has(&copied.unwrap_err(), &["mark for a cut"]);
    assert_has(&change(&project, json!({"cell_id": "a"})).await.unwrap_err(), &["new_source"]);
    change(&project, json!({"cell_id": "a", "edit_mode": "delete"})).await.unwrap();
    assert_eq!(project.bytes("a.ipynb"), notebook(&[]).to_string().as_bytes());
}
