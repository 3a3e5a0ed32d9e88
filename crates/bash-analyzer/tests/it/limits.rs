//! Hostile sizes end in a refusal, on an ordinary thread's stack.

use toolyard_bash_analyzer::{FindingKind, analyze};

fn is_too_complex(line: &str) -> bool {
    let analysis = analyze(line);
    let kinds: Vec<_> = analysis.findings().iter().map(|finding| finding.kind()).collect();
    kinds == [FindingKind::TooComplex]
        && !analysis.is_parsed()
        && analysis.commands()[0].is_opaque()
}

fn nest(open: &str, close: &str, depth: usize) -> String {
    format!("{}ls{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn the_size_limit_is_128_kib() {
    let line = |length: usize| format!("echo {}", "a".repeat(length - 5));
    assert!(analyze(&line(128 * 1024)).is_read_only());
    assert!(is_too_complex(&line(128 * 1024 + 1)));
    assert!(analyze(&"ls a;".repeat(26_000)).is_read_only());
}

#[test]
fn the_depth_limit_is_64() {
    for (open, close) in [
        ("echo $(", ")"),
        ("( ", " )"),
        ("{ ", "; }"),
        ("if true; then ", "; fi"),
        ("cat <(", ")"),
        ("while true; do ", "; done"),
    ] {
        assert!(analyze(&nest(open, close, 64)).is_read_only(), "{open}");
        assert!(is_too_complex(&nest(open, close, 65)), "{open}");
    }
}

#[test]
fn endless_nesting_is_refused() {
    for open in ["$(", "$((", "( ", "${x:-", "\"$(", "$[", "f() ", "a=($(", "coproc ", "${a["] {
        assert!(!analyze(&open.repeat(20_000)).is_parsed(), "{open}");
    }
    assert!(is_too_complex(&format!("[[ {}", "( ".repeat(20_000))));
    assert!(is_too_complex(&nest("$((", ") )", 30)));
    assert!(is_too_complex(&nest("eval ", "", 20_000)));
    assert!(analyze(&nest("env ", "", 20_000)).commands()[0].is_opaque());
}

#[test]
fn work_that_multiplies_is_bounded() {
    assert!(is_too_complex(&nest("x=a; while true; do x=b; ", "; x=c; done", 40)));
    assert!(analyze(&format!("x=ab; {} echo $x", "x=$x$x; ".repeat(100))).is_read_only());
    assert!(analyze(&format!("echo {}", "{a,b}".repeat(100))).is_read_only());
    assert!(!analyze(&format!("sort {}", "{-o,b}".repeat(100))).is_read_only());
}
