//! The verdict.

use toolyard_bash_analyzer::{Analyzer, Operands, Program, Shell, analyze};

/// One line of the file is one command line, with `⏎` for a newline.
fn misjudged(cases: &str, expected: bool) -> Vec<String> {
    let lines = cases.lines().filter(|line| !line.is_empty() && !line.starts_with("# "));
    lines
        .map(|line| line.replace('⏎', "\n"))
        .filter(|line| analyze(line).is_read_only() != expected)
        .collect()
}

#[test]
fn lines_that_only_read_are_accepted() {
    assert_eq!(misjudged(include_str!("read_only.txt"), true), [""; 0]);
}

#[test]
fn lines_that_may_do_more_are_refused() {
    assert_eq!(misjudged(include_str!("not_read_only.txt"), false), [""; 0]);
}

#[test]
fn every_table_agrees_with_its_examples() {
    assert_eq!(Analyzer::new().failing_examples(), [""; 0]);
}

#[test]
fn a_host_can_add_a_subcommand_and_check_its_examples() {
    let program = Program::new("forge list", Operands::Files)
        .short_flags("ao>")
        .examples(&["forge list -a", "forge list -z"], &["forge list -o x"]);
    let analyzer = Analyzer::new().program(program);
    let verdicts =
        ["timeout 1 forge list -a x", "forge build", "./forge list", "forge list \"$x\""]
            .map(|line| analyzer.analyze(line).is_read_only());
    assert_eq!(verdicts, [true, false, false, false]);
    assert_eq!(analyzer.failing_examples(), ["forge list -z"]);
}

#[test]
fn what_zsh_reads_differently_is_refused_for_zsh() {
    let zsh = Analyzer::new().shell(Shell::Zsh);
    assert!(zsh.analyze("cd src && grep -n 'a$' *.rs | head -3; echo === $HOME").is_read_only());
    for line in [
        "path=.; ls",
        "echo $x[y]",
        "echo $~x",
        "cat =ls",
        "cat **/x",
        "printf %d 'path[$(id)]'",
        "for path in .; do ls; done",
        "echo $((i = 1))",
    ] {
        assert_eq!(
            (analyze(line).is_read_only(), zsh.analyze(line).is_read_only()),
            (true, false),
            "{line}"
        );
    }
}
