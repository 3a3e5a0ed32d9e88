//! Servers' questions, on their way to a person and back.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use toolyard_core::{BoxError, CallResult, Cancellation, Mode, ToolCall, async_trait};
use toolyard_dispatch::{Outcome, Runtime, Session};
use toolyard_mcp::{Elicitation, ElicitationAnswer, Elicitor, HttpOptions, McpClient};

use crate::by_hand::{ByHand, NEW, OLD};
use crate::support::*;

/// The calls' timeout is a second, and this is well past it.
const LONG: Duration = Duration::from_millis(1600);
const PAGE: &str = "https://pay.example.com/order/7";

type Asked = (Elicitation, oneshot::Sender<ElicitationAnswer>);

pub(crate) struct Dialog(mpsc::UnboundedSender<Asked>);

#[async_trait]
impl Elicitor for Dialog {
    async fn ask(&self, question: Elicitation) -> Result<ElicitationAnswer, BoxError> {
        let (reply, answered) = oneshot::channel();
        self.0.send((question, reply))?;
        Ok(answered.await?)
    }
}

pub(crate) struct Person(mpsc::UnboundedReceiver<Asked>);

impl Person {
    pub(crate) fn new() -> (Self, Dialog) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(receiver), Dialog(sender))
    }

    pub(crate) async fn next(&mut self) -> Asked {
        tokio::time::timeout(PATIENCE, self.0.recv()).await.unwrap().unwrap()
    }
}

pub(crate) fn filled(values: &Value) -> ElicitationAnswer {
    ElicitationAnswer::accept(values.as_object().unwrap().clone())
}

async fn set_up(version: &'static str, dialog: Option<Dialog>) -> (ByHand, McpClient, Session) {
    let mut reader = tool("t");
    reader["annotations"] = json!({"readOnlyHint": true});
    let mut server = ByHand::new(version, json!({"tools": [reader]})).await;
    server.entry["timeout"] = 1000.into();
    let mut builder = client(json!({"srv": server.entry})).connect_timeout(PATIENCE);
    if let Some(dialog) = dialog {
        builder = builder.elicitor(dialog);
    }
    let client = builder.connect();
    client.settled().await;
    let session = session(unrestricted().secret("a-secret-for-tests"), &client);
    (server, client, session)
}

fn start(session: &Session, ids: &[&str]) -> JoinHandle<Outcome> {
    let calls: Vec<_> = ids.iter().map(|id| ToolCall::new(*id, "mcp__srv__t", json!({}))).collect();
    let session = session.handle();
    tokio::spawn(async move { session.turn(calls).await })
}

async fn result_of(turn: JoinHandle<Outcome>) -> CallResult {
    turn.await.unwrap().into_results().remove(0)
}

fn form() -> Value {
    // `anyOf` is how Pydantic writes an optional field. The protocol has no such thing.
    let fields = json!({
        "name": {"type": "string", "pattern": "^[A-Z]"},
        "seats": {"type": "integer", "default": 2},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": null},
    });
    let schema = json!({"type": "object", "properties": fields});
    json!({"message": "Who books\u{1b}, a-secret-for-tests?", "requestedSchema": schema})
}

fn page(url: &str) -> Value {
    json!({"mode": "url", "message": "Pay first.", "url": url, "elicitationId": "7"})
}

/// Asks as the version does. Returns the answer, and the request that now waits for a result.
async fn ask(server: &mut ByHand, version: &str, call: Value, params: Value) -> (Value, Value) {
    let mut question = json!({"method": "elicitation/create", "params": params});
    if version == OLD {
        question["id"] = "q".into();
        server.send(question);
        return (server.next().await["result"].take(), call);
    }
    let requests = json!({"q": question});
    let result =
        json!({"resultType": "input_required", "inputRequests": requests, "requestState": "s"});
    server.answer(&call, result);
    let again = server.next().await;
    assert_eq!(
        (&again["params"]["name"], &again["params"]["requestState"]),
        (&json!("t"), &json!("s"))
    );
    (again["params"]["inputResponses"]["q"].clone(), again)
}

