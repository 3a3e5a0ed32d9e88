//! Names and text beyond ASCII.

use serde_json::json;
use toolyard_core::FailureKind;

use crate::project::{Project, tools};

const COMPOSED: &str = "caf\u{e9}";
const DECOMPOSED: &str = "cafe\u{301}";

#[test]
fn wildcards_and_sets_match_characters() {
    let project = Project::of(&["a.md", "é.md", "ê.md", "日本.md", "한.md", "😀.md"]);
    for (glob, expected) in [
        ("?.md", "a.md\né.md\nê.md\n한.md\n😀.md"),
        ("??.md", "日本.md"),
        ("[éa].md", "a.md\né.md"),
        ("[!é한😀].md", "a.md\nê.md"),
        ("[가-힣].md", "한.md"),
        ("{日?,ê}.md", "ê.md\n日本.md"),
    ] {
        assert_eq!(project.glob(glob), expected, "{glob}");
        assert_eq!(project.grep(json!({"pattern": "x", "glob": glob})), expected, "{glob}");
    }
    assert_eq!(project.grep(json!({"pattern": "x", "glob": "!?.md"})), "日本.md");
}

#[cfg(unix)]
#[test]
fn a_backslash_in_a_name_is_not_an_escape() {
    let project = Project::of(&["\\xc3", "a"]);
    assert_eq!(project.glob(r"\\xc?"), r"\xc3");
}

#[cfg(target_os = "linux")]
#[test]
fn a_path_that_is_not_utf8_is_taken_as_it_is_shown() {
    use std::os::unix::ffi::OsStrExt;

    let project = Project::of(&["other"]);
    let folder = project.path(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("a"), "x").unwrap();
    for path in [r"caf\xE9", "caf\u{fffd}"] {
        assert_eq!(project.grep(json!({"pattern": "x", "path": path})), r"caf\xE9/a");
        let listed = project.call_with(tools(), "Glob", json!({"pattern": "*", "path": path}));
        assert_eq!(listed.text(), r"caf\xE9/a");
    }
}

#[test]
fn a_name_is_found_in_either_form() {
    for (stored, typed) in [(DECOMPOSED, COMPOSED), (COMPOSED, DECOMPOSED)] {
        let path = format!("{stored}/{stored}.md");
        let project = Project::of(&[&path, "cafe/cafe.txt"]);
        for glob in ["**/@*", "@/*", "@/@.md", "*/caf?.md", "*/caf[é].*", "{@,b}/*"] {
            let glob = glob.replace('@', typed);
            assert_eq!(project.glob(&glob), path, "{glob}");
            assert_eq!(project.grep(json!({"pattern": "x", "glob": glob})), path, "{glob}");
        }
        assert_eq!(project.grep(json!({"pattern": "x", "path": typed})), path);

        project.write(".ignore", stored, 0);
        assert_eq!(project.glob(&format!("**/{typed}/*")), path);
    }
}

#[test]
fn the_other_form_does_not_get_past_a_deny_rule() {
    let project = Project::of(&[&format!("{DECOMPOSED}/a")]);
    for rule in [COMPOSED, DECOMPOSED, "caf?", "caf[é]"] {
        let runtime = tools().deny(&format!("Read(./{rule}/**)"));
        let result =
            project.call_with(runtime, "Glob", json!({"pattern": format!("{COMPOSED}/a")}));
        assert_eq!(result.failure.unwrap().kind, FailureKind::Denied, "{rule}");
    }
}

#[test]
fn an_empty_grep_gives_a_pattern_for_the_other_form() {
    for (text, pattern, offered) in [
        (DECOMPOSED, COMPOSED, r"cafe\x{301}"),
        (DECOMPOSED, "^[cç]afé+$", r"^[c\x{e7}]af(?:e\x{301})+$"),
        (COMPOSED, DECOMPOSED, r"caf\x{e9}"),
    ] {
        let project = Project::new(&[("a", text)]);
        let answer = project.lines(pattern, json!({}));
        assert!(answer.contains("is in a in another Unicode form"), "{answer}");
        assert!(answer.ends_with(&format!("`{offered}`.")), "{answer}");
        assert_eq!(project.lines(offered, json!({})), format!("a:1:{text}"));
    }
    for pattern in [COMPOSED, "caf[é]"] {
        let answer = Project::new(&[("a", "cafe")]).lines(pattern, json!({}));
        assert!(answer.starts_with("No matches") && !answer.contains("Unicode"), "{answer}");
    }
}
