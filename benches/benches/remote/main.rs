//! Tools in a worker: through a slow link beside SWE-ReX and deepagents, and over a local pipe beside
//! the same call in this process.
//!
//! The peers need `TOOLYARD_BENCH_PYTHON` to name a Python with `swe-rex`, `aiohttp` and `deepagents`.

mod delay;
mod peers;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use toolyard::remote::{Endpoint, Worker, Workspace};
use toolyard::tools::fs::Read;
use toolyard::{BoxError, Mode, Runtime, RuntimeBuilderExt, Session, ToolCall};

const ROUND_TRIP: Duration = Duration::from_millis(50);
const FILES: usize = 2_000;
const SAMPLES: usize = 11;
const PIPE_ROUNDS: usize = 21;
const PIPE_READS: usize = 500;
const LINE: &str = "The quick brown fox jumps over the lazy dog again.\n";

/// The work that all three do. `files/remote_peers.py` has the same names.
const WORK: [&str; 6] = ["read", "ten reads", "edit", "grep", "glob", "command"];

fn main() -> Result<(), BoxError> {
    // The benchmark is its own worker.
    let role = env::args().nth(1).unwrap_or_default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        match role.as_str() {
            "worker-on-stdio" => Ok(Worker::new(tools()?).serve_stdio().await?),
            "worker-on-tcp" => serve_on_tcp().await,
            _ => {
                let scratch = tempfile::tempdir()?;
                let tree = scratch.path().canonicalize()?;
                plant(&tree)?;
                over_a_pipe(&tree).await?;
                through_a_slow_link(&tree).await
            }
        }
    })
}

fn tools() -> Result<Runtime, BoxError> {
    // Otherwise a second Read of a file would only say that it has not changed.
    let read = Read::new().unchanged_note(false);
    let builder = Runtime::builder().default_tools().tool(read);
    Ok(builder.mode(Mode::BypassPermissions).deny("Read(*.pem)").build()?)
}

async fn serve_on_tcp() -> Result<(), BoxError> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", listener.local_addr()?.port());
    let (stream, _) = listener.accept().await?;
    stream.set_nodelay(true)?;
    let (reader, writer) = stream.into_split();
    Ok(Worker::new(tools()?).serve(reader, writer).await?)
}

fn plant(tree: &Path) -> std::io::Result<()> {
    let ten_kb = LINE.repeat(10_240 / LINE.len());
    for number in 0..10 {
        fs::write(tree.join(format!("{number}.txt")), &ten_kb)?;
    }
    fs::write(tree.join("edited.txt"), format!("left\n{ten_kb}"))?;
    for number in 0..FILES {
        let folder = tree.join(format!("src/{}", number % 100));
        fs::create_dir_all(&folder)?;
        let (ending, word) = if number % 200 == 0 { ("py", "needle") } else { ("c", "hay") };
        fs::write(folder.join(format!("{number}.{ending}")), LINE.repeat(40) + word)?;
    }
    Ok(())
}

async fn over_a_pipe(tree: &Path) -> Result<(), BoxError> {
    let runtime = tools()?;
    let command = [env::current_exe()?.into_os_string(), "worker-on-stdio".into()];
    let workspace = Workspace::connect(Endpoint::command(command)).await?;
    let sessions = [workspace.open(runtime.session_builder(tree)).await?, runtime.session(tree)?];

    // In turn, so that both meet the same load.
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..PIPE_ROUNDS {
        for (session, times) in sessions.iter().zip(&mut times) {
            for sample in 0..PIPE_READS {
                times.push(time(session, "read", sample).await?);
            }
        }
    }
    let [far, near] = times.map(median);
    println!("Read 10 KB over a pipe: {far:.3} ms, in process {near:.3} ms: {:.2}×", far / near);
    sessions[0].shutdown().await;
    workspace.shutdown().await;
    Ok(())
}

async fn through_a_slow_link(tree: &Path) -> Result<(), BoxError> {
    let mut command = Command::new(env::current_exe()?);
    let mut worker = Server(command.arg("worker-on-tcp").stdout(Stdio::piped()).spawn()?);
    let mut port = String::new();
    BufReader::new(worker.0.stdout.take().ok_or("no stdout")?).read_line(&mut port)?;
    let port = delay::before(port.trim().parse()?, ROUND_TRIP / 2).await?;
    let stream = TcpStream::connect(("127.0.0.1", port)).await?;
    stream.set_nodelay(true)?;
    let (reader, writer) = stream.into_split();
    let workspace = Workspace::connect(Endpoint::stream(reader, writer)).await?;
    let session = workspace.open(tools()?.session_builder(tree)).await?;

    // A file must have been read before it is edited.
    let first = ToolCall::new("first", "Read", json!({"file_path": "edited.txt"}));
    let _ = session.turn([first]).await;
    let mut ours = Vec::new();
    for work in WORK {
        let mut times = Vec::new();
        for sample in 0..SAMPLES {
            times.push(time(&session, work, sample).await?);
        }
        ours.push(median(times));
    }
    session.shutdown().await;
    workspace.shutdown().await;

    let peers = peers::measure(tree).await?;
    println!("Through a link with a round trip of {ROUND_TRIP:?}, in a tree of {FILES} files:");
    for (work, ours) in WORK.into_iter().zip(ours) {
        let round_trips = ours / ROUND_TRIP.as_secs_f64() / 1000.0;
        print!("{work}: {ours:.0} ms ({round_trips:.2} round trips)");
        for (peer, times) in &peers {
            let theirs = times[work].as_f64().ok_or("a peer's time is missing")?;
            print!(", {peer} {theirs:.0} ms: {:.2}×", ours / theirs);
        }
        println!();
    }
    Ok(())
}

/// One turn's time in milliseconds.
async fn time(session: &Session, work: &str, sample: usize) -> Result<f64, BoxError> {
    let read = |number: usize| ("Read", json!({"file_path": format!("{number}.txt")}));
    let (calls, expected): (Vec<(&str, Value)>, _) = match work {
        "read" => (vec![read(0)], "lazy dog"),
        "ten reads" => ((0..10).map(read).collect(), "lazy dog"),
        "edit" => {
            let (old, new) =
                if sample.is_multiple_of(2) { ("left", "right") } else { ("right", "left") };
            let input = json!({"file_path": "edited.txt", "old_string": old, "new_string": new});
            (vec![("Edit", input)], new)
        }
        "grep" => {
            (vec![("Grep", json!({"pattern": "needle", "output_mode": "content"}))], "1800.py")
        }
        "glob" => (vec![("Glob", json!({"pattern": "**/*.py"}))], "1800.py"),
        _ => (vec![("Bash", json!({"command": "echo done"}))], "done"),
    };
    let calls = calls.into_iter().enumerate();
    let calls = calls.map(|(id, (tool, input))| ToolCall::new(id.to_string(), tool, input));
    let turn = session.turn(calls);
    let started = Instant::now();
    let outcome = turn.await;
    let elapsed = started.elapsed();
    match outcome.results().iter().find(|it| it.is_error() || !it.text().contains(expected)) {
        Some(wrong) => Err(format!("{work}: {}", wrong.text()).into()),
        None => Ok(elapsed.as_secs_f64() * 1000.0),
    }
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// A process that is ended when this is dropped.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
