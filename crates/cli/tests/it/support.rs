use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const BYPASS: &str = "--permission-mode=bypassPermissions";

/// A folder with `work`, `home` and `tmp` in it. Paths start at `work`.
pub(crate) struct Place(TempDir);

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Place {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for name in ["work", "home", "tmp"] {
            fs::create_dir(folder.path().join(name)).unwrap();
        }
        Self(folder)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("work").join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl ToString) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content.to_string()).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_toolyard"));
        command.args(args).current_dir(self.path("")).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.0.path().join("home")).env("TMPDIR", self.0.path().join("tmp"));
        // As in a slim container: local servers must work with no certificates.
        command.env("SSL_CERT_FILE", "/dev/null");
        command.env("TOOLYARD_MANAGED_SETTINGS", self.path("../managed.json"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Run {
        feed(&mut self.command(args), b"")
    }

    pub(crate) fn exec(&self, options: &[&str], lines: &[Value]) -> Run {
        let input: String = lines.iter().map(|line| format!("{line}\n")).collect();
        feed(self.command(&["exec"]).args(options), input.as_bytes())
    }
}

impl Run {
    pub(crate) fn lines(&self) -> Vec<Value> {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The text of each turn's first result.
    pub(crate) fn texts(&self) -> Vec<String> {
        let text =
            |line: &Value| line["content"][0]["content"][0]["text"].as_str().map(str::to_owned);
        self.lines().iter().filter_map(text).collect()
    }
}

/// The input must fit in a pipe, unless the program reads all of it before it writes.
pub(crate) fn feed(command: &mut Command, input: &[u8]) -> Run {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { code: output.status.code(), stdout, stderr }
}

pub(crate) fn turn(tool: &str, input: Value) -> Value {
    json!([{"type": "tool_use", "id": "a", "name": tool, "input": input}])
}

pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}
