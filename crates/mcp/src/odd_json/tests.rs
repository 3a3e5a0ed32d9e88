use fastrand::Rng;
use rmcp::{RoleClient, RoleServer};
use serde_json::{Value, json};

use super::{Mended, mend, text};

/// What the repairs look for, written as JSON allows within a string.
const PIECES: [&str; 16] = [
    "NaN",
    "-Infinity",
    "1e999",
    "{",
    "}]",
    ":,",
    "é😀",
    "\u{feff}",
    r"\\",
    r#"\""#,
    r"\\ud83d",
    r"\ud83d\uDE00",
    r"\u0000\n\/",
    r#"{\"id\":1}"#,
    "_meta",
    " ",
];
const WORDS: [&str; 8] =
    ["true", "null", "-0", "1E+3", "0.1", "1e308", "1e-999", "123456789012345678901234567890"];

fn string(rng: &mut Rng) -> String {
    let pieces: String = (0..rng.usize(..5)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect();
    format!("\"{pieces}\"")
}

fn value(rng: &mut Rng, depth: usize) -> String {
    let count = if depth < 5 { rng.usize(..4) } else { 0 };
    let comma = [",", " ,\t"][rng.usize(..2)];
    match rng.u8(..4) {
        0 => string(rng),
        1 => WORDS[rng.usize(..WORDS.len())].into(),
        2 => format!("[{}]", Vec::from_iter((0..count).map(|_| value(rng, depth + 1))).join(comma)),
        _ => {
            let field = |_| format!("{}: {}", string(rng), value(rng, depth + 1));
            format!("{{{}}}", Vec::from_iter((0..count).map(field)).join(comma))
        }
    }
}

fn answer(data: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":7,"result":{{"content":[],"structuredContent":{data}}}}}"#)
}

fn call(data: &str) -> String {
    let params = format!(r#"{{"name":"t","arguments":{{"a":{data}}}}}"#);
    format!(r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{params}}}"#)
}

fn unchanged(message: &str) -> [Mended; 1] {
    [Mended::Message(serde_json::from_str(message).unwrap())]
}

#[test]
fn what_is_valid_is_never_changed() {
    for seed in 0..2000 {
        let data = value(&mut Rng::with_seed(seed), 0);
        let answer = answer(&data);
        let object = text::object(answer.as_bytes());
        assert_eq!((object.json.as_slice(), object.damage), (answer.as_bytes(), None), "{answer}");
        assert_eq!(mend::<RoleClient>(format!("log {answer}.").as_bytes()), unchanged(&answer));
        assert_eq!(mend::<RoleServer>(call(&data).as_bytes()), unchanged(&call(&data)));

        let odd = self::answer(&format!("[{data},NaN,{data}]"));
        let repaired = self::answer(&format!("[{data},null,{data}]"));
        assert_eq!(mend::<RoleClient>(odd.as_bytes()), unchanged(&repaired));
    }
}

#[test]
fn a_damaged_answer_ends_its_call_and_a_damaged_call_never_runs() {
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let mut data = value(&mut rng, 0).into_bytes();
        let noise = b"\"\\{}[],:\tN\xff";
        data.insert(rng.usize(..=data.len()), noise[rng.usize(..noise.len())]);
        let around = |message: String| {
            let (before, after) = message.split_once('@').unwrap();
            [before.as_bytes(), &data, after.as_bytes()].concat()
        };

        let answer = around(answer("@"));
        let mended = mend::<RoleClient>(&answer);
        let is_ended = matches!(&mended[..], [Mended::Message(it)] if it["id"] == json!(7));
        assert!(is_ended, "{}: {mended:?}", answer.escape_ascii());

        let call = around(call("@"));
        if serde_json::from_slice::<Value>(&call).is_err() {
            let mended = mend::<RoleServer>(&call);
            assert!(matches!(mended[..], [Mended::Refusal(_)]), "{}", call.escape_ascii());
        }
    }
}
