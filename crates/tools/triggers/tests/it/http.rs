//! RemoteTrigger and PushNotification.

use serde_json::{Value, json};
use toolyard_core::FailureKind;
use toolyard_test::ToolBench;
use toolyard_triggers::{
    Endpoint, PushNotification, RemoteTrigger, SendUserFile, SubscribePr, Webhook,
};

use crate::failure;
use crate::server::Server;

fn endpoint(server: &Server) -> Endpoint {
    Endpoint::new(&format!("{}/hooks/path-key", server.url))
        .unwrap()
        .bearer("s3cret-token")
        .unwrap()
}

fn triggers(server: &Server) -> ToolBench {
    let tool = (RemoteTrigger::new().trigger("build", "Builds a branch", endpoint(server)))
        .trigger("deploy", "Goes live", endpoint(server));
    let bench = ToolBench::builder().tool(tool);
    bench.runtime(|runtime| runtime.allow("RemoteTrigger(build)")).build().unwrap()
}

fn fire(name: &str) -> Value {
    json!({"action": "fire", "name": name, "payload": {"branch": "main"}})
}

#[tokio::test]
async fn a_trigger_is_posted_and_its_echo_reveals_no_secret() {
    let server = Server::start(|request| {
        (200, String::new(), format!("ok {} {}", request.target, request.headers["authorization"]))
    });
    let server = server.await;
    let bench = triggers(&server);
    let listed = bench.call("RemoteTrigger", json!({"action": "list"})).await;
    assert_eq!(listed.data, json!({"build": "Builds a branch", "deploy": "Goes live"}));
    let fired = format!("{:?}", bench.call("RemoteTrigger", fire("build")).await);
    assert!(fired.contains("Fired build: HTTP 200"), "{fired}");
    assert!(!["s3cret", "path-key", "127.0.0.1"].iter().any(|it| fired.contains(it)), "{fired}");
    let [request] = &server.requests()[..] else { panic!() };
    assert_eq!(
        [&request.method, &request.target, &request.headers["authorization"], &request.body],
        ["POST", "/hooks/path-key", "Bearer s3cret-token", r#"{"branch":"main"}"#]
    );
}

#[tokio::test]
async fn a_key_anywhere_in_the_url_is_masked_in_the_form_that_the_server_got() {
    let server = Server::start(|request| {
        let login = &request.headers["authorization"];
        (200, String::new(), format!("services Zk39dkfj29 a/b+c/d+e {login}"))
    });
    let host = server.await.url.replace("//", "//me:password@");
    let url = format!("{host}/services/Zk39dkfj29?sig=a%2Fb%2Bc%2Fd%2Be");
    let tool = RemoteTrigger::new().trigger("build", "", Endpoint::new(&url).unwrap());
    let fired = ToolBench::new(tool).unwrap().call("RemoteTrigger", fire("build")).await;
    assert_eq!(fired.data["reply"], "services [secret] [secret] Basic [secret]");
}

#[tokio::test]
async fn nothing_is_sent_without_a_rule_a_known_name_and_a_small_payload() {
    let server = Server::start(|_| (200, String::new(), String::new())).await;
    let bench = triggers(&server);
    let big = json!({"action": "fire", "name": "build", "payload": {"a": "x".repeat(20_000)}});
    for (input, kind) in [
        (fire("deploy"), FailureKind::NeedsApproval),
        (fire(&server.url), FailureKind::Invalid),
        (json!({"action": "fire", "name": "build", "url": server.url}), FailureKind::Invalid),
        (big, FailureKind::Invalid),
    ] {
        assert_eq!(failure(&bench.call("RemoteTrigger", input).await), Some(kind));
    }
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_a_long_reply_is_cut() {
    let other = Server::start(|_| (200, String::new(), String::new())).await;
    let location = format!("location: {}\r\n", other.url);
    let server = Server::start(move |_| (307, location.clone(), "é".repeat(200_000))).await;
    let text = triggers(&server).call("RemoteTrigger", fire("build")).await.text();
    assert!(text.contains("HTTP 307") && text.chars().count() < 4300, "{text}");
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn a_notification_needs_no_approval_and_five_a_minute_is_the_limit() {
    let server = Server::start(|_| (200, String::new(), String::new())).await;
    let tool = PushNotification::new().notifier(Webhook::new(endpoint(&server)));
    let bench =
        ToolBench::builder().tool(tool).session(|it| it.secret("hunter22")).build().unwrap();
    let input = json!({"title": "Ünï\r\nX: &y", "message": "Done, with hunter22"});
    let mut failures = Vec::new();
    for _ in 0..6 {
        failures.push(bench.call("PushNotification", input.clone()).await.is_error());
    }
    assert_eq!(failures, [false, false, false, false, false, true]);
    let request = &server.requests()[0];
    assert_eq!(request.target, "/hooks/path-key?title=%C3%9Cn%C3%AF%0D%0AX%3A+%26y");
    assert!(request.body.starts_with("Done, with ") && !request.body.contains("hunter22"));
}

#[tokio::test]
async fn a_notification_that_is_refused_is_an_error() {
    let server = Server::start(|_| (403, String::new(), String::new())).await;
    let bench = ToolBench::new(PushNotification::new().notifier(Webhook::new(endpoint(&server))));
    let result = bench.unwrap().call("PushNotification", json!({"message": "Done"})).await;
    assert!(result.is_error() && result.text().contains("HTTP 403"));
}

#[tokio::test]
async fn a_tool_that_was_given_nothing_is_not_offered() {
    let bench = (ToolBench::builder().tool(RemoteTrigger::new()).tool(PushNotification::new()))
        .tool(SendUserFile::new())
        .tool(SubscribePr::new());
    assert!(bench.build().unwrap().session().pool().tools().is_empty());
}
