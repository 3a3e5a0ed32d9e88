use toolyard_core::{ChildKind, FailureKind, Mode};
use toolyard_shell::Bash;

use crate::fixture::*;

const HERE: &str = "basename \"$PWD\"";

#[tokio::test]
async fn it_carries_over_however_the_shell_ends_and_variables_do_not() {
    let project = Project::new();
    project.file("sub dir/a", "");
    project.file("move.sh", "cd 'sub dir'");
    for command in [
        "cd 'sub dir' && export KEPT=1",
        "cd 'sub dir'; exit 3",
        "set -euC; cd 'sub dir'; false; true",
        "trap 'echo mine' EXIT; pushd 'sub dir'",
        "source ./move.sh",
        "go() { cd 'sub dir'; }; go",
    ] {
        let session = project.bash();
        bash(&session, command).await;
        let probe = format!("{HERE}; echo \"[$KEPT]\"");
        assert_eq!(bash(&session, &probe).await, ok("sub dir\n[]"), "{command}");
    }
}

#[tokio::test]
async fn the_model_is_told_when_a_move_does_not_carry_over() {
    let project = Project::new();
    project.sh("mkdir sub; ln -s ../outside link");
    let (session, work) = (project.bash(), project.work.display());
    let outside = project.outside.display();
    let reset =
        format!("{outside} is outside the working directories, so the shell was reset to {work}.");
    assert_eq!(bash(&session, "cd link").await, ok(reset));
    let unmoved = format!("The next command starts in {work}.");
    assert_eq!(bash(&session, "cd sub && exec true").await, ok(unmoved));
    assert_eq!(bash(&session, HERE).await, ok("work"));
}

#[tokio::test]
async fn a_lost_directory_is_reset_without_running_the_command() {
    for loss in ["rmdir sub", "rmdir sub; ln -s ../outside sub"] {
        let project = Project::new();
        let session = project.bash();
        bash(&session, "mkdir sub && cd sub").await;
        project.sh(loss);
        let (failure, text) = bash(&session, "touch ~/ran").await;
        assert!(failure == Some(FailureKind::Failed) && text.contains("was not run"), "{text}");
        assert_eq!(project.read(project.home.join("ran")), None);
        assert_eq!(bash(&session, HERE).await, ok("work"));
    }
}

#[tokio::test]
async fn a_lost_working_directory_is_named() {
    let project = Project::new();
    let session = project.bash();
    std::fs::remove_dir(&project.work).unwrap();
    for command in ["true", "touch ~/ran"] {
        let (_, text) = bash(&session, command).await;
        assert!(
            text.contains("was not run") && text.contains(project.work.to_str().unwrap()),
            "{text}"
        );
    }
}

#[tokio::test]
async fn rules_see_paths_from_where_the_shell_is() {
    let project = Project::new();
    project.file("sub/key", "hidden");
    let session = project.session(Bash::new()).deny("Read(sub/key)").build().unwrap();
    check(&session, &[("cd sub", None), ("cat key", DENIED), ("ls ..", None), ("ls ../..", ASKS)])
        .await;
}

#[tokio::test]
async fn a_fork_and_a_restored_session_start_there_and_a_plain_agent_does_not() {
    let project = Project::new();
    let session = project.bash();
    bash(&session, "mkdir sub && cd sub").await;
    let restored = project.session(Bash::new()).mode(Mode::BypassPermissions);
    for (other, expected) in [
        (session.child("fork", ChildKind::Fork), "sub"),
        (session.child("plain", ChildKind::Plain), "work"),
        (restored.restore(session.snapshot()), "sub"),
    ] {
        assert_eq!(bash(&other.build().unwrap(), HERE).await, ok(expected));
    }
}
