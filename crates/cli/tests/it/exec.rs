use std::io::Write;
use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::support::*;

fn read() -> Value {
    turn("Read", json!({"file_path": "a.txt"}))
}

#[test]
fn a_turn_is_answered_in_the_documented_shape() {
    let place = Place::new();
    place.write("a.txt", "hello\n");
    let text = json!({"type": "text", "text": "     1\thello"});
    let result =
        json!({"type": "tool_result", "tool_use_id": "a", "is_error": false, "content": [text]});
    let run = place.exec(&[], &[read()]);
    assert_eq!(run.lines(), [json!({"role": "user", "content": [result]})]);
    assert_eq!(run.stderr, "");
}

#[test]
fn the_openai_dialect_takes_and_gives_chat_messages() {
    let place = Place::new();
    place.write("a.txt", "hello\n");
    let function = json!({"name": "Read", "arguments": r#"{"file_path":"a.txt"}"#});
    let message = json!({"role": "assistant", "tool_calls": [{"id": "a", "function": function}]});
    let expected = json!([{"role": "tool", "tool_call_id": "a", "content": "     1\thello"}]);
    assert_eq!(place.exec(&["--dialect=openai"], &[message]).lines(), [expected]);
}

#[test]
fn bad_lines_are_answered_and_blank_ones_skipped() {
    let input =
        b"\xef\xbb\xbf{\"compacted\":true}\r\n \r\n\nnot json\n\xff\n42\n{\"compacted\":false}\n[]";
    let lines = feed(&mut Place::new().command(&["exec"]), input).lines();
    let refused: Vec<_> = lines.iter().map(|line| line["error"].is_string()).collect();
    assert_eq!(refused, [false, true, true, true, true, false]);
    assert_eq!(lines[0], json!({"ok": true}));
}

#[test]
fn what_was_read_carries_over_until_the_context_is_compacted() {
    let place = Place::new();
    place.write("a.txt", "hello\n");
    let texts = place.exec(&[], &[read(), read(), json!({"compacted": true}), read()]).texts();
    let shown: Vec<_> = texts.iter().map(|text| text.contains("hello")).collect();
    assert_eq!(shown, [true, false, true]);
}

#[test]
fn what_hooks_say_reaches_the_model_or_stderr() {
    let place = Place::new();
    let stop = json!({"continue": false, "stopReason": "ENOUGH", "systemMessage": "FOR-YOU"});
    let hooks = json!([{"command": format!("echo '{stop}'")}, {"command": "exit 9"}]);
    place.write("../hooks.json", json!({"hooks": {"PreToolUse": [{"hooks": hooks}]}}));
    let write = turn("Write", json!({"file_path": "a.txt", "content": ""}));
    let run = place.exec(&[BYPASS, "--settings=../hooks.json"], &[write]);
    assert_eq!(run.lines()[0]["content"][1]["text"], "A hook stopped the turn: ENOUGH");
    assert!(!run.stdout.contains("FOR-YOU") && !place.path("a.txt").exists());
    assert!(run.stderr.contains("FOR-YOU") && run.stderr.contains("exited with code 9"), "{run:?}");
}

/// Starts a command that ignores `SIGTERM`, and gives the binary and that command's process id.
fn start_stubborn(place: &Place, in_background: bool) -> (Child, String) {
    let command = "trap '' TERM; echo $$ > pid.new; mv pid.new pid; sleep 120";
    let line = turn("Bash", json!({"command": command, "run_in_background": in_background}));
    let mut child = place.command(&["exec", BYPASS]).spawn().unwrap();
    writeln!(child.stdin.as_ref().unwrap(), "{line}").unwrap();
    eventually(|| place.path("pid").exists() || child.try_wait().unwrap().is_some());
    (child, place.read("pid").trim().to_owned())
}

fn kill(signal: &str, pid: &str) -> bool {
    let kill = Command::new("bash").args(["-c", r#"kill "$0" "$1""#, signal, pid]).output();
    kill.unwrap().status.success()
}

fn assert_nothing_is_left(place: &Place, pid: &str) {
    assert!(!pid.is_empty() && !kill("-0", pid));
    assert_eq!(place.path("../tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn a_signal_answers_the_turn_and_ends_what_was_started() {
    for (signal, code) in [("-INT", 130), ("-TERM", 143)] {
        let place = Place::new();
        let (mut child, pid) = start_stubborn(&place, false);
        let _still_open = child.stdin.take();
        assert!(kill(signal, &child.id().to_string()));
        let output = child.wait_with_output().unwrap();
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(
            (output.status.code(), &answer["content"][0]["is_error"]),
            (Some(code), &json!(true))
        );
        assert_nothing_is_left(&place, &pid);
    }
}

#[test]
fn the_end_of_stdin_ends_background_jobs() {
    let place = Place::new();
    let (child, pid) = start_stubborn(&place, true);
    assert!(child.wait_with_output().unwrap().status.success());
    assert_nothing_is_left(&place, &pid);
}

#[test]
fn a_reader_that_has_gone_ends_the_process_quietly() {
    let place = Place::new();
    let mut child = place.command(&["exec"]).spawn().unwrap();
    drop(child.stdout.take());
    let mut stdin = child.stdin.take().unwrap();
    // Another test's child may hold the pipe for an instant, between its fork and its exec.
    eventually(|| writeln!(stdin, "[]").is_err());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}

#[test]
fn half_a_surrogate_pair_refuses_its_own_call_in_every_dialect() {
    // `<` stands for the half. Python's `json.dumps` writes one as an escape, at either level.
    let bad = json!({"file_path": "bad.txt", "content": "cut <"});
    let good = json!({"file_path": "good.txt", "content": "whole"});
    let escaped = bad.to_string().replace('<', r"\ud83d");
    let block = |id, input| json!({"type": "tool_use", "id": id, "name": "Write", "input": input});
    let chat = |id, text: &str| json!({"id": id, "function": {"name": "Write", "arguments": text}});
    let item = |id, text: &str| json!({"type": "function_call", "call_id": id, "name": "Write", "arguments": text});
    let part = |input| json!({"functionCall": {"name": "Write", "args": input}});
    let free_form =
        json!({"type": "custom_tool_call", "call_id": "a", "name": "Write", "input": "<"});
    let good_text = good.to_string();
    for (dialect, line) in [
        ("anthropic", json!([{"type": "text", "text": "<"}, block("a", &bad), block("b", &good)])),
        ("openai", json!({"tool_calls": [chat("a", &bad.to_string()), chat("b", &good_text)]})),
        ("openai", json!({"tool_calls": [chat("a", &escaped), chat("b", &good_text)]})),
        ("openai-responses", json!([item("a", &bad.to_string()), item("b", &good_text)])),
        ("openai-responses", json!([free_form, item("b", &good_text)])),
        ("gemini", json!({"role": "model", "parts": [part(&bad), part(&good)]})),
    ] {
        let place = Place::new();
        let line = line.to_string().replace('<', r"\ud83d");
        let mut command = place.command(&["exec", BYPASS, "--dialect", dialect]);
        let answer = feed(&mut command, line.as_bytes()).stdout;
        assert_eq!(answer.matches("half of a surrogate pair").count(), 1, "{line}: {answer}");
        assert_eq!(place.read("good.txt"), "whole");
        assert!(!place.path("bad.txt").exists(), "{line}");
    }
}
