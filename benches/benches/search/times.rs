//! Times each kind of search beside its peers.

use std::time::Instant;

use serde_json::json;

use crate::fff::Fff;
use crate::{Bench, Result};

const ROUNDS: usize = 7;

/// Searches of one kind. Their ratios differ, so the figure for the kind is their median.
struct Kind {
    name: &'static str,
    tool: &'static str,
    patterns: &'static [&'static str],
}

const RARE: Kind = Kind {
    name: "a rare literal",
    tool: "Grep",
    patterns: &[
        "PM_RESUME",
        "kvm_vcpu_yield_to",
        "ext4_mb_regular_allocator",
        "should never get here",
        "a_name_that_no_file_has",
    ],
};
const FOUR_BYTES: Kind = Kind {
    name: "a regex with a literal of four bytes",
    tool: "Grep",
    patterns: &[r"\w+_nmi\b", r"\bzstd\w*\(", r"[A-Z]+_ZONE", r"FIXM\w\W", r"\bkexe\w+"],
};
const COMMON: Kind =
    Kind { name: "a common word", tool: "Grep", patterns: &["return", "struct", "lock"] };
const NO_LITERAL: Kind = Kind {
    name: "no such literal",
    tool: "Grep",
    patterns: &[r"\bqux\b", r"\p{Greek}", r"[A-Z]{25}\d"],
};
const GLOB: Kind =
    Kind { name: "a glob", tool: "Glob", patterns: &["**/*.c", "**/Kconfig", "**/*.{rs,py}"] };

impl Bench {
    pub(crate) fn race_without_index(&self) -> Result<()> {
        println!("without an index, as in a first search:");
        for (kind, target) in [(RARE, 1.0), (COMMON, 0.65), (GLOB, 1.0)] {
            self.race(&kind, target, &mut None)?;
        }
        Ok(())
    }

    pub(crate) fn race_with_index(&self, fff: &mut Option<Fff>) -> Result<()> {
        println!("with an index:");
        let kinds =
            [(RARE, 0.05), (FOUR_BYTES, 0.1), (COMMON, 0.1), (NO_LITERAL, 1.0), (GLOB, 0.2)];
        for (kind, target) in kinds {
            self.race(&kind, target, fff)?;
        }
        Ok(())
    }

    /// Prints ratios to ripgrep of the median times, from alternating runs.
    fn race(&self, kind: &Kind, target: f64, fff: &mut Option<Fff>) -> Result<()> {
        let mut our_ratios = Vec::new();
        let mut fff_ratios = Vec::new();
        for pattern in kind.patterns {
            let input = json!({"pattern": pattern});
            let (page, rg) = match kind.tool {
                "Glob" => (100, ["--files", "-g", pattern]),
                _ => (250, ["-l", "-e", pattern]),
            };
            let listed = self.rg(&rg)?;
            self.check_newest(&self.call(kind.tool, input.clone())?, &listed, page)?;
            let [mut ours, mut rgs, mut fffs] = [const { Vec::new() }; 3];
            let mut found_by_fff = 0;
            for _ in 0..ROUNDS {
                ours.push(timed(|| self.call(kind.tool, input.clone()))?);
                rgs.push(timed(|| self.rg(&rg))?);
                if let Some(fff) = fff {
                    let answer = fff.search(kind.tool, pattern, page)?;
                    fffs.push(answer.seconds);
                    found_by_fff = answer.files;
                }
            }
            let rgs = median(rgs);
            let ratio = median(ours) / rgs;
            our_ratios.push(ratio);
            let files = listed.lines().count();
            print!("    {pattern}: {ratio:.3}x of {:.0} ms, {files} files", rgs * 1e3);
            if fff.is_some() {
                let ratio = median(fffs) / rgs;
                fff_ratios.push(ratio);
                print!("; fff {ratio:.3}x, {found_by_fff} on its page");
            }
            println!();
        }
        print!("  {}: {:.3}x rg (target {target}x)", kind.name, median(our_ratios));
        if fff.is_some() {
            print!("; fff {:.3}x", median(fff_ratios));
        }
        println!();
        Ok(())
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed().as_secs_f64())
}
