//! Checks that Grep and Glob find what ripgrep finds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::json;
use toolyard_search::SearchOutput;

use crate::{Bench, Result};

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

impl Bench {
    pub(crate) fn check_patterns(&self, how: &str) -> Result<()> {
        let mut lines = 0;
        for (pattern, options) in PATTERNS {
            lines += self.check_matches(pattern, options)?;
        }
        println!("{how}: {} patterns, {lines} lines, all equal to rg's", PATTERNS.len());
        Ok(())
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
    pub(crate) fn check_newest(
        &self,
        found: &SearchOutput,
        listed: &str,
        page: usize,
    ) -> Result<()> {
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
}
