//! A real sshd on loopback, with keys, users and a home of its own.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use toolyard::remote::{Endpoint, Workspace};
use toolyard_process::{Child, Command};

use crate::support::*;

const PASSPHRASE: &str = "made up";

/// What the host has in `work`, the server has in `far`.
struct Server {
    root: TempDir,
    sshd: Child,
}

impl Server {
    async fn start(passphrase: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().join(name);
        for folder in ["work", "far", "home"] {
            fs::create_dir(path(folder)).unwrap();
        }
        for (key, passphrase) in [("host_key", ""), ("key", passphrase)] {
            let keygen = Command::new("ssh-keygen").args(["-t", "ed25519", "-N", passphrase, "-f"]);
            assert!(keygen.arg(path(key)).run(Duration::from_secs(60)).await.unwrap().success());
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        write_settings(root.path(), port);

        // Privately mounted, so that the machine's own users and their homes play no part.
        let sshd = Command::new("bwrap")
            .args("--dev-bind / / --unshare-pid --proc /proc --cap-add ALL".split(' '))
            .args("--tmpfs /run --dir /run/sshd --ro-bind".split(' '))
            .args([path("passwd"), "/etc/passwd".into(), "--bind".into(), path("far")])
            .args([path("work"), program("sshd"), "-Df".into(), path("sshd_config")])
            .spawn()
            .unwrap();
        assert!(eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok()).await);
        Self { root, sshd }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }
}

fn write_settings(root: &Path, port: u16) {
    let write = |name: &str, text: String| fs::write(root.join(name), text).unwrap();
    let host_key = fs::read_to_string(root.join("host_key.pub")).unwrap();
    let root = root.display();
    write("passwd", format!("guest:*:0:0::{root}/home:/bin/bash\nsshd:*:65534:65534::/:/no\n"));
    write("home/.bashrc", "printf 'Welcome, with no newline'\n".to_owned());
    write("known_hosts", format!("[127.0.0.1]:{port} {host_key}"));
    write(
        "sshd_config",
        format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {root}/host_key\nPidFile none\n\
             AuthorizedKeysFile {root}/key.pub\nStrictModes no\nAuthenticationMethods publickey\n\
             PasswordAuthentication no\nSetEnv TMPDIR={root}/home\n"
        ),
    );
    write(
        "ssh_config",
        format!(
            "HostName 127.0.0.1\nPort {port}\nUser guest\nIdentityFile {root}/key\n\
             IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {root}/known_hosts\n\
             GlobalKnownHostsFile none\n"
        ),
    );
}

fn ssh(root: &Path, more: &[&str]) -> Endpoint {
    let config = root.join("ssh_config");
    let words = [&["ssh", "-F", config.to_str().unwrap()], more].concat();
    Endpoint::command(words).env("SSH_ASKPASS_REQUIRE", "never")
}

#[tokio::test]
#[ignore = "needs root, sshd and bubblewrap"]
async fn a_model_fixes_the_sample_over_ssh() {
    let mut server = Server::start("").await;
    write_sample(&server.path("work"));
    write_sample(&server.path("far"));
    let endpoint = ssh(server.root.path(), &["box", WORKER]);
    fix_sample(endpoint, &server.path("work"), &server.path("far")).await;
    assert!(fs::read_to_string(server.path("work/price.sh")).unwrap().contains("-gt 10"));
    server.sshd.stop().await;
}

#[tokio::test]
#[ignore = "needs root, sshd, bubblewrap and the static worker"]
async fn the_worker_can_be_sent_over_ssh() {
    let mut server = Server::start("").await;
    write_sample(&server.path("far"));
    let endpoint = ssh(server.root.path(), &["box", "sh"]);
    let endpoint = endpoint.send_worker([program("toolyard-worker-static")]);
    fix_sample(endpoint, &server.path("work"), &server.path("far")).await;
    assert_eq!(fs::read_dir(server.path("home/.cache/toolyard-workers")).unwrap().count(), 1);
    server.sshd.stop().await;
}

#[tokio::test]
#[ignore = "needs root, sshd and bubblewrap"]
async fn the_usual_mistakes_are_named() {
    let mut server = Server::start("").await;
    let mistakes = [
        (&["box", "no-such-worker"][..], "no-such-worker: command not found"),
        (&["-l", "stranger", "box", WORKER], "Permission denied"),
        (&["-tt", "box", WORKER], "`-t`"),
    ];
    for (words, expected) in mistakes {
        let error = Workspace::connect(ssh(server.root.path(), words)).await.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    server.sshd.stop().await;
}

#[tokio::test]
#[ignore = "needs root, sshd and bubblewrap"]
async fn ssh_can_ask_on_the_hosts_terminal_and_then_gives_it_back() {
    const ROLE: &str = "TOOLYARD_TEST_HOST_AT_A_TERMINAL";
    if let Some(root) = std::env::var_os(ROLE) {
        return host_at_a_terminal(Path::new(&root)).await;
    }
    let mut server = Server::start(PASSPHRASE).await;
    let name = "ssh::ssh_can_ask_on_the_hosts_terminal_and_then_gives_it_back";
    let host = host_process(name, ROLE, server.root.path());
    let (mut host, _terminal) = host.spawn_in_terminal(24, 200).unwrap();
    let mut keys = host.take_stdin().unwrap();
    let mut screen = host.take_stdout().unwrap();
    let mut shown = String::new();
    for (awaited, typed) in [("passphrase", PASSPHRASE), ("Connected", "more"), ("Got more", "")] {
        while !shown.contains(awaited) {
            let byte = tokio::time::timeout(Duration::from_secs(60), screen.read_u8()).await;
            let Ok(Ok(byte)) = byte else { panic!("no `{awaited}` in: {shown}") };
            shown.push(byte.into());
        }
        keys.write_all(format!("{typed}\n").as_bytes()).await.unwrap();
    }
    assert!(!shown.contains(PASSPHRASE), "{shown}");
    host.stop().await;
    server.sshd.stop().await;
}

async fn host_at_a_terminal(root: &Path) {
    let refused = Workspace::connect(ssh(root, &["box", WORKER])).await.unwrap_err();
    assert!(refused.to_string().contains("Permission denied"), "{refused}");
    let endpoint = ssh(root, &["box", WORKER]).ask_on_terminal(true);
    let (workspace, session) = open(endpoint, &root.join("work")).await;
    println!("Connected");
    let typed = tokio::task::spawn_blocking(|| std::io::stdin().lines().next().unwrap().unwrap());
    let answer = bash(&session, &format!("echo {}", typed.await.unwrap())).await;
    workspace.shutdown().await;
    println!("Got {answer}");
}
