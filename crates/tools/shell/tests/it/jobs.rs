use serde_json::json;
use toolyard_core::{ChildKind, FailureKind, JobEnd, JobSpec};
use toolyard_dispatch::Session;
use toolyard_shell::ShellOutput;

use crate::fixture::*;

async fn start(session: &Session, command: &str) -> (String, std::path::PathBuf) {
    let input = json!({"command": command, "run_in_background": true, "description": "Work"});
    let started: ShellOutput =
        serde_json::from_value(call(session, "Bash", input).await.data).unwrap();
    (started.job_id.unwrap(), started.output_file.unwrap())
}

/// Starts a job that has a child, and returns the ids of both.
async fn start_with_child(project: &Project, session: &Session, then: &str) -> (String, String) {
    let (id, file) = start(session, &format!("sleep 600 & echo $!; {then}")).await;
    assert!(eventually(|| project.read(&file).is_some_and(|text| text.ends_with('\n'))).await);
    (id, project.read(&file).unwrap())
}

#[tokio::test]
async fn a_job_can_be_polled_and_awaited() {
    let project = Project::new();
    let session = project.bash();
    let (id, file) =
        start(&session, "echo one; until [ -e go ]; do sleep 0.02; done; echo two; exit 7").await;
    assert!(eventually(|| project.read(&file).as_deref() == Some("one\n")).await);
    for input in [json!({"task_id": id, "block": false}), json!({"task_id": id, "timeout": 20})] {
        let running = ok(format!("Job {id} (Work) is still running.\none"));
        assert_eq!(seen(&call(&session, "TaskOutput", input).await), running);
    }
    project.file("go", "");
    let ended = call(&session, "TaskOutput", json!({"task_id": id, "timeout": 600_000})).await;
    let text = format!("Job {id} (Work) has ended without success.\none\ntwo\nExit code 7");
    assert_eq!(seen(&ended), ok(text));
}

#[tokio::test]
async fn completion_reaches_the_inbox_and_long_output_is_abridged() {
    let project = Project::new();
    let session = project.bash();
    let (id, file) = start(&session, "until [ -e go ]; do sleep 0.02; done; seq 100000").await;
    project.file("go", "");
    session.state().inbox.wait().await;
    let file = file.display().to_string();
    let notice =
        format!("Background job {id} (Work) has finished. Its output is in {file}.\nExit code 0");
    assert_eq!(session.state().inbox.take(), [notice]);
    let text = call(&session, "TaskOutput", json!({ "task_id": id })).await.text();
    assert!(text.contains(".\n1\n2\n") && text.contains(&file) && text.len() < 31_000);
    assert!(text.ends_with("\n100000\nExit code 0"));
}

#[tokio::test]
async fn stopping_ends_every_process_even_after_the_shell_has_gone() {
    let project = Project::new();
    let session = project.bash();
    let (id, child) = start_with_child(&project, &session, "wait").await;
    let stopped = call(&session, "TaskStop", json!({ "task_id": id })).await;
    assert_eq!(
        (seen(&stopped), is_running(&child)),
        (ok(format!("Stopped job {id} (Work).")), false)
    );

    let (id, child) = start_with_child(&project, &session, "").await;
    call(&session, "TaskOutput", json!({"task_id": id, "timeout": 600_000})).await;
    let stopped = call(&session, "TaskStop", json!({ "task_id": id })).await;
    assert_eq!(seen(&stopped), ok(format!("Job {id} had already ended.\nExit code 0")));
    assert!(eventually(|| !is_running(&child)).await);
}

#[tokio::test]
async fn a_sub_agents_job_is_seen_by_its_parent_and_ends_with_the_sub_agent() {
    let project = Project::new();
    let session = project.bash();
    let agent = session.child("helper", ChildKind::Plain).build().unwrap();
    let (id, child) = start_with_child(&project, &agent, "wait").await;
    let looked = call(&session, "TaskOutput", json!({"task_id": id, "block": false})).await;
    assert_eq!(looked.data["output"], child);
    agent.shutdown().await;
    assert!(!is_running(&child));
}

#[tokio::test]
async fn any_kind_of_job_can_be_read_and_a_wrong_id_lists_the_right_ones() {
    let project = Project::new();
    let session = project.bash();
    let work = |_| async { JobEnd::new(true, "The report.") };
    let job = session.state().jobs.start(JobSpec::new("agent", "Explore"), work).unwrap();
    let id = job.id();
    let read = call(&session, "TaskOutput", json!({ "task_id": id })).await;
    assert_eq!(seen(&read), ok(format!("Job {id} (Explore) has finished.\nThe report.")));
    let wrong = call(&session, "TaskStop", json!({"task_id": "x"})).await;
    let text = format!("There is no job \"x\". Use one of these ids: {id} (Explore).");
    assert_eq!(seen(&wrong), (Some(FailureKind::Invalid), text));
}
