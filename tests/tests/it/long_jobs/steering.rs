//! A user who writes during a run.

use std::sync::OnceLock;

use toolyard::Role;
use toolyard::agent::{AgentEvent, Steering};
use toolyard::permissions::{Classification, Classifier};

use super::*;

/// An agent with the tool `Busy`, during whose call the user does something.
fn agent_whose_user(place: &Place, runtime: RuntimeBuilder, acts: fn(&Steering)) -> Agent {
    let handle = Arc::new(OnceLock::new());
    let steering = handle.clone();
    let busy = build_tool("Busy", move |_: Value, _| {
        acts(steering.get().unwrap());
        async { Ok("finished") }
    });
    let session =
        runtime.tool(busy).allow("Busy").build().unwrap().session(place.path("")).unwrap();
    let agent = Agent::new(session).unwrap();
    handle.set(agent.steering()).unwrap();
    agent
}

fn busy_then_write() -> ScriptedReply {
    calls("Busy", json!({})).call("Write", json!({"file_path": "a", "content": "a"}))
}

fn with_image(text: &str) -> Message {
    Message::new(Role::User, vec![Block::text(text), Block::image("image/png", "QUJD")])
}

#[tokio::test]
async fn a_message_skips_the_calls_that_have_not_started() {
    let place = Place::new(Server::new());
    let mut agent =
        agent_whose_user(&place, place.runtime(), |steering| steering.send(with_image("Stop.")));
    place.work(&mut agent, "Go.", [busy_then_write(), write("b", "b")]).await;
    let shown = results(agent.history());
    assert!(shown[0] == "finished" && shown[1].contains("skipped"), "{shown:?}");
    assert!(!place.path("a").exists() && place.path("b").exists());
    assert_eq!(*agent.history()[3], with_image("Stop."));
    assert_eq!(user_words(&agent), ["Go.", "Stop."]);
}

#[tokio::test]
async fn messages_for_after_the_answer_are_answered_one_at_a_time() {
    let place = Place::new(Server::new());
    let mut agent = agent_whose_user(&place, place.runtime(), |steering| {
        steering.send_after_answer(Message::user("Second."));
        steering.send_after_answer(Message::user(" "));
        steering.send_after_answer(Message::user("Third."));
    });
    place.work(&mut agent, "Go.", [busy_then_write(), says("1"), says("2"), says("3")]).await;
    let texts: Vec<_> = agent.history()[3..].iter().map(|message| message.text()).collect();
    assert_eq!(texts, ["1", "Second.", "2", "Third.", "3"]);
    assert!(place.path("a").exists());
}

/// A person who writes a message in place of an answer.
struct Writes(Arc<OnceLock<Steering>>);

#[async_trait]
impl Prompter for Writes {
    async fn ask(&self, _: PermissionRequest) -> Result<Answer, BoxError> {
        self.0.get().unwrap().send(Message::user("Not that."));
        std::future::pending().await
    }
}

#[tokio::test]
async fn a_message_ends_a_prompt() {
    let place = Place::new(Server::new());
    let handle = Arc::new(OnceLock::new());
    let session = place.session().ask("Edit").prompter(Writes(handle.clone()));
    let mut agent = Agent::new(session.build().unwrap()).unwrap();
    handle.set(agent.steering()).unwrap();
    place.work(&mut agent, "Go.", [write("a", "a")]).await;
    assert!(last_result(&agent).contains("skipped") && !place.path("a").exists());
}

#[tokio::test]
async fn an_interruption_ends_a_reply_and_leaves_later_runs_and_the_hosts_signal_alone() {
    let place = Place::new(Server::new());
    let agent = place.agent();
    let steering = agent.steering();
    let mut agent = agent.observe(move |event| {
        if let AgentEvent::Text { text: "Half", .. } = event {
            steering.send(Message::user("Shorter."));
            steering.interrupt();
        }
    });
    place.server.play([says("Half").stall()]);
    let hosts = toolyard::Cancellation::new();
    assert!(matches!(agent.run("Go.").cancellation(hosts.clone()).await.end, End::Cancelled));
    assert!(agent.steering().has_waiting() && !hosts.is_cancelled());

    agent.steering().interrupt();
    assert_eq!(agent.wake().await.text, "Done.");
    assert_eq!(user_words(&agent), ["Go.", "Shorter."]);
}

#[tokio::test]
async fn waiting_messages_outlive_a_restart_and_keep_their_order() {
    let place = Place::new(Server::new());
    let (agent, transcript) = place.reopen(|session| session).await;
    agent.steering().send(Message::user("Taken back."));
    assert_eq!(agent.steering().take_waiting(), [Message::user("Taken back.")]);
    agent.steering().send_after_answer(Message::user("3"));
    agent.steering().send(Message::user("1"));
    transcript.close().await.unwrap();

    for prompt in ["2", ""] {
        let (mut agent, transcript) = place.reopen(|session| session).await;
        place.work(&mut agent, prompt, []).await;
        assert_eq!(user_words(&agent), ["1", "2", "3"]);
        transcript.close().await.unwrap();
    }
}

struct Listens(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Classifier for Listens {
    async fn classify(&self, request: &ClassifierRequest) -> Result<Classification, BoxError> {
        self.0.lock().unwrap().clone_from(&request.user_messages);
        Ok(Classification::ask("not sure"))
    }
}

#[tokio::test]
async fn the_classifier_hears_at_once_also_for_a_sub_agent_at_work() {
    let place = Place::new(Server::new());
    let heard = Arc::new(Mutex::new(Vec::new()));
    let risky = build_tool("Risky", |_: Value, _| async { Ok("done") });
    let runtime = place.runtime().tool(risky).mode(Mode::Auto).classifier(Listens(heard.clone()));
    let mut agent =
        agent_whose_user(&place, runtime, |steering| steering.send(Message::user("Do not.")));
    let delegate = calls("Agent", json!({"description": "d", "prompt": "Do it."}));
    place
        .work(&mut agent, "Go.", [delegate, calls("Busy", json!({})), calls("Risky", json!({}))])
        .await;
    assert_eq!(*heard.lock().unwrap(), ["Go.", "Do not."]);
}
