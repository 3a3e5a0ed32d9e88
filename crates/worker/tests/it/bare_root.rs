//! Roots with a shell and nothing else: no bash, libraries, `/proc`, `/dev`, `/tmp` or `/etc`.

use std::fs;
use std::path::Path;

use serde_json::json;
use toolyard::remote::Endpoint;

use crate::support::*;

/// A root with a project, and with `shell` as `/bin/sh`.
fn root_with(shell: &str) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("bin")).unwrap();
    fs::copy(program(shell), root.path().join("bin/sh")).unwrap();
    let libraries = std::process::Command::new("ldd").arg(program(shell)).output().unwrap();
    for library in String::from_utf8(libraries.stdout).unwrap().split_whitespace() {
        if let Some(relative) = library.strip_prefix('/') {
            let copy = root.path().join(relative);
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(library, copy).unwrap();
        }
    }
    write_sample(&root.path().join("app"));
    root
}

fn enter(root: &Path, inside: &str) -> Endpoint {
    let mark = format!("{MARK}={}", root.display());
    let chroot = program("chroot");
    Endpoint::command([
        "env",
        "-i",
        &mark,
        chroot.to_str().unwrap(),
        root.to_str().unwrap(),
        inside,
    ])
}

#[tokio::test]
#[ignore = "needs root, busybox and the static worker"]
async fn a_worker_that_is_sent_to_busybox_fixes_the_sample() {
    let root = root_with("busybox");
    let endpoint = enter(root.path(), "/bin/sh").send_worker([program("toolyard-worker-static")]);
    fix_sample(endpoint, Path::new("/app"), &root.path().join("app")).await;
}

#[tokio::test]
#[ignore = "needs root, dash, busybox and the static worker"]
async fn commands_work_with_any_shell_and_leave_nothing_running() {
    for shell in ["dash", "busybox", "bash"] {
        let root = root_with(shell);
        let root = root.path();
        if shell == "bash" {
            fs::hard_link(root.join("bin/sh"), root.join("bin/bash")).unwrap();
        }
        fs::copy(program("toolyard-worker-static"), root.join("worker")).unwrap();
        fs::copy(program("busybox"), root.join("busybox")).unwrap();
        let (workspace, session) = open(enter(root, "/worker"), Path::new("/app")).await;

        ok(&session, "Write", json!({"file_path": "sub/a.txt", "content": "one\n"})).await;
        assert_eq!(bash(&session, "cd sub\necho 'two\\' \"lines\"").await, "two\\ lines");
        bash(&session, "sed -i 's/one/two/' a.txt").await;
        assert_eq!(bash(&session, "read -r x <a.txt; echo $x $PWD").await, "two /app/sub");
        let failed = call(&session, "Bash", json!({"command": "cd ..; exit 3"})).await;
        assert!(failed.is_error() && failed.text().contains('3'), "{}", failed.text());
        assert_eq!(bash(&session, "pwd").await, "/app");

        // It outlives its shell, and there is no `/proc` to find it in.
        let command = "(trap '' TERM; exec /busybox sleep 1000 <&-) | : ";
        let late = call(&session, "Bash", json!({"command": command, "timeout": 300})).await;
        assert!(late.is_error(), "{}", late.text());
        assert!(eventually(|| !marked(root).iter().any(|it| it.line.contains("sleep"))).await);
        let job =
            json!({"command": "/busybox setsid /busybox sleep 1000", "run_in_background": true});
        ok(&session, "Bash", job).await;

        workspace.shutdown().await;
        assert_eq!(marked(root), [], "{shell}");
    }
}
