use std::path::Path;

use serde_json::{Value, json};
use toolyard_dispatch::Session;
use toolyard_planning::{TaskBoard, TaskCreate, TaskGet, TaskList, TaskUpdate};
use toolyard_test::ToolBench;

use crate::{call, child};

async fn bench(board: TaskBoard, tasks: usize) -> ToolBench {
    let bench = (ToolBench::builder().tool(TaskCreate::new()).tool(TaskGet::new()))
        .tool(TaskUpdate::new())
        .tool(TaskList::new())
        .session(|session| session.extension(board));
    let bench = bench.build().unwrap();
    for number in 1..=tasks {
        let input = json!({"subject": format!("Step {number}"), "description": "Details"});
        assert!(!bench.call("TaskCreate", input).await.is_error());
    }
    bench
}

async fn update(session: &Session, id: usize, mut change: Value) -> Result<String, String> {
    change["taskId"] = id.to_string().into();
    let result = call(session, "TaskUpdate", change).await;
    if result.is_error() { Err(result.text()) } else { Ok(result.text()) }
}

async fn listing(session: &Session) -> String {
    call(session, "TaskList", json!({})).await.text()
}

fn status(status: &str) -> Value {
    json!({"status": status})
}

#[tokio::test]
async fn a_change_that_is_cancelled_while_it_waits_for_the_lock_is_not_made_later() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let bench = bench(TaskBoard::at(file.path()), 1).await;
    let before = listing(bench.session()).await;
    let holder = std::fs::File::open(file.path()).unwrap();
    holder.lock().unwrap();
    let cancel = async {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        bench.session().cancel_turns();
        holder.unlock().unwrap();
    };
    let (result, ()) = tokio::join!(update(bench.session(), 1, status("deleted")), cancel);
    assert!(result.is_err(), "{result:?}");
    assert_eq!(listing(bench.session()).await, before);
}

#[tokio::test]
async fn a_task_waits_for_its_blockers() {
    let bench = bench(TaskBoard::default(), 3).await;
    let lead = bench.session();
    update(lead, 2, json!({"addBlockedBy": ["1"], "addBlocks": ["#3"]})).await.unwrap();
    assert!(update(lead, 2, status("in_progress")).await.unwrap_err().contains("blocked by 1"));
    update(lead, 1, status("completed")).await.unwrap();
    update(lead, 2, status("in_progress")).await.unwrap();
    assert_eq!(
        listing(lead).await,
        "#1 [completed] Step 1\n#2 [in_progress] Step 2 (owner: lead)\n#3 [pending] Step 3 (blocked by 2)"
    );
    assert!(update(lead, 1, status("in_progress")).await.unwrap_err().contains("is completed"));
}

#[tokio::test]
async fn a_cycle_or_an_unknown_id_changes_nothing() {
    let bench = bench(TaskBoard::default(), 3).await;
    let lead = bench.session();
    update(lead, 2, json!({"addBlockedBy": ["1"], "addBlocks": ["3"]})).await.unwrap();
    let before = listing(lead).await;
    for (change, cause) in [
        (json!({"subject": "New", "addBlockedBy": ["3"]}), "cycle"),
        (json!({"addBlocks": ["1"]}), "cycle"),
        (json!({"subject": "New", "addBlocks": ["9"]}), "no task \"9\""),
        (json!({"addBlockedBy": ["9"]}), "no task \"9\""),
        (json!({"subject": " "}), "`subject` is empty"),
    ] {
        let error = update(lead, 1, change).await.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(listing(lead).await, before);
}

#[tokio::test]
async fn deleting_frees_what_waited_and_never_reuses_the_id() {
    let bench = bench(TaskBoard::default(), 2).await;
    let lead = bench.session();
    update(lead, 1, json!({"addBlockedBy": ["2"], "metadata": {"a": 1, "b": 2}})).await.unwrap();
    update(lead, 1, json!({"metadata": {"a": null}})).await.unwrap();
    update(lead, 2, status("deleted")).await.unwrap();
    let got = bench.call("TaskGet", json!({"taskId": "1"})).await;
    assert_eq!(got.text(), "#1 [pending] Step 1\nDetails\nMetadata: {\"b\":2}");
    let next = bench.call("TaskCreate", json!({"subject": "Next", "description": ""})).await;
    assert_eq!(next.data["id"], "3");
}

#[tokio::test]
async fn a_task_has_one_owner_until_it_or_the_lead_releases_it() {
    let bench = bench(TaskBoard::default(), 1).await;
    let lead = bench.session();
    let (ann, other_ann, bob) = (child(lead, "ann"), child(lead, "ann"), child(lead, "bob"));
    update(lead, 1, json!({"owner": "ann"})).await.unwrap();
    update(&ann, 1, status("in_progress")).await.unwrap();
    for (who, change) in [
        (&other_ann, status("in_progress")),
        (&bob, json!({"owner": "bob"})),
        (&bob, json!({"owner": ""})),
        (&bob, status("deleted")),
        (lead, status("in_progress")),
    ] {
        assert!(update(who, 1, change).await.unwrap_err().contains("already belongs to"));
    }
    ann.shutdown().await;
    assert_eq!(update(lead, 1, json!({"owner": ""})).await.unwrap(), "Updated #1 [pending] Step 1");
    update(&bob, 1, status("in_progress")).await.unwrap();
    assert_eq!(listing(lead).await, "#1 [in_progress] Step 1 (owner: bob)");
}

#[tokio::test]
async fn a_damaged_or_newer_file_is_named_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tasks.json");
    let bench = bench(TaskBoard::at(&file), 1).await;
    let saved = std::fs::read_to_string(&file).unwrap();
    for bad in [&saved[..40], &saved.replace("\"version\": 1", "\"version\": 2")] {
        std::fs::write(&file, bad).unwrap();
        let error = update(bench.session(), 1, status("completed")).await.unwrap_err();
        assert!(error.contains("tasks.json cannot be used"), "{error}");
        assert_eq!(std::fs::read_to_string(&file).unwrap(), bad);
    }
    std::fs::write(&file, format!("\u{feff}{}", saved.replace('\n', "\r\n"))).unwrap();
    assert_eq!(listing(bench.session()).await, "#1 [pending] Step 1");
}

/// Runs itself again as each of the rivals.
#[tokio::test]
async fn each_task_is_claimed_once_among_processes() {
    const TASKS: usize = 40;
    const BOARD: &str = "RIVAL_ON_BOARD";
    if let Some(file) = std::env::var_os(BOARD) {
        let bench = bench(TaskBoard::at(Path::new(&file)), 0).await;
        for id in 1..=TASKS {
            match update(bench.session(), id, status("in_progress")).await {
                Ok(_) => println!("\nwon {id}"),
                Err(error) => assert!(error.contains("already belongs to"), "{error}"),
            }
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tasks.json");
    bench(TaskBoard::at(&file), TASKS).await;
    let rival = || {
        let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
        command.args(["claimed_once_among_processes", "--nocapture"]).env(BOARD, &file);
        tokio::spawn(command.output())
    };
    let mut won = Vec::<usize>::new();
    for rival in [rival(), rival(), rival(), rival()] {
        let output = rival.await.unwrap().unwrap();
        assert!(output.status.success(), "{output:?}");
        let text = String::from_utf8(output.stdout).unwrap();
        won.extend(text.lines().filter_map(|it| it.strip_prefix("won ")?.parse::<usize>().ok()));
    }
    won.sort_unstable();
    assert_eq!(won, (1..=TASKS).collect::<Vec<_>>());
}
