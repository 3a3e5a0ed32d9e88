//! Everyday work under bubblewrap.

use toolyard_sandbox::Backend;
use toolyard_shell::Bash;

use crate::fixture::*;

const IDENTITY: &str = "[user]\nname = a\nemail = a@example.com\n";

fn confined() -> Bash {
    Bash::new().sandbox(sandbox(Backend::Bubblewrap))
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn git_passes_the_placeholders_by() {
    let project = Project::new();
    project.file(project.home.join(".gitconfig"), IDENTITY);
    project.sh("git init -q; echo one >a");
    let session = project.bypass(confined());
    for (command, output) in [
        ("git add -A && git commit -qm one && git ls-files", "a"),
        ("echo two >a; touch b; git stash -qu && cat a && git stash pop -q && cat a", "one\ntwo"),
        ("git clean -fd", "Removing b"),
    ] {
        assert_eq!(bash(&session, command).await, ok(output), "{command}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn git_init_in_the_working_directory_leaves_nothing_and_names_the_way_out() {
    let project = Project::new();
    let session = project.bypass(confined());
    let (failure, text) = bash(&session, "git init").await;
    assert!(failure.is_some() && text.contains("dangerouslyDisableSandbox"), "{text}");
    assert_eq!(std::fs::read_dir(&project.work).unwrap().count(), 0);
    check(&session, &[("git init sub", None)]).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn at_home_git_works_but_cannot_be_configured() {
    let mut project = Project::new();
    project.work = project.home.clone();
    project.file("configure", "echo >.gitconfig || (mkdir -p .config/git) || echo held");
    let session = project.bypass(confined());
    check(&session, &[("git init sub", None)]).await;
    let (_, text) = bash(&session, "sh configure 2>/dev/null").await;
    assert_eq!((text.as_str(), project.read(".gitconfig")), ("held", None));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_sandbox_is_not_blamed_for_a_failure_that_explains_itself() {
    let project = Project::new();
    let session = project.bypass(confined());
    for (script, blamed) in [
        ("echo 1 test failed; exit 1", false),
        ("cat missing", false),
        ("touch ../outside/a", true),
        ("touch ../outside/a 2>/dev/null", true),
    ] {
        project.file("script", script);
        let (failure, text) = bash(&session, "sh script").await;
        assert_eq!((failure.is_some(), text.contains("sandbox")), (true, blamed), "{text}");
    }
}
