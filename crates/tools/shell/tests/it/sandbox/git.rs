//! What git makes of the files that a confined command cannot see or change.

use super::*;

/// A repository whose first commit has `a` and what `script` makes.
fn repository(script: &str) -> Project {
    let project = project();
    project.sh(&format!(
        "git init -q -b main; git config user.name T; git config user.email t@t; echo one >a
         {script}
         git add -A; git commit -qm first"
    ));
    project
}

fn denying(project: &Project, rule: &str) -> Session {
    project.session(bubblewrap(json!({}))).deny(rule).build().unwrap()
}

/// What git says outside the sandbox.
fn git(project: &Project, arguments: &str) -> String {
    project.sh(&format!("git {arguments}")).trim_end().to_owned()
}

const DAILY_WORK: [&str; 6] = [
    "echo two >>a && git diff --stat && git commit -qam second",
    "echo new >b && git add -A && git commit -qm third",
    "echo three >>a && echo new >c && git stash -qu && git stash pop -q",
    "git reset -q --hard && git clean -qfd",
    "git checkout -qb side HEAD~1 && echo new >d && git add . && git commit -qm fourth",
    "git rebase -q main && git checkout -q main && git merge -q side",
];

async fn does_daily_work_beside(project: &Project, session: &Session) {
    for command in DAILY_WORK {
        let text = succeeds(session, command).await;
        assert!(!text.contains("sandbox") && !text.contains("denied"), "{command}: {text}");
    }
    assert_eq!(succeeds(session, "git status --porcelain").await, "(no output)");
    let first = git(project, "rev-list --max-parents=0 HEAD");
    assert_eq!(git(project, &format!("diff --name-only {first} HEAD")), "a\nb\nd");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_hidden_folder_looks_unchanged_and_shows_only_what_the_repository_has() {
    let project =
        repository("mkdir -p secrets/deep; echo old >secrets/key; echo old >'secrets/deep/ä b'");
    project.sh("echo UNCOMMITTED >secrets/key; echo UNTRACKED >secrets/new");
    let session = denying(&project, "Read(./secrets/**)");
    does_daily_work_beside(&project, &session).await;

    project.file("look", "#!/bin/sh\ngit diff; git status; ls -R secrets; cat secrets/*; true\n");
    let text = succeeds(&session, "./look").await;
    assert!(
        !text.contains("UNCOMMITTED") && !text.contains("UNTRACKED") && !text.contains("new"),
        "{text}"
    );
    assert_eq!(project.read("secrets/key").unwrap(), "UNCOMMITTED\n");
    assert_eq!(git(&project, "status --porcelain secrets"), " M secrets/key\n?? secrets/new");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_hidden_file_troubles_nothing_whether_it_is_tracked_or_not() {
    let project = repository("echo PORT=1 >.env.example");
    project.sh("echo SECRET >.env; echo SECRET >'.env.[x] *'");
    let excludes = project.read(".git/info/exclude");
    let session = denying(&project, "Read(.env*)");
    does_daily_work_beside(&project, &session).await;

    assert!(!fails_naming(&session, "./show .env", &["Read"]).await.contains("SECRET"));
    assert_eq!(project.read(".env").unwrap(), "SECRET\n");
    assert_eq!(project.read(".git/info/exclude"), excludes);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn line_endings_and_modes_do_not_make_a_hidden_file_look_changed() {
    let project = repository(
        r"mkdir secrets; echo '* text eol=crlf' >secrets/.gitattributes; printf 'a\r\n' >secrets/key
          echo : >secrets/run; chmod +x secrets/run; ln -s key secrets/link",
    );
    does_daily_work_beside(&project, &denying(&project, "Read(./secrets/**)")).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn what_the_person_commits_in_between_is_followed() {
    let project = repository("mkdir secrets; echo old >secrets/key");
    let session = denying(&project, "Read(./secrets/**)");
    succeeds(&session, "echo two >>a && git commit -qam second").await;
    project
        .sh("echo newer >secrets/key; echo more >secrets/more; git add -A; git commit -qm theirs");
    succeeds(&session, "echo three >>a && git commit -qam third").await;
    assert_eq!(git(&project, "show --format= --name-only"), "a");
}

/// `main` is checked out, and `other` differs from it as `change` says.
fn two_branches(change: &str) -> Project {
    let project =
        repository("mkdir .vscode secrets; echo old | tee .vscode/settings.json >secrets/key");
    project.sh(&format!(
        "git checkout -qb other; echo two >a; {change}; git add -A; git commit -qm second; git checkout -q main"
    ));
    project
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_checkout_that_leaves_a_file_behind_is_an_error_and_no_commit_reverts_the_file() {
    let changes = [
        ("echo new >.vscode/settings.json", ".vscode/settings.json"),
        ("rm .vscode/settings.json", ".vscode/settings.json"),
        ("echo new >.vscode/tasks.json", ".vscode/tasks.json"),
        ("echo {} >.mcp.json", ".mcp.json"),
        ("echo new >secrets/key", "secrets/key"),
    ];
    for (change, file) in changes {
        let project = two_branches(change);
        let session = denying(&project, "Read(./secrets/**)");
        let wanted = git(&project, &format!("ls-tree other {file}"));
        let (failure, text) = bash(&session, "git checkout -q other 2>/dev/null").await;
        assert!(
            failure == FAILS && text.contains(file) && text.contains("git checkout --"),
            "{change}: {text}"
        );

        for session in [session, denying(&project, "Read(./secrets/**)")] {
            succeeds(&session, "echo more >>a; git add -A; git commit -qm more").await;
            assert_eq!(git(&project, &format!("ls-tree other {file}")), wanted, "{change}");
        }
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_rest_of_the_same_line_cannot_commit_what_a_checkout_left_behind() {
    let project = two_branches("echo new >.vscode/settings.json");
    let session = denying(&project, "Read(./secrets/**)");
    let line = "git checkout -q other; echo three >a; git commit -qam third";
    fails_naming(&session, line, &[".vscode/settings.json"]).await;
    assert!(!git(&project, "log --format=%s").contains("third"));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_merge_or_a_rebase_that_cannot_replace_a_file_is_an_error() {
    for operation in [
        "merge -q --ff-only other",
        "merge -q --no-ff -m m other",
        "rebase -q other",
        "cherry-pick other",
    ] {
        let project = two_branches("echo new >.vscode/settings.json");
        let session = project.bypass(bubblewrap(json!({})));
        let line = format!("git {operation} >/dev/null 2>&1; true");
        fails_naming(&session, &line, &[".vscode/settings.json", "To finish"]).await;
        let before = git(&project, "rev-parse HEAD:.vscode");
        bash(&session, "echo three >a; git commit -qam third").await;
        assert_eq!(git(&project, "rev-parse HEAD:.vscode"), before, "{operation}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn finishing_as_the_error_says_makes_the_checkout_whole() {
    let project = two_branches("echo new >.vscode/settings.json");
    let session = denying(&project, "Read(./secrets/**)");
    fails_naming(&session, "git checkout -q other", &["outside the sandbox"]).await;
    project.sh("git checkout -- .vscode/settings.json");
    assert_eq!(git(&project, "status --porcelain --branch"), "## other");
    assert_eq!(succeeds(&session, "./show .vscode/settings.json").await, "new");
    succeeds(&session, "echo three >a; git commit -qam third").await;
    assert_eq!(git(&project, "show --format= --name-only"), "a");
    assert!(!project.sh("ls .git").contains("toolyard"));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn going_back_makes_it_whole_too() {
    let project = two_branches("echo new >.vscode/settings.json");
    let session = project.bypass(bubblewrap(json!({})));
    check(&session, &[("git checkout -q other", FAILS), ("git checkout -q main", None)]).await;
    assert_eq!(git(&project, "status --porcelain --branch"), "## main");
    assert!(!project.sh("ls .git").contains("toolyard"));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn what_a_running_job_has_left_behind_is_not_reverted_either() {
    let project = two_branches("echo new >.vscode/settings.json");
    let session = project.bypass(bubblewrap(json!({})));
    start_job(&session, "git checkout -q other; ./put .git/done; sleep 600").await;
    line_in(&project, ".git/done").await;
    succeeds(&session, "echo three >a; git commit -qam third").await;
    assert_eq!(git(&project, "show --format= --name-only"), "a");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_long_command_cannot_commit_once_its_stand_ins_are_out_of_date() {
    let project = repository("mkdir secrets; echo old >secrets/key");
    let session = denying(&project, "Read(./secrets/**)");
    let wait = "./put .git/started; until [ -e .git/go ]; do sleep 0.02; done";
    let job = start_job(&session, &format!("{wait}; echo two >a; git commit -qam mine")).await;
    line_in(&project, ".git/started").await;
    project.sh("echo new | tee secrets/key >secrets/more; git add -A; git commit -qm theirs; touch .git/go");
    let text =
        call(&session, "TaskOutput", json!({"task_id": job, "timeout": 60_000})).await.text();
    assert!(text.contains("A new command"), "{text}");
    assert_eq!(git(&project, "log -1 --format=%s"), "theirs");
    succeeds(&session, "git commit -qam mine").await;
    assert_eq!(git(&project, "show --format= --name-only"), "a");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn emptying_and_refilling_the_index_keeps_hidden_files() {
    let project = repository("mkdir secrets; echo old >secrets/key");
    let session = denying(&project, "Read(./secrets/**)");
    let both = "git rm -rq --cached . && git add -A";
    for command in ["git rm -rq --cached .", "git add -A", both] {
        succeeds(&session, command).await;
    }
    assert_eq!(git(&project, "status --porcelain"), "");

    succeeds(&session, "git rm -rq --cached secrets && git commit -qm untrack").await;
    succeeds(&session, "git add -A").await;
    assert_eq!(git(&project, "ls-files secrets"), "");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn when_git_gives_up_nothing_is_disguised_or_locked() {
    let project = two_branches("mkdir far; echo new >far/new");
    project.sh("mkdir app; echo THEIRS >.vscode/settings.json");
    let runtime = project.runtime(bubblewrap(json!({}))).build().unwrap();
    let session = runtime.session(project.work.join("app")).unwrap();
    project.sh("git stash -q");
    let text = fails_naming(&session, "git checkout -q other", &["gave up", "far"]).await;
    assert!(!text.contains("git checkout --"), "{text}");
    project.sh("git stash pop -q");
    fails_naming(&session, "git stash -q", &["gave up", "settings.json"]).await;

    assert!(succeeds(&session, "git diff").await.contains("THEIRS"));
    succeeds(&session, "echo new >b && git add b && git commit -qm third").await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_conflict_in_a_hidden_file_closes_git_and_is_named() {
    let project = two_branches("echo other >secrets/key");
    project.sh("echo main >secrets/key; git commit -qam main; ! git merge other");
    fails_naming(
        &denying(&project, "Read(./secrets/**)"),
        "git add -A",
        &["secrets/key has a conflict"],
    )
    .await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_placeholder_is_not_committed_where_gitignore_includes_its_name() {
    let project = repository(r"printf '/*\n!/a\n!/*.json\n' >.gitignore");
    succeeds(
        &project.bypass(bubblewrap(json!({}))),
        "echo two >a; git add -A; git commit -qm second",
    )
    .await;
    assert_eq!(git(&project, "show --format= --name-only"), "a");
}

const TRACK_MAIN: &str = "git checkout -q --track -b side main";

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn git_records_its_branches_and_nothing_else_in_its_configuration() {
    let project = repository("");
    let before = project.read(".git/config");
    let session = project.bypass(bubblewrap(json!({})));
    assert_eq!(
        succeeds(&session, &format!("{TRACK_MAIN} && git branch -m moved")).await,
        "(no output)"
    );
    assert_eq!(git(&project, "status -sb"), "## moved...main");

    project.file("configure", "#!/bin/sh\ngit config \"$@\"\n");
    for change in ["core.pager cat", "branch.moved.remote ext::true", "--unset user.name"] {
        fails_naming(&session, &format!("./configure {change}"), &[".git/config"]).await;
    }
    check(&session, &[("./put .git/config", FAILS)]).await;
    assert_eq!(
        succeeds(&session, "git checkout -q main && git branch -qd moved").await,
        "(no output)"
    );
    assert_eq!(project.read(".git/config"), before);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_configuration_that_the_user_has_closed_takes_no_records() {
    let project = repository("");
    let before = project.read(".git/config");
    let by_setting =
        project.bypass(bubblewrap(json!({"filesystem": {"denyWrite": [".git/config"]}})));
    for session in [by_setting, denying(&project, "Edit(.git/config)")] {
        assert!(bash(&session, TRACK_MAIN).await.1.contains("refused a change"));
        assert_eq!(project.read(".git/config"), before);
        project.sh("git checkout -q main; git update-ref -d refs/heads/side");
    }
}
