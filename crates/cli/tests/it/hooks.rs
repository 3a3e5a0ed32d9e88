//! Which commands run the hooks round a session.

use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::model_server::Step;
use crate::run::run;
use crate::support::{BYPASS, Place, turn};

const SETTINGS: &str = "../home/.claude/settings.json";
const EVENTS: [&str; 6] =
    ["SessionStart", "UserPromptSubmit", "SubagentStart", "SubagentStop", "Stop", "SessionEnd"];

/// Each event adds its input to `log`. The start also sets a variable and leaves a note.
fn logging() -> Place {
    let place = Place::new();
    let log = json!({"command": "{ cat; echo; } >>log", "timeout": 60});
    let mut hooks = Value::from_iter(EVENTS.map(|event| (event, json!([{"hooks": [log]}]))));
    let start = r#"echo 'export STAGE="a b"' >>"$CLAUDE_ENV_FILE"; echo WELCOME"#;
    hooks["SessionStart"] = json!([{"hooks": [log, {"command": start}]}]);
    place.write(SETTINGS, json!({"hooks": hooks}));
    place
}

fn logged(place: &Place) -> Vec<String> {
    let describe = |line: &str| {
        let input: Value = line.parse().unwrap();
        let fields = ["hook_event_name", "source", "agent_type"];
        Vec::from_iter(fields.iter().filter_map(|field| input[field].as_str())).join(" ")
    };
    let all = place.read("log").lines().map(describe).collect();
    place.write("log", "");
    all
}

#[test]
fn exec_runs_the_sessions_hooks_and_commands_that_only_look_do_not() {
    let place = logging();
    for args in [&["tools"][..], &["doctor"], &["explain", "Bash", r#"{"command": "ls"}"#]] {
        place.run(args);
        assert_eq!(logged(&place), [""; 0], "{args:?}");
    }
    let lines = [turn("Bash", json!({"command": "echo \"$STAGE\""})), json!({"compacted": true})];
    let ran = place.exec(&[BYPASS], &lines);
    assert!(ran.texts()[0].starts_with("a b") && ran.stdout.contains("WELCOME"), "{ran:?}");
    assert_eq!(logged(&place), ["SessionStart startup", "SessionStart compact", "SessionEnd"]);
}

#[test]
fn serve_runs_them_for_a_client() {
    let place = logging();
    let mut server = place.command(&["serve", BYPASS]).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let call = json!({"name": "Bash", "arguments": {"command": "echo \"<$STAGE>\""}});
    let mut reply = String::new();
    for (id, (method, params)) in [("initialize", hello), ("tools/call", call)].iter().enumerate() {
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        writeln!(input, "{request}").unwrap();
        reply = replies.next().unwrap().unwrap();
    }
    drop(input);
    server.wait().unwrap();
    assert!(reply.contains("<a b>") && reply.contains("WELCOME"), "{reply}");
    assert_eq!(logged(&place), ["SessionStart startup", "SessionEnd"]);
}

#[test]
fn run_has_all_the_events_and_resumes_a_transcript() {
    let place = logging();
    let task = json!({"description": "Look", "prompt": "Look.", "subagent_type": "Explore"});
    let script = [Step::Call("Agent", task), Step::Say("REPORT"), Step::Say("A")];
    let transcript = ["--transcript=../talk.jsonl"];
    let (ran, server) = run(&place, "anthropic", &script, &transcript);
    assert_eq!((&*ran.stdout, &*ran.stderr), ("A\n", ""));
    assert!(server.bodies()[0].to_string().contains("WELCOME"));
    let expected = [
        "SessionStart startup",
        "UserPromptSubmit",
        "SubagentStart Explore",
        "SubagentStop Explore",
        "Stop",
        "SessionEnd",
    ];
    assert_eq!(logged(&place), expected);

    run(&place, "anthropic", &[Step::Say("B")], &transcript);
    assert_eq!(logged(&place)[0], "SessionStart resume");
}

#[test]
fn cwd_follows_the_shell_and_the_hook_itself_stays_in_the_project() {
    let place = Place::new();
    place.write("sub/a", "");
    let hooks = json!({"PreToolUse": [{"hooks": [{"command": "cat >seen"}]}]});
    place.write(SETTINGS, json!({"hooks": hooks}));
    let lines = ["cd sub", "true"].map(|command| turn("Bash", json!({"command": command})));
    place.exec(&[BYPASS], &lines).lines();
    let seen: Value = place.read("seen").parse().unwrap();
    assert_eq!(seen["cwd"], json!(place.path("sub").canonicalize().unwrap()));
}

#[test]
fn run_says_so_if_it_ends_a_hook_that_could_still_have_objected() {
    let place = Place::new();
    let slow = json!({"command": "sleep 600", "asyncRewake": true});
    let quiet = json!({"command": "sleep 601", "async": true});
    place.write(SETTINGS, json!({"hooks": {"Stop": [{"hooks": [slow, quiet]}]}}));
    let (ran, _) = run(&place, "anthropic", &[Step::Say("A")], &[]);
    assert_eq!(ran.stdout, "A\n");
    assert!(ran.stderr.contains("`sleep 600` was ended") && !ran.stderr.contains("601"), "{ran:?}");
}
