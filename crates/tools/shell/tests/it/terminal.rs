use serde_json::{Value, json};
use toolyard_core::{FailureKind, Mode};
use toolyard_dispatch::{RuntimeBuilder, Session};
use toolyard_sandbox::Backend;
use toolyard_shell::{ShellSandbox, Terminal, TerminalCapture};

use crate::fixture::{ASKS, DENIED, Project, Seen, call, is_running, sandbox, seen};

fn runtime(project: &Project, sandbox: ShellSandbox) -> RuntimeBuilder {
    project.runtime(Terminal::new().sandbox(sandbox)).tool(TerminalCapture::new())
}

fn session(project: &Project, runtime: RuntimeBuilder) -> Session {
    runtime.build().unwrap().session(&project.work).unwrap()
}

fn free(project: &Project) -> Session {
    session(project, runtime(project, ShellSandbox::default()).mode(Mode::BypassPermissions))
}

async fn act(session: &Session, action: &str, mut input: Value) -> Seen {
    (input["action"], input["name"]) = (action.into(), "t".into());
    seen(&call(session, "Terminal", input).await)
}

async fn shows(session: &Session, pattern: &str) -> String {
    let input = json!({"name": "t", "wait_for": pattern, "timeout": 90_000});
    let result = call(session, "TerminalCapture", input).await;
    assert!(!result.is_error(), "{}", result.text());
    result.data["screen"].as_str().unwrap().to_owned()
}

/// Acts, and returns the screen once it matches `pattern`.
async fn step(session: &Session, action: &str, input: Value, pattern: &str) -> String {
    let (failure, text) = act(session, action, input).await;
    assert_eq!(failure, None, "{text}");
    shows(session, pattern).await
}

async fn interrupts_python_and_keeps_its_state(session: &Session) {
    step(session, "start", json!({"command": "python3 -i -q"}), r">>>\z").await;
    let code = "import time; x = 6 * 7; print('sleep' + 'ing'); time.sleep(600)\n";
    step(session, "send", json!({"text": code}), "^sleeping$").await;
    step(session, "send", json!({"keys": ["Ctrl-C"]}), r"KeyboardInterrupt\n>>>\z").await;
    step(session, "send", json!({"text": "x", "keys": ["Enter"]}), r"^42\n>>>\z").await;
}

#[tokio::test]
#[ignore = "needs python3"]
async fn python_can_be_interrupted_and_left() {
    let project = Project::new();
    let session = free(&project);
    interrupts_python_and_keeps_its_state(&session).await;
    act(&session, "send", json!({"text": "exit(3)\n"})).await;
    let input = json!({"name": "t", "wait_for": "never", "timeout": 90_000});
    let text = call(&session, "TerminalCapture", input).await.text();
    let end = ">>> exit(3)\n[Terminal t: Exit code 3]\nIt ended, and `wait_for` does not match.";
    assert!(text.ends_with(end), "{text}");
    assert_eq!(act(&session, "send", json!({"text": "x"})).await.0, Some(FailureKind::Failed));
}

