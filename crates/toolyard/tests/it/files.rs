//! What the file tools need of the settings, and of each other.

use serde_json::{Value, json};
use toolyard::prelude::*;

use crate::support::{Machine, PROJECT, USER};

async fn call(session: &Session, tool: &str, input: Value) -> String {
    session.turn([ToolCall::new("1", tool, input)]).await.results()[0].text()
}

#[tokio::test]
async fn file_encoding_names_the_encoding_of_files_that_are_not_utf8() {
    let machine = Machine::with(PROJECT, r#"{"fileEncoding": "gbk"}"#);
    machine.write("project/a", b"\xb7\xb5\xbb\xd8");
    let session = machine.session(&machine.load(Trust::Trusted));
    assert_eq!(
        call(&session, "Read", json!({"file_path": "a"})).await,
        "     1\t返回\n[The file was read as GBK, as the fileEncoding setting says.]"
    );
    assert!(machine.warnings(Trust::RestrictOnly)[0].contains("`fileEncoding`"));

    let error = Machine::with(USER, r#"{"fileEncoding": "chinese-ish"}"#).error();
    assert!(error.contains("the name of an encoding"), "{error}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn read_takes_a_name_that_is_not_utf8_as_glob_shows_it() {
    use std::os::unix::ffi::OsStrExt;

    let machine = Machine::new();
    let name = std::ffi::OsStr::from_bytes(b"caf\xe9.txt");
    std::fs::write(machine.path("project").join(name), "text").unwrap();
    let session = machine.session(&machine.load(Trust::Trusted));
    let shown = call(&session, "Glob", json!({"pattern": "*.txt"})).await;
    assert_eq!(shown, r"caf\xE9.txt");
    assert_eq!(call(&session, "Read", json!({"file_path": shown})).await, "     1\ttext");
}
