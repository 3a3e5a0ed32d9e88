use serde_json::json;
use toolyard_core::FailureKind;

use crate::project::{Project, assert_starts, tools};

#[test]
fn files_come_newest_first_and_lines_and_counts_in_path_order() {
    let project = Project::new(&[("b.txt", "hay\nx x\n"), ("a.txt", "x\nx"), ("c.txt", "hay\n")]);
    project.write("z/new.txt", "x\n", 5);
    assert_eq!(project.grep(json!({"pattern": "x"})), "z/new.txt\na.txt\nb.txt");
    assert_eq!(project.lines("x", json!({})), "a.txt:1:x\na.txt:2:x\nb.txt:2:x x\nz/new.txt:1:x");
    let count = |each| project.grep(json!({"pattern": "x", "output_mode": "count", "-o": each}));
    assert_eq!(count(false), "a.txt:2\nb.txt:1\nz/new.txt:1");
    assert_eq!(count(true), "a.txt:2\nb.txt:2\nz/new.txt:1");
}

#[test]
fn context_is_marked_and_groups_are_separated() {
    let project = Project::new(&[("f", "a\nx\nb\nc\nd\nx\n")]);
    assert_eq!(project.lines("x", json!({"-C": 1})), "f-1-a\nf:2:x\nf-3-b\n--\nf-5-d\nf:6:x");
    assert_eq!(
        project.lines("x", json!({"context": 1, "-B": 0, "-n": false})),
        "f:x\nf-b\n--\nf:x"
    );
}

#[test]
fn only_matching_gives_each_match_and_case_can_be_ignored() {
    let project = Project::new(&[("f", "ÉTÉ-1 and été-2\n")]);
    assert_eq!(project.lines(r"été-\d", json!({"-o": true})), "f:1:été-2");
    assert_eq!(project.lines(r"été-\d", json!({"-o": true, "-i": true})), "f:1:ÉTÉ-1\nf:1:été-2");
}

#[test]
fn a_file_as_windows_saves_it_matches_like_a_clean_one() {
    let clean = "fermé à clé {\n\n  été }\n";
    let crlf = clean.replace('\n', "\r\n");
    let utf16: Vec<u8> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = crlf.chars().map(|character| character as u8).collect();
    let marked = [format!("\u{feff}{crlf}").into_bytes(), [b"\xff\xfe", &utf16[..]].concat()];
    for saved in [clean.into(), crlf.into_bytes(), utf16, latin1].into_iter().chain(marked) {
        let project = Project::new(&[]);
        project.write("f", saved, 0);
        assert_eq!(project.lines("^ferm", json!({})), "f:1:fermé à clé {");
        assert_eq!(project.lines(r"été \}$", json!({})), "f:3:  été }");
        assert_eq!(project.lines("^$", json!({})), "f:2:");
        assert_starts(&project.lines(r"\s$", json!({})), "No matches");
        let across = |more| project.lines(r"\{\n\n[^\n]+é", more);
        assert_eq!(across(json!({"multiline": true})), "f:1:fermé à clé {\nf:2:\nf:3:  été }");
        assert_eq!(across(json!({"multiline": true, "-o": true})), "f:1:{\nf:2:\nf:3:  été");
    }
}

#[test]
fn cr_ends_a_line_only_in_a_file_without_lf() {
    let utf16 = "\u{feff}a\rcafé\rb".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in ["a\rcafé\rb".into(), b"a\rcaf\xe9\rb\r".to_vec(), utf16] {
        let project = Project::new(&[]);
        project.write("f", saved, 0);
        assert_eq!(project.lines("^caf", json!({"-C": 1})), "f-1-a\nf:2:café\nf-3-b");
        assert_eq!(project.lines(r"é\nb", json!({"multiline": true})), "f:2:café\nf:3:b");
    }
    let long = format!("{}x\r", "filler\r".repeat(20_000));
    let late_crlf = format!("{}\r\nx\r\n", "y".repeat(64 * 1024 - 1));
    let project = Project::new(&[("late", &late_crlf), ("long", &long), ("mixed", "a\rx\n")]);
    assert_eq!(project.lines("x", json!({})), "late:2:x\nlong:20001:x\nmixed:1:a\u{fffd}x");
}

#[test]
fn a_large_utf16_file_is_searched_to_its_end() {
    let text = format!("\u{feff}{}last 日", "filler\n".repeat(20_000));
    let project = Project::new(&[]);
    project.write("f", text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), 0);
    assert_eq!(project.lines("last", json!({})), "f:20001:last 日");
}

#[test]
fn a_long_line_shows_a_window_round_the_match() {
    let line = format!("{}X{}", "é".repeat(1000), "y".repeat(1000));
    let window = format!("{}X{}", "é".repeat(200), "y".repeat(299));
    assert_eq!(
        Project::new(&[("f", &line)]).lines("X", json!({})),
        format!("f:1:[… 800 characters …]{window}[… 701 characters …]")
    );
}

