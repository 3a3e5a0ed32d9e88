use std::fs::File;
use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::support::{BYPASS, Place, feed};

const UNDO: &str = "--undo-commands";

fn bash(id: &str, command: &str) -> Value {
    json!([{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}])
}

/// Starts the binary, and gives `talk` a function that sends it a line and returns the answer.
fn converse(place: &Place, args: &[&str], talk: impl FnOnce(&mut dyn FnMut(Value) -> Value)) {
    let mut child = place.command(args).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    talk(&mut |line| {
        writeln!(input, "{line}").unwrap();
        serde_json::from_str(&answers.next().unwrap().unwrap()).unwrap()
    });
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn an_undo_spares_a_persons_change_unless_it_is_forced() {
    let place = Place::new();
    place.write("a", "old");
    place.write("b", "old");
    let [a, b] = ["a", "b"].map(|name| place.path(name).canonicalize().unwrap());
    converse(&place, &["exec", BYPASS, UNDO], |send| {
        send(bash("first", "rm a"));
        send(bash("second", "echo new >b"));
        place.write("b", "person");

        let undone = send(json!({"undo": "first"}));
        assert_eq!((&undone["restored"], &undone["refused"][0]["path"]), (&json!([a]), &json!(b)));
        let forced = send(json!({"undo": "first", "force": true}));
        assert_eq!(place.read("b"), "old");
        send(json!({"undo": forced["id"]}));
    });
    assert_eq!([place.read("a"), place.read("b")], ["old", "person"]);
}

#[test]
fn a_bad_undo_is_refused_and_changes_nothing() {
    let place = Place::new();
    let lines = [
        bash("a", "echo new >made"),
        json!({"undo": "b"}),
        json!({"undo": ""}),
        json!({"undo": null}),
        json!({"undo": 0}),
        json!({"undo": ["a"]}),
        json!({"undo": "a", "force": "yes"}),
        json!({"undo": "a", "dry_run": true}),
    ];
    let answers = place.exec(&[BYPASS, UNDO], &lines).lines();
    assert_eq!(answers.len(), lines.len());
    assert!(answers[1..].iter().all(|answer| answer["error"].is_string()), "{answers:?}");
    assert_eq!(place.read("made"), "new\n");
}

#[test]
fn the_programs_own_log_in_the_project_is_not_taken_back() {
    let place = Place::new();
    let lines = format!("{}\n{}\n", bash("a", "echo line >>log"), json!({"undo": "a"}));
    let mut command = place.command(&["exec", BYPASS, UNDO]);
    command.stderr(File::create(place.path("log")).unwrap());
    assert_eq!(feed(&mut command, lines.as_bytes()).lines()[1]["restored"], json!([]));
    assert_eq!(place.read("log"), "line\n");
}

#[test]
fn a_served_call_names_the_paths_that_it_changed() {
    let place = Place::new();
    let request = |method, params| json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
    converse(&place, &["serve", BYPASS, UNDO], |send| {
        let client = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        send(request("initialize", hello));
        let call = json!({"name": "Bash", "arguments": {"command": "touch a"}});
        let answer = send(request("tools/call", call));
        let made = place.path("a").canonicalize().unwrap();
        assert_eq!(answer["result"]["_meta"]["toolyard/changed"], json!([made]));
    });
}
