//! Rules and hook scripts as people write them, with the real tools.

use serde_json::{Value, json};

use crate::support::{BYPASS, Place, turn};

/// Saves its input, and hands `tool_response` back with one word changed in the field `$1`.
const REDACTOR: &str = r#"
cat > ../seen.json
response=$(sed -n 's/.*"tool_response":\(.*\),"tool_response_text".*/\1/p' ../seen.json)
printf '{"hookSpecificOutput":{"hookEventName":"PostToolUse","updatedToolOutput":%s}}' \
    "$(printf %s "$response" | sed "s/\(\"$1\":\[\?\"[^\"]*\)hunter2/\1gone/")"
"#;

/// What the model read, and the `tool_response` that the hook got.
fn redacted(place: &Place, field: &str, tool: &str, input: Value) -> (String, Value) {
    place.write("../redact.sh", REDACTOR);
    let hook = json!({"command": format!("bash ../redact.sh {field}"), "onFailure": "deny"});
    let hooks = json!({"PostToolUse": [{"matcher": tool, "hooks": [hook]}]});
    place.write("../home/.claude/settings.json", json!({"hooks": hooks}));
    let text =
        place.exec(&[BYPASS, "--state-dir=../state"], &[turn(tool, input)]).texts().remove(0);
    let mut seen: Value = serde_json::from_str(&place.read("../seen.json")).unwrap();
    (text, seen["tool_response"].take())
}

#[test]
fn a_script_reads_and_redacts_results_by_their_public_field_names() {
    let place = Place::new();
    place.write("hunter2.txt", "one\n\npw hunter2\n");
    let grep = json!({"pattern": "one", "output_mode": "content"});
    for (field, tool, input, expected) in [
        ("stdout", "Bash", json!({"command": "echo pw hunter2"}), "pw gone"),
        ("stdout", "Bash", json!({"command": "echo fine"}), "fine"),
        (
            "content",
            "Read",
            json!({"file_path": "hunter2.txt", "offset": 2}),
            "     2\t\n     3\tpw gone",
        ),
        ("content", "Grep", grep, "gone.txt:1:one"),
        ("filenames", "Glob", json!({"pattern": "*.txt"}), "gone.txt"),
    ] {
        assert_eq!(redacted(&place, field, tool, input).0, expected, "{tool}");
    }
    let (text, seen) = redacted(&place, "none", "Write", json!({"file_path": "b", "content": "x"}));
    assert_eq!(text, "Created b (1 line).");
    let path = place.path("b").canonicalize().unwrap();
    assert_eq!(json!([seen["filePath"], seen["success"]]), json!([path, true]));
}

#[test]
fn a_redactor_sees_the_middle_of_a_long_output_before_it_is_kept() {
    let place = Place::new();
    let input = json!({"command": "seq 20000; echo pw hunter2; seq 20000"});
    let (text, _) = redacted(&place, "stdout", "Bash", input);
    let files = place.path("../state/tool-results").read_dir().unwrap();
    let stored: String =
        files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(stored.contains("20000\npw gone\n1\n") && !(stored + &text).contains("hunter2"));
}

#[test]
fn a_rule_from_the_command_line_holds_through_a_link_and_in_any_unicode_form() {
    let place = Place::new();
    place.write("dotfiles/ssh/id", "KEY");
    place.write("cafe\u{301}", "KEY");
    std::os::unix::fs::symlink("../work/dotfiles/ssh", place.path("../home/.ssh")).unwrap();
    let calls = [
        turn("Read", json!({"file_path": "dotfiles/ssh/id"})),
        turn("Bash", json!({"command": "cat cafe\u{301}"})),
        turn("Grep", json!({"pattern": "KEY"})),
    ];
    let run =
        place.exec(&["--deny=Read(~/.ssh/**)", "--deny=Read(caf\u{e9})", "--deny=Wirte"], &calls);
    let texts = run.texts();
    assert!(texts[..2].iter().all(|text| text.contains("denied")), "{texts:?}");
    assert!(texts[2].starts_with("There is no file to search"), "{texts:?}");
    assert!(run.stderr.contains("did you mean `Write`?"), "{run:?}");
}
