use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use toolyard_core::FailureKind::{Failed, Invalid, NeedsApproval, TimedOut};
use toolyard_core::{Dialect, ModelInfo, StopReason};
use toolyard_dispatch::{EventKind, event_channel};
use toolyard_test::{ScriptedModel, ScriptedReply, ToolBench};
use toolyard_web::{Brave, SearchBackend, Searxng, WebSearch};

use crate::server::{Response, Server};
use crate::{assert_fails, bench, network};

fn searching(backend: impl SearchBackend + 'static) -> ToolBench {
    bench(WebSearch::new().backend(backend), |r| r.allow("WebSearch"))
}

fn searxng(server: &Server, path: &str) -> Searxng {
    Searxng::new(&server.url(path)).unwrap().network(network())
}

fn with_model(
    web_search: bool,
    replies: impl IntoIterator<Item = ScriptedReply>,
) -> (ToolBench, ScriptedModel) {
    let mut info = ModelInfo::default();
    info.web_search = web_search;
    let model = ScriptedModel::new(replies).with_info(info);
    (bench(WebSearch::new(), |r| r.allow("WebSearch").model(Arc::new(model.clone()))), model)
}

fn reply(blocks: impl IntoIterator<Item = Value>) -> ScriptedReply {
    blocks.into_iter().fold(ScriptedReply::new(), |reply, block| {
        reply.block(serde_json::from_value(block).unwrap())
    })
}

fn query(words: &str) -> Value {
    json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": words}})
}

fn found(content: Value) -> Value {
    json!({"type": "web_search_tool_result", "tool_use_id": "s", "content": content})
}

#[tokio::test]
async fn it_is_in_the_pool_only_with_a_way_to_search_and_asks_first() {
    let server = Server::start(|_| Response::text("")).await;
    let configured = bench(WebSearch::new().backend(searxng(&server, "")), |r| r);
    let benches = [
        &bench(WebSearch::new(), |r| r),
        &with_model(false, []).0,
        &with_model(true, []).0,
        &configured,
    ];
    assert_eq!(
        benches.map(|bench| bench.session().definitions(Dialect::Anthropic).len()),
        [0, 0, 1, 1]
    );
    assert_fails(&configured.call("WebSearch", json!({"query": "q"})).await, NeedsApproval, "");
}

#[tokio::test]
async fn filters_are_enforced_on_whatever_the_engine_returns() {
    let urls = [
        "https://a.test/",
        "https://x.A.test./",
        "https://xa.test/",
        "https://a.test@b.test/",
        "javascript:a",
    ];
    let results =
        json!({"results": urls.map(|url| json!({"url": url, "title": "T", "content": "a\nb"}))});
    let server = Server::start(move |_| Response::text(results.to_string())).await;
    let bench = searching(searxng(&server, "/base/"));

    let allowed = bench
        .call("WebSearch", json!({"query": "a&b=c", "allowed_domains": ["https://a.test/"]}))
        .await;
    assert_eq!(
        allowed.text(),
        "1. T\n   https://a.test/\n   a b\n\n2. T\n   https://x.a.test./\n   a b"
    );
    let blocked = bench
        .call("WebSearch", json!({"query": "q", "blocked_domains": ["a.test", "b.test"]}))
        .await;
    assert_eq!(
        blocked.data["hits"],
        json!([{"title": "T", "url": "https://xa.test/", "snippet": "a b"}])
    );
    let both = json!({"query": "q", "allowed_domains": ["a.test"], "blocked_domains": ["b.test"]});
    assert_fails(&bench.call("WebSearch", both).await, Invalid, "not both");
    assert_eq!(
        server.hits(),
        [
            "/base/search?q=a%26b%3Dc+site%3Aa.test&format=json",
            "/base/search?q=q+-site%3Aa.test+-site%3Ab.test&format=json"
        ]
    );
}

#[tokio::test]
async fn a_slow_engine_meets_the_hosts_deadline() {
    let server = Server::start(|_| Response::drip()).await;
    let tool = WebSearch::new().backend(searxng(&server, "")).deadline(Duration::from_millis(300));
    let bench = bench(tool, |r| r.allow("WebSearch"));
    let search = bench.call("WebSearch", json!({"query": "q"}));
    let result = tokio::time::timeout(Duration::from_secs(60), search).await.unwrap();
    assert_fails(&result, TimedOut, "");
}

#[tokio::test]
async fn searxng_with_json_off_says_how_to_turn_it_on() {
    let server = Server::start(|_| Response::text("").status(403)).await;
    assert_fails(
        &searching(searxng(&server, "")).call("WebSearch", json!({"query": "q"})).await,
        Failed,
        "search.formats",
    );
}

