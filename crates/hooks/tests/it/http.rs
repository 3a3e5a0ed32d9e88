//! Hooks that are requests, to a server on loopback.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use toolyard_core::{EnvPolicy, Opinion, SessionState, Verdict};
use toolyard_hooks::{ConfigProblem, HookContext, Hooks};

use crate::support::Scene;

/// Answers one request, and gives its head and its body.
async fn server(status: &'static str, reply: String) -> (String, JoinHandle<(String, Value)>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/guard", listener.local_addr().unwrap());
    let serving = tokio::spawn(async move {
        let mut socket = BufReader::new(listener.accept().await.unwrap().0);
        let mut head = String::new();
        while socket.read_line(&mut head).await.unwrap() > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        socket.read_exact(&mut body).await.unwrap();
        let whole = format!("HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{reply}");
        // The hook hangs up on a reply that is too long.
        let _ = socket.write_all(whole.as_bytes()).await;
        (head, serde_json::from_slice(&body).unwrap())
    });
    (url, serving)
}

fn guard(mut handler: Value, context: &HookContext) -> (Hooks, Vec<ConfigProblem>) {
    handler["type"] = "http".into();
    let config = json!({"PreToolUse": [{"hooks": [handler]}]});
    Hooks::from_json_with(&config, |_| Ok(()), context).unwrap()
}

#[tokio::test]
async fn a_server_gets_the_call_with_only_the_listed_variables_and_can_deny_it() {
    let denial = json!({"decision": "block", "reason": "NO"});
    let (url, served) = server("200 OK", denial.to_string()).await;
    let mut context = HookContext::default();
    context.allowed_urls = Some(vec!["http://127.0.0.1:*".into()]);
    context.allowed_variables = Some(vec!["A_TOKEN".into(), "B".into()]);
    let headers = json!({"X-Key": "$A_TOKEN/${A_TOKEN}x/$B/$C/$5"});
    let handler = json!({"url": url, "headers": headers, "allowedEnvVars": ["A_TOKEN", "C"]});
    let (hooks, warnings) = guard(handler, &context);
    assert_eq!(warnings.len(), 2, "{warnings:?}");

    let mut session = SessionState::default();
    session.env_policy = EnvPolicy::default().set("A_TOKEN", "a$B").set("B", "b").set("C", "c");
    let outcome = hooks.pre_tool_use(&Scene::in_session(session).call).await;
    assert_eq!(outcome.opinion, Opinion::deny("NO"));
    let (head, body) = served.await.unwrap();
    assert!(head.starts_with("POST /guard ") && head.contains("application/json"), "{head}");
    assert!(head.contains("x-key: a$B/a$Bx///$5\r\n"), "{head}");
    assert_eq!(body["tool_input"], json!({"content": "é"}));
}

#[tokio::test]
async fn anything_but_success_with_an_object_or_nothing_is_a_failure() {
    for (status, reply, fault) in [
        ("204 No Content", String::new(), None),
        ("200 OK", r#"{"received": true}"#.to_owned(), None),
        ("200 OK", "fine".to_owned(), Some("not JSON")),
        ("500 Oops", "{}".to_owned(), Some("status 500")),
        ("307 Moved\r\nlocation: /other", String::new(), Some("status 307")),
        ("200 OK", " ".repeat(33 << 20), Some("more than 32 MiB")),
    ] {
        let (url, _served) = server(status, reply).await;
        let handler = json!({"url": format!("{url}?key=PRIVATE"), "onFailure": "block"});
        let outcome =
            guard(handler, &HookContext::default()).0.pre_tool_use(&Scene::new().call).await;
        assert_eq!(outcome.opinion.verdict, fault.map(|_| Verdict::Deny), "{status}");
        let message = outcome.messages.concat();
        assert!(message.contains(fault.unwrap_or("")) && !message.contains("PRIVATE"), "{message}");
    }
}

#[tokio::test]
async fn a_server_that_never_replies_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let (hooks, _) = guard(json!({"url": url, "timeout": 0.1}), &HookContext::default());
    let messages = hooks.pre_tool_use(&Scene::new().call).await.messages;
    assert!(messages[0].contains("timed out"), "{messages:?}");
}

#[tokio::test]
async fn a_url_that_policy_does_not_list_gets_no_request() {
    let (url, served) = server("200 OK", String::new()).await;
    let mut context = HookContext::default();
    context.allowed_urls = Some(Vec::new());
    for (on_failure, verdict) in [("continue", None), ("block", Some(Verdict::Deny))] {
        let (hooks, warnings) = guard(json!({"url": url, "onFailure": on_failure}), &context);
        assert!(warnings[0].message.contains("allowedHttpHookUrls"), "{warnings:?}");
        assert_eq!(hooks.pre_tool_use(&Scene::new().call).await.opinion.verdict, verdict);
    }
    assert!(!served.is_finished());
}
