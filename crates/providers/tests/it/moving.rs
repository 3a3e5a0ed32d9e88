//! A conversation can move between protocols, and takes nothing private along.

use serde_json::{Value, json};

use crate::server::*;
use crate::{anthropic, gemini, openai, responses};

/// A reply over each protocol, with a mark in every place where its server can attach something.
async fn replies() -> [(&'static str, Value); 4] {
    let thinking = json!({"type": "thinking", "thinking": "OWN_A", "signature": "OWN_A"});
    let cited = json!({"type": "text", "text": "SAID_A", "citations": [{"url": "OWN_A"}]});
    let mut used = call("a", "T", json!({"x": "INPUT_A"}));
    used["caller"] = json!({"type": "OWN_A"});
    used["novel"] = "OWN_A".into();
    let blocks = (0..).zip([thinking, json!({"type": "novel", "x": "OWN_A"}), cited, used]);
    let mut events: Vec<_> =
        blocks.flat_map(|(at, block)| anthropic::block(at, block, &[])).collect();
    events.extend(anthropic::ending("tool_use"));
    let first = ask(Server::start([Response::events(&events)]).await.anthropic()).await.unwrap();

    let function = json!({"name": "T", "arguments": r#"{"x":"INPUT_C"}"#});
    let delta = json!({"reasoning": "OWN_C", "novel": "OWN_C", "content": "SAID_C",
                       "tool_calls": [{"id": "c", "function": function, "extra_content": "OWN_C"}]});
    let second = openai::reply(&[openai::delta(delta)], "tool_calls").await;

    let mut patch = responses::patch_call("OWN_R");
    patch["input"] = "INPUT_R".into();
    let items = [
        responses::reasoning("OWN_R"),
        responses::message("OWN_R", "OWN_R", &["SAID_R"]),
        json!({"type": "novel", "x": "OWN_R"}),
        patch,
    ];
    let third = responses::reply(&items).await;

    let fourth = gemini::reply(&[
        json!({"text": "OWN_G", "thought": true}),
        json!({"text": "SAID_G", "thoughtSignature": "OWN_G"}),
        json!({"executableCode": {"code": "OWN_G"}}),
        json!({"functionCall": {"name": "T", "args": {"x": "INPUT_G"}}, "thoughtSignature": "OWN_G"}),
    ])
    .await;
    [("A", first), ("C", second), ("R", third), ("G", fourth)]
        .map(|(mark, it)| (mark, json!(it.message)))
}

#[tokio::test]
async fn each_protocol_gets_all_that_was_said_and_only_its_own_attachments() {
    check_each_protocol(replies().await).await;
}

/// Transcripts hold replies in this layout. Add samples; never change one.
#[tokio::test]
async fn so_it_does_from_stored_replies() {
    check_each_protocol(serde_json::from_str(include_str!("../stored/replies-v1.json")).unwrap())
        .await;
}

async fn check_each_protocol(replies: [(&str, Value); 4]) {
    let mut messages = vec![json!({"role": "user", "content": "Go."})];
    for (mark, reply) in &replies {
        let id = reply["content"].as_array().unwrap().last().unwrap()["id"].as_str().unwrap();
        messages.extend([reply.clone(), result(id, format!("RESULT_{mark}").into())]);
    }
    let request = history(messages.into());
    for (own, (provider, _)) in every_protocol("m").into_iter().enumerate() {
        let sent = body_sent(provider, &request).await.to_string();
        for (index, (mark, reply)) in replies.iter().enumerate() {
            for shared in ["SAID", "INPUT", "RESULT"] {
                assert!(sent.contains(&format!("{shared}_{mark}")), "{shared}_{mark} in {sent}");
            }
            let private = format!("OWN_{mark}");
            let expected =
                if index == own { reply.to_string().matches(&private).count() } else { 0 };
            assert_eq!(sent.matches(&private).count(), expected, "{private} in {sent}");
        }
        for key in ["\"anthropic\"", "openai_", "gemini"] {
            assert!(!sent.contains(key), "{key} in {sent}");
        }
    }
}

#[tokio::test]
async fn a_tool_that_anthropic_loaded_is_plain_text_to_the_others() {
    let search = json!({"role": "assistant", "content": [call("a", "ToolSearch", json!({}))]});
    let loaded = result("a", json!([{"type": "tool_reference", "tool_name": "wx"}]));
    for (provider, _) in every_protocol("m").into_iter().skip(1) {
        let sent = body_sent(provider, &history(json!([search, loaded]))).await.to_string();
        assert!(sent.contains("Ready to call: wx") && !sent.contains("tool_reference"), "{sent}");
    }
}
