//! Grep and Glob beside ripgrep on a large tree: equal matches, then three time ratios.
//!
//! Set `TOOLYARD_BENCH_TREE` to the Linux sources, unpacked outside any git repository. `rg` must
//! be on the `PATH`. The argument `times` or `matches` runs only that half.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use toolyard_core::ToolCall;
use toolyard_dispatch::Runtime;
use toolyard_search::{Glob, Grep, SearchOutput};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: usize = 7;
/// Grep shows only a window of a longer line.
const WHOLE_LINE_BYTES: usize = 500;

/// Each pattern, with ripgrep's options.
const PATTERNS: [(&str, &[&str]); 30] = [
    ("PM_RESUME", &[]),
    ("pm_resume", &["-i"]),
    (r"\bfsync\b", &[]),
    ("ERR_SYS|PME_TURN_OFF|LINK_REQ_RST|CFG_BME_EVT", &[]),
    ("err_sys|pme_turn_off|link_req_rst", &["-i"]),
    ("[A-Z]+_RESUME", &["-o"]),
    (r"\w{5}\s+\w{5}\s+\w{5}\s+\w{5}\s+\w{5}\s+\w{5}", &["--type=rst"]),
    (r"\p{Greek}", &[]),
    (r"\p{Han}{12}", &[]),
    ("Jürgen|Björn|François", &[]),
    ("µs", &["-i"]),
    (r"^#include <linux/kvm_host\.h>$", &[]),
    (r"^\}\s*__packed;$", &[]),
    ("^$", &["--glob=*.lds"]),
    (r"[ \t]+$", &["--type=make"]),
    (r"^\*\.o$", &[]),
    (r"\b(\d{1,3}\.){3}\d{1,3}\b", &["-o", "--glob=*.{rst,sh}"]),
    ("0x[0-9a-f]{16}ULL", &[]),
    (r"[\w.]+@kernel\.org", &["-o"]),
    (r"(?i)todo:.*\block", &[]),
    (r"kmalloc\(.*GFP_ATOMIC\)", &["--after-context=2"]),
    ("Linus Torvalds", &["--before-context=3"]),
    (r"SYSCALL_DEFINE[0-6]\(", &["--context=1", "--type=c"]),
    (r"^def \w+", &["--type=py"]),
    ("unsafe", &["--type=rust"]),
    ("BUG_ON", &["--glob=fs/**/*.h"]),
    (r"\bjiffies_64\b", &["--glob=!*.c"]),
    (r"struct file_operations \w+ = \{\n\t\.owner", &["-U"]),
    (r"^config EXT4_FS$.*?help", &["-U", "--glob=Kconfig*"]),
    ("GNU", &["--glob=*.{gif,svg,ppm}"]),
];

struct Bench {
    tree: PathBuf,
    executor: tokio::runtime::Runtime,
    runtime: Runtime,
}

impl Bench {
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

    /// Compares every path, line number and text. Returns how many lines there were.
    fn check_matches(&self, pattern: &str, options: &[&str]) -> Result<usize> {
        let mut input = json!({"pattern": pattern, "output_mode": "content", "head_limit": 0});
        for &option in options {
            match option.split_once('=') {
                Some(("--after-context", lines)) => input["-A"] = lines.parse::<u8>()?.into(),
                Some(("--before-context", lines)) => input["-B"] = lines.parse::<u8>()?.into(),
                Some(("--context", lines)) => input["-C"] = lines.parse::<u8>()?.into(),
                Some((name, value)) => input[&name[2..]] = value.into(),
                None if option == "-U" => input["multiline"] = true.into(),
                None => input[option] = true.into(),
            }
        }
        let format = ["-n0", "--no-context-separator", "--multiline-dotall", "-e", pattern];
        let printed = self.rg(&[options, &format].concat())?;
        let mut theirs = BTreeMap::<_, Vec<_>>::new();
        for (path, line) in printed.lines().filter_map(|line| line.split_once('\0')) {
            theirs.entry(PathBuf::from(path)).or_default().push((path, line));
        }
        let theirs: Vec<_> = theirs.into_values().flatten().collect();
        let mut ours = Vec::new();
        loop {
            input["offset"] = ours.len().into();
            let page = self.call("Grep", input.clone())?;
            ours.extend(page.hits);
            if !page.has_more {
                break;
            }
        }
        for (hit, &(path, line)) in ours.iter().zip(&theirs) {
            let number =
                format!("{}{}", hit.line.unwrap_or(0), if hit.is_context { '-' } else { ':' });
            // rg prints a legacy encoding's bytes as they are, where Grep decodes them.
            let comparable = line.len() <= WHOLE_LINE_BYTES && !line.contains('\u{fffd}');
            let text = line.strip_prefix(&number).filter(|_| hit.path == path);
            if text.is_none() || comparable && text != hit.text.as_deref() {
                return Err(format!("{pattern}: {hit:?} differs from {path}:{line}").into());
            }
        }
        if ours.len() != theirs.len() {
            return Err(
                format!("{pattern}: {} lines, but rg has {}", ours.len(), theirs.len()).into()
            );
        }
        Ok(ours.len())
    }