#[tokio::test]
#[ignore = "needs python3, bubblewrap and Landlock"]
async fn a_sandboxed_terminal_survives_ctrl_c_and_cannot_write_outside() {
    for backend in [Backend::Bubblewrap, Backend::Landlock] {
        let project = Project::new();
        let session = session(&project, runtime(&project, sandbox(backend)).allow("Terminal"));
        interrupts_python_and_keeps_its_state(&session).await;
        let code = "open('a', 'w').close(); open('../outside/a', 'w')\n";
        step(&session, "send", json!({"text": code}), r"Error: \[Errno").await;
        assert_eq!([project.read("a"), project.read("../outside/a")], [Some("".into()), None]);
        session.shutdown().await;
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_sandbox_allows_typing_only_while_it_matches_the_rules() {
    let project = Project::new();
    let rules = runtime(&project, sandbox(Backend::Bubblewrap)).deny("Read(*.key)");
    let session = session(&project, rules);
    step(&session, "start", json!({}), r"[$#]\z").await;
    step(&session, "send", json!({"text": "echo $((6 * 7))\n"}), "^42$").await;
    project.file("new.key", "");
    assert_eq!(act(&session, "send", json!({"text": "true\n"})).await.0, ASKS);
}

#[tokio::test]
#[ignore = "needs less"]
async fn less_pages_and_follows_a_resize() {
    let project = Project::new();
    project.sh("seq 100 >numbers");
    let session = free(&project);
    let start = json!({"command": "less numbers", "rows": 4});
    assert_eq!(step(&session, "start", start, "numbers").await, "1\n2\n3\nnumbers");
    let keys = json!({"keys": ["PageDown", "Down"]});
    assert_eq!(step(&session, "send", keys, "7\n:").await, "5\n6\n7\n:");
    assert_eq!(step(&session, "resize", json!({"rows": 6}), "9\n:").await, "5\n6\n7\n8\n9\n:");
}

#[tokio::test]
#[ignore = "needs gdb, gcc and bubblewrap"]
async fn gdb_stops_at_a_breakpoint_in_the_sandbox_and_outside_it() {
    for sandbox in [ShellSandbox::default(), sandbox(Backend::Bubblewrap)] {
        let project = Project::new();
        project.file("a.c", "int twice(int n) { return 2 * n; }\nint main() { twice(21); }\n");
        project.sh("gcc -g -o program a.c");
        let session = session(&project, runtime(&project, sandbox).allow("Terminal"));
        step(&session, "start", json!({"command": "gdb -q -nx program"}), r"\(gdb\)\z").await;
        step(&session, "send", json!({"text": "break twice\n"}), r"line 1\.\n\(gdb\)\z").await;
        step(&session, "send", json!({"text": "run\n"}), r"n=21(?s:.*)\(gdb\)\z").await;
        step(&session, "send", json!({"text": "print n * 2\n"}), r"^\$1 = 42$").await;
        session.shutdown().await;
    }
}

#[tokio::test]
async fn scrollback_is_given_on_request_and_a_wait_can_time_out() {
    let project = Project::new();
    let session = free(&project);
    let start = json!({"command": "seq 5000; read", "rows": 3});
    assert_eq!(step(&session, "start", start, "5000").await, "4999\n5000");
    let input = json!({"name": "t", "scrollback": 2, "wait_for": "never", "timeout": 1});
    let text = "4997\n4998\n4999\n5000\n[Terminal t: running; 3 rows, 120 columns; cursor at row 3, \
        column 1]\n`wait_for` did not match in 1 ms.";
    let result = call(&session, "TerminalCapture", input).await;
    assert_eq!(seen(&result), (Some(FailureKind::TimedOut), text.into()));
}

#[tokio::test]
async fn a_secret_is_masked_even_where_the_line_wraps() {
    let project = Project::new();
    let secret = "correct-horse-battery-staple";
    project.file("a", secret);
    let runtime = runtime(&project, ShellSandbox::default()).allow("Terminal").secret(secret);
    let start = json!({"command": "cat a; echo; echo end", "cols": 20});
    let screen = step(&session(&project, runtime), "start", start, "end").await;
    assert!(!screen.contains("horse") && !screen.contains("staple"), "{screen}");
}

#[tokio::test]
async fn the_last_output_is_shown_however_busy_the_host_is() {
    let project = Project::new();
    let session = free(&project);
    let command = "echo ready; until [ -e go ]; do sleep 0.01; done; seq 5000; echo end";
    step(&session, "start", json!({"command": command}), "ready").await;
    project.file("go", "");
    let job = session.state().jobs.list().remove(0);
    // The terminal gets a turn only between these.
    while job.end().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(600));
        tokio::task::yield_now().await;
    }
    let last = call(&session, "TerminalCapture", json!({"name": "t"})).await.text();
    assert!(last.contains("5000\nend"), "{last}");
}

