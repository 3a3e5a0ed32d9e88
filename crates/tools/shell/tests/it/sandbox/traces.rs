//! What other programs see of the sandbox, while a command runs and afterwards.

use super::*;

const LIST_ALL: &str = "find . | sort; cat .git/info/exclude";

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_running_job_disturbs_nobody_and_leaves_nothing() {
    let project = project();
    project.sh("git init -q; git add -A");
    let (status, listing) = (project.sh("git status --porcelain"), project.sh(LIST_ALL));
    let session = project.bypass(bubblewrap(json!({})));
    start_job(&session, "./put up; sleep 600").await;
    line_in(&project, "up").await;
    project.sh("rm up");

    assert_eq!(project.sh("git status --porcelain"), status);
    let servers: Value = project.read(".mcp.json").unwrap().parse().unwrap();
    assert_eq!(servers, json!({"mcpServers": {}}));
    session.shutdown().await;
    assert_eq!(project.sh(LIST_ALL), listing);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn what_the_person_writes_in_a_placeholder_stays_and_git_sees_it() {
    let project = project();
    project.sh("git init -q; git add -A");
    let session = project.bypass(bubblewrap(json!({})));
    start_job(&session, "./put up; sleep 600").await;
    line_in(&project, "up").await;
    project.sh("rm up");
    project.sh("echo theirs >.mcp.json; mkdir -p .vscode; echo theirs >.vscode/settings.json");
    assert!(eventually(|| project.sh("git status --porcelain").contains(".mcp.json")).await);
    session.shutdown().await;
    assert_eq!(project.sh("cat .mcp.json .vscode/settings.json"), "theirs\ntheirs\n");
    assert_eq!(
        project.sh("git ls-files --others --exclude-standard"),
        ".mcp.json\n.vscode/settings.json\n"
    );
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn what_a_kill_leaves_goes_at_the_next_start() {
    let project = project();
    project.sh("git init -q");
    let listing = project.sh(LIST_ALL);
    let session = project.bypass(bubblewrap(json!({})));
    let job = start_job(&session, "./put up; sleep 600").await;
    line_in(&project, "up").await;
    // A copy has the placeholders without their locks, as after a kill.
    project.sh("rm up; cp -a . ../outside/copy");
    call(&session, "TaskStop", json!({"task_id": job})).await;
    project.sh("cp -a ../outside/copy/. .");
    assert_ne!(project.sh(LIST_ALL), listing);

    succeeds(&project.bypass(bubblewrap(json!({}))), "true").await;
    assert_eq!(project.sh(LIST_ALL), listing);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn git_can_clean_around_the_placeholders() {
    let project = project();
    project.sh("git init -q; git add -A; echo litter >litter");
    let session = project.bypass(bubblewrap(json!({})));
    project.file(".git/clean", "#!/bin/sh\ngit clean -qfdx\n");
    assert_eq!(succeeds(&session, ".git/clean").await, "(no output)");
    assert_eq!(project.sh("ls -A | xargs"), ".git put show\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn closed_folders_do_not_keep_the_state_from_being_removed() {
    let project = project();
    let session = project.bypass(bubblewrap(json!({})));
    let name = project.unique_name();
    let close = format!(
        "for top in $TMPDIR/a /tmp/{name}; do mkdir -p $top/b/c; chmod 0 $top/b; chmod 555 $top; done"
    );
    succeeds(&session, &close).await;
    let state = session.state().state_dir.path().to_owned();
    assert!(state.exists());
    session.shutdown().await;
    drop(session);
    assert!(eventually(|| !state.exists()).await);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn abandoned_state_goes_at_the_next_start_and_state_in_use_stays() {
    let project = project();
    let live = project.bypass(bubblewrap(json!({})));
    succeeds(&live, "./put $TMPDIR/a").await;
    let state = live.state().state_dir.path();
    // A copy has the folder without its lock, as after a kill.
    let abandoned =
        std::env::temp_dir().join(format!("toolyard-{:.20}", toolyard_core::support::random_id()));
    let (from, to) = (state.display(), abandoned.display());
    project
        .sh(&format!("mkdir ../copy; cp -a {from}/.temporary {from}/tmp ../copy; mv ../copy {to}"));

    succeeds(&project.bypass(bubblewrap(json!({}))), "true").await;
    assert!(eventually(|| !abandoned.exists()).await);
    succeeds(&live, "./show $TMPDIR/a").await;
}