    /// Checks that the page is the start of rg's files once those are sorted by age and path.
    fn check_newest(&self, found: &SearchOutput, listed: &str, page: usize) -> Result<()> {
        let mut sorted = BTreeSet::new();
        for path in listed.lines() {
            let modified = self.tree.join(path).metadata()?.modified()?;
            sorted.insert((std::cmp::Reverse(modified), PathBuf::from(path)));
        }
        let page = page.min(sorted.len());
        // Glob lists links to files too.
        let ours = found.hits.iter().map(|hit| PathBuf::from(&hit.path));
        let ours: Vec<_> = ours.filter(|path| !self.tree.join(path).is_symlink()).collect();
        let theirs = sorted.into_iter().map(|(_, path)| path).take(ours.len());
        if found.hits.len() != page || !theirs.eq(ours) {
            return Err("the newest files differ from rg's".into());
        }
        Ok(())
    }

    /// Prints the ratios of the median times, from alternating runs.
    fn race(&self, name: &str, target: f64, tool: &str, input: Value, rg: &[&str]) -> Result<()> {
        let page = if tool == "Glob" { 100 } else { 250 };
        self.check_newest(&self.call(tool, input.clone())?, &self.rg(rg)?, page)?;
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            ours.push(timed(|| self.call(tool, input.clone()))?);
            theirs.push(timed(|| self.rg(rg))?);
        }
        let median = |runs: &mut [[f64; 2]], clock: usize| {
            runs.sort_by(|a, b| a[clock].total_cmp(&b[clock]));
            runs[ROUNDS / 2][clock]
        };
        let (wall, rg_wall) = (median(&mut ours, 0), median(&mut theirs, 0));
        println!(
            "{name}: {:.2}x rg (target {target:.2}x; {wall:.3} s against {rg_wall:.3} s; CPU {:.2}x)",
            wall / rg_wall,
            median(&mut ours, 1) / median(&mut theirs, 1),
        );
        Ok(())
    }
}

/// Seconds on the wall, and clock ticks on the processor.
fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<[f64; 2]> {
    let (started, ticks) = (Instant::now(), cpu_ticks());
    work()?;
    Ok([started.elapsed().as_secs_f64(), cpu_ticks() - ticks])
}

/// User and system time of this process and its finished children; zero except on Linux.
fn cpu_ticks() -> f64 {
    let status = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let fields = status.rsplit(") ").next().unwrap_or_default().split(' ');
    fields.skip(11).take(4).flat_map(str::parse::<f64>).sum()
}

fn print_peak_memory(when: &str) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        println!("peak memory {when}: {}", peak.trim());
    }
}

fn main() -> Result<()> {
    let tree = std::env::var_os("TOOLYARD_BENCH_TREE");
    let bench = Bench {
        tree: tree.ok_or("set TOOLYARD_BENCH_TREE to the Linux sources")?.into(),
        executor: tokio::runtime::Builder::new_current_thread().enable_all().build()?,
        runtime: Runtime::builder().tool(Grep::new()).tool(Glob::new()).build()?,
    };
    let only = |half: &str| std::env::args().any(|argument| argument == half);
    println!("{}", bench.rg(&["--version"])?.lines().next().unwrap_or_default());

    if !only("matches") {
        bench.call("Grep", json!({"pattern": "PM_RESUME", "output_mode": "content"}))?;
        print_peak_memory("after a rare word");
        bench
            .call("Grep", json!({"pattern": ".", "output_mode": "content", "offset": 5_000_000}))?;
        print_peak_memory("after a page five million lines in");

        let grep = |pattern| json!({"pattern": pattern});
        bench.race("full scan", 1.0, "Grep", grep("PM_RESUME"), &["-l", "PM_RESUME"])?;
        bench.race("common word", 0.65, "Grep", grep("return"), &["-l", "return"])?;
        let files = ["--files", "--sortr", "modified", "-g", "**/*.c"];
        bench.race("glob", 1.0, "Glob", json!({"pattern": "**/*.c"}), &files)?;
    }
    if !only("times") {
        let mut lines = 0;
        for (pattern, options) in PATTERNS {
            lines += bench.check_matches(pattern, options)?;
        }
        println!("{} patterns, {lines} lines: all equal to rg's", PATTERNS.len());
    }
    Ok(())
}