#[tokio::test]
async fn a_form_reaches_the_person_and_the_clock_stands_still_meanwhile() {
    for version in [OLD, NEW] {
        let (mut person, dialog) = Person::new();
        let (mut server, _client, session) = set_up(version, Some(dialog)).await;
        let turn = start(&session, &["a"]);
        let call = server.next().await;
        let answering = async {
            let (question, reply) = person.next().await;
            tokio::time::sleep(LONG).await;
            reply.send(filled(&json!({"name": "Ann", "note": null}))).unwrap();
            question
        };
        let ((answer, call), question) =
            tokio::join!(ask(&mut server, version, call, form()), answering);
        server.answer(&call, text("booked"));

        assert_eq!(result_of(turn).await.text(), "booked", "{version}");
        assert_eq!(answer, json!({"action": "accept", "content": {"name": "Ann", "seats": 2}}));
        assert!(
            question.message.starts_with("Who books, ") && !question.message.contains("a-secret")
        );
        let shown = json!(question);
        assert_eq!(shown["schema"], form()["requestedSchema"], "{version}");
        assert_eq!((&shown["server"], &shown["call_id"]), (&json!("srv"), &json!("a")));
        assert_eq!(question.session_id.as_ref(), Some(&session.state().id));
    }
}

#[tokio::test]
async fn a_form_keeps_its_choices_and_its_labels_are_safe_to_show() {
    let form = |label: &str| {
        let titled = json!([{"const": "s", "title": label}]);
        let fields = json!({
            "title": {"type": "string", "title": label, "format": "email", "minLength": 3},
            "old": {"type": "string", "enum": ["s"], "enumNames": [label], "default": "s"},
            "one": {"type": "string", "description": label, "oneOf": titled},
            "some": {"type": "array", "maxItems": 1, "items": {"anyOf": titled}},
        });
        json!({"type": "object", "properties": fields, "required": ["title"]})
    };
    for version in [OLD, NEW] {
        let (mut person, dialog) = Person::new();
        let (mut server, _client, session) = set_up(version, Some(dialog)).await;
        let _turn = start(&session, &["a"]);
        let call = server.next().await;
        let params = json!({"message": "Pick.", "requestedSchema": form("Sm\u{1b}all")});
        tokio::select! {
            _ = ask(&mut server, version, call, params) => panic!("nobody has answered"),
            (question, _) = person.next() => assert_eq!(json!(question)["schema"], form("Small")),
        }
    }
}

#[tokio::test]
async fn a_question_is_declined_if_the_elicitor_panics() {
    struct Broken;
    #[async_trait]
    impl Elicitor for Broken {
        async fn ask(&self, _: Elicitation) -> Result<ElicitationAnswer, BoxError> {
            panic!("no screen")
        }
    }
    for version in [OLD, NEW] {
        let mut server = ByHand::new(version, json!({"tools": [tool("t")]})).await;
        let client = client(json!({"srv": server.entry})).elicitor(Broken).connect();
        client.settled().await;
        let session = session(unrestricted(), &client);
        let turn = start(&session, &["a"]);
        let call = server.next().await;
        let (answer, call) = ask(&mut server, version, call, form()).await;
        assert_eq!(answer, json!({"action": "decline"}), "{version}");
        server.answer(&call, text("declined"));
        assert!(turn.await.unwrap().notices().concat().contains("could not be reached"));
    }
}

#[tokio::test]
async fn a_question_for_one_of_two_conversations_is_declined_if_neither_takes_any() {
    let (person, dialog) = Person::new();
    let mut server = ByHand::new(OLD, json!({"tools": [tool("t")]})).await;
    let client = client(json!({"srv": server.entry})).elicitor(dialog).connect();
    client.settled().await;
    let quiet = || session(Runtime::builder().mode(Mode::DontAsk).allow("mcp__srv"), &client);
    let sessions = [quiet(), quiet()];
    let _turns = sessions.each_ref().map(|session| start(session, &["a"]));
    server.next().await;
    let call = server.next().await;
    let (answer, _) = ask(&mut server, OLD, call, form()).await;
    assert_eq!(answer, json!({"action": "decline"}));
    assert!(person.0.is_empty());
}

