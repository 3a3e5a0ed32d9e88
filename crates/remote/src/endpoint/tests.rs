use std::path::Path;

use serde_json::Value;

use super::*;
use crate::link::PROTOCOL;

/// A command that greets as a worker does, and goes on with `rest`.
fn worker(rest: &str) -> Endpoint {
    let script = format!("echo toolyard-link worker {PROTOCOL} 0.1.0; read -r _; {rest}");
    Endpoint::command(["sh", "-c", &script])
}

async fn failure(line: &str) -> String {
    let endpoint = Endpoint::command_line(line).unwrap();
    endpoint.connect().await.err().unwrap().to_string()
}

fn is_running(id: &Value) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{id}/stat"));
    stat.is_ok_and(|stat| !stat.contains(") Z"))
}

#[tokio::test]
async fn a_command_that_is_no_worker_is_named_with_what_it_printed() {
    let error = failure(r#"sh -c 'printf "OUT\033[2J"; echo ERR >&2; exit 127'"#).await;
    for part in ["`sh` ended", "127", "ERR", "OUT\\u{1b}[2J"] {
        assert!(error.contains(part), "{error}");
    }
    assert!(failure("no-such-program").await.contains("cannot run no-such-program"));
    assert!(failure("cat").await.contains("our own greeting came back"));
    let through_terminal = r"sh -c 'printf toolyard-link\ worker\ 1\ 1\\r\\n'";
    assert!(failure(through_terminal).await.contains("leave out `-t`"));
}

#[tokio::test]
async fn a_silent_command_is_given_up_on() {
    let endpoint = Endpoint::command(["sleep", "100"]).connect_timeout(Duration::from_millis(100));
    let error = endpoint.connect().await.err().unwrap().to_string();
    assert!(error.contains("silent for 100ms"), "{error}");
}

#[test]
fn a_line_that_is_no_command_is_refused() {
    for line in ["", "  ", "ssh 'box"] {
        assert!(matches!(Endpoint::command_line(line), Err(Error::Endpoint { .. })), "{line}");
    }
}

#[tokio::test]
async fn stderr_is_drained_and_its_end_explains_a_lost_link() {
    let endpoint = worker("yes | head -c 3000000 >&2; echo 1; echo LAST WORDS >&2; exit 3");
    let (_, mut receiver) = endpoint.connect().await.unwrap();
    assert_eq!(receiver.recv::<u8>().await.unwrap().0, 1);
    let lost = receiver.recv::<u8>().await.unwrap_err().to_string();
    assert!(lost.ends_with("LAST WORDS") && lost.contains(": 3") && lost.len() < 3000, "{lost}");
}

#[tokio::test]
async fn a_command_gets_time_to_end_and_what_it_leaves_is_ended() {
    let folder = tempfile::tempdir().unwrap();
    let done = folder.path().join("done");
    let endpoint = worker(r#"sleep 100 & echo $!; cat >&2; sleep 0.2; : >"$DONE""#);
    let (sender, mut receiver) = endpoint.env("DONE", &done).connect().await.unwrap();
    let (left, _) = receiver.recv::<Value>().await.unwrap();
    sender.finish().await;
    assert!(done.exists() && !is_running(&left));
}

#[test]
fn a_command_gets_to_tidy_up_when_the_runtime_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let done = folder.path().join("done");
    // Like a worker, it must outlive writing to a closed pipe: `sh` reports a child that is ended.
    let endpoint = worker(r#"trap : TERM PIPE; echo 1; cat; cat; sleep 0.2; : >"$DONE""#);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let link = runtime.block_on(async {
        let mut link = endpoint.env("DONE", &done).connect().await.unwrap();
        link.1.recv::<u8>().await.unwrap();
        link
    });
    drop(runtime);
    drop(link);
    assert!(appears(&done));
}

fn appears(file: &Path) -> bool {
    (0..1000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        file.exists()
    })
}

#[test]
fn only_a_client_gets_cloud_credentials_and_no_command_gets_a_providers_key() {
    let names = [
        "SSH_AUTH_SOCK",
        "KUBECONFIG",
        "DOCKER_HOST",
        "AWS_SECRET_ACCESS_KEY",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_CUSTOM_HEADERS",
        "GOOGLE_API_KEY",
        "AWS_BEARER_TOKEN_BEDROCK",
        "AZURE_OPENAI_API_KEY",
    ];
    let passed = |words: &[&str]| {
        let words: Vec<OsString> = words.iter().map(Into::into).collect();
        let policy = environment::for_command(&words, names.map(OsString::from));
        names.into_iter().filter(|name| policy.passes(name)).collect::<Vec<_>>()
    };
    assert_eq!(passed(&["/usr/bin/kubectl", "exec"]), names[..5]);
    assert_eq!(passed(&["sh", "-c", "exec ssh box sh"]), names[..5]);
    assert_eq!(passed(&["toolyard", "worker"]), names[..3]);
    assert_eq!(passed(&["bwrap", "--bind", "/srv/docker", "/w", "toolyard", "worker"]), names[..3]);
    assert_eq!(passed(&["bwrap", "--tmpfs", "/home/me/.ssh", "toolyard", "worker"]), names[..3]);
}
