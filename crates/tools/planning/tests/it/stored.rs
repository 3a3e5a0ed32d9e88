//! What a release has stored must always open. Never edit a sample; add one for a new version.

use serde_json::{Value, json};
use toolyard_dispatch::Snapshot;
use toolyard_planning::{TaskBoard, TaskCreate, TaskUpdate, TodoWrite, Todos};
use toolyard_test::ToolBench;

use crate::{call, child};

const TASKS: &str = include_str!("../stored/tasks-v1.json");
const TODOS: &str = include_str!("../stored/todos-v1.json");

fn with_tasks(stored: &str) -> (ToolBench, TaskBoard) {
    let bench = ToolBench::builder().tool(TaskCreate::new()).tool(TaskUpdate::new());
    let bench = bench.build().unwrap();
    bench.write("tasks.json", stored).unwrap();
    let board = TaskBoard::at(bench.dir().join("tasks.json"));
    bench.session().state().extensions.insert(board.clone());
    (bench, board)
}

fn todos_in(snapshot: &str) -> Vec<String> {
    let bench = ToolBench::new(TodoWrite::new()).unwrap();
    let session = bench.runtime().session_builder(bench.dir());
    let session = session.restore(serde_json::from_str::<Snapshot>(snapshot).unwrap());
    let todos = session.build().unwrap().state().extensions.get_or_default::<Todos>().list();
    todos.iter().map(|todo| format!("{todo} ({})", todo.content)).collect()
}

#[tokio::test]
async fn a_task_list_opens_with_its_claims_and_its_last_id() {
    let (bench, board) = with_tasks(TASKS);
    assert_eq!(
        json!(board.tasks(bench.session().state()).unwrap()),
        json!([
            {"id": "1", "subject": "Design", "description": "The schema", "activeForm": null,
             "status": "completed", "owner": null, "blockedBy": [], "metadata": {}},
            {"id": "2", "subject": "Build", "description": "The tables", "activeForm": "Building",
             "status": "in_progress", "owner": "lead", "blockedBy": ["1"], "metadata": {"pr": 7}},
            {"id": "3", "subject": "Test", "description": "", "activeForm": null,
             "status": "pending", "owner": "tester", "blockedBy": ["2"], "metadata": {}},
        ])
    );
    let created = bench.call("TaskCreate", json!({"subject": "Ship", "description": ""})).await;
    assert_eq!(created.data["id"], "5");

    let set = |id, status| json!({"taskId": id, "status": status});
    let retaken = bench.call("TaskUpdate", set("2", "in_progress")).await.text();
    assert!(retaken.contains("belongs to another agent called lead"), "{retaken}");
    let tester = child(bench.session(), "tester");
    assert!(!call(&tester, "TaskUpdate", set("3", "pending")).await.is_error());
}

#[tokio::test]
async fn a_newer_task_list_is_refused_and_left_alone() {
    let newer = TASKS.replace("\"version\": 1", "\"version\": 99");
    let (bench, _) = with_tasks(&newer);
    let refusal = bench.call("TaskCreate", json!({"subject": "A", "description": ""})).await.text();
    assert!(refusal.contains("version 99, which needs a newer toolyard"), "{refusal}");
    assert_eq!(bench.read("tasks.json").unwrap(), newer);
}

#[tokio::test]
async fn a_snapshots_todos_open_unless_they_are_newer() {
    assert_eq!(todos_in(TODOS), ["[x] Read (Read)", "[>] Fixing (Fix)", "[ ] Test (Test)"]);
    let mut newer: Value = serde_json::from_str(TODOS).unwrap();
    newer["extensions"]["toolyard.todos"]["version"] = 99.into();
    assert_eq!(todos_in(&newer.to_string()), [""; 0]);
}
