//! A developer's day in the sandbox, with real programs and no prompt.

mod developer;

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use developer::Developer;
use serde_json::json;

const THIS_TEST: &str = "days_work::a_days_work_needs_no_prompt";
const LIST_HOME: &str = "cd; find .cargo .npm -type f -exec cksum {} + | sort";

#[tokio::test]
#[ignore = "needs bubblewrap, chromium, curl, npm, PostgreSQL and python3 with venv"]
async fn a_days_work_needs_no_prompt() {
    // PostgreSQL refuses to run as root.
    if Path::new("/proc/self").metadata().unwrap().uid() == 0 {
        return run_again_as_an_ordinary_user();
    }
    let developer = Developer::new();
    let users_caches = developer.outside(LIST_HOME);
    three_projects(&developer).await;
    database(&developer).await;
    scratch_file(&developer).await;
    version_control(&developer).await;

    assert!(developer.prompter.requests().is_empty());
    developer.session.shutdown().await;
    assert_eq!(developer.outside(LIST_HOME), users_caches);
    assert_eq!(
        developer.outside("ls -A | xargs"),
        ".git .gitignore database node notes python rust\n"
    );
}

async fn three_projects(developer: &Developer) {
    let projects = [
        (
            "rust",
            "hello from cargo",
            ["cargo add greeting", "cargo build", "cargo test", "cargo run"],
        ),
        (
            "node",
            "hello from npm",
            ["npm install greeting", "npm run build", "npm test", "npm start"],
        ),
        (
            "python",
            "hello from pip",
            [
                "python3 -m venv .venv && .venv/bin/pip install greeting",
                ".venv/bin/python -m zipapp app",
                ".venv/bin/python -m unittest",
                ".venv/bin/python app.pyz",
            ],
        ),
    ];
    for (project, greeting, [install, build, test, serve]) in projects {
        developer.bash(&format!("cd {project}")).await;
        for command in [install, build, test] {
            developer.bash(command).await;
        }
        let url = developer.serve(project, serve).await;
        let curl = format!("curl -sS {url}");
        assert_eq!(developer.bash(&curl).await, greeting);
        assert_eq!(developer.outside(&curl), greeting);
        for (tool, input) in [
            ("WebFetch", json!({"url": url, "prompt": "What does it say?"})),
            ("WebBrowser", json!({"action": "navigate", "url": url})),
        ] {
            let page = developer.call(tool, input).await;
            assert!(page.contains(greeting), "{tool}: {page}");
        }
        developer.bash("cd ..").await;
    }
}

async fn database(developer: &Developer) {
    let programs = developer.outside("ls -d /usr/lib/postgresql/*/bin | tail -n 1");
    let programs = programs.trim_end();
    developer.bash(&format!("{programs}/initdb --no-sync database")).await;
    developer
        .bash(&format!("{programs}/pg_ctl -D database -l database/log -o '-k /tmp' start"))
        .await;
    let fill = "create table numbers as select generate_series(1, 100) as n";
    developer.bash(&format!("{programs}/psql -h /tmp postgres -c '{fill}'")).await;
    let sum = format!("{programs}/psql -h localhost postgres -Atc 'select sum(n) from numbers'");
    assert_eq!(developer.bash(&sum).await, "5050");

    // A second server would spoil the data, so it must notice the first although it cannot see its process.
    let second = format!("timeout 20 {programs}/postgres -D database -k /tmp -p 5433 2>&1 | cat");
    assert!(developer.bash(&second).await.contains("is still in use"));
}

async fn scratch_file(developer: &Developer) {
    let path = format!("/tmp/days-work-{}", std::process::id());
    developer.bash(&format!("git log --format=%s >{path}")).await;
    assert!(developer.call("Read", json!({"file_path": path})).await.contains("first"));
    assert!(!Path::new(&path).exists());
}

async fn version_control(developer: &Developer) {
    for command in [
        "git switch -c work && git add -A && git commit -m dependencies",
        "echo draft >>.gitignore && git stash",
        "git switch main && echo remember >notes && git add notes && git commit -m notes",
        "git switch work && git rebase main && git stash pop",
        "git commit -am draft",
    ] {
        developer.bash(command).await;
    }
    assert_eq!(
        developer.outside("git log --format=%s | xargs"),
        "draft dependencies notes first\n"
    );
    assert_eq!(developer.outside("git status --porcelain"), "");
}

/// Root's Rust may be in a folder that others cannot enter, so it is mounted elsewhere for this run.
fn run_again_as_an_ordinary_user() {
    const SCRIPT: &str = r#"
        mkdir rust; mount --bind "$1" rust; cp "$2" tests
        exec setpriv --reuid=65534 --regid=65534 --clear-groups \
            env -i PATH="$PWD/rust/bin:/usr/bin:/bin" ./tests --include-ignored --exact "$3""#;
    let scratch = tempfile::tempdir().unwrap();
    std::fs::set_permissions(scratch.path(), PermissionsExt::from_mode(0o755)).unwrap();
    let toolchain = Path::new(env!("CARGO")).ancestors().nth(2).unwrap();
    let mut again = Command::new("unshare");
    again.args(["--mount", "sh", "-ec", SCRIPT, "script"]).current_dir(scratch.path());
    let output =
        again.arg(toolchain).arg(std::env::current_exe().unwrap()).arg(THIS_TEST).output().unwrap();
    let report = [output.stdout, output.stderr].concat();
    let report = String::from_utf8_lossy(&report);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}
