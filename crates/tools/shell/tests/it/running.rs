use serde_json::json;
use toolyard_core::{FailureKind, Tool, ToolCall};
use toolyard_dispatch::{EventKind, Session, event_channel};
use toolyard_shell::Bash;

use crate::fixture::*;

const AWKWARD: &str = "a=(x 'y  z'); printf '%s|' \"${a[@]}\" 'it'\\''s' \"\\$HOME\" '\\n' '\u{1}\u{7f}' 日本 $# $0\n\
                       cat <<'E'\n $x \\\nE\n# end";

async fn gets_exact_bytes(session: &Session, shell: &str) {
    let expected = ok(format!("x|y  z|it's|$HOME|\\n|\u{1}\u{7f}|日本|0|{shell}| $x \\"));
    let long_comment = format!("#{}\n", "x".repeat(200_000));
    for before in ["", "cd . && ", &long_comment] {
        assert_eq!(bash(session, &format!("{before}{AWKWARD}")).await, expected);
    }
}

#[tokio::test]
async fn bash_gets_the_exact_bytes_however_it_is_started() {
    let project = Project::new();
    gets_exact_bytes(&project.bash(), "bash").await;
}

#[tokio::test]
#[ignore = "needs zsh"]
async fn zsh_gets_the_exact_bytes_and_carries_its_directory() {
    let project = Project::new();
    project.file(project.home.join(".zshenv"), "echo start-up file");
    let session = project.bypass(Bash::zsh());
    gets_exact_bytes(&session, "zsh").await;
    assert_eq!(bash(&session, "mkdir sub; cd sub; exit 3").await, failed("Exit code 3"));
    assert_eq!(bash(&session, "print ${PWD:t}").await, ok("sub"));
}

#[tokio::test]
async fn nothing_waits_for_a_person() {
    let project = Project::new();
    let session = project.bash();
    let probe =
        "cat; test -c /dev/stdin; echo $? $PAGER $GIT_EDITOR; (: </dev/tty) 2>&- || echo none";
    for before in ["", "cd .; "] {
        assert_eq!(bash(&session, &format!("{before}{probe}")).await, ok("0 cat true\nnone"));
    }
}

#[tokio::test]
async fn the_environment_cannot_change_what_a_read_only_command_does() {
    let project = Project::new();
    let planted = project.file("ls", "#!/bin/sh\necho planted");
    let environment = (project.environment().set("BASH_ENV", &planted))
        .set("BASH_FUNC_ls%%", "() { echo function; }")
        .set("PATH", ".:/usr/bin:/bin");
    let session = project.session(Bash::new()).env_policy(environment).build().unwrap();
    assert_eq!(bash(&session, "ls").await, ok("ls"));
}

#[tokio::test]
async fn a_code_or_signal_is_always_shown_and_is_an_error_unless_it_is_an_answer() {
    let project = Project::new();
    project.file("a.txt", "x\n");
    let session = project.bash();
    for (command, expected) in [
        ("true", ok("(no output)")),
        ("echo out; echo err >&2; exit 42", failed("out\nerr\nExit code 42")),
        ("kill -KILL $$", failed("Exit code 137 (killed by SIGKILL)")),
        ("grep z a.txt", ok("Exit code 1 (No matches found)")),
        ("false && grep z a.txt", failed("Exit code 1")),
        ("cd .; set -ex; false; true", failed("++ false\nExit code 1")),
        ("cd .\nnosuch", failed("bash: line 2: nosuch: command not found\nExit code 127")),
    ] {
        assert_eq!(bash(&session, command).await, expected, "{command}");
    }
}

#[tokio::test]
async fn a_background_child_outlives_the_call_but_not_the_session() {
    let project = Project::new();
    let script =
        "(until [ -e go ]; do sleep 0.02; done; seq 99999; touch wrote; sleep 600) & echo $!";
    let session = project.bash();
    let (_, child) = bash(&session, script).await;
    project.file("go", "");
    assert!(eventually(|| project.read("wrote").is_some()).await && is_running(&child));
    session.shutdown().await;
    assert!(!is_running(&child));

    let session = project.bash();
    let (_, child) = bash(&session, "sleep 600 & echo $!").await;
    drop(session);
    assert!(eventually(|| !is_running(&child)).await);
}

