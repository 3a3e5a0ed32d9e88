//! No line may panic or take long, and every report must hang together.

#![no_main]

use toolyard_bash_analyzer::{Analyzer, Shell};

libfuzzer_sys::fuzz_target!(|line: &str| {
    let shell = if line.ends_with('z') { Shell::Zsh } else { Shell::Bash };
    let analysis = Analyzer::new().shell(shell).analyze(line);

    for finding in analysis.findings() {
        assert!(line.get(finding.span().range()).is_some());
        assert!(!(finding.is_unsafe() && analysis.is_read_only()));
    }
    for command in analysis.commands() {
        assert!(line.get(command.span().range()).is_some());
        for concern in command.concerns() {
            assert!(line.get(concern.span().range()).is_some());
        }
        for glob in command.flag_globs().iter().take(4) {
            glob.matches_flag("-é.txt");
        }
    }
    if let Some(edit) = analysis.sed_edit() {
        assert!(!analysis.is_read_only());
        edit.apply(line);
    }
});
