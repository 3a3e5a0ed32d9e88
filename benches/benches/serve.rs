//! `toolyard serve` beside the Node filesystem server: start-up, memory and the time of one read.
//!
//! It needs Linux, `mcp-server-filesystem` on `PATH`, and the binary from
//! `cargo build --release -p toolyard-cli` (or the one that `TOOLYARD_BIN` names).

use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use serde_json::{Value, json};

const ROUNDS: usize = 9;
const WARM_UP: usize = 200;
const READS: usize = 1000;
const LINE: &str = "The quick brown fox jumps over the lazy dog again.";

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let (scratch, home) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let work = scratch.path().canonicalize()?;
    let file = work.join("sample.txt");
    fs::write(&file, format!("{LINE}\n").repeat(10_240 / (LINE.len() + 1)))?;

    let mut ours = Command::new(binary()?);
    ours.arg("serve").current_dir(&work).env("HOME", home.path());
    let mut node = Command::new("mcp-server-filesystem");
    node.arg(&work).env("HOME", home.path());

    // In turn, so that both meet the same load.
    let (mut our_rounds, mut node_rounds) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        our_rounds
            .push(measure(&mut ours, &json!({"name": "Read", "arguments": {"file_path": file}}))?);
        node_rounds.push(measure(
            &mut node,
            &json!({"name": "read_text_file", "arguments": {"path": file}}),
        )?);
    }
    let figures = [
        ("start-up", "ms", " (target 0.05×)"),
        ("peak memory", "MiB", " (target 0.25×)"),
        ("private memory", "MiB", ""),
        ("read 10 KB", "ms", " (target 0.25×)"),
    ];
    for (index, (name, unit, target)) in figures.into_iter().enumerate() {
        let [ours, node] = [&our_rounds, &node_rounds]
            .map(|all| median(all.iter().map(|round| round[index]).collect()));
        println!("{name}: {ours:.3} {unit}, Node {node:.3} {unit}: {:.3}×{target}", ours / node);
    }
    Ok(())
}

fn binary() -> Outcome<PathBuf> {
    // A benchmark is in the profile's `deps` folder.
    let beside =
        env::current_exe()?.parent().and_then(Path::parent).map(|all| all.join("toolyard"));
    let found = env::var_os("TOOLYARD_BIN")
        .map(PathBuf::from)
        .or(beside)
        .and_then(|path| path.canonicalize().ok());
    Ok(found.ok_or("no toolyard binary; run `cargo build --release -p toolyard-cli`")?)
}

/// Start-up to the list of tools, the peak and the private resident memory, and the median time of `read`.
fn measure(command: &mut Command, read: &Value) -> Outcome<[f64; 4]> {
    let started = Instant::now();
    let mut server = Server::start(command)?;
    let client = json!({"name": "bench", "version": "1"});
    server.request(
        "initialize",
        &json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
    )?;
    server.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
    server.request("tools/list", &json!({}))?;
    let start_up = started.elapsed().as_secs_f64() * 1000.0;

    let mut times = Vec::new();
    for _ in 0..WARM_UP + READS {
        let started = Instant::now();
        let answer = server.request("tools/call", read)?;
        times.push(started.elapsed().as_secs_f64() * 1000.0);
        if answer.len() < 10_000 || !answer.contains(LINE) {
            return Err(format!("the file did not arrive: {answer}").into());
        }
    }
    Ok([start_up, server.mib("VmHWM:")?, server.mib("RssAnon:")?, median(times.split_off(WARM_UP))])
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

struct Server {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    requests: u64,
}

impl Server {
    fn start(command: &mut Command) -> Outcome<Self> {
        let spawned =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = spawned.map_err(|error| format!("cannot run {command:?}: {error}"))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipes")?;
        Ok(Self { child, input, output: BufReader::with_capacity(1 << 16, output), requests: 0 })
    }

    fn send(&mut self, message: &Value) -> Outcome {
        Ok(self.input.write_all(format!("{message}\n").as_bytes())?)
    }

    /// The answer is left unparsed, so that the time is the server's.
    fn request(&mut self, method: &str, params: &Value) -> Outcome<String> {
        self.requests += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}),
        )?;
        let mut line = String::new();
        self.output.read_line(&mut line)?;
        if line.contains(r#""result":"#) {
            Ok(line)
        } else {
            Err(format!("{method}: {line}").into())
        }
    }

    fn mib(&self, field: &str) -> Outcome<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
        Ok(kib.ok_or("no such field in the status")?.trim().parse::<f64>()? / 1024.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
