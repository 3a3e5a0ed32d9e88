use toolyard_core::FailureKind;
use toolyard_dispatch::Session;
use toolyard_shell::{Backend, Bash, SandboxSettings, ShellSandbox};

use crate::fixture::*;

const COMMIT: &str =
    "git -c user.name=T -c user.email=t@example.invalid commit -q --allow-empty -m x";

fn repository(set_up: &str) -> (Project, Session) {
    let project = Project::new();
    project.sh(&format!("git init -q; mkdir src; touch src/a; git add .; {COMMIT}; {set_up}"));
    let session = project.session(Bash::new()).build().unwrap();
    (project, session)
}

#[tokio::test]
#[ignore = "needs git"]
async fn reading_is_free_only_in_the_projects_own_repository() {
    let (_project, session) = repository("git init -q vendored; git init -q --bare bare");
    let cases = [
        ("git status && git log --oneline | head", None),
        ("git -C src status", None),
        ("git -C vendored status", ASKS),
        ("git -C bare log", ASKS),
        ("cd vendored && git status", ASKS),
        ("cd vendored", None),
        ("git status", ASKS),
    ];
    check(&session, &cases).await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_repository_that_the_line_itself_could_plant_asks() {
    let (project, _) = repository("");
    let session = project.session(Bash::new()).allow("Edit(**)").build().unwrap();
    let cases = [
        ("echo x > src/b; git -C src status", None),
        ("echo x > src/HEAD; git -C src status", ASKS),
    ];
    check(&session, &cases).await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_program_in_the_configuration_asks_unless_the_project_is_trusted() {
    let nested = format!("git init -q lib; (cd lib; {COMMIT}); git add lib 2>/dev/null");
    let fsmonitor = "config core.fsmonitor 'touch ran #'";
    for set_up in [
        format!("git {fsmonitor}"),
        "git config diff.external ./x".into(),
        "git config include.path ../more".into(),
        "git config core.hooksPath src; touch src/post-index-change".into(),
        format!("{nested}; git -C lib {fsmonitor}"),
        format!("{nested}; git update-index --index-version 4; git -C lib {fsmonitor}"),
    ] {
        let (project, session) = repository(&set_up);
        assert_eq!(
            (bash(&session, "git status").await.0, project.read("ran")),
            (ASKS, None),
            "{set_up}"
        );
        let trusting = project.runtime(Bash::new()).trust_project(true).build().unwrap();
        check(&trusting.session(&project.work).unwrap(), &[("git log", None)]).await;
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn everyday_repositories_stay_free() {
    let submodule = format!(
        "(cd ../outside; git init -q; {COMMIT}); \
         git -c protocol.file.allow=always submodule -q add \"$PWD/../outside\" lib"
    );
    for set_up in [
        "git remote add origin https://example.invalid/a; git config core.hooksPath .husky/_",
        "git update-index --index-version 4",
        "touch new; git add -N new",
        "rm -rf .git; git init -q --object-format=sha256; git add .",
        &submodule,
    ] {
        let (_project, session) = repository(set_up);
        assert_eq!(bash(&session, "git status").await.0, None, "{set_up}");
    }
    let (project, _) = repository("git worktree add -q ../tree");
    for folder in ["src", "../tree"] {
        let session = project.session(Bash::new()).cwd(project.work.join(folder)).build().unwrap();
        check(&session, &[("git status", None)]).await;
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn what_a_confined_command_plants_makes_an_unconfined_git_ask_even_if_trusted() {
    let monitor = |file| format!("git config -f {file} core.fsmonitor 'touch ../outside/ran #'");
    let copy = "cp -r .git/HEAD .git/objects .git/refs .git/config .git/index";
    for plant in [
        format!("mkdir c; {copy} c; {}; echo ../c >.git/commondir", monitor("c/config")),
        format!("git init -q lib; (cd lib; {COMMIT}); git add lib; {}", monitor("lib/.git/config")),
        format!(
            "{copy} .; {}; git config -f config core.worktree .; rm .git/HEAD",
            monitor("config")
        ),
    ] {
        let (project, _) = repository("");
        project.file("plant", &format!("#!/bin/sh -e\n{plant}\n"));
        let session = |deny_write: &[&str]| {
            let mut settings = SandboxSettings::enabled();
            settings.excluded_commands.push("git *".into());
            settings.filesystem.deny_write.extend(deny_write.iter().map(|&path| path.into()));
            let sandbox = ShellSandbox::with_backend(settings, Backend::Bubblewrap).unwrap();
            let runtime = project.runtime(Bash::new().sandbox(sandbox)).trust_project(true);
            runtime.build().unwrap().session(&project.work).unwrap()
        };
        let stopped = [("./plant", Some(FailureKind::Failed)), ("git status", None)];
        check(&session(&[".git"]), &stopped).await;
        project.sh("git clean -qffdx -e plant");
        check(&session(&[]), &[("git status", None)]).await;
        if plant.contains("commondir") {
            // The supervisor refuses this one, but not every system has a supervisor.
            check(&session(&[]), &stopped).await;
            project.sh("rm -r c; ./plant");
        } else {
            check(&session(&[]), &[("./plant", None)]).await;
        }
        check(&session(&[]), &[("git status", ASKS)]).await;
        assert_eq!(project.read(project.outside.join("ran")), None, "{plant}");
    }
}
