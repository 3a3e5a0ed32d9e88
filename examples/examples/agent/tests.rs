//! The whole program, with typed input and a model server on loopback.
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use clap::Parser;
use serde_json::{Value, json};

/// When this variable is set, the test binary acts as the program, with these arguments.
const ARGUMENTS: &str = "AGENT_ARGUMENTS";

/// Starts a model server that plays each reply in turn: text, or a tool's name and input. Returns
/// its URL, and the requests that it gets.
fn serve(replies: Vec<Value>) -> (String, mpsc::Receiver<Value>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for (number, reply) in replies.into_iter().enumerate() {
            let (mut stream, _) = listener.accept().unwrap();
            let _ = sender.send(read_request(&stream));
            let delta = if reply.is_string() {
                json!({"content": reply})
            } else {
                let function = json!({"name": reply[0], "arguments": reply[1].to_string()});
                let call = json!({"index": 0, "id": format!("c{number}"), "function": function});
                json!({"tool_calls": [call]})
            };
            let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]});
            let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close";
            write!(stream, "{head}\r\n\r\ndata: {chunk}\n\ndata: [DONE]\n\n").unwrap();
        }
    });
    (url, requests)
}

/// The JSON body of an HTTP request.
fn read_request(stream: &TcpStream) -> Value {
    let mut reader = BufReader::new(stream);
    let mut length = 0;
    for line in reader.by_ref().lines() {
        let line = line.unwrap().to_lowercase();
        if line.is_empty() {
            break;
        }
        if let Some(value) = line.strip_prefix("content-length: ") {
            length = value.parse().unwrap();
        }
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body).unwrap();
    serde_json::from_slice(&body).unwrap()
}

/// A home whose settings turn the sandbox off, with the folder `work` in it.
fn machine() -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir(root.path().join("work")).unwrap();
    std::fs::create_dir(root.path().join(".toolyard")).unwrap();
    let settings = json!({"sandbox": {"enabled": false}}).to_string();
    std::fs::write(root.path().join(".toolyard/settings.json"), settings).unwrap();
    root
}

fn kill(signal: &str, pid: &str) -> bool {
    let command = format!("kill {signal} {pid}");
    Command::new("bash").args(["-c", &command]).output().unwrap().status.success()
}

