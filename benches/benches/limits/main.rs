//! Each tool at its usual input and at ten times that, and at and just past each stated limit. It
//! fails if time grows too fast, if a limit is not where it is said to be, if a refusal is slow, or
//! if a case runs out of memory. Arguments choose cases by a part of their names.
//!
//! Each case has a process of its own, which `prlimit` caps, so this needs Linux.

mod bounds;
mod growth;
mod samples;
mod scene;
mod schemas;
mod stand_ins;
mod world;

use std::process::Command;
use std::time::Duration;

use toolyard::BoxError;

use self::scene::Scene;
use self::world::World;

/// On the heap and all other private memory. Each program that a tool starts inherits it.
const MEMORY_CAP_MIB: usize = 1024;
const WORST_RATIO: f64 = 15.0;
const AT_ONCE: Duration = Duration::from_secs(if cfg!(debug_assertions) { 10 } else { 1 });
const FEWEST_ROUNDS: usize = if cfg!(debug_assertions) { 1 } else { 5 };
const MOST_ROUNDS: usize = FEWEST_ROUNDS + 4;
/// The program without which a tool's cases are skipped.
const NEEDS: [(&str, &str); 6] = [
    ("PowerShell", "pwsh"),
    ("WebBrowser", "chromium"),
    ("Repl", "python3"),
    ("EnterWorktree", "git"),
    ("ExitWorktree", "git"),
    ("SuggestBackgroundPR", "git"),
];

/// A title, the columns' names, the cases, and a last check.
const PARTS: [(&str, [&str; 3], &[Case], &str); 2] = [
    ("Ten times the input", ["usual", "time", "at 10×"], growth::CASES, "Coverage"),
    ("Just past each limit", ["limit", "at it", "past it"], bounds::CASES, "Schemas"),
];

