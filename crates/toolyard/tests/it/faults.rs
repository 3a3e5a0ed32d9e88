use std::os::unix::fs::symlink;
use std::process::Command;

use toolyard::Verdict::{Ask, Deny};
use toolyard::prelude::*;

use crate::support::*;

pub(crate) fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let text = "// café\n{\n\t\"theme\": 1, /* not ours */ \"theme\": 2,\n\t\"permissions\": {\"deny\": [\"Edit(a)\",], \"ask\": null},\n}\n";
    let saved: [Vec<u8>; 6] = [
        text.into(),
        format!("\u{feff}{text}").into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        utf16(text),
        text.chars().map(|c| u8::try_from(c).unwrap()).collect(),
    ];
    for content in saved {
        let machine = Machine::with(PROJECT, content);
        assert_eq!(machine.writing(Trust::Trusted, ["project/a", "project/b"]).await, [Deny, Ask]);
        assert_eq!(machine.warnings(Trust::Trusted), [""; 0]);
    }
}

#[tokio::test]
async fn a_deny_rule_with_decomposed_accents_also_covers_the_usual_spelling() {
    let machine = Machine::with(USER, "{\"permissions\": {\"deny\": [\"Edit(cafe\u{301})\"]}}");
    let files = ["project/cafe\u{301}", "project/caf\u{e9}", "project/cafe"];
    assert_eq!(machine.writing(Trust::Trusted, files).await, [Deny, Deny, Ask]);
}

#[test]
fn an_empty_file_is_no_fault() {
    for content in ["", "\u{feff}\r\n", "// nothing yet"] {
        assert_eq!(Machine::with(USER, content).load(Trust::Trusted).files().len(), 1);
    }
}

#[test]
fn a_fault_names_file_line_and_cause() {
    let faults: [(&[u8], &str); 12] = [
        (br#""permissions": {"deny" ["Bash"]}"#, "not valid JSON: Expected colon"),
        (br#""permissions": {"deny": ["Bash" "Edit"]}"#, "not valid JSON: Expected comma"),
        (br#""permissions": []"#, "`permissions` must be an object"),
        (br#""permissions": {"deny": "Bash"}"#, "`permissions.deny` must be a list of strings"),
        (br#""permissions": {"ask": [3]}"#, "`permissions.ask.0` must be a string"),
        (br#""permissions": {"deny": ["Bash(a *"]}"#, "the rule `Bash(a *` is malformed: it must"),
        (br#""permissions": {"deny": ["Bash"], "deny": []}"#, "`deny` appears twice"),
        (br#""permissions": {"defaultMode": "yolo"}"#, "`yolo` is not a permission mode"),
        (b"\"permissions\": {\"deny\": [\"Read(caf\xe9)\"]}", "this is not valid UTF-8"),
        (br#""hooks": {"PreToolUse": [{"hooks": [{}]}]}"#, "a hook needs a `command`"),
        (
            br#""hooks": {"PreToolUse": [{"hooks": [{"command": "a", "if": "B("}]}]}"#,
            "the rule `B(` is",
        ),
        (br#""formatVersion": 2"#, "this version of toolyard reads `formatVersion` 1"),
    ];
    for (line, cause) in faults {
        let error = Machine::with(LOCAL, [b"{\r\n// first\r\n", line, b"\r\n}"].concat()).error();
        assert!(error.starts_with(&format!("{LOCAL}:3: {cause}")), "{error}");
    }
    assert_eq!(
        Machine::with(USER, "\n[]").error(),
        format!("{USER}:2: settings must be one JSON object")
    );
}

#[test]
fn what_is_not_a_small_readable_text_file_is_refused_without_waiting() {
    assert_eq!(
        Machine::with(USER, " ".repeat(5 << 20)).error(),
        format!("{USER}: it is over 4 MiB")
    );
    assert_eq!(Machine::with(USER, [0; 64]).error(), format!("{USER}: it is not a text file"));
    assert!(Machine::with(USER, "[".repeat(1 << 20)).error().contains("not valid JSON"));

    let machine = Machine::new();
    symlink(machine.path("pipe"), machine.path(PROJECT)).unwrap();
    assert!(machine.error().starts_with(&format!("{PROJECT}: it cannot be read")));
    assert!(Command::new("mkfifo").arg(machine.path("pipe")).status().unwrap().success());
    assert!(machine.error().contains("FIFO"));
}

#[test]
fn a_given_file_must_exist() {
    let machine = Machine::new();
    let error = machine.loader(Trust::Trusted).file(machine.path("a.json")).load().unwrap_err();
    assert_eq!(machine.shown(&error), "a.json: there is no such file");
}

#[test]
fn parts_that_do_not_count_cannot_stop_the_start() {
    let machine =
        Machine::with(PROJECT, r#"{"hooks": 1, "sandbox": 2, "permissions": {"allow": 3}}"#);
    assert_eq!(machine.warnings(Trust::RestrictOnly).len(), 2);
    machine.write(PROJECT, "not JSON");
    assert_eq!(machine.load(Trust::Ignored).files(), []);
}

#[test]
fn likely_mistakes_are_warnings_and_other_keys_are_silent() {
    let lines = [
        r#"{"model": "x", "env": {}, "$schema": "y","#,
        r#""permission": {},"#,
        r#""deny": [],"#,
        r#""permissions": {"Deny": [],"#,
        r#""allow": ["Bash(\u001b[2J"],"#,
        r#""additionalDirectories": ["gone"]},"#,
        r#""hooks": {"Setup": [{"hooks": [{"command": "true"}]}]}}"#,
    ];
    let expected = [
        "2: the key `permission` is ignored; did you mean `permissions`?",
        "3: the key `deny` is ignored here; it belongs in `permissions`",
        "4: the key `Deny` is ignored; did you mean `deny`?",
        r"5: the rule `Bash(\u{1b}[2J` is malformed: it must end with the `)` that closes its `(`",
        "6: project/gone is not a directory, so it is left out",
        "7: a `Setup` hook is skipped, because that event is not supported",
    ];
    let warnings = Machine::with(USER, lines.join("\n")).warnings(Trust::Trusted);
    assert_eq!(warnings, expected.map(|warning| format!("{USER}:{warning}")));
}
