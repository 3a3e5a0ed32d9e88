//! Git in a linked worktree, under the sandbox.

use toolyard_core::FailureKind;
use toolyard_dispatch::Session;
use toolyard_sandbox::Backend;
use toolyard_shell::Bash;

use crate::fixture::*;

const FAILS: Option<FailureKind> = Some(FailureKind::Failed);

/// `outside` is a repository with the worktrees `work` and `other`.
fn project() -> Project {
    let project = Project::new();
    project.sh("cd ../outside; git init -q; git config user.name T; git config user.email t@t; \
        git commit -qm one --allow-empty; git worktree add -q ../work; git worktree add -q ../other");
    project.file("put", "#!/bin/sh\necho changed >\"../outside/.git/$1\"\n");
    project
}

fn confined(project: &Project) -> Session {
    project.bypass(Bash::new().sandbox(sandbox(Backend::Bubblewrap)))
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_commit_works_and_the_rest_of_the_repository_stays_closed() {
    let project = project();
    let session = confined(&project);
    check(&session, &[("git add put && git commit -qm two", None)]).await;
    project.sh("test \"$(git -C ../outside log -1 --format=%s work)\" = two");
    let shared =
        ["config", "hooks/pre-commit", "commondir", "HEAD", "../a", "worktrees/other/HEAD"];
    let own = ["commondir", "gitdir", "config.worktree"].map(|it| format!("worktrees/work/{it}"));
    for file in shared.into_iter().chain(own.iter().map(String::as_str)) {
        check(&session, &[(&format!("./put {file}"), FAILS)]).await;
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_forged_pointer_opens_no_repository() {
    let own_folder = "cp -r ../outside/.git/worktrees/work fake; echo 'gitdir: fake' >.git; \
        echo ../../outside/.git >fake/commondir";
    for forgery in [
        "echo 'gitdir: ../outside/.git' >.git",
        "cp ../other/.git .git",
        "ln -sf ../other/.git .git",
        own_folder,
    ] {
        let project = project();
        project.sh(forgery);
        check(&confined(&project), &[("./put objects/a", FAILS)]).await;
    }
}
