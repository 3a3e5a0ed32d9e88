//! A session in the sandbox, and the machine around it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use toolyard::EnvPolicy;
use toolyard::prelude::*;
use toolyard_test::RecordingPrompter;

pub(super) struct Developer {
    pub(super) session: Session,
    pub(super) prompter: RecordingPrompter,
    work: PathBuf,
    environment: EnvPolicy,
    _scratch: tempfile::TempDir,
}

impl Developer {
    pub(super) fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let [work, home, registry] = ["work", "home", "registry"].map(|name| {
            std::fs::create_dir(scratch.path().join(name)).unwrap();
            scratch.path().join(name)
        });
        let environment = EnvPolicy::only(["PATH"]).set("HOME", &home).set("LANG", "C.UTF-8");
        let address = serve_files(registry.clone());
        let url = format!("http://{address}");
        run_script(include_str!("publish.sh"), &url, &registry, &environment);
        run_script(include_str!("projects.sh"), "", &work, &environment);

        let network = json!({"allowedDomains": [address], "allowLocalBinding": true});
        let settings = json!({
            "sandbox": {"enabled": true, "failIfUnavailable": true, "network": network},
            "permissions": {"allow": ["WebFetch(domain:127.0.0.1)", "WebBrowser"]},
        });
        std::fs::create_dir(home.join(".toolyard")).unwrap();
        std::fs::write(home.join(".toolyard/settings.json"), settings.to_string()).unwrap();
        let loader = Settings::loader(&work).home(Some(&home)).managed_file(None);
        let settings = loader.load().unwrap();
        let runtime = Runtime::builder().default_tools().settings(&settings).enable("all");
        let runtime = runtime.home(&home).env_policy(environment.clone()).build().unwrap();
        let prompter = RecordingPrompter::always(Answer::deny("Nothing here should ask."));
        let session = runtime.session_builder(&work).prompter(prompter.clone()).build().unwrap();
        Self { session, prompter, work, environment, _scratch: scratch }
    }

    /// Makes a call that must succeed with no word of the sandbox, and returns its text.
    pub(super) async fn call(&self, tool: &str, input: Value) -> String {
        let turn = self.session.turn([ToolCall::new("call", tool, input.clone())]);
        let result = turn.await.into_results().remove(0);
        let text = result.text();
        assert!(!result.is_error() && !text.contains("sandbox"), "{input}: {text}");
        text
    }

    pub(super) async fn bash(&self, command: &str) -> String {
        self.call("Bash", json!({"command": command, "timeout": 600_000})).await
    }

    /// Starts a project's server as a job, and returns its URL.
    pub(super) async fn serve(&self, project: &str, command: &str) -> String {
        self.call("Bash", json!({"command": command, "run_in_background": true})).await;
        let file = self.work.join(project).join("port");
        for _ in 0..6000 {
            let text = std::fs::read_to_string(&file).unwrap_or_default();
            if let Some(port) = text.strip_suffix('\n') {
                return format!("http://127.0.0.1:{port}/");
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("{command} did not start");
    }

    /// What a script prints when the person runs it in the project.
    pub(super) fn outside(&self, script: &str) -> String {
        run_script(script, "", &self.work, &self.environment)
    }
}

fn run_script(script: &str, argument: &str, folder: &Path, environment: &EnvPolicy) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-ec", script, "script", argument]).current_dir(folder);
    let output = bash.env_clear().envs(environment.current()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Serves a folder over HTTP on the machine's loopback, and returns the address.
fn serve_files(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                continue;
            };
            let mut path = folder.join(target.trim_start_matches('/'));
            let kind = if path.is_dir() { "text/html" } else { "application/json" };
            if path.is_dir() {
                path.push("index.html");
            }
            let (status, body) = std::fs::read(path).map_or((404, Vec::new()), |body| (200, body));
            let length = body.len();
            let head = format!(
                "HTTP/1.0 {status} -\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n\r\n"
            );
            let _ = (&client).write_all(&[head.as_bytes(), &body].concat());
        }
    });
    address
}
