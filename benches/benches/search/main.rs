//! Grep and Glob beside ripgrep and fff on a large tree, without an index and then with one.
//!
//! Set `TOOLYARD_BENCH_TREE` to the Linux sources. `rg` must be on the `PATH`. The argument `times`
//! or `matches` runs only that half, and `indexed` or `plain` only the searches with or without an
//! index.

mod fff;
mod matches;
mod times;

use std::error::Error;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolyard_core::ToolCall;
use toolyard_dispatch::{Runtime, RuntimeBuilder};
use toolyard_search::{Index, SearchOutput};

use self::fff::Fff;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Bench {
    tree: PathBuf,
    executor: tokio::runtime::Runtime,
    runtime: Runtime,
}

impl Bench {
    fn new(runtime: RuntimeBuilder) -> Result<Self> {
        let tree = std::env::var_os("TOOLYARD_BENCH_TREE");
        Ok(Self {
            tree: tree.ok_or("set TOOLYARD_BENCH_TREE to the Linux sources")?.into(),
            executor: tokio::runtime::Builder::new_current_thread().enable_all().build()?,
            runtime: runtime.tools(toolyard_search::tools()).build()?,
        })
    }

    fn call(&self, tool: &str, input: Value) -> Result<SearchOutput> {
        let outcome = self.executor.block_on(async {
            let calls = vec![ToolCall::new("call", tool, input)];
            Result::Ok(self.runtime.session(&self.tree)?.turn(calls).await)
        });
        let result = outcome?.into_results().remove(0);
        result.failure.map_or(Ok(()), Err)?;
        Ok(serde_json::from_value(result.data)?)
    }

    fn rg(&self, arguments: &[&str]) -> Result<String> {
        let mut rg = Command::new("rg");
        rg.args(["--no-config", "--no-ignore-global", "--hidden"]).args(arguments);
        let output = rg.current_dir(&self.tree).stdin(Stdio::null()).output()?;
        if !matches!(output.status.code(), Some(0 | 1)) {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// `field` is one of `/proc/PROCESS/status`. It prints nothing except on Linux.
fn print_memory(process: &str, field: &str, what: &str) {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix(" kB"));
    if let Some(kilobytes) = value.and_then(|value| value.trim().parse::<u64>().ok()) {
        println!("{what}: {} MiB", kilobytes / 1024);
    }
}

fn is_asked(word: &str) -> bool {
    std::env::args().any(|argument| argument == word)
}

fn with_index() -> Result<()> {
    let index = Index::new();
    let bench = Bench::new(Runtime::builder().extension(index.clone()))?;
    bench.call("Grep", json!({"pattern": "PM_RESUME"}))?;
    bench.call("Grep", json!({"pattern": "PM_RESUME"}))?;
    let started = Instant::now();
    while index.status().is_building {
        std::thread::sleep(Duration::from_millis(20));
    }
    let megabytes = index.status().bytes >> 20;
    println!("the index took {:.1?} to build, and counts {megabytes} MiB", started.elapsed());
    if !is_asked("matches") {
        let mut fff = Fff::start(&bench.tree)?;
        bench.race_with_index(&mut fff)?;
        print_memory("self", "VmRSS:", "resident memory (target 160 MiB)");
        print_memory("self", "VmHWM:", "its peak");
        if let Some(fff) = fff {
            fff.stop()?;
        }
    }
    if !is_asked("times") {
        bench.check_patterns("with an index")?;
    }
    if index.status().searches == 0 {
        return Err("no search used the index".into());
    }
    Ok(())
}

fn without_index() -> Result<()> {
    let bench = Bench::new(Runtime::builder())?;
    println!("{}", bench.rg(&["--version"])?.lines().next().unwrap_or_default());
    if !is_asked("matches") {
        bench.race_without_index()?;
        print_memory("self", "VmHWM:", "peak memory");
        let far_page = json!({"pattern": ".", "output_mode": "content", "offset": 5_000_000});
        bench.call("Grep", far_page)?;
        print_memory("self", "VmHWM:", "the same after a page five million lines in");
    }
    if !is_asked("times") {
        bench.check_patterns("without an index")?;
    }
    Ok(())
}

fn main() -> Result<()> {
    if is_asked("plain") {
        return without_index();
    }
    if is_asked("indexed") {
        return with_index();
    }
    // Each has a process of its own, so that its memory is its own too.
    for way in ["plain", "indexed"] {
        let mut own = Command::new(std::env::current_exe()?);
        if !own.args(std::env::args_os().skip(1)).arg(way).status()?.success() {
            return Err(format!("the {way} searches failed").into());
        }
    }
    Ok(())
}
