use std::io::ErrorKind;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use toolyard_process::{Command, find_program};

use crate::{AMPLE, bash, shown, text};

#[tokio::test]
async fn streams_are_separate_and_the_code_is_kept() {
    let output = bash("echo out; echo err >&2; exit 7").run(AMPLE).await.unwrap();
    let code = output.status.unwrap().code();
    assert_eq!((text(&output.stdout), text(&output.stderr), code), ("out\n", "err\n", Some(7)));
}

#[tokio::test]
async fn a_fatal_signal_is_reported() {
    let output = bash("kill -KILL $$").run(AMPLE).await.unwrap();
    assert_eq!(output.status.unwrap().signal(), Some(9));
}

#[tokio::test]
async fn merged_streams_keep_their_order() {
    let script = "for n in {1..200}; do echo o$n; echo e$n >&2; done";
    let output = bash(script).merge_stderr().run(AMPLE).await.unwrap();
    let expected: String = (1..=200).map(|n| format!("o{n}\ne{n}\n")).collect();
    assert_eq!(text(&output.stdout), expected);
}

#[tokio::test]
async fn only_the_given_variables_are_passed() {
    let mut prepared = std::process::Command::new("/usr/bin/env");
    prepared.env("ONLY", "this");
    for command in [Command::new("env").env("ONLY", "this"), prepared.into()] {
        assert_eq!(text(&command.run(AMPLE).await.unwrap().stdout), "ONLY=this\n");
    }
}

#[tokio::test]
async fn stdin_is_null_and_a_closed_pipe_ends_its_writer() {
    let script = "cat; yes | head -1; echo ${PIPESTATUS[0]}";
    assert_eq!(text(&bash(script).run(AMPLE).await.unwrap().stdout), "y\n141\n");
}

#[tokio::test]
async fn input_larger_than_a_pipe_is_fed_while_output_is_read() {
    let input = vec![b'x'; 900_000];
    let output = bash("cat").stdin(input.clone()).run(AMPLE).await.unwrap();
    assert!(output.success() && !output.truncated && output.stdout == input);
}

#[tokio::test]
async fn the_timeout_covers_input_that_is_never_read() {
    let command = bash("sleep 600").stdin(vec![0; 4 << 20]);
    assert!(command.run(Duration::from_millis(100)).await.unwrap().timed_out());
}

#[tokio::test]
async fn the_timeout_holds_under_a_flood_and_output_stays_bounded() {
    let output = bash("yes").max_output(4).run(Duration::from_millis(200)).await.unwrap();
    assert!(output.timed_out() && output.stdout.len() <= 4);
}

#[tokio::test]
async fn output_past_the_limit_is_dropped_without_disturbing_the_child() {
    let output = bash("seq 100000").max_output(4).run(AMPLE).await.unwrap();
    assert_eq!((output.success(), text(&output.stdout), output.truncated), (true, "1\n2\n", true));
}

#[tokio::test]
async fn errors_name_the_program_or_the_directory() {
    let error = Command::new("no-such-program").spawn().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_eq!(error.to_string(), "cannot run no-such-program: it was not found on PATH");
    let error = bash("true").current_dir("/no/such/folder").spawn().unwrap_err();
    assert_eq!(error.to_string(), "cannot run bash: /no/such/folder is not a directory");
    assert_eq!(bash("echo \0").spawn().unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[tokio::test]
#[allow(unsafe_code)]
async fn hooks_of_a_prepared_command_run() {
    let mut prepared = std::process::Command::new("/bin/sh");
    prepared.args(["-c", "umask"]);
    let mask = || {
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o057));
        Ok(())
    };
    // SAFETY: the hook makes one system call.
    unsafe { prepared.pre_exec(mask) };
    assert_eq!(text(&Command::from(prepared).run(AMPLE).await.unwrap().stdout), "0057\n");
}

#[tokio::test]
async fn a_long_lived_child_converses_over_its_pipes() {
    let mut child = bash("while read word; do echo got $word; done").pipe_stdin().spawn().unwrap();
    let mut stdin = child.take_stdin().unwrap();
    let mut lines = BufReader::new(child.take_stdout().unwrap()).lines();
    for word in ["one", "two"] {
        stdin.write_all(format!("{word}\n").as_bytes()).await.unwrap();
        assert_eq!(lines.next_line().await.unwrap(), Some(format!("got {word}")));
    }
    drop(stdin);
    assert!(child.wait().await.unwrap().success());
}

#[tokio::test]
async fn exit_is_reported_while_a_background_child_holds_the_pipe() {
    let script = "exec 3<&0; (read word <&3; echo $word) & echo early";
    let mut child = bash(script).pipe_stdin().spawn().unwrap();
    assert_eq!(shown(child.next().await), "early\n");
    assert_eq!(shown(child.next().await), "exit status: 0");
    child.take_stdin().unwrap().write_all(b"late\n").await.unwrap();
    assert_eq!(shown(child.next().await), "late\n");
    assert_eq!(child.next().await, None);
}

#[tokio::test]
async fn an_interrupt_can_be_handled() {
    let script = "trap 'exit 5' INT; echo ready; while :; do sleep 0.05; done";
    let mut child = bash(script).spawn().unwrap();
    child.next().await;
    child.interrupt();
    assert_eq!(child.wait().await.unwrap().code(), Some(5));
}

#[test]
fn lookup_skips_relative_entries_and_files_that_cannot_run() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("sh"), "").unwrap();
    let relative = format!("{}bin", "../".repeat(30));
    let search_path = format!("{relative}:{}:/bin", folder.path().display());
    assert_eq!(find_program("sh", search_path), Some("/bin/sh".into()));
}