/// Runs this binary as the program, and types each line once its cue has been printed. A line
/// such as `kill -TERM` sends that signal instead.
fn play(root: &Path, url: &str, more: &str, script: &[(&str, &str)]) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    // This selects the one test that looks at `ARGUMENTS`.
    command.arg("a_conversation_is").current_dir(root.join("work")).env_clear();
    command.env("HOME", root).env("PATH", std::env::var_os("PATH").unwrap());
    command.env(ARGUMENTS, format!("agent --model openai/mock --base-url {url} {more}"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut keyboard = child.stdin.take().unwrap();
    let output = child.stdout.take().unwrap();
    let (sender, printed) = mpsc::channel();
    std::thread::spawn(move || {
        for byte in BufReader::new(output).bytes() {
            if sender.send(byte.unwrap()).is_err() {
                break;
            }
        }
    });
    let mut screen = Vec::new();
    for (cue, line) in script {
        while !screen.ends_with(cue.as_bytes()) {
            match printed.recv_timeout(Duration::from_secs(60)) {
                Ok(byte) => screen.push(byte),
                Err(_) => panic!("no {cue:?} in {}", String::from_utf8_lossy(&screen)),
            }
        }
        match line.strip_prefix("kill ") {
            Some(signal) => assert!(kill(signal, &child.id().to_string())),
            None => writeln!(keyboard, "{line}").unwrap(),
        }
    }
    drop(keyboard);
    screen.extend(printed);
    assert!(child.wait().unwrap().success());
    String::from_utf8(screen).unwrap()
}

#[test]
fn a_conversation_is_planned_approved_saved_and_resumed() {
    if let Ok(arguments) = std::env::var(ARGUMENTS) {
        let program = crate::start(crate::Options::parse_from(arguments.split_whitespace()));
        assert!(tokio::runtime::Runtime::new().unwrap().block_on(program).unwrap());
        return;
    }
    let root = machine();
    let root = root.path();
    let status = json!({"type": "command", "command": r#"grep -o '"permission_mode":"[a-z]*"'"#});
    let settings = json!({"statusLine": status, "sandbox": {"enabled": false}});
    std::fs::write(root.join(".toolyard/settings.json"), settings.to_string()).unwrap();
    std::fs::create_dir_all(root.join(".toolyard/agents")).unwrap();
    std::fs::write(root.join(".toolyard/agents/bad.md"), "Just notes.").unwrap();

    let options = json!([{"label": "Red"}, {"label": "Blue"}]);
    let write = |text| json!(["Write", {"file_path": "a.txt", "content": text}]);
    let (url, requests) = serve(vec![
        json!(["TodoWrite", {"todos": [{"content": "Paint", "status": "in_progress"}]}]),
        json!(["AskUserQuestion", {"questions": [{"question": "Colour?", "header": "Colour", "options": options}]}]),
        json!(["EnterPlanMode", {}]),
        json!(["ExitPlanMode", {"plan": "Paint it all"}]),
        json!("I will think again."),
        json!(["ExitPlanMode", {"plan": "Paint one"}]),
        write("blue"),
        json!("Painted."),
        write("navy"),
        json!("Darker."),
    ]);
    let script = [
        ("\n> ", "Paint"),
        ("your own words > ", "2"),
        ("deny > ", "Too much"),
        ("\"permission_mode\":\"plan\"\n> ", "Go on"),
        ("deny > ", "y"),
        ("deny > ", "a"),
        ("\"permission_mode\":\"default\"\n> ", "/quit"),
    ];
    let screen = play(root, &url, "", &script);
    for shown in
        ["bad.md is skipped", "[>] Paint", "2. Blue", "proposes this plan:\nPaint one", "+blue"]
    {
        assert!(screen.contains(shown), "no {shown:?} in {screen}");
    }
    assert!(!screen.contains("is empty"), "{screen}");

    // The rule and the record of files seen are restored, so nothing is asked.
    let screen = play(root, &url, "--resume", &[("\n> ", "Darker"), ("\n> ", "/undo")]);
    assert!(screen.contains("+navy") && screen.contains("[>] Paint"), "{screen}");
    assert_eq!(std::fs::read_to_string(root.join("work/a.txt")).unwrap(), "blue");

    let requests: Vec<_> = requests.iter().collect();
    // The first request after resuming starts with the last one before, so the cache still holds.
    let before = requests[7]["messages"].as_array().unwrap();
    let after = requests[8]["messages"].as_array().unwrap();
    assert!(after.starts_with(before));
    assert_eq!(requests[7]["tools"], requests[8]["tools"]);
    let told = requests[8].to_string();
    assert!(told.contains("The user answered: Blue") && told.contains("Too much"));
}

#[test]
fn undo_goes_back_one_answer_at_a_time() {
    let root = machine();
    let write = |file, text| json!(["Write", {"file_path": file, "content": text}]);
    let replies = [write("a.txt", "a"), json!("One."), write("b.txt", "b"), json!("Two.")];
    let (url, _requests) = serve(replies.into());
    let script = [
        ("\n> ", "One"),
        ("deny > ", "y"),
        ("\n> ", "Two"),
        ("deny > ", "y"),
        ("\n> ", "/undo"),
        ("b.txt\n> ", "/undo"),
        ("a.txt\n> ", "/undo"),
    ];
    let screen = play(root.path(), &url, "", &script);
    assert!(screen.contains("There is nothing to undo."), "{screen}");
    assert_eq!(root.path().join("work").read_dir().unwrap().count(), 0);
}

#[test]
fn undo_and_rewind_take_commands_back() {
    let root = machine();
    let work = root.path().join("work");
    std::fs::write(work.join("notes.md"), "mine").unwrap();
    std::fs::write(work.join("plan.md"), "plan").unwrap();
    let remove = |file| json!(["Bash", {"command": format!("rm {file}")}]);
    let replies =
        [remove("notes.md"), json!("One."), remove("plan.md"), json!("Two."), json!("Hi.")];
    let (url, _requests) = serve(replies.into());
    let script = [
        ("\n> ", "One"),
        ("deny > ", "y"),
        ("\n> ", "Two"),
        ("deny > ", "y"),
        ("\n> ", "Hello"),
        ("\n> ", "/undo"),
        ("plan.md\n> ", "/quit"),
    ];
    let screen = play(root.path(), &url, "", &script);
    assert!(!screen.contains("cannot be undone"), "{screen}");
    assert!(work.join("plan.md").exists() && !work.join("notes.md").exists());

    play(root.path(), &url, "--resume", &[("\n> ", "/rewind 1"), ("\n> ", "/quit")]);
    assert_eq!(std::fs::read_to_string(work.join("notes.md")).unwrap(), "mine");
}

#[test]
fn a_rewind_goes_back_past_a_compaction_and_a_restart() {
    let root = machine();
    let write = |text| json!(["Write", {"file_path": "a.txt", "content": text}]);
    let long = json!("It went well. ".repeat(200));
    let replies = [write("one"), long, write("two"), json!("Two."), json!("GIST"), json!("Again.")];
    let (url, requests) = serve(replies.into());
    let script = [
        ("\n> ", "One"),
        ("deny > ", "a"),
        ("\n> ", "Two"),
        ("\n> ", "/compact"),
        ("\n> ", "/quit"),
    ];
    let screen = play(root.path(), &url, "", &script);
    assert!(screen.contains("Made room"), "{screen}");

    let script =
        [("\n> ", "/rewind 9"), ("\n> ", "/rewind 2"), ("\n> ", "Other"), ("\n> ", "/quit")];
    let screen = play(root.path(), &url, "--resume", &script);
    assert!(screen.contains("1. One\n2. Two\n") && screen.contains("before: Two"), "{screen}");
    assert_eq!(std::fs::read_to_string(root.path().join("work/a.txt")).unwrap(), "one");
    let last = requests.iter().last().unwrap()["messages"].to_string();
    assert!(last.contains("It went well") && !last.contains("GIST") && !last.contains("Two"));
}

#[test]
fn a_command_is_listed_and_run() {
    let root = machine();
    let root = root.path();
    std::fs::create_dir(root.join(".toolyard/commands")).unwrap();
    let command = "---\ndescription: Greets\nargument-hint: [who]\n---\nSay hello to $0.";
    std::fs::write(root.join(".toolyard/commands/greet.md"), command).unwrap();
    let (url, requests) = serve(vec![json!("Hello.")]);
    let script = [("\n> ", "/skills"), ("\n> ", "/greet Ann"), ("\n> ", "/quit")];
    let screen = play(root, &url, "", &script);
    assert!(screen.contains("/greet [who]: Greets"), "{screen}");
    assert!(requests.recv().unwrap()["messages"].to_string().contains("Say hello to Ann."));
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_running_command_and_saves_the_conversation() {
    for signal in ["kill -TERM", "kill -HUP"] {
        let root = machine();
        let root = root.path();
        let command = json!({"command": "echo $$ > pid; echo started; exec sleep 30"});
        let (url, _requests) = serve(vec![json!(["Bash", command])]);
        let script = [("\n> ", "Go"), ("deny > ", "y"), ("| started\n", signal)];
        let screen = play(root, &url, "", &script);
        assert!(screen.contains("was cancelled") && screen.contains("--resume"), "{screen}");
        assert!(!kill("-0", &std::fs::read_to_string(root.join("work/pid")).unwrap()));
    }
}
