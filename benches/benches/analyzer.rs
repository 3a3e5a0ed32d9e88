//! The time of a whole analysis, beside tree-sitter-bash's bare parse of the same lines.
//!
//! `ANALYZER_COMMANDS` may name a JSON Lines file of objects with `command`, in place of the samples.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use toolyard_bash_analyzer::analyze;

const SAMPLES: [&str; 15] = [
    "ls -la",
    "git status --short",
    "git diff --stat HEAD~1 -- crates/core",
    "git log --oneline -20 | head -5",
    "git add -u && git commit -m \"$(cat <<'EOF'\nFix the parser\n\nIt lost a line.\nEOF\n)\"",
    "grep -rn \"fn parse\\|struct Parser\" crates --include='*.rs' | head -20",
    "rg -n --hidden -g '!target' 'TODO|FIXME' src",
    "sed -n '120,180p' src/server/routes.py",
    "nl -ba src/main.rs | sed -n '1,60p'",
    "find . -name '*.go' -not -path './vendor/*' | xargs wc -l | sort -rn | head",
    "cd web && npm run build 2>&1 | tail -30",
    "cargo test -p core -- --nocapture",
    "python -m pytest tests/test_api.py -x -q",
    "mkdir -p build/cache && cp config.json build/",
    "for f in docs/*.md; do echo \"== $f\"; head -3 \"$f\"; done",
];

fn lines() -> Result<Vec<String>, Box<dyn Error>> {
    let Some(path) = std::env::var_os("ANALYZER_COMMANDS") else {
        return Ok(SAMPLES.map(str::to_owned).into());
    };
    let command = |row: &str| {
        let row: serde_json::Value = serde_json::from_str(row)?;
        Ok(row["command"].as_str().ok_or("a line has no \"command\"")?.to_owned())
    };
    std::fs::read_to_string(path)?.lines().map(command).collect()
}

fn microseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    drop(black_box(work()));
    start.elapsed().as_secs_f64() * 1e6
}

fn percentile(times: &mut [f64], percent: usize) -> f64 {
    times.sort_by(f64::total_cmp);
    times.get(times.len() * percent / 100).copied().unwrap_or(f64::NAN)
}

fn main() -> Result<(), Box<dyn Error>> {
    let lines = lines()?;
    let first = microseconds(|| analyze(black_box(SAMPLES[5])));
    let mut parser = tree_sitter::Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into())?;

    // Each round goes through all the lines, so that no line is timed just after itself.
    let (mut ours, mut theirs) = (vec![Vec::new(); lines.len()], vec![Vec::new(); lines.len()]);
    for _ in 0..31 {
        for (line, times) in lines.iter().zip(&mut ours) {
            times.push(microseconds(|| analyze(black_box(line))));
        }
        for (line, times) in lines.iter().zip(&mut theirs) {
            times.push(microseconds(|| parser.parse(black_box(line), None)));
        }
    }
    let [mut ours, mut theirs] = [ours, theirs]
        .map(|all| all.into_iter().map(|mut times| percentile(&mut times, 50)).collect::<Vec<_>>());
    println!("{} lines; the process's first analysis took {first:.0} µs", lines.len());
    for (name, percent) in [("median", 50), ("99th percentile", 99)] {
        let (ours, theirs) = (percentile(&mut ours, percent), percentile(&mut theirs, percent));
        println!(
            "{name}: analysis {ours:.2} µs, tree-sitter-bash's parse {theirs:.2} µs, ratio {:.2}",
            ours / theirs
        );
    }
    Ok(())
}