#[test]
fn a_binary_file_is_searched_only_by_name_and_a_late_turn_is_noted() {
    let late = format!("x\n{}\0x\n", "filler\n".repeat(20_000));
    let project = Project::new(&[("blob", "\0\0\0x\n"), ("log", &late)]);
    assert_starts(&project.lines("x", json!({})), "log:1:x\n\nThe search is incomplete: 1 path");
    assert_eq!(project.lines("x", json!({"path": "log"})), "log:1:x\nlog:20002:\u{fffd}x");
}

#[test]
fn globs_and_types_narrow_the_search() {
    let project = Project::of(&["a.rs", "my docs/b.md", "src/c.py", "src/deep/d.rs"]);
    let in_full = format!("{}/*.py", project.path("src").display());
    for (mut input, expected) in [
        (json!({"glob": "*.rs"}), "a.rs\nsrc/deep/d.rs"),
        (json!({"glob": "./*.rs"}), "a.rs"),
        (json!({"glob": "*.{md,py}"}), "my docs/b.md\nsrc/c.py"),
        (json!({"glob": "*.md, *.py"}), "my docs/b.md\nsrc/c.py"),
        (json!({"glob": "my docs/*"}), "my docs/b.md"),
        (json!({"glob": "*.rs !src"}), "a.rs"),
        (json!({"glob": "*.rs !deep/ !a.rs/"}), "a.rs"),
        (json!({"glob": "deep/*", "path": "src"}), "src/deep/d.rs"),
        (json!({"glob": "src/*.py", "path": "src"}), "src/c.py"),
        (json!({"glob": in_full}), "src/c.py"),
        (json!({"type": "py"}), "src/c.py"),
        (json!({"type": "rs", "glob": "src/**"}), "src/deep/d.rs"),
    ] {
        input["pattern"] = "x".into();
        assert_eq!(project.grep(input.clone()), expected, "{input}");
    }
}

#[test]
fn only_a_search_that_ran_says_no_matches() {
    let project = Project::of(&["a.rs"]);
    assert_starts(&project.grep(json!({"pattern": "y"})), "No matches in 1 file.");
    assert_starts(&project.grep(json!({"pattern": "x", "type": "go"})), "Nothing was searched");
    assert_starts(
        &project.grep(json!({"pattern": "x", "offset": 1})),
        "`offset` 1 is past the end",
    );
    assert_starts(&Project::of(&[]).grep(json!({"pattern": "x"})), "There is no file to search");
    for (input, kind, cause) in [
        (json!({"pattern": "call("}), FailureKind::Invalid, "unclosed group"),
        (json!({"pattern": r"a\nb"}), FailureKind::Invalid, "`multiline`"),
        (json!({"pattern": "x", "glob": "[a"}), FailureKind::Invalid, "`glob`"),
        (json!({"pattern": "x", "type": "rusty"}), FailureKind::Invalid, "`rusty`"),
        (json!({"pattern": "x", "path": "gone"}), FailureKind::Failed, "`gone` does not exist"),
    ] {
        let failure = project.call_with(tools(), "Grep", input).failure.unwrap();
        assert_eq!((failure.kind, failure.message.contains(cause)), (kind, true), "{failure}");
    }
}

#[test]
fn an_empty_result_names_what_it_passed_over_or_may_have_misread() {
    let project = Project::new(&[("blob", "x\0"), ("text", "y\n")]);
    let left_out = "Left out: 1 binary file; to search one, give it as `path`.";
    for (input, start) in [
        (json!({"pattern": "x"}), format!("No matches in 1 file. {left_out}")),
        (json!({"pattern": "x", "glob": "blob"}), format!("Nothing was searched. {left_out}")),
        (json!({"pattern": r"x\|y"}), r"No matches in 1 file. `\|` is a literal bar".into()),
        (json!({"pattern": "x", "path": "*"}), "`*` does not exist. `path` takes no wild".into()),
    ] {
        assert_starts(&project.grep(input), &start);
    }
}

#[test]
fn text_beyond_ascii_is_found_however_late_it_starts() {
    let project = Project::new(&[]);
    for (name, last) in [("legacy", &b"caf\xe9\n"[..]), ("utf8", "café\n".as_bytes())] {
        project.write(name, [&b"filler\n".repeat(20_000), last].concat(), 0);
    }
    assert_eq!(project.lines("café", json!({})), "legacy:20001:café\nutf8:20001:café");
}

#[test]
fn brackets_in_a_glob_also_match_themselves() {
    let project = Project::of(&["app/[id]/a", "app/i/b", "app/x/c"]);
    assert_eq!(project.grep(json!({"pattern": "x", "glob": "app/[id]/*"})), "app/[id]/a\napp/i/b");
}
