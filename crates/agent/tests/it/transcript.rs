use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_agent::{Agent, Transcript};
use toolyard_core::{Message, Mode};
use toolyard_dispatch::Runtime;
use toolyard_test::{ScriptedModel, ScriptedReply, ToolBench};

fn scratch() -> (ToolBench, PathBuf) {
    let bench = ToolBench::builder().build().unwrap();
    let path = bench.root().join("saved/chat.jsonl");
    (bench, path)
}

async fn resume(path: &Path, model: ScriptedModel) -> (Agent, Transcript) {
    let transcript = Transcript::open(path).await.unwrap();
    let session = Runtime::builder().secret("hunter22").build().unwrap().session_builder(".");
    let session = transcript.snapshot().into_iter().fold(session, |it, saved| it.restore(saved));
    let agent = Agent::new(session.model(Arc::new(model)).build().unwrap()).unwrap();
    (transcript.attach(agent), transcript)
}

fn says(text: &str) -> ScriptedModel {
    ScriptedModel::new([ScriptedReply::new().text(text)])
}

/// One process's life. Returns the whole conversation.
async fn chat(path: &Path, prompt: &str) -> Vec<String> {
    let (mut agent, transcript) = resume(path, says("ok")).await;
    let _ = agent.run(prompt).await;
    transcript.save(&agent).await.unwrap();
    transcript.close().await.unwrap();
    agent.history().iter().map(|message| message.text()).collect()
}

#[tokio::test]
async fn a_later_process_gets_the_messages_system_prompt_and_session() {
    let (_bench, path) = scratch();
    let (agent, transcript) = resume(&path, says("one")).await;
    let mut first = agent.system_prompt("Be brief.");
    first.session().set_mode(Mode::Plan).unwrap();
    let _ = first.run("Größe?\n").await;
    transcript.save(&first).await.unwrap();
    transcript.close().await.unwrap();

    let model = says("two");
    let (mut second, _transcript) = resume(&path, model.clone()).await;
    assert_eq!((second.history(), second.session().mode()), (first.history(), Mode::Plan));
    let _ = second.run("More").await;
    assert_eq!(model.requests()[0].system, "Be brief.");
}

#[tokio::test]
async fn messages_are_written_before_the_run_is_saved() {
    let (_bench, path) = scratch();
    let (mut agent, transcript) = resume(&path, says("ok")).await;
    let _ = agent.run("a").await;
    transcript.close().await.unwrap();
    assert_eq!(chat(&path, "b").await, ["a", "ok", "b", "ok"]);
}

#[tokio::test]
async fn the_session_keeps_up_with_the_results_of_a_run_that_is_never_saved() {
    let (_bench, path) = scratch();
    let calls = ScriptedReply::new().call("Absent", serde_json::json!({}));
    let model = ScriptedModel::new([calls, ScriptedReply::new().text("ok")]);
    let (mut agent, transcript) = resume(&path, model).await;
    agent.session().set_mode(Mode::Plan).unwrap();
    let _ = agent.run("a").await;
    transcript.close().await.unwrap();
    assert_eq!(resume(&path, says("")).await.0.session().mode(), Mode::Plan);
}

#[tokio::test]
async fn the_definitions_are_written_once_however_often_the_session_changes() {
    let (_bench, path) = scratch();
    for mode in [Mode::Plan, Mode::AcceptEdits, Mode::DontAsk] {
        let (mut agent, transcript) = resume(&path, says("ok")).await;
        agent.session().set_mode(mode).unwrap();
        let _ = agent.run("a").await;
        transcript.save(&agent).await.unwrap();
        transcript.close().await.unwrap();
    }
    assert_eq!(std::fs::read_to_string(&path).unwrap().matches("\"prompt\":[").count(), 1);
    assert_eq!(resume(&path, says("")).await.0.session().mode(), Mode::DontAsk);
}

#[tokio::test]
async fn a_file_torn_anywhere_keeps_its_whole_lines_and_can_grow() {
    let (_bench, path) = scratch();
    chat(&path, "é").await;
    let whole = std::fs::read(&path).unwrap();
    let ends: Vec<_> = (0..whole.len()).filter(|at| whole[*at] == b'\n').collect();
    let is_a_message = |line: &[u8]| String::from_utf8_lossy(line).contains(r#""type":"message""#);
    let lines = whole.split(|byte| *byte == b'\n').zip(&ends);
    let message_ends: Vec<_> =
        lines.filter(|(line, _)| is_a_message(line)).map(|it| *it.1).collect();
    let near_ends = ends.iter().flat_map(|end| [end - 1, *end, end + 1]);
    for cut in near_ends.chain((0..message_ends[1]).step_by(13)) {
        std::fs::write(&path, &whole[..cut]).unwrap();
        let kept = message_ends.iter().filter(|end| **end <= cut).count();
        chat(&path, "b").await;
        let expected = [&["é", "ok"][..kept], &["b", "ok", "c", "ok"]].concat();
        assert_eq!(chat(&path, "c").await, expected, "cut at {cut}");
    }
}

#[tokio::test]
async fn a_history_that_was_rewritten_is_read_back_so() {
    let (_bench, path) = scratch();
    chat(&path, "a").await;
    let (agent, transcript) = resume(&path, says("")).await;
    transcript.save(&agent.with_history([Message::user("summary")])).await.unwrap();
    transcript.close().await.unwrap();
    assert_eq!(chat(&path, "b").await, ["summary", "b", "ok"]);
}

#[tokio::test]
async fn a_file_that_cannot_be_trusted_is_refused_and_left_alone() {
    let (_bench, path) = scratch();
    chat(&path, "a").await;
    let good = std::fs::read_to_string(&path).unwrap();
    for (bad, cause) in [
        ("my notes".to_owned(), "not a saved conversation"),
        (good.replacen("\"version\":1", "\"version\":2", 1), "has version 2"),
        (good.replacen("\n{", "\n?", 1), "line 2 is damaged"),
        (good.replacen("\"index\":0", "\"index\":5", 1), "is missing"),
    ] {
        std::fs::write(&path, &bad).unwrap();
        let error = Transcript::open(&path).await.unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("chat.jsonl"), "{error}");
        assert_eq!(std::fs::read_to_string(&path).unwrap(), bad);
    }
    std::fs::write(&path, format!("\u{feff}{}\r\n", good.replace('\n', "\r\n"))).unwrap();
    assert_eq!(chat(&path, "b").await, ["a", "ok", "b", "ok"]);
}

#[tokio::test]
async fn the_file_is_private_holds_no_secret_and_has_one_writer() {
    let (_bench, path) = scratch();
    chat(&path, "The password is hunter22").await;
    assert!(!std::fs::read_to_string(&path).unwrap().contains("hunter22"));
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let mode = |path: &Path| path.metadata().unwrap().mode() & 0o777;
        assert_eq!((mode(&path), mode(path.parent().unwrap())), (0o600, 0o700));
    }
    let _first = Transcript::open(&path).await.unwrap();
    let second = Transcript::open(&path).await.unwrap_err();
    assert_eq!(second.kind(), std::io::ErrorKind::ResourceBusy);
}

#[tokio::test]
async fn a_secret_that_is_a_word_of_the_format_does_not_damage_the_file() {
    let (_bench, path) = scratch();
    let (mut agent, transcript) = resume(&path, says("ok")).await;
    agent.session().state().secrets.add("user");
    let _ = agent.run("Log in with user").await;
    transcript.save(&agent).await.unwrap();
    transcript.close().await.unwrap();
    assert_eq!(chat(&path, "Again").await, ["Log in with [secret]", "ok", "Again", "ok"]);
}
