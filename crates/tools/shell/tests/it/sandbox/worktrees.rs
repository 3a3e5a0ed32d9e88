//! Git in linked worktrees, subfolders and submodules.

use super::*;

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

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_rebase_a_stash_and_a_branchs_removal_end_cleanly() {
    let project = project();
    project.sh("cd ../other; echo far >far; git add far; git commit -qm far");
    let session = confined(&project);
    let work = "git add put && git commit -qm near && git rebase other && echo more >>far && git stash \
        && git stash pop && git branch spare && git pack-refs --all && git branch -d spare";
    let text = succeeds(&session, work).await;
    assert!(!text.contains("error") && !text.contains("sandbox"), "{text}");
    project.sh("test \"$(git log --format=%s | xargs)\" = 'near far one'; \
        ! git status | grep -E 'rebas|cherry'");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn removing_a_worktree_is_whole_or_does_not_begin() {
    let project = Project::new();
    project.sh("git init -q; git config user.name T; git config user.email t@t; echo a >a; \
        git add a; git commit -qm one; git worktree add -q inside; git worktree add -q ../outside/far");
    let session = confined(&project);
    succeeds(&session, "git worktree add -q second").await;
    succeeds(&session, "git worktree remove inside && git worktree remove second").await;
    project.sh("test ! -e inside; test \"$(ls .git/worktrees)\" = far");

    fails_naming(&session, "git worktree remove ../outside/far", &["sandbox"]).await;
    project.sh("cd ../outside/far; test -e a; test -z \"$(git status --porcelain)\"");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_commit_works_from_a_subfolder_and_opens_no_more_than_git_needs() {
    let project = Project::new();
    project.sh("git init -q; git config user.name T; git config user.email t@t; mkdir app; \
        echo a >top; echo a >app/a; git add .; git commit -qm one");
    project.file("app/put", "#!/bin/sh\necho changed >\"$1\"\n");
    let runtime = project.runtime(bubblewrap(json!({}))).build().unwrap();
    let session = runtime.session(project.work.join("app")).unwrap();
    succeeds(&session, "echo b >a && git commit -qam two").await;
    project.sh("test \"$(git show HEAD:app/a)\" = b");
    for closed in ["top", ".git/config", ".git/hooks/pre-commit", ".git/commondir"] {
        fails_naming(&session, &format!("./put ../{closed}"), &[closed]).await;
    }
    project.sh("test ! -e .git/commondir");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_repository_of_the_whole_home_folder_is_not_opened() {
    let project = Project::new();
    project.sh("cd; git init -q; mkdir app");
    project.file(project.home.join("app/put"), "#!/bin/sh\necho changed >\"$1\"\n");
    let runtime = project.runtime(bubblewrap(json!({}))).build().unwrap();
    let session = runtime.session(project.home.join("app")).unwrap();
    check(&session, &[("./put a", None), ("./put ../.git/objects/a", FAILS)]).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_commit_works_in_a_submodule() {
    let project = Project::new();
    project.sh("git config --global user.name T; git config --global user.email t@t; \
        git init -q ../outside; git -C ../outside commit -qm one --allow-empty; git init -q; \
        git -c protocol.file.allow=always submodule add -q ../outside lib");
    let runtime = project.runtime(bubblewrap(json!({}))).build().unwrap();
    let session = runtime.session(project.work.join("lib")).unwrap();
    succeeds(&session, "echo a >a && git add -A && git commit -qm two").await;
    project.sh("test \"$(git -C lib ls-tree --name-only HEAD)\" = a");
}
