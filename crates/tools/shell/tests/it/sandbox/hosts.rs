//! Asking for a host, and going through an outer proxy.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use toolyard_core::{Answer, BoxError, PermissionRequest, Prompter, Remember, async_trait};
use toolyard_dispatch::SessionBuilder;

use super::*;

/// A proxy of the kind that companies have. It answers for every host itself.
struct OuterProxy {
    url: String,
    request_lines: Arc<Mutex<Vec<String>>>,
}

impl OuterProxy {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let request_lines = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&request_lines);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
                log.lock().unwrap().extend(head.first().cloned());
                if head.first().is_some_and(|line| line.starts_with("CONNECT")) {
                    (&client).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                    lines.find(String::is_empty);
                }
                (&client).write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nhi\n").unwrap();
            }
        });
        Self { url, request_lines }
    }

    fn session(&self, project: &Project, network: Value) -> SessionBuilder {
        let runtime = project.runtime(bubblewrap(json!({ "network": network })));
        let environment = project.environment().set("ALL_PROXY", &self.url);
        runtime.env_policy(environment).build().unwrap().session_builder(&project.work)
    }

    fn take_request_lines(&self) -> Vec<String> {
        std::mem::take(&mut self.request_lines.lock().unwrap())
    }
}

/// Always allows `yes.invalid`, allows `slow.invalid` once after four seconds, and refuses the rest.
#[derive(Clone, Default)]
struct Person(Arc<Mutex<Vec<PermissionRequest>>>);

#[async_trait]
impl Prompter for Person {
    async fn ask(&self, request: PermissionRequest) -> Result<Answer, BoxError> {
        self.0.lock().unwrap().push(request.clone());
        if request.reason.contains("slow.invalid") {
            tokio::time::sleep(Duration::from_secs(4)).await;
            Ok(Answer::allow())
        } else if request.reason.contains("yes.invalid") {
            Ok(Answer::allow_and_remember(request.suggested_rules, Remember::Conversation))
        } else {
            Ok(Answer::deny("Use the mirror."))
        }
    }
}

impl Person {
    fn take_requests(&self) -> Vec<PermissionRequest> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap and curl"]
async fn an_allowed_host_is_reached_through_the_outer_proxy() {
    let (project, proxy) = (project(), OuterProxy::start());
    let session =
        proxy.session(&project, json!({"allowedDomains": ["a.invalid"]})).build().unwrap();
    assert_eq!(succeeds(&session, "curl -sS a.invalid/x; curl -sSp a.invalid").await, "hi\nhi");
    let lines = ["GET http://a.invalid/x HTTP/1.1", "CONNECT a.invalid:80 HTTP/1.1"];
    assert_eq!(proxy.take_request_lines(), lines);

    let advice = "`b.invalid` to `sandbox.network.allowedDomains`";
    fails_naming(&session, "curl -sf b.invalid", &[advice]).await;
    check(&session, &[(&format!("curl -sf -x {} b.invalid", proxy.url), FAILS)]).await;
    assert_eq!(proxy.take_request_lines(), [""; 0]);
}

#[tokio::test]
#[ignore = "needs bubblewrap and curl"]
async fn the_person_is_asked_once_and_the_rule_is_remembered() {
    let (project, proxy, person) = (project(), OuterProxy::start(), Person::default());
    let session = proxy.session(&project, json!({})).prompter(person.clone()).build().unwrap();
    assert_eq!(
        succeeds(&session, "curl -sS yes.invalid & curl -sSp yes.invalid; wait").await,
        "hi\nhi"
    );
    assert_eq!(succeeds(&session, "curl -sS yes.invalid").await, "hi");
    let requests = person.take_requests();
    assert_eq!(requests.len(), 1, "{requests:?}");
    assert_eq!(requests[0].suggested_rules, ["WebFetch(domain:yes.invalid)"]);
    assert!(requests[0].rendered.contains("curl"), "{requests:?}");

    proxy.take_request_lines();
    fails_naming(
        &session,
        "curl -sf no.invalid || curl -sf no.invalid",
        &["no.invalid", "Use the mirror."],
    )
    .await;
    assert_eq!((person.take_requests().len(), proxy.take_request_lines().len()), (1, 0));
}

#[tokio::test]
#[ignore = "needs bubblewrap and curl"]
async fn nobody_is_asked_for_a_denied_host_or_for_this_machine() {
    let (project, proxy, person) = (project(), OuterProxy::start(), Person::default());
    let session = proxy.session(&project, json!({"deniedDomains": ["a.yes.invalid"]}));
    let session =
        session.deny("WebFetch(domain:b.yes.invalid)").prompter(person.clone()).build().unwrap();
    fails_naming(&session, "curl -sf a.yes.invalid", &["deniedDomains"]).await;
    fails_naming(&session, "curl -sf b.yes.invalid", &["deny rule"]).await;
    fails_naming(&session, &format!("curl -sf --noproxy '' {}", proxy.url), &["127.0.0.1"]).await;
    assert_eq!((person.take_requests().len(), proxy.take_request_lines().len()), (0, 0));
}

#[tokio::test]
#[ignore = "needs bubblewrap and curl"]
async fn the_commands_clock_stands_still_while_the_person_thinks() {
    let (project, proxy) = (project(), OuterProxy::start());
    let session = proxy.session(&project, json!({})).prompter(Person::default()).build().unwrap();
    let input = json!({"command": "curl -sS slow.invalid", "timeout": 3000});
    assert_eq!(seen(&call(&session, "Bash", input).await), ok("hi"));
}

#[tokio::test]
#[ignore = "needs bubblewrap and curl"]
async fn a_job_can_ask_after_its_call_has_ended() {
    let (project, proxy, person) = (project(), OuterProxy::start(), Person::default());
    let session = proxy.session(&project, json!({})).prompter(person.clone()).build().unwrap();
    start_job(&session, "until [ -e go ]; do sleep 0.02; done; curl -sS yes.invalid >page 2>&1")
        .await;
    project.file("go", "");
    assert_eq!(line_in(&project, "page").await, "hi");
    assert_eq!(person.take_requests().len(), 1);
}
