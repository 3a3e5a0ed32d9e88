//! `toolyard run`.

use serde_json::json;

use crate::model_server::{ModelServer, PROTOCOLS, Step};
use crate::support::{Place, Run, eventually, feed, turn};

const ACCEPT_EDITS: &str = "--permission-mode=acceptEdits";
const TRANSCRIPT: &str = "--transcript=../talk.jsonl";

pub(crate) fn run(
    place: &Place,
    protocol: &'static str,
    script: &[Step],
    options: &[&str],
) -> (Run, ModelServer) {
    let server = ModelServer::start(protocol, script);
    let model = format!("--model={protocol}/m");
    let args = [&["run", &model, "--base-url", &server.url, "Begin."], options].concat();
    (place.run(&args), server)
}

fn write(name: &str) -> Step {
    Step::Call("Write", json!({"file_path": name, "content": "new"}))
}

#[test]
fn one_conversation_goes_on_over_every_protocol_and_prints_only_its_answers() {
    let place = Place::new();
    for (earlier, protocol) in PROTOCOLS.into_iter().enumerate() {
        let script = [write(protocol), Step::Say("ANSWER")];
        let (ran, server) = run(&place, protocol, &script, &[ACCEPT_EDITS, TRANSCRIPT]);
        assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (Some(0), "ANSWER\n", ""));
        assert_eq!(place.read(protocol), "new");
        assert_eq!(server.bodies()[0].to_string().matches("ANSWER").count(), earlier);
    }
}

#[test]
fn an_earlier_runs_mode_does_not_carry_over() {
    let place = Place::new();
    run(&place, "openai", &[Step::Say("A")], &[ACCEPT_EDITS, TRANSCRIPT]);
    let (ran, server) = run(&place, "openai", &[write("a"), Step::Say("B")], &[TRANSCRIPT]);
    assert_eq!((ran.code, place.path("a").exists()), (Some(0), false));
    assert!(server.bodies()[1].to_string().contains("needs approval"));
}

#[test]
fn a_run_without_an_answer_exits_3_and_says_why() {
    let refusal = json!({"candidates": [{"finishReason": "SAFETY", "finishMessage": "Not this."}]});
    for (step, cause) in [
        (write("a"), "--max-turns"),
        (Step::Reject("No such model."), "No such model."),
        (Step::Events(vec![refusal]), "Not this. (SAFETY)"),
    ] {
        let (ran, _) = run(&Place::new(), "gemini", &[step], &["--max-turns=1"]);
        assert_eq!((ran.code, &*ran.stdout), (Some(3), ""));
        assert!(ran.stderr.contains(cause), "{ran:?}");
    }
}

#[test]
fn a_mistake_in_the_command_exits_2_and_changes_nothing() {
    let place = Place::new();
    place.write("notes.txt", "mine");
    let model = ["run", "--model=gemini/m", "--base-url=http://127.0.0.1:9"];
    for (args, cause) in [
        (vec!["run", "Go."], "--model"),
        (vec!["run", "--model=gemini/m", "Go."], "GEMINI_API_KEY"),
        ([&model[..], &[" "]].concat(), "empty"),
        ([&model[..], &["--context-window=0", "Go."]].concat(), "--context-window"),
        ([&model[..], &["--transcript=notes.txt", "Go."]].concat(), "not a saved conversation"),
    ] {
        let ran = place.run(&args);
        assert!(ran.code == Some(2) && ran.stderr.contains(cause), "{ran:?}");
    }
    assert_eq!(place.read("notes.txt"), "mine");
}

#[test]
fn a_signal_ends_the_run_and_leaves_a_conversation_that_goes_on() {
    let place = Place::new();
    let server = ModelServer::start("openai", [write("a"), Step::Hang]);
    let args = ["run", "--model=openai/m", "--base-url", &server.url, TRANSCRIPT, "FIRST"];
    let mut child = place.command(&args).spawn().unwrap();
    eventually(|| server.bodies().len() == 2);
    std::process::Command::new("sh")
        .args(["-c", &format!("kill {}", child.id())])
        .status()
        .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(143));

    let (ran, server) = run(&place, "anthropic", &[Step::Say("A")], &[TRANSCRIPT]);
    assert!(ran.code == Some(0) && server.bodies()[0].to_string().contains("FIRST"), "{ran:?}");
}

#[test]
fn the_key_of_every_provider_is_masked() {
    let place = Place::new();
    place.write("a", "made-up-key-0123456789");
    for (model, variable) in
        [("openai-responses/m", "OPENAI_API_KEY"), ("gemini/m", "GEMINI_API_KEY")]
    {
        let mut command =
            place.command(&["exec", "--model", model, "--base-url=http://127.0.0.1:9"]);
        command.env(variable, "made-up-key-0123456789");
        let line = turn("Read", json!({"file_path": "a"})).to_string();
        assert_eq!(feed(&mut command, line.as_bytes()).texts(), ["     1\t[secret]"]);
    }
}