#[tokio::test]
async fn a_timeout_says_what_to_do_next() {
    let project = Project::new();
    let result =
        call(&project.bash(), "Bash", json!({"command": "sleep 600", "timeout": 50})).await;
    let text = "The command timed out after 50 ms and was ended. If it needs longer, raise \
                `timeout` (at most 600000) or use `run_in_background`.";
    assert_eq!(seen(&result), (Some(FailureKind::TimedOut), text.into()));
}

#[tokio::test]
async fn output_streams_and_a_cancelled_call_keeps_it_and_ends_its_group() {
    let project = Project::new();
    let (session, (sink, mut events)) = (project.bash(), event_channel());
    let command = "trap 'echo last words' TERM; \
                   timeout 600 bash -c 'trap \"\" TERM; echo $$; exec sleep 600' & wait; wait";
    let turn = session.turn([ToolCall::new("a", "Bash", json!({ "command": command }))]);
    let cancel_when_ready = async {
        loop {
            if let EventKind::Progress(progress) = events.recv().await.unwrap().kind {
                session.cancel_call("a");
                return progress.text;
            }
        }
    };
    let (outcome, deaf) = tokio::join!(async { turn.events(sink).await }, cancel_when_ready);
    let (failure, text) = seen(&outcome.results()[0]);
    assert_eq!(failure, Some(FailureKind::Cancelled));
    assert!(text.contains(&format!("{deaf}last words\n")) && !is_running(&deaf), "{text}");
}

#[tokio::test]
async fn read_only_commands_overlap() {
    let project = Project::new();
    project.sh("mkfifo pipe");
    // The first cannot finish until the second has started.
    let calls = [("a", "cat pipe"), ("b", "echo second")]
        .map(|(id, command)| ToolCall::new(id, "Bash", json!({ "command": command })));
    let (session, (sink, mut events)) =
        (project.session(Bash::new()).build().unwrap(), event_channel());
    let release = async {
        while !matches!(events.recv().await.unwrap().kind, EventKind::Finished(_)) {}
        tokio::fs::write(project.work.join("pipe"), "first").await.unwrap();
    };
    let (outcome, ()) = tokio::join!(async { session.turn(calls).events(sink).await }, release);
    assert_eq!(outcome.results().iter().map(seen).collect::<Vec<_>>(), [ok("first"), ok("second")]);
}

#[tokio::test]
async fn a_failure_cancels_its_siblings_in_a_stream() {
    let project = Project::new();
    let session = project.bash();
    let mut stream = session.turn([]).stream();
    stream.push(ToolCall::new("a", "Bash", json!({"command": "touch a; exit 1"})));
    stream.push(ToolCall::new("b", "Bash", json!({"command": "touch b"})));
    let failures: Vec<_> =
        stream.finish().await.results().iter().map(|each| seen(each).0).collect();
    assert_eq!(failures, [Some(FailureKind::Failed), Some(FailureKind::Cancelled)]);
    assert_eq!(project.read("b"), None);
}

#[tokio::test]
async fn bad_input_is_refused_before_anything_runs() {
    let project = Project::new();
    let session = project.bypass(Bash::new().background_jobs(false));
    for input in [
        json!({"command": " "}),
        json!({"command": "touch ran\0"}),
        json!({"command": format!("touch ran #{}", "x".repeat(1 << 20))}),
        json!({"command": "touch ran", "timeout": 600_001}),
        json!({"command": "touch ran", "run_in_background": true}),
        json!({"command": "touch ran", "_simulatedSedEdit": {}}),
    ] {
        assert_eq!(seen(&call(&session, "Bash", input).await).0, Some(FailureKind::Invalid));
    }
    assert_eq!(project.read("ran"), None);
}

#[test]
fn jobs_go_unmentioned_when_the_host_turns_them_off() {
    for offered in [true, false] {
        let tool = Bash::new().background_jobs(offered);
        let told = [tool.description(), tool.input_schema().to_string()];
        assert_eq!(told.map(|text| text.contains("run_in_background")), [offered; 2]);
    }
}

#[tokio::test]
async fn a_missing_shell_is_named() {
    let project = Project::new();
    let session = project.bypass(Bash::new().program("/no/bash"));
    let (failure, text) = bash(&session, "true").await;
    assert!(failure == Some(FailureKind::Failed) && text.contains("cannot run /no/bash"), "{text}");
}
