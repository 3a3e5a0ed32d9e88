//! What servers say when they refuse, and what is made of it.

use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use toolyard_core::{Model, ModelError, ModelErrorKind as Kind};

use crate::server::*;

async fn error_for(response: Response) -> (ModelError, usize) {
    let server = Server::start([response]).await;
    (ask(server.responses()).await.unwrap_err(), server.requests().len())
}

fn refusal(status: u16, error: Value) -> Response {
    Response::status(status, &["retry-after: 0"], &json!({"error": error}).to_string())
}

#[tokio::test]
async fn a_too_long_input_is_typed_and_has_the_window_that_the_server_names() {
    for (message, window) in [
        ("prompt is too long: 208310 tokens > 200000 maximum", Some(200_000)),
        (
            "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000",
            Some(200_000),
        ),
        ("This model's maximum context length is 128000 tokens. You sent 130000.", Some(128_000)),
        ("Your input exceeds the context window of this model.", None),
        (
            "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
            Some(1_048_576),
        ),
        (
            "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
            Some(32_768),
        ),
        ("This model's Maximum Prompt Length is 131,072 but it has 140,000 tokens.", Some(131_072)),
        ("the input length exceeds the context length", None),
    ] {
        let (error, attempts) = error_for(refusal(400, json!({"message": message}))).await;
        assert_eq!(
            (error.kind, error.context_tokens, attempts),
            (Kind::InputTooLong, window, 1),
            "{message}"
        );
    }

    let llama =
        json!({"code": 400, "type": "exceed_context_size_error", "message": "No.", "n_ctx": 8192});
    let coded = json!({"code": "context_length_exceeded", "message": "No."});
    let failed = json!({"type": "response.failed", "response": {"error": coded}});
    for (response, code, window) in [
        (refusal(400, llama), "exceed_context_size_error", Some(8192)),
        (
            refusal(413, json!({"type": "request_too_large", "message": "9 > 8"})),
            "request_too_large",
            None,
        ),
        (Response::events(&[failed]), "context_length_exceeded", None),
        (
            Response::events(&[json!({"type": "error", "error": coded})]),
            "context_length_exceeded",
            None,
        ),
    ] {
        let (error, attempts) = error_for(response).await;
        assert_eq!((error.kind, attempts), (Kind::InputTooLong, 1), "{error}");
        assert_eq!((error.code.as_deref(), error.context_tokens), (Some(code), window));
        assert_eq!(error.has_too_many_bytes, code == "request_too_large");
    }
    let message = "Request payload size exceeds the limit: 20971520 bytes.";
    let (error, _) = error_for(refusal(400, json!({"message": message}))).await;
    assert_eq!((error.kind, error.has_too_many_bytes), (Kind::InputTooLong, true));
}

#[tokio::test]
async fn an_empty_account_is_not_asked_again() {
    let spent = json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}});
    for (error, code) in [
        (
            json!({"type": "insufficient_quota", "code": "credit_balance_exhausted"}),
            "credit_balance_exhausted",
        ),
        (json!({"code": "project_spend_limit_exceeded"}), "project_spend_limit_exceeded"),
        (json!({"code": "billing_not_active"}), "billing_not_active"),
        (spent, "enforced_spend_limit_reached"),
    ] {
        for response in [refusal(429, error.clone()), Response::events(&[json!({"error": error})])]
        {
            let (error, attempts) = error_for(response).await;
            assert_eq!(
                (error.kind, error.code.as_deref(), attempts),
                (Kind::RateLimited, Some(code), 1)
            );
        }
    }
}

/// The first wait that a provider announces after `response`.
async fn announced_wait(response: Response) -> Option<(ModelError, Duration)> {
    let provider = Server::start([response]).await.gemini();
    let (tell, told) = tokio::sync::oneshot::channel();
    let tell = Mutex::new(Some(tell));
    let on_retry = |error, wait| drop(tell.lock().unwrap().take().unwrap().send((error, wait)));
    let request = question();
    tokio::select! {
        _ = provider.stream_reporting_retries(&request, &on_retry) => None,
        told = told => told.ok(),
    }
}

#[tokio::test]
async fn a_wait_of_up_to_two_minutes_is_announced() {
    let after = |seconds: &str| Response::status(429, &[&format!("retry-after: {seconds}")], "");
    assert_eq!(announced_wait(after("120")).await.unwrap().1, Duration::from_secs(120));
    assert_eq!(announced_wait(after("121")).await, None);
    assert_eq!(announced_wait(after("Fri, 01 Jan 2100 00:00:00 GMT")).await, None);
}

#[tokio::test]
async fn geminis_delay_is_read_from_its_wrapped_error() {
    let details = json!([{"@type": "QuotaFailure"}, {"@type": "RetryInfo", "retryDelay": "37.5s"}]);
    let error = json!({"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Slow down.", "details": details});
    let response = Response::status(429, &[], &json!([{"error": error}]).to_string());
    let (error, wait) = announced_wait(response).await.unwrap();
    assert_eq!(
        (wait, error.code.unwrap()),
        (Duration::from_millis(37_500), "RESOURCE_EXHAUSTED".into())
    );
    assert!(error.message.ends_with("HTTP 429: Slow down."), "{}", error.message);
}

#[tokio::test]
async fn every_protocol_retries_and_gives_up_on_silence() {
    for (provider, answer) in every_protocol("m") {
        let busy = Response::status(503, &["retry-after: 0"], "");
        let server = Server::start([busy, Response::stream("").then_silence(), answer]).await;
        let provider = provider.with_base_url(&server.url).unwrap().with_retries(1);
        let error =
            ask(provider.clone().with_start_timeout(Duration::from_secs(1))).await.unwrap_err();
        assert!(error.message.contains("stalled"), "{error}");
        ask(provider).await.unwrap();
    }
}
