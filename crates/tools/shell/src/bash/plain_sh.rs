//! Lines for a plain `sh`, which the analyzer has read as bash would.

use toolyard_core::RunAccess;

/// Takes back what the analysis has promised of `runs`, as far as `sh` may read `line` otherwise.
/// Returns a warning if it may even run other commands.
pub(super) fn review(line: &str, runs: &mut Vec<RunAccess>) -> Option<String> {
    if !toolyard_bash_analyzer::may_need_bash(line) {
        return None;
    }
    let may_hide = may_hide_a_command(line);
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