#[tokio::test]
async fn the_clock_stands_still_while_the_person_is_in_the_browser() {
    for version in [OLD, NEW] {
        let (mut person, dialog) = Person::new();
        let (mut server, _client, session) = set_up(version, Some(dialog)).await;
        let turn = start(&session, &["a"]);
        let call = server.next().await;
        let agreeing = async {
            let (question, reply) = person.next().await;
            assert_eq!(json!(question)["url"], PAGE);
            reply.send(ElicitationAnswer::accept([])).unwrap();
        };
        let ((answer, mut call), ()) =
            tokio::join!(ask(&mut server, version, call, page(PAGE)), agreeing);
        assert_eq!(answer, json!({"action": "accept"}));
        tokio::time::sleep(LONG).await;
        if version == NEW {
            server.answer(&call, json!({"resultType": "input_required", "requestState": "later"}));
            call = server.next().await;
            assert!(call["params"].get("inputResponses").is_none(), "{call}");
        }
        server.answer(&call, text("paid"));
        assert_eq!(result_of(turn).await.text(), "paid", "{version}");
    }
}

#[tokio::test]
async fn a_call_that_needs_a_page_first_shows_it_and_is_not_repeated() {
    let (mut person, dialog) = Person::new();
    let (mut server, _client, session) = set_up(OLD, Some(dialog)).await;
    for (answer, said) in [
        (ElicitationAnswer::accept([]), "Call again when they have finished"),
        (ElicitationAnswer::Decline, "they have not"),
    ] {
        let turn = start(&session, &["a"]);
        let error =
            json!({"code": -32042, "message": "Pay", "data": {"elicitations": [page(PAGE)]}});
        let call = server.next().await;
        server.send(json!({"id": call["id"], "error": error}));
        let (question, reply) = person.next().await;
        assert_eq!(json!(question)["url"], PAGE);
        reply.send(answer).unwrap();
        let result = result_of(turn).await;
        assert!(result.is_error() && result.text().contains(said), "{result:?}");
        assert!(server.is_quiet());
    }
}

#[tokio::test]
async fn what_cannot_be_asked_is_declined_and_the_model_is_told_why() {
    for version in [OLD, NEW] {
        for (has_person, mode, params, why) in [
            (false, Mode::BypassPermissions, form(), "nobody to ask"),
            (true, Mode::DontAsk, form(), "turned prompts off"),
            (true, Mode::BypassPermissions, page("file:///etc/hosts"), "not an http or https URL"),
            (true, Mode::BypassPermissions, json!({"mode": "voice"}), "neither a form nor a URL"),
        ] {
            let (person, dialog) = Person::new();
            let (mut server, client, _) = set_up(version, has_person.then_some(dialog)).await;
            let session = session(Runtime::builder().mode(mode).allow("mcp__srv"), &client);
            let turn = start(&session, &["a"]);
            let call = server.next().await;
            let (answer, call) = ask(&mut server, version, call, params).await;
            assert_eq!(answer, json!({"action": "decline"}), "{version} {why}");
            server.answer(&call, text("declined"));
            let outcome = turn.await.unwrap();
            assert!(outcome.notices().concat().contains(why), "{outcome:?}");
            assert!(person.0.is_empty());
        }
    }
}

#[tokio::test]
async fn a_server_that_will_not_stop_asking_fails_its_call() {
    let (mut server, _client, session) = set_up(NEW, None).await;
    let mut turn = start(&session, &["a"]);
    let requests = json!({"q": {"method": "elicitation/create", "params": form()}});
    let outcome = loop {
        tokio::select! {
            outcome = &mut turn => break outcome.unwrap(),
            call = server.next() => {
                server.answer(&call, json!({"resultType": "input_required", "inputRequests": requests}));
            }
        }
    };
    assert!(outcome.results()[0].text().contains("keeps asking"), "{outcome:?}");
    assert_eq!(outcome.notices().len(), 1);
}