/// Its name starts with the tool's. The size is the usual one, or the limit.
struct Case(&'static str, usize, Expect, fn(usize) -> Scene);

#[derive(Clone, Copy)]
enum Expect {
    /// It succeeds at both sizes, with this text, in time that is at most linear.
    Linear(&'static str),
    /// It succeeds at the limit. One more fails at once, with this text.
    Refused(&'static str),
    /// It succeeds on both sides of the limit, and has this text only past it.
    Cut(&'static str),
    /// It succeeds on both sides of the limit, and shows [`samples::LAST`] only within it.
    Dropped,
}

impl Case {
    fn tool(&self) -> &'static str {
        self.0.split([' ', ':']).next().unwrap_or_default()
    }

    /// The time, if the result is an error or not and has `text` or not, as `wanted` says.
    async fn time(
        &self,
        size: usize,
        text: &str,
        wanted: (bool, bool),
    ) -> Result<Duration, BoxError> {
        let seen = World::play(self.tool(), self.3(size)).await?;
        if (seen.failed, seen.text.contains(text)) != wanted {
            return Err(format!("at {size}, looking for {text:?}: {seen}").into());
        }
        Ok(seen.took)
    }

    async fn run(&self) -> Result<String, BoxError> {
        let &Self(_, size, expect, _) = self;
        let (text, within, past) = match expect {
            Expect::Linear(text) => return self.scale(text).await,
            Expect::Refused(text) => (text, (false, false), (true, true)),
            Expect::Cut(text) => (text, (false, false), (false, true)),
            Expect::Dropped => (samples::LAST, (false, true), (false, false)),
        };
        // An unoptimised build takes minutes over the largest inputs.
        let at = match cfg!(debug_assertions) && size > 32 * samples::MIB {
            true => "not run".to_owned(),
            false => format!("{:.1?}", self.time(size, text, within).await?),
        };
        let over = self.time(size + 1, text, past).await?;
        let is_refusal = matches!(expect, Expect::Refused(_));
        let verdict = if is_refusal { "refused" } else { "cut" };
        let line = format!("{size:>9} {at:>9} {over:>9.1?} {verdict:>7}");
        if is_refusal && over > AT_ONCE { Err(line.into()) } else { Ok(line) }
    }

    async fn scale(&self, text: &str) -> Result<String, BoxError> {
        let (mut usual, mut tenfold, mut ratio) = (Duration::MAX, Duration::MAX, f64::MAX);
        for round in 1..=MOST_ROUNDS {
            // The larger goes first, so that the process's warming up cannot flatter the ratio.
            tenfold = tenfold.min(self.time(self.1 * 10, text, (false, true)).await?);
            usual = usual.min(self.time(self.1, text, (false, true)).await?);
            ratio = tenfold.div_duration_f64(usual);
            if round >= FEWEST_ROUNDS && ratio <= WORST_RATIO {
                break;
            }
        }
        let line = format!("{:>9} {usual:>9.1?} {tenfold:>9.1?} {ratio:>6.1}×", self.1);
        if ratio > WORST_RATIO { Err(line.into()) } else { Ok(line) }
    }
}

/// Every tool has a case that grows, or a reason why not.
async fn coverage() -> Result<String, BoxError> {
    let world = World::new("", &mut Scene::default()).await?;
    let is_covered = |tool: &&str| {
        growth::CASES.iter().any(|case| case.tool() == *tool)
            || growth::FIXED.iter().any(|(name, _)| name == tool)
    };
    let tools = world.tools().await?;
    match Vec::from_iter(tools.iter().map(|tool| tool.name()).filter(|tool| !is_covered(tool))) {
        missing if missing.is_empty() => Ok(format!("{:>37}", format!("{} tools", tools.len()))),
        missing => Err(format!("in neither list: {missing:?}").into()),
    }
}

#[tokio::main]
async fn run_here(part: &str, name: &str) -> Result<String, BoxError> {
    let table = PARTS.iter().find(|it| it.0 == part).ok_or("no such part")?.2;
    let line = match name {
        "Coverage" => coverage().await?,
        "Schemas" => schemas::check().await?,
        _ => table.iter().find(|case| case.0 == name).ok_or("no such case")?.run().await?,
    };
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
    Ok(format!("{line} {:>5} MiB", peak.ok_or("no VmHWM")?.parse::<usize>()? / 1024))
}

/// Prints the case's line, and says whether it did not fail.
fn run_capped(part: &str, name: &str) -> Result<bool, BoxError> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_missing = |program| !std::env::split_paths(&path).any(|it| it.join(program).is_file());
    let missing = NEEDS.iter().find(|(tool, needs)| name.starts_with(tool) && is_missing(needs));
    if let Some((_, program)) = missing {
        println!("{name:<50} skipped: it needs {program}");
        return Ok(true);
    }
    let scratch = tempfile::tempdir()?;
    let output = Command::new("prlimit")
        .arg(format!("--data={}", MEMORY_CAP_MIB << 20))
        .arg(std::env::current_exe()?)
        .args(["--case", part, name])
        .env_clear()
        .env("PATH", &path)
        .envs([("HOME", scratch.path()), ("TMPDIR", scratch.path())])
        .output()
        .map_err(|error| format!("prlimit, from util-linux, did not start: {error}"))?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let fault =
        if output.status.success() { String::new() } else { format!(" FAILED, {}", output.status) };
    println!("{name:<50} {}{fault}", said.trim_end());
    Ok(output.status.success())
}

fn main() -> Result<(), BoxError> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    match arguments.as_slice() {
        [flag, part, name] if flag == "--case" => {
            return run_here(part, name).map(|line| println!("{line}"));
        }
        [flag, folder] if flag == "--lsp" => return stand_ins::json_rpc(folder, true),
        [flag, folder] if flag == "--mcp" => return stand_ins::json_rpc(folder, false),
        _ => {}
    }
    let is_chosen =
        |name: &&str| arguments.is_empty() || arguments.iter().any(|it| name.contains(it));
    let mut failed = Vec::new();
    for (title, [size, first, second], table, check) in PARTS {
        println!("\n{title:<50} {size:>9} {first:>9} {second:>9} {:>17}", "peak");
        for name in table.iter().map(|case| case.0).chain([check]).filter(is_chosen) {
            failed.extend((!run_capped(title, name)?).then_some(name));
        }
    }
    println!("\nTools with no input that grows");
    growth::FIXED.iter().for_each(|(tool, reason)| println!("{tool:<50} {reason}"));
    println!("\nEach process had {MEMORY_CAP_MIB} MiB. The peak includes the bench's own inputs.");
    if failed.is_empty() { Ok(()) } else { Err(format!("these failed: {failed:?}").into()) }
}