#[tokio::test]
async fn closing_and_ending_the_session_leave_nothing_running() {
    let project = Project::new();
    let session = free(&project);
    for closes in [true, false] {
        step(&session, "start", json!({}), r"[$#]\z").await;
        let text = "nohup sleep 600 & echo $$ $! >ids; echo $((6 * 7))\n";
        step(&session, "send", json!({"text": text}), "42$").await;
        let running =
            || project.read("ids").unwrap().split(' ').map(is_running).collect::<Vec<_>>();
        assert_eq!(running(), [true; 2]);
        match closes {
            true => assert_eq!(act(&session, "close", json!({})).await.0, None),
            false => session.shutdown().await,
        }
        assert_eq!(running(), [false; 2]);
    }
}

#[tokio::test]
async fn typing_cannot_get_around_a_deny_rule() {
    let project = Project::new();
    let rules = runtime(&project, ShellSandbox::default()).deny("Bash(touch *)").allow("Terminal");
    let session = session(&project, rules.mode(Mode::BypassPermissions));
    assert_eq!(act(&session, "start", json!({"command": "true; touch a"})).await.0, DENIED);
    step(&session, "start", json!({"command": "cat"}), "").await;
    let cases = [
        (json!({"text": "true\rtouch a\n"}), DENIED),
        (json!({"text": "tou"}), ASKS),
        (json!({"keys": ["Up", "Enter"]}), ASKS),
    ];
    for (input, expected) in cases {
        assert_eq!(act(&session, "send", input).await.0, expected);
    }
    assert_eq!(shows(&session, "").await, "");
}

#[tokio::test]
async fn a_rule_for_the_command_does_not_cover_what_is_typed() {
    let project = Project::new();
    let session =
        session(&project, runtime(&project, ShellSandbox::default()).allow("Bash(cat *)"));
    assert_eq!(act(&session, "start", json!({"command": "ls"})).await.0, ASKS);
    step(&session, "start", json!({"command": "cat -u"}), "").await;
    assert_eq!(act(&session, "send", json!({"text": "cat a\n"})).await.0, ASKS);
}

#[tokio::test]
async fn bad_input_is_refused_and_types_nothing() {
    let project = Project::new();
    let session = free(&project);
    assert_eq!(act(&session, "close", json!({})).await.0, Some(FailureKind::Invalid));
    step(&session, "start", json!({"command": "cat"}), "").await;
    let cases = [
        ("start", json!({})),
        ("send", json!({})),
        ("send", json!({"text": "a", "keys": ["Hyper-X"]})),
        ("send", json!({"command": "ls"})),
        ("send", json!({"text": "a".repeat(70_000)})),
        ("resize", json!({"rows": 0})),
    ];
    for (action, input) in cases {
        let (failure, text) = act(&session, action, input).await;
        assert_eq!(failure, Some(FailureKind::Invalid), "{text}");
    }
    assert_eq!(shows(&session, "").await, "");
}

#[tokio::test]
async fn a_program_that_does_not_read_cannot_hang_the_call() {
    let project = Project::new();
    let session = free(&project);
    step(&session, "start", json!({"command": "stty raw -echo; echo ready; sleep 600"}), "ready")
        .await;
    let text = json!({"text": "a".repeat(60_000)});
    act(&session, "send", text.clone()).await;
    let (failure, text) = act(&session, "send", text).await;
    assert!(failure.is_some() && text.starts_with("The program took only"), "{text}");
}

#[tokio::test]
async fn a_prompt_is_found_with_or_without_its_last_space() {
    let project = Project::new();
    let session = free(&project);
    act(&session, "start", json!({"command": "read -p 'Name: '"})).await;
    for pattern in ["Name: ", "Name: $", r"Name:\s\z", r"Name:\z"] {
        assert_eq!(shows(&session, pattern).await, "Name:");
    }
}