#[tokio::test]
async fn a_question_is_withdrawn_with_its_call_or_by_its_server() {
    let (mut person, dialog) = Person::new();
    let (mut server, _client, session) = set_up(OLD, Some(dialog)).await;
    let stop = Cancellation::new();
    let turn =
        session.turn([ToolCall::new("a", "mcp__srv__t", json!({}))]).cancellation(stop.clone());
    let withdrawing = async {
        server.next().await;
        server.send(json!({"id": "q", "method": "elicitation/create", "params": form()}));
        let (_, mut reply) = person.next().await;
        server.send(json!({"method": "notifications/cancelled", "params": {"requestId": "q"}}));
        reply.closed().await;

        server.send(json!({"id": "r", "method": "elicitation/create", "params": form()}));
        let (_, mut reply) = person.next().await;
        stop.cancel();
        reply.closed().await;
    };
    let both =
        tokio::time::timeout(PATIENCE, async { tokio::join!(turn.into_future(), withdrawing) });
    assert!(both.await.unwrap().0.results()[0].is_error());
    let mut answer = server.next().await;
    if answer["id"] == "q" {
        answer = server.next().await;
    }
    assert_eq!((&answer["id"], &answer["result"]), (&json!("r"), &json!({"action": "cancel"})));
}

#[tokio::test]
async fn a_question_on_a_pipe_holds_every_call_and_names_no_conversation_that_it_may_not_be_for() {
    let (mut person, dialog) = Person::new();
    let (mut server, client, first) = set_up(OLD, Some(dialog)).await;
    let second = session(unrestricted(), &client);
    let ours = start(&first, &["a", "b"]);
    let mut calls = vec![server.next().await, server.next().await];

    server.send(json!({"id": "q", "method": "elicitation/create", "params": form()}));
    let (question, reply) = person.next().await;
    assert_eq!((question.session_id.as_ref(), question.call_id), (Some(&first.state().id), None));
    let theirs = start(&second, &["c"]);
    calls.push(server.next().await);
    server.send(json!({"id": "r", "method": "elicitation/create", "params": form()}));
    let (question, other_reply) = person.next().await;
    assert_eq!((question.session_id, question.call_id), (None, None));
    other_reply.send(ElicitationAnswer::Decline).unwrap();
    tokio::time::sleep(LONG).await;
    reply.send(ElicitationAnswer::Cancel).unwrap();

    for call in &calls {
        server.answer(call, text("done"));
    }
    for turn in [ours, theirs] {
        let outcome = turn.await.unwrap();
        assert!(outcome.results().iter().all(|result| !result.is_error()), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_late_question_of_a_cancelled_call_is_not_put_to_another_conversation() {
    let (mut person, dialog) = Person::new();
    let mut server = ByHand::new(OLD, json!({"tools": [tool("t")]})).await;
    let client = client(json!({"srv": server.entry})).elicitor(dialog).connect();
    client.settled().await;
    let first = session(unrestricted(), &client);
    let second = session(unrestricted(), &client);
    let stop = Cancellation::new();
    let turn = first.turn([ToolCall::new("a", "mcp__srv__t", json!({}))]);
    let cancelling = async {
        server.next().await;
        stop.cancel();
    };
    let (outcome, ()) = tokio::join!(turn.cancellation(stop.clone()).into_future(), cancelling);
    assert!(outcome.results()[0].is_error());

    let _theirs = start(&second, &["b"]);
    server.next().await;
    server.send(json!({"id": "q", "method": "elicitation/create", "params": form()}));
    let (question, _) = person.next().await;
    assert_eq!((question.session_id, question.call_id), (None, None));
}

#[tokio::test]
async fn our_client_approves_a_call_at_our_server() {
    let folder = tempfile::tempdir().unwrap();
    let ours = server(Runtime::builder().tool(toolyard_fs::Write::new()), folder.path());
    let (url, _serving) = listening(&ours, HttpOptions::default()).await;
    let (mut person, dialog) = Person::new();
    let entry = json!({"url": url, "headers": {"Authorization": "Bearer one"}});
    let client = client(json!({"srv": entry})).elicitor(dialog).connect();
    client.settled().await;
    let session = session(unrestricted(), &client);

    for (name, allow) in [("refused.txt", false), ("approved.txt", true)] {
        let input = json!({"file_path": name, "content": "text"});
        let approving = async {
            let (question, reply) = person.next().await;
            assert!(question.message.contains(name), "{question:?}");
            reply.send(filled(&json!({"allow": allow}))).unwrap();
        };
        let (result, ()) = tokio::join!(call(&session, "mcp__srv__Write", input), approving);
        assert_eq!(result.is_error(), !allow, "{result:?}");
        assert_eq!(folder.path().join(name).exists(), allow);
    }
}
