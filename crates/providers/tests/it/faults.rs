use std::time::Duration;

use futures_util::StreamExt;
use serde_json::{Value, json};
use toolyard_core::{Model, ModelErrorKind as Kind, ModelEvent};
use toolyard_providers::Provider;

use crate::anthropic::{arguments, block, recorded};
use crate::server::*;

const AT_ONCE: &str = "retry-after-ms: 0";
const BRIEF: Duration = Duration::from_millis(100);

fn overloaded() -> Value {
    json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})
}

fn one_call() -> Vec<Value> {
    block(0, call("a", "T", json!({})), &[arguments("{\"x\":1}")])
}

#[tokio::test]
async fn only_passing_faults_are_retried_and_only_twice() {
    for (status, headers, kind, attempts) in [
        (400, &[AT_ONCE][..], Kind::Request, 1),
        (401, &[AT_ONCE], Kind::Authentication, 1),
        (408, &[AT_ONCE], Kind::Server, 3),
        (429, &["retry-after: 0"], Kind::RateLimited, 3),
        (429, &["retry-after: 3600"], Kind::RateLimited, 1),
        (529, &[AT_ONCE], Kind::Server, 3),
        (500, &["x-should-retry: false"], Kind::Server, 1),
        (400, &["x-should-retry: true", AT_ONCE], Kind::Request, 3),
    ] {
        let body = r#"{"error":{"message":"The cause."}}"#;
        let server = Server::start([Response::status(status, headers, body)]).await;
        let error = ask(server.anthropic()).await.unwrap_err();
        assert_eq!((error.kind, server.requests().len()), (kind, attempts), "{status} {headers:?}");
        assert!(error.message.contains(&format!("HTTP {status}")), "{error}");
        assert!(error.message.contains(": The cause."), "{error}");
    }
}

#[tokio::test]
async fn retry_after_is_waited_for() {
    let server = Server::start([Response::status(429, &["retry-after: 50"], ""), recorded()]).await;
    assert!(
        tokio::time::timeout(Duration::from_millis(1500), ask(server.anthropic())).await.is_err()
    );
    assert!(server.requests().len() <= 1);
}

#[tokio::test]
async fn a_fault_before_any_content_is_retried_unseen() {
    let start = json!({"type": "message_start", "message": {"usage": {"input_tokens": 1}}});
    for fault in [
        Response::nothing(),
        Response::stream(""),
        Response::events(&[start, overloaded()]),
        Response::status(503, &["retry-after: soon"], "<html>"),
    ] {
        let server = Server::start([fault, recorded()]).await;
        assert_eq!(ask(server.anthropic()).await.unwrap().message.calls().count(), 1);
    }
}

#[tokio::test]
async fn a_fault_after_a_call_ends_the_stream_and_is_never_retried() {
    for (response, kind) in [
        (Response::events(&[one_call(), vec![overloaded()]].concat()), Kind::Server),
        (Response::events(&one_call()), Kind::Connection),
        (Response::events(&one_call()).then_silence(), Kind::Connection),
    ] {
        let server = Server::start([response]).await;
        let stream = server.anthropic().with_stall_timeout(BRIEF).stream(&question()).await;
        let events: Vec<_> = stream.unwrap().collect().await;
        assert!(
            matches!(&events[..], [Ok(ModelEvent::Block(_)), Err(e)] if e.kind == kind),
            "{events:?}"
        );
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_server_that_never_begins_times_out() {
    for response in [Response::nothing(), Response::stream(": waiting\n\n")] {
        let server = Server::start([response.then_silence()]).await;
        let error =
            ask(server.openai().with_start_timeout(BRIEF).with_retries(0)).await.unwrap_err();
        assert_eq!(error.message, "the server stalled: it sent nothing for 100ms");
    }
}

#[tokio::test]
async fn what_is_no_stream_says_so() {
    let json = ["content-type: application/json"];
    for (response, kind, cause) in [
        (Response::status(200, &["content-type: text/html"], "<p>"), Kind::Protocol, "base URL"),
        (Response::status(200, &json, r#"{"error":"no model"}"#), Kind::Server, "no model"),
        (Response::stream("data: {oops\n\n"), Kind::Protocol, "makes no sense"),
        (
            Response::events(&[json!({"error": {"code": 400, "message": "long"}})]),
            Kind::Request,
            "long",
        ),
    ] {
        let error =
            ask(Server::start([response]).await.openai().with_retries(0)).await.unwrap_err();
        assert!(error.kind == kind && error.message.contains(cause), "{error:?}");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Server::start([recorded()]).await;
    let location = format!("location: {}", elsewhere.url);
    let server = Server::start([Response::status(307, &[&location], "")]).await;
    assert!(ask(server.anthropic()).await.unwrap_err().message.contains("redirects"));
    assert_eq!(elsewhere.requests().len(), 0);
}

#[tokio::test]
async fn a_key_reaches_no_error_and_no_debug_output() {
    const KEY: &str = "made-up-key-12345";
    let echo = json!({"error": {"type": "authentication_error", "message": format!("bad {KEY}")}});
    for response in [
        Response::status(401, &[], &echo.to_string()),
        Response::events(&[one_call(), vec![echo]].concat()),
        Response::nothing(),
    ] {
        let server = Server::start([response]).await;
        let url = format!("{}/?key={KEY}", server.url.replace("//", &format!("//u:{KEY}@")));
        let provider = Provider::anthropic("m").with_base_url(&url).unwrap().with_key(KEY).unwrap();
        let shown = format!("{provider:?}");
        let error = ask(provider.with_retries(0)).await.unwrap_err();
        assert!(!format!("{shown} {error:?}").contains(KEY), "{shown} {error:?}");
    }
    let error = Provider::openai("m").with_key("two\nlines").unwrap_err();
    assert_eq!(error.to_string(), "the API key holds characters that an HTTP header cannot carry");
}
