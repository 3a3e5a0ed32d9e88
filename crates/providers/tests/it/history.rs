//! A model's slips must not leave a history that its API refuses from then on.

use serde_json::{Value, json};
use toolyard_core::Model;
use toolyard_providers::Provider;

use crate::server::*;

async fn sent(provider: Provider, messages: &[Value]) -> Vec<Value> {
    let server = Server::start([Response::status(400, &[], "")]).await;
    let provider = provider.with_base_url(&server.url).unwrap();
    provider.complete(&history(json!(messages))).await.unwrap_err();
    server.requests()[0].body["messages"].as_array().unwrap().clone()
}

fn exchange(name: &str, ids: &[&str]) -> [Value; 2] {
    let calls = Vec::from_iter(ids.iter().map(|id| call(id, name, json!({}))));
    let results = ids.iter().map(|id| json!({"type": "tool_result", "tool_use_id": id}));
    [
        json!({"role": "assistant", "content": calls}),
        json!({"role": "user", "content": Vec::from_iter(results)}),
    ]
}

#[tokio::test]
async fn claude_gets_plain_distinct_ids_whoever_gave_them() {
    let all = [exchange("T", &["a", "a"]), exchange("T", &["a", "functions.T:0"])].concat();
    let messages = sent(Provider::anthropic("claude-opus-5-5"), &all).await;
    let ids = messages.iter().map(|message| {
        let blocks = message["content"].as_array().unwrap().iter();
        Vec::from_iter(blocks.map(|block| block.get("id").unwrap_or(&block["tool_use_id"])))
    });
    let first = ["a", "a_2"];
    let second = ["a_3", "functions_T_0"];
    assert_eq!(json!(Vec::from_iter(ids)), json!([first, first, second, second]));
}

#[tokio::test]
async fn openai_gets_plain_names_and_ids_that_are_distinct_within_a_reply() {
    let all = [exchange("multi_tool_use.parallel", &["a", "a"]), exchange("T", &["a"])].concat();
    let messages = sent(Provider::openai("m"), &all).await;
    let told = messages.iter().map(|message| match message["tool_calls"].as_array() {
        Some(calls) => calls.iter().map(|it| json!([it["id"], it["function"]["name"]])).collect(),
        None => message["tool_call_id"].clone(),
    });
    let name = "multi_tool_use_parallel";
    assert_eq!(
        json!(Vec::from_iter(told)),
        json!([[["a", name], ["a_2", name]], "a", "a_2", [["a", "T"]], "a"])
    );
}

#[tokio::test]
async fn a_reply_that_was_cut_off_while_thinking_is_not_sent_back() {
    let thinking = json!({"type": "thinking", "thinking": "Hm", "signature": ""});
    let reasoning = json!({"type": "openai_reasoning", "reasoning": "Hm"});
    let user = json!({"role": "user", "content": "Go."});
    for cut_off in [json!([thinking]), json!([text("\n"), thinking]), json!([reasoning])] {
        let all = [user.clone(), json!({"role": "assistant", "content": cut_off}), user.clone()];
        for provider in [Provider::anthropic("m"), Provider::openai("m")] {
            let messages = sent(provider, &all).await;
            assert_eq!(Vec::from_iter(messages.iter().map(|it| &it["role"])), ["user", "user"]);
        }
    }
    let all = [json!({"role": "assistant", "content": [text("A"), thinking]})];
    assert_eq!(sent(Provider::anthropic("m"), &all).await[0]["content"], json!([text("A")]));
}