#[test]
fn patches_are_offered_unasked_only_over_responses() {
    let place = Place::new();
    let patch = "*** Begin Patch\n*** Add File: a.txt\n+new\n*** End Patch\n";
    let script = [Step::Call("apply_patch", patch.into()), Step::Say("A")];
    let (_, server) = run(&place, "openai-responses", &script, &[ACCEPT_EDITS]);
    assert_eq!(place.read("a.txt"), "new\n");
    let tools = server.bodies()[0]["tools"].as_array().unwrap().clone();
    assert!(tools.iter().any(|tool| tool["type"] == "custom" && tool["name"] == "apply_patch"));

    let (_, server) = run(&place, "openai", &[Step::Say("A")], &[]);
    assert!(!server.bodies()[0].to_string().contains("Begin Patch"));

    let item = json!({"type": "custom_tool_call", "call_id": "p", "name": "apply_patch",
                      "input": patch.replace("a.txt", "b.txt")});
    let answers =
        place.exec(&["--dialect=openai-responses", ACCEPT_EDITS], &[json!([item])]).lines();
    assert_eq!(
        (&answers[0][0]["type"], &*place.read("b.txt")),
        (&json!("custom_tool_call_output"), "new\n")
    );
}

#[test]
fn a_sub_agent_over_responses_gets_patches_whatever_its_parent_speaks() {
    let place = Place::new();
    let server = ModelServer::start("openai-responses", [Step::Say("A")]);
    let options = ["--model=openai-responses/m", "--base-url", &server.url];
    let patch = turn("ApplyPatch", json!({"patch": "*** Begin Patch"}));
    let agent = turn("Agent", json!({"description": "A task", "prompt": "Begin."}));
    let answers = place.exec(&options, &[patch, agent]).texts();
    assert!(answers[0].contains("not available"), "{answers:?}");
    assert!(server.bodies()[0]["tools"].to_string().contains("apply_patch"));
}

/// A reply over Responses that has a message for each phase and text.
fn messages(said: &[(&str, &str)]) -> Step {
    let message = |(phase, text): &(&str, &str)| {
        let content = json!([{"type": "output_text", "text": text}]);
        json!({"type": "message", "id": text, "role": "assistant", "phase": phase, "content": content})
    };
    let output: Vec<_> = said.iter().map(message).collect();
    Step::Events(vec![json!({"type": "response.completed", "response": {"output": output}})])
}

#[test]
fn a_remark_is_no_answer_and_an_answer_is_asked_for_once() {
    let remark = messages(&[("commentary", "Looking.")]);
    let answer = messages(&[("commentary", "Nearly."), ("final_answer", "Done.")]);
    for (script, code, stdout) in [
        ([remark.clone(), answer.clone()], 0, "Done.\n"),
        ([messages(&[]), answer], 0, "Done.\n"),
        ([remark, messages(&[])], 3, ""),
    ] {
        let (ran, server) = run(&Place::new(), "openai-responses", &script, &[]);
        assert_eq!((ran.code, &*ran.stdout, server.bodies().len()), (Some(code), stdout, 2));
    }
}

#[test]
fn a_rate_limit_within_a_reply_is_waited_for() {
    let error = json!({"code": 429, "message": "Slow down", "details": [{"retryDelay": "0.01s"}]});
    let begun = json!({"candidates": [{"content": {"parts": [{"text": "I"}]}}]});
    let script = [Step::Events(vec![begun, json!({"error": error})]), Step::Say("A")];
    assert_eq!(run(&Place::new(), "gemini", &script, &[]).0.stdout, "A\n");
}

#[test]
fn a_conversation_that_moves_keeps_its_patches_and_learns_its_new_folder() {
    let place = Place::new();
    run(&place, "openai-responses", &[Step::Say("A")], &[TRANSCRIPT]);
    place.write("sub/a", "");
    let patch = json!({"patch": "*** Begin Patch\n*** Add File: b\n+new\n*** End Patch"});
    let script = [Step::Call("ApplyPatch", patch), Step::Say("A")];
    let (_, server) = run(&place, "anthropic", &script, &[TRANSCRIPT, ACCEPT_EDITS, "--cwd=sub"]);
    assert_eq!(place.read("sub/b"), "new\n");
    assert!(server.bodies()[0]["messages"].to_string().contains("/sub. Relative paths"));
}
