//! Lines for a plain `sh`, which the analyzer has read as bash would.

use toolyard_core::RunAccess;

/// Each is compared with every row of the line.
const MOST_HEREDOCS: usize = 100;
const BEFORE_A_DELIMITER: [char; 6] = ['-', ' ', '\t', '\'', '"', '\\'];

/// Takes back what the analysis has promised of `runs`, as far as `sh` may read `line` otherwise.
/// Returns a warning if it may even run other commands.
pub(super) fn review(line: &str, runs: &mut Vec<RunAccess>) -> Option<String> {
    if !toolyard_bash_analyzer::may_need_bash(line) {
        return None;
    }
    let may_hide = may_hide_a_command(line) || may_end_a_heredoc_elsewhere(line);
    // To bash, `[[ a > b ]]` is no command at all.
    if may_hide && runs.is_empty() {
        runs.push(RunAccess::new("Bash", line));
    }
    for run in runs {
        run.read_only = false;
        run.edits_operands_only = false;
        if may_hide {
            run.opaque = true;
            run.exact_rule_only = true;
            run.suggested_prefix = None;
        }
    }
    may_hide.then(|| "It has bash's syntax, which `sh` may read as other commands.".to_owned())
}

/// dash runs `x` in each of `((x))`, `[[ a || x ]]`, `a &>b x`, `a $[;x;]` and `a $'\';x #'`.
fn may_hide_a_command(line: &str) -> bool {
    let line = line.replace("\\\n", "").replace("$((", "");
    ["((", "[[ ", "[[\t", "[[\n", "[[(", "&>", "$["].iter().any(|token| line.contains(token))
        || line.contains("$'") && line.contains("\\'")
}

/// Only bash ends a here-document at a delimiter that is continued over two lines, or followed by `)`.
fn may_end_a_heredoc_elsewhere(line: &str) -> bool {
    if line.contains("\\\n") && line.replace("\\\n", "").contains("<<") {
        return true;
    }
    let closing: Vec<&str> = line.lines().filter(|row| row.contains(')')).collect();
    for (count, after) in line.split("<<").skip(1).enumerate() {
        let word = after.trim_start_matches(BEFORE_A_DELIMITER);
        let start = word.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
        let is_its_end = |row: &&str| row.trim_start_matches(BEFORE_A_DELIMITER).starts_with(start);
        if count >= MOST_HEREDOCS || closing.iter().any(is_its_end) {
            return true;
        }
    }
    false
}