#[tokio::test]
async fn brave_gets_its_token_and_gives_plain_text() {
    let hit = json!({"title": "Vec<T>", "url": "https://a.test/", "description": "<strong>It</strong>&#x27;s"});
    let server = Server::start(move |path| match path.contains("q=some") {
        true => Response::text(json!({"web": {"results": [hit]}}).to_string()),
        false => Response::text(r#"{"query": {}}"#),
    })
    .await;
    let brave =
        Brave::new("made-up\n").unwrap().endpoint(&server.url("/s")).unwrap().network(network());
    assert!(!format!("{brave:?}").contains("made-up"));
    let bench = searching(brave);
    assert_eq!(
        bench.call("WebSearch", json!({"query": "some"})).await.text(),
        "1. Vec<T>\n   https://a.test/\n   It's"
    );
    assert!(
        bench.call("WebSearch", json!({"query": "none"})).await.text().starts_with("No results")
    );
    assert!(server.requests()[0].contains("x-subscription-token: made-up\r\n"));
}

#[tokio::test]
async fn brave_is_asked_again_after_a_rate_limit_and_its_errors_keep_their_text() {
    let refusal = |status, code: &str, detail: &str| {
        let body = json!({"type": "ErrorResponse", "error": {"code": code, "detail": detail}});
        Response::text(body.to_string()).status(status).header("retry-after", "0")
    };
    let attempts = std::sync::atomic::AtomicUsize::new(0);
    let server = Server::start(move |path| match path.split(['=', '&']).nth(1).unwrap() {
        "busy" if attempts.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 2 => {
            Response::text("{}")
        }
        "spent" => refusal(429, "QUOTA_LIMITED", "The quota is spent."),
        "wrong" => refusal(422, "SUBSCRIPTION_TOKEN_INVALID", "made-up is not valid."),
        _ => refusal(429, "RATE_LIMITED", "Too fast."),
    })
    .await;
    let brave = Brave::new("made-up").unwrap().endpoint(&server.url("/s")).unwrap();
    let bench = searching(brave.network(network()));
    for (query, text, attempts) in [
        ("busy", "No results", 3),
        ("always", "RATE_LIMITED: Too fast.", 10),
        ("spent", "QUOTA_LIMITED: The quota is spent.", 1),
        ("wrong", "SUBSCRIPTION_TOKEN_INVALID: [key] is not valid.", 1),
    ] {
        let result = bench.call("WebSearch", json!({"query": query})).await.text();
        assert!(result.contains(text), "{result}");
        assert_eq!(server.hits().iter().filter(|hit| hit.contains(query)).count(), attempts);
    }
}

#[tokio::test]
async fn anthropic_reports_progress_and_resumes_after_a_pause() {
    let hit = json!({"type": "web_search_result", "url": "https://a.test/", "title": "T", "encrypted_content": "x"});
    let paused = [query("one"), found(json!([hit])), query("two")];
    let answer = json!({"type": "text", "text": "So.", "citations": [{"url": "https://a.test/", "cited_text": "Passage"}]});
    let rest = [
        found(json!({"type": "web_search_tool_result_error", "error_code": "unavailable"})),
        answer,
    ];
    let (bench, model) =
        with_model(true, [reply(paused.clone()).stop(StopReason::Paused), reply(rest)]);

    let (sink, mut events) = event_channel();
    let call = bench.tool_call("WebSearch", json!({"query": "q", "allowed_domains": ["a.test"]}));
    let outcome = bench.session().turn([call]).events(sink).await;

    assert_eq!(
        outcome.results()[0].text(),
        "1. T\n   https://a.test/\n   Passage\n\nSummary by the searching model: So.\n\n\
         [The results may be incomplete: unavailable.]"
    );
    let mut progress = String::new();
    while let Some(event) = events.recv().await {
        match event.kind {
            EventKind::Progress(step) => progress += &step.text,
            EventKind::Finished(_) => break,
            _ => {}
        }
    }
    assert_eq!(
        progress,
        "Searching for \"one\"\nResults: 1\nSearching for \"two\"\nSearch error: unavailable\n"
    );
    let tool = |uses| json!({"type": "web_search_20250305", "name": "web_search", "max_uses": uses, "allowed_domains": ["a.test"]});
    let requests = model.requests();
    assert_eq!([&requests[0].tools[..], &requests[1].tools].concat(), [tool(8), tool(8)]);
    assert_eq!(json!(requests[1].messages[1].content), json!(paused));
}

#[tokio::test]
async fn anthropic_stops_at_eight_searches_and_an_error_alone_fails() {
    let hit = json!([{"url": "https://a.test/", "title": "T"}]);
    let (bench, model) =
        with_model(true, vec![reply([query("q"), found(hit)]).stop(StopReason::Paused); 20]);
    assert!(
        bench.call("WebSearch", json!({"query": "q"})).await.text().contains("may be incomplete")
    );
    assert_eq!(model.requests().len(), 8);

    let failing = reply([query("q"), found(json!({"error_code": "too_many_requests"}))]);
    let (bench, _) = with_model(true, [failing, ScriptedReply::new().text("From memory.")]);
    assert_fails(
        &bench.call("WebSearch", json!({"query": "q"})).await,
        Failed,
        "too_many_requests",
    );
    assert_fails(
        &bench.call("WebSearch", json!({"query": "q"})).await,
        Failed,
        "without searching",
    );
}

#[tokio::test]
async fn anthropic_gets_a_paused_reply_back_as_it_came() {
    let thinking = json!({"type": "thinking", "thinking": "", "signature": "s"});
    let redacted = json!({"type": "redacted_thinking", "data": "d"});
    let search = [query("q"), found(json!([{"url": "https://a.test/", "title": "T"}]))];
    let replies = [
        reply([redacted.clone()]).stop(StopReason::Paused),
        reply([thinking.clone()].into_iter().chain(search.clone())).stop(StopReason::Paused),
        ScriptedReply::new().text("So."),
    ];
    let (bench, model) = with_model(true, replies);
    assert!(!bench.call("WebSearch", json!({"query": "q"})).await.is_error());
    let sent = model.requests().into_iter().map(|request| {
        json!([request.tools[0]["max_uses"], request.messages.get(1).map(|said| &said.content)])
    });
    assert_eq!(
        sent.collect::<Value>(),
        json!([[8, null], [8, [redacted]], [8, [redacted, thinking, search[0], search[1]]]])
    );
}
