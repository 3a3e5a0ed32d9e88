//! What earlier releases stored must always open. Add samples; never change one.

use std::sync::Arc;

use serde_json::{Value, json};
use toolyard_agent::{Agent, Transcript};
use toolyard_core::Mode;
use toolyard_test::{ScriptedModel, ScriptedReply, ToolBench};

const TRANSCRIPT: &str = include_str!("../stored/transcript-v1.jsonl");

fn history() -> Value {
    let text = |text: &str| json!({"type": "text", "text": text});
    let source = json!({"type": "base64", "media_type": "image/png", "data": "AAAA"});
    json!([
        {"role": "user", "content": [text("Größe?"), {"type": "image", "source": source}]},
        {"role": "assistant", "content": [
            {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
            {"type": "tool_use", "id": "a", "name": "Size", "input": {"of": 1}, "vendor": "x"},
        ]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "a", "is_error": false, "content": [text("4")]},
        ]},
        {"role": "assistant", "content": [text("Four.")]},
    ])
}

#[tokio::test]
async fn a_transcript_of_version_1_opens_and_goes_on() {
    let bench = ToolBench::builder().build().unwrap();
    let path = bench.write("chat.jsonl", TRANSCRIPT).unwrap();
    let transcript = Transcript::open(&path).await.unwrap();
    let model = ScriptedModel::new([ScriptedReply::new().text("Bye.")]);
    let session = bench.runtime().session_builder(bench.dir()).model(Arc::new(model.clone()));
    let session = session.restore(transcript.snapshot().unwrap()).build().unwrap();
    let mut agent = transcript.attach(Agent::new(session).unwrap());
    assert_eq!((json!(agent.history()), agent.session().mode()), (history(), Mode::AcceptEdits));

    assert_eq!(agent.run("Thanks.").await.text, "Bye.");
    assert_eq!(model.requests()[0].system, "Be brief.");
    transcript.close().await.unwrap();
    assert!(bench.read("chat.jsonl").unwrap().starts_with(TRANSCRIPT));
}

#[tokio::test]
async fn a_newer_snapshot_is_not_called_damage() {
    let bench = ToolBench::builder().build().unwrap();
    let newer =
        format!("{TRANSCRIPT}{}\n", json!({"type": "snapshot", "snapshot": {"version": 9}}));
    let path = bench.write("chat.jsonl", &newer).unwrap();
    let error = Transcript::open(path).await.unwrap_err().to_string();
    assert!(error.contains("upgrade") && !error.contains("damaged"), "{error}");
    assert_eq!(bench.read("chat.jsonl").unwrap(), newer);
}
