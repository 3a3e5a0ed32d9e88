//! Scripts rely on the flags and the JSON of a release, so both may only grow. Add to the samples,
//! and never take from them.

use serde_json::Value;

use crate::support::*;

/// Whether `now` has each field of `then`, and with the same value. Prose for people may change.
fn keeps(now: &Value, then: &Value) -> bool {
    let is_prose = |key: &str| ["error", "message", "reason", "reasons", "warnings"].contains(&key);
    let kind = std::mem::discriminant;
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => then.iter().all(|(key, then)| {
            let same = |now| if is_prose(key) { kind(now) == kind(then) } else { keeps(now, then) };
            now.get(key).is_some_and(same)
        }),
        (Value::Array(now), Value::Array(then)) => {
            then.iter().all(|then| now.iter().any(|now| keeps(now, then)))
        }
        _ => now == then,
    }
}

#[test]
fn each_command_keeps_its_flags() {
    let place = Place::new();
    for line in include_str!("../stored/flags.txt").lines() {
        let (command, flags) = line.split_once(' ').unwrap();
        let help = place.run(&[command, "--help"]).stdout;
        let offered: Vec<_> = help.lines().filter_map(|it| it.split_whitespace().next()).collect();
        let lost: Vec<_> = flags.split(' ').filter(|flag| !offered.contains(flag)).collect();
        assert_eq!(lost, [""; 0], "{command}");
    }
}

#[test]
fn each_answer_keeps_its_fields() {
    let place = Place::new();
    place.write("notes.txt", "hello\n");
    for line in include_str!("../stored/answers.jsonl").lines() {
        let sample: Value = serde_json::from_str(line).unwrap();
        let args = sample["args"].as_array().unwrap().iter().filter_map(Value::as_str);
        let input = sample.get("stdin").map(Value::to_string).unwrap_or_default();
        let answer = feed(place.command(&[]).args(args), input.as_bytes()).lines().remove(0);
        assert!(keeps(&answer, &sample["stdout"]), "{line}\nnow gives\n{answer}");
    }
}
