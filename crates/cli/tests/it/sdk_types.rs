//! The requests of all four protocols, set against the types in their vendors' Python libraries.

use std::process::{Command, Stdio};
use std::sync::Arc;

use serde_json::{Value, json};
use toolyard::agent::{Agent, End};
use toolyard::prelude::*;
use toolyard::providers::Provider;
use toolyard::{Message, Role};

use crate::model_server::{ModelServer, PROTOCOLS, Step};
use crate::support::{Place, feed};

const PATCH: &str = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** End Patch\n";

fn media() -> Vec<Block> {
    vec![Block::text("Look."), Block::image("image/png", "QUJD"), Block::pdf("QUJD")]
}

/// One conversation with every default tool, which goes from each model to the next.
async fn captured_requests() -> Vec<(&'static str, Value)> {
    let place = Place::new();
    let mut history = Vec::new();
    let mut requests = Vec::new();
    for (protocol, provider) in [
        ("anthropic", Provider::anthropic("claude-opus-5-5")),
        ("openai", Provider::openai("gpt-5.2")),
        ("openai-responses", Provider::openai_responses("gpt-6-sol")),
        ("gemini", Provider::gemini("gemini-3.8-flash")),
        ("anthropic", Provider::anthropic("claude-haiku-4-5")),
        ("openai-responses", Provider::openai_responses("gpt-4.1")),
        ("gemini", Provider::gemini("gemini-2.5-pro")),
        ("openai", Provider::openai("qwen3")),
    ] {
        let mut script = vec![Step::Call("Show", json!({})), Step::Call("Nonesuch", json!({}))];
        if protocol == "openai-responses" {
            script.push(Step::Call("apply_patch", PATCH.into()));
        } else if protocol == "anthropic" {
            script.push(Step::Reject("It is bound to a different conversation; set drop_block."));
        }
        script.push(Step::Say("Done."));
        let server = ModelServer::start(protocol, script);
        let provider = provider.with_base_url(&server.url).unwrap().with_max_tokens(20_000);
        let model = Arc::new(provider.with_effort("high").with_thinking_shown());

        let show =
            build_tool("Show", async |_: NoInput, _| Ok(Reply::new(()).with_blocks(media())));
        let runtime = Runtime::builder().default_tools().enable("all").tool(show.harmless());
        let session = runtime.model(model).build().unwrap().session(place.path("")).unwrap();
        let mut agent = Agent::new(session).unwrap().with_history(history);
        let report = agent.send(Message::new(Role::User, media())).await;
        assert!(matches!(report.end, End::Answered), "{protocol}: {}", report.end);
        history = agent.history().to_vec();
        requests.extend(server.bodies().into_iter().map(|body| (protocol, body)));
    }
    requests
}

fn faults(requests: &[(&str, Value)]) -> Vec<Option<String>> {
    let mut python = Command::new("sdk-python");
    python.args(["-c", include_str!("sdk_types.py")]);
    python.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    serde_json::from_value(
        feed(&mut python, json!(requests).to_string().as_bytes()).lines().remove(0),
    )
    .unwrap()
}

#[tokio::test]
#[ignore = "needs the vendors' Python libraries, as sdk-python"]
async fn every_request_fits_its_vendors_types() {
    let mut requests = captured_requests().await;
    let sound = requests.len();
    // The check must be able to fail: each protocol's longest request again, with a stray field deep
    // inside.
    for (protocol, deep) in PROTOCOLS.into_iter().zip([
        "/messages/1/content/2",
        "/messages/2/tool_calls/0",
        "/input/2",
        "/contents/1/parts/1",
    ]) {
        let mut body = requests.iter().rfind(|(own, _)| *own == protocol).unwrap().1.clone();
        body.pointer_mut(deep).unwrap()["extra_content"] = "x".into();
        requests.push((protocol, body));
    }

    let faults = faults(&requests);
    assert_eq!(faults[..sound], vec![None; sound]);
    assert!(faults[sound..].iter().all(Option::is_some), "{faults:?}");
}
