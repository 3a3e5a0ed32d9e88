use std::os::unix::process::ExitStatusExt;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::bash;

#[tokio::test]
async fn a_child_in_a_terminal_sees_its_size_and_is_interrupted_by_ctrl_c() {
    let script = "stty -echo; stty size; read; stty size </dev/tty";
    let (mut child, pty) = bash(script).spawn_in_terminal(10, 40).unwrap();
    let mut keyboard = child.take_stdin().unwrap();
    let mut lines = BufReader::new(child.take_stdout().unwrap()).lines();
    assert_eq!(lines.next_line().await.unwrap().unwrap(), "10 40");
    pty.resize(12, 50).unwrap();
    keyboard.write_all(b"\r").await.unwrap();
    assert_eq!(lines.next_line().await.unwrap().unwrap(), "12 50");

    let (mut child, _pty) = bash("echo; exec sleep 100").spawn_in_terminal(10, 40).unwrap();
    let mut output = BufReader::new(child.take_stdout().unwrap()).lines();
    output.next_line().await.unwrap();
    child.take_stdin().unwrap().write_all(b"\x03").await.unwrap();
    assert_eq!(child.wait().await.unwrap().signal(), Some(2));
}
