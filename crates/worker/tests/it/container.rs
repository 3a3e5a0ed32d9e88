//! A real container, entered as `docker exec -i` enters one.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};
use toolyard::remote::Endpoint;
use toolyard_process::Command;

use crate::support::*;

/// Its root is read-only and its `/tmp` is `noexec`, as in a careful deployment.
fn spec(project: &Path) -> Value {
    let tmpfs = |path, option| json!({"destination": path, "type": "tmpfs", "source": "tmpfs", "options": [option]});
    let namespaces = ["pid", "mount", "network", "ipc", "uts"].map(|kind| json!({"type": kind}));
    json!({
        "ociVersion": "1.0.2",
        "root": {"path": "rootfs", "readonly": true},
        "process": {
            "user": {"uid": 0, "gid": 0},
            "args": ["/bin/sh"],
            "env": ["PATH=/bin"],
            "cwd": "/",
            "noNewPrivileges": true,
        },
        "mounts": [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            tmpfs("/dev", "nosuid"),
            tmpfs("/tmp", "noexec"),
            tmpfs("/var/tmp", "nosuid"),
            {"destination": "/app", "type": "bind", "source": project, "options": ["bind"]},
        ],
        "linux": {"namespaces": namespaces},
    })
}

#[tokio::test]
#[ignore = "needs root, runc, busybox and the static worker"]
async fn a_model_fixes_the_sample_in_a_container_that_had_no_worker() {
    let bundle = tempfile::tempdir().unwrap();
    let path = |name: &str| bundle.path().join(name);
    write_sample(&path("project"));
    fs::create_dir_all(path("rootfs/bin")).unwrap();
    fs::copy(program("busybox"), path("rootfs/bin/busybox")).unwrap();
    symlink("busybox", path("rootfs/bin/sh")).unwrap();
    fs::write(path("config.json"), spec(&path("project")).to_string()).unwrap();
    let name = format!("toolyard-test-{}", fastrand::u64(..));
    let state = format!("--root={}", path("state").display());
    let runc = |words: &[&'static str]| {
        let mut all = vec!["runc", &state, words[0], &name];
        all.extend(&words[1..]);
        all
    };

    // The container lasts until the input of its shell ends.
    let run = Command::new("runc").args(&runc(&["run"])[1..]).current_dir(bundle.path());
    let mut container = run.pipe_stdin().merge_stderr().spawn().unwrap();
    let mut input = container.take_stdin().unwrap();
    tokio::io::AsyncWriteExt::write_all(&mut input, b"echo up\n").await.unwrap();
    let Some(toolyard_process::Event::Stdout { bytes, .. }) = container.next().await else {
        panic!("runc has ended");
    };
    assert_eq!(String::from_utf8_lossy(&bytes), "up\n");

    let worker = program("toolyard-worker-static");
    let endpoint = || Endpoint::command(runc(&["exec", "sh"])).send_worker([&worker]);
    fix_sample(endpoint(), Path::new("/app"), &path("project")).await;

    // Nothing of one worker is left for the next to see.
    let (workspace, session) = open(endpoint(), Path::new("/app")).await;
    bash(&session, "sleep 1001 & setsid sleep 1002 & echo started").await;
    workspace.shutdown().await;
    let (workspace, session) = open(endpoint(), Path::new("/app")).await;
    assert!(!bash(&session, "ps -o args").await.contains("sleep"));
    assert_eq!(bash(&session, "ls /var/tmp/toolyard-workers | wc -l").await, "1");
    workspace.shutdown().await;

    drop(input);
    assert!(container.wait().await.unwrap().success());
}
