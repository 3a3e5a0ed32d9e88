//! A remote session has jobs on both machines.

use serde_json::json;
use toolyard_core::{ChildKind, JobEnd, JobSpec, Mode};
use toolyard_dispatch::Runtime;

use crate::support::*;

#[tokio::test]
async fn the_end_of_a_far_job_wakes_the_host_and_is_told_once() {
    let scene = Scene::new().await;
    let session = scene.unrestricted().await;
    let command = "until [ -e go ]; do sleep 0.01; done; exit 4";
    ok(&session, tool_call("Bash", json!({"command": command, "run_in_background": true}))).await;
    let [job] = &*session.state().jobs.list() else { panic!("the job is not listed") };
    assert_eq!(job.end(), None);

    scene.write("go", "");
    let end = job.wait().await;
    assert!(!end.success && end.summary.contains("Exit code 4"), "{end:?}");
    let notices = session.turn([bash("true")]).await.notices().to_vec();
    assert!(matches!(&notices[..], [notice] if notice.contains(job.id())), "{notices:?}");
}

#[tokio::test]
async fn the_job_tools_reach_the_jobs_of_both_machines() {
    let scene = Scene::new().await;
    let host = usual_tools(Runtime::builder()).mode(Mode::BypassPermissions);
    let session = scene.open(scene.builder(host)).await;
    let far = start_job(&scene, &session).await;
    let work = |_| async { JobEnd::new(true, "THE-REPORT") };
    let near = session.state().jobs.start(JobSpec::new("agent", "research"), work).unwrap();

    let output = |id: &str, block| tool_call("TaskOutput", json!({"task_id": id, "block": block}));
    assert_has(ok(&session, output(near.id(), true)).await, "THE-REPORT");
    while !ok(&session, output(&far, false)).await.ends_with("STARTED") {}
    let unknown = failed(&session, output("bash-9", false)).await;
    assert!(unknown.contains(&far) && unknown.contains(near.id()), "{unknown}");

    assert_has(ok(&session, tool_call("TaskStop", json!({"task_id": far}))).await, "Stopped");
    until_its_process_has_gone(&scene).await;
    assert!(!session.state().jobs.get(&far).unwrap().wait().await.success);
}

#[tokio::test]
async fn the_host_can_stop_a_far_job() {
    let scene = Scene::new().await;
    let session = scene.unrestricted().await;
    let job = session.state().jobs.get(&start_job(&scene, &session).await).unwrap();
    job.cancellation().cancel();
    job.wait().await;
    until_its_process_has_gone(&scene).await;
}

#[tokio::test]
async fn far_jobs_and_state_end_with_their_session_however_that_ends() {
    for way in ["shutdown", "drop", "sub-agent", "workspace"] {
        let scene = Scene::new().await;
        let session = scene.unrestricted().await;
        let sub_agent = session.child("helper", ChildKind::Plain).build().unwrap();
        start_job(&scene, if way == "sub-agent" { &sub_agent } else { &session }).await;
        match way {
            "shutdown" => {
                session.shutdown().await;
                assert_eq!(scene.state_folders(), [""; 0].map(std::path::PathBuf::from));
            }
            "drop" => {
                drop((sub_agent, session));
                until(|| scene.state_folders().is_empty()).await;
            }
            "sub-agent" => {
                sub_agent.shutdown().await;
                ok(&session, bash("true")).await;
            }
            _ => {
                scene.workspace.shutdown().await;
                assert_has(failed(&session, bash("true")).await, "has been shut down");
            }
        }
        until_its_process_has_gone(&scene).await;
    }
}
