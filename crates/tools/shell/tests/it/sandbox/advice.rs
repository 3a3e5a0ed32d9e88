//! What the model is told when the sandbox is in its way, and when it is not.

use super::*;

#[tokio::test]
#[ignore = "needs bubblewrap and curl"]
async fn the_path_or_host_and_the_setting_are_named_though_the_program_hides_them() {
    let project = project();
    project.sh("mkdir vendor; mkdir ~/private; echo key >~/private/key");
    project.file(
        "quietly",
        "#!/bin/sh\n\"$@\" >/dev/null 2>&1 || { echo 'Something went wrong'; exit 1; }\n",
    );
    let files =
        json!({"denyWrite": ["vendor"], "denyRead": ["~/private"], "allowWrite": ["~/.missing"]});
    let files = json!({ "filesystem": files });
    let session = project.bypass(bubblewrap(files));
    for (command, place, setting) in [
        ("./put ../outside/a", "outside/a", "sandbox.filesystem.allowWrite"),
        ("mkdir ~/.tool", "home/.tool", "sandbox.filesystem.allowWrite"),
        ("mkdir ~/.missing", "home/.missing", "only if it exists"),
        ("./put vendor/a", "vendor/a", "sandbox.filesystem.denyWrite"),
        ("./put .mcp.json", ".mcp.json", "sandbox.excludedCommands"),
        ("./show ~/private/key", "home/private", "sandbox.filesystem.denyRead"),
        ("curl -f https://a.invalid", "a.invalid", "sandbox.network.allowedDomains"),
    ] {
        fails_naming(&session, &format!("./quietly {command}"), &[place, setting]).await;
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and curl"]
async fn a_failure_of_the_commands_own_gets_no_hint() {
    let project = project();
    project.sh("echo true >not-runnable");
    project.file("test", "#!/bin/sh\necho 'FAILED test_permission_denied: expected 403'; exit 1\n");
    let session = project.bypass(bubblewrap(json!({})));
    for command in [
        "./put a; false",
        "./test",
        "./not-runnable",
        "./show missing",
        "./put missing/a",
        "no-such-program",
        "curl -sS localhost:9",
    ] {
        let text = fails_naming(&session, command, &[]).await;
        assert!(!text.contains("sandbox"), "{command}: {text}");
    }
    let text = succeeds(&session, "./put ../outside/a 2>/dev/null; echo done").await;
    assert_eq!(text, "done");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_job_is_told_too() {
    let project = project();
    let session = project.bypass(bubblewrap(json!({})));
    let job = start_job(&session, "./put ../outside/a 2>/dev/null").await;
    let text =
        call(&session, "TaskOutput", json!({"task_id": job, "timeout": 60_000})).await.text();
    assert!(text.contains("outside/a") && text.contains("allowWrite"), "{text}");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_command_that_looks_for_a_jobs_process_is_told_how_to_stop_it() {
    let project = project();
    let session = project.bypass(bubblewrap(json!({})));
    assert!(!fails_naming(&session, "kill -0 31999", &[]).await.contains("TaskStop"));
    start_job(&session, "sleep 600").await;
    fails_naming(&session, "kill -0 31999", &["TaskStop"]).await;
}
