//! The hooks round a conversation, as the loop runs them.

use std::sync::{Arc, Mutex};

use serde_json::json;
use toolyard_agent::{Agent, Compaction, ContextError, End, Rewind};
use toolyard_core::{
    Answer, BoxError, ChildKind, Message, ModelError, ModelErrorKind, ModelInfo, ToolCall,
    async_trait,
};
use toolyard_dispatch::hooks::{
    ConversationEvent, Hook, HookReply, Hooks, on_notification, on_pre_compact, on_session_end,
    on_stop, on_user_prompt_submit,
};
use toolyard_test::{RecordingPrompter, ScriptedModel, ScriptedReply};

use crate::{Setup, calls, says, setup, setup_with, shape};

/// Notes each event, and gives the model a note at each that takes one.
#[derive(Clone, Default)]
struct Diary(Arc<Mutex<Vec<String>>>);

impl Diary {
    fn note(&self, name: &str, event: &ConversationEvent) -> Result<HookReply, BoxError> {
        self.0.lock().unwrap().push(format!("{name} {}{}", event.kind, event.text));
        if name.ends_with("stop") {
            return Ok(HookReply::none());
        }
        Ok(HookReply::none().with_context(format!("NOTE-{name}-{}", event.kind)))
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[async_trait]
impl Hook for Diary {
    async fn session_start(&self, event: &ConversationEvent) -> Result<HookReply, BoxError> {
        self.note("start", event)
    }
    async fn user_prompt_submit(&self, event: &ConversationEvent) -> Result<HookReply, BoxError> {
        self.note("prompt", event)
    }
    async fn stop(&self, event: &ConversationEvent) -> Result<HookReply, BoxError> {
        self.note("stop", event)
    }
    async fn subagent_start(&self, event: &ConversationEvent) -> Result<HookReply, BoxError> {
        self.note("child-start", event)
    }
    async fn subagent_stop(&self, event: &ConversationEvent) -> Result<HookReply, BoxError> {
        self.note("child-stop", event)
    }
    async fn pre_compact(&self, event: &ConversationEvent) -> Result<HookReply, BoxError> {
        self.note("before", event)
    }
    async fn post_compact(&self, event: &ConversationEvent) -> Result<HookReply, BoxError> {
        self.note("after", event)
    }
    async fn session_end(&self, event: &ConversationEvent) -> Result<HookReply, BoxError> {
        self.note("end", event)
    }
}

fn hooked(setup: Setup, hook: impl Hook) -> Setup {
    let mut hooks = Hooks::default();
    hooks.add(hook);
    setup.agent.session().add_hooks(&hooks);
    setup
}

/// The texts of the user's messages that are notices, and those that are not.
fn voices(agent: &Agent) -> (String, String) {
    let mut notices = String::new();
    let mut words = String::new();
    for message in agent.history().iter().filter(|it| it.role == toolyard_core::Role::User) {
        for block in &message.content {
            let voice = if block.is_notice() { &mut notices } else { &mut words };
            *voice += block.as_text().unwrap_or_default();
        }
    }
    (notices, words)
}

fn long_talk() -> Vec<Message> {
    let reply = || {
        Message::new(
            toolyard_core::Role::Assistant,
            vec![toolyard_core::Block::text("word ".repeat(800))],
        )
    };
    (0..7).flat_map(|_| [Message::user("Go on."), reply()]).collect()
}

fn small_model(replies: impl IntoIterator<Item = ScriptedReply>) -> Setup {
    let mut info = ModelInfo::default();
    info.context_tokens = Some(20_000);
    let mut setup = setup_with(ScriptedModel::new(replies).with_info(info), |session| session);
    setup.agent = setup.agent.with_history(long_talk());
    setup
}

#[tokio::test]
async fn each_event_happens_once_and_no_note_is_in_the_users_voice() {
    let diary = Diary::default();
    let mut agent = hooked(setup([calls("Same"), says("A"), says("B")]), diary.clone()).agent;
    assert_eq!(agent.wake().await.turns, 0, "a note alone asks the model nothing");
    agent.steering().send_after_answer(Message::user("Two."));
    assert_eq!(agent.run("One.").await.text, "B");
    agent.session().shutdown().await;
    agent.session().shutdown().await;

    let expected = ["start startup", "prompt One.", "stop A", "prompt Two.", "stop B", "end other"];
    assert_eq!(diary.take(), expected);
    let (notices, words) = voices(&agent);
    assert_eq!(words, "One.Two.");
    assert_eq!(notices.matches("NOTE-start-startup").count(), 1);
    assert_eq!(notices.matches("NOTE-prompt").count(), 2);
}

#[tokio::test]
async fn a_sub_agent_has_its_own_two_events_and_a_session_that_never_began_has_no_end() {
    let diary = Diary::default();
    let parent = hooked(setup([says("A")]), diary.clone()).agent;
    let session = parent.session().child("Explore", ChildKind::Plain).cwd(".").build().unwrap();
    let mut child = Agent::new(session).unwrap();
    assert_eq!(child.run("Look.").await.text, "A");
    child.session().shutdown().await;
    parent.session().shutdown().await;
    assert_eq!(diary.take(), ["child-start Explore", "child-stop ExploreA"]);
    assert!(voices(&child).0.contains("NOTE-child-start"));
}

#[tokio::test]
async fn a_refused_message_never_reaches_the_model_by_any_way() {
    let guard = on_user_prompt_submit(|event| async move {
        Ok(if event.text.contains("KEY") { HookReply::deny("WHY") } else { HookReply::none() })
    });
    let Setup { mut agent, model, .. } = hooked(setup([says("A"), says("B")]), guard);
    let end = agent.run("My KEY.").await.end;
    assert!(matches!(&end, End::Interrupted { reason, .. } if reason.ends_with("WHY")), "{end}");
    assert!(model.requests().is_empty());

    agent.steering().send(Message::user("A KEY."));
    agent.steering().send_after_answer(Message::user("Another KEY."));
    agent.steering().send_after_answer(Message::user("Two."));
    assert_eq!(agent.run("One.").await.text, "B");
    assert_eq!(voices(&agent), (String::new(), "One.Two.".to_owned()));
}

#[tokio::test(start_paused = true)]
async fn a_message_goes_on_waiting_if_the_run_ends_while_a_hook_has_it() {
    let slow = on_user_prompt_submit(|_| std::future::pending());
    let mut agent = hooked(setup([]), slow).agent;
    agent.steering().send(Message::user("One."));
    let report = agent.wake().cancellation(crate::cancelled_soon()).await;
    assert!(matches!(report.end, End::Cancelled));
    assert!(agent.history().is_empty() && agent.steering().has_waiting());
}

#[tokio::test]
async fn a_stop_hook_sends_the_model_back_eight_times_for_each_prompt() {
    let model = ScriptedModel::from_fn(|_| says("Done."));
    let never =
        on_stop(|event| async move { Ok(HookReply::deny(event.was_sent_back.to_string())) });
    let mut agent = hooked(setup_with(model, |session| session), never).agent;
    for _ in 0..2 {
        let report = agent.run("Go.").await;
        assert!(matches!(report.end, End::Answered));
        assert_eq!(report.turns, 9);
    }
    let (notices, words) = voices(&agent);
    assert_eq!((notices.matches("false").count(), notices.matches("true").count()), (2, 14));
    assert_eq!(words, "Go.Go.");
}

#[tokio::test(start_paused = true)]
async fn no_stop_hook_runs_after_an_interruption() {
    let diary = Diary::default();
    let mut agent = hooked(setup([calls("Wait")]), diary.clone()).agent;
    let report = agent.run("Go.").cancellation(crate::cancelled_soon()).await;
    assert!(matches!(report.end, End::Cancelled));
    assert_eq!(diary.take(), ["start startup", "prompt Go."]);
}

#[tokio::test]
async fn a_summary_has_its_two_events_and_starts_the_session_again() {
    let diary = Diary::default();
    let mut agent = hooked(small_model([says("SUMMARY")]), diary.clone()).agent;
    assert!(agent.compact().await.unwrap().is_changed);
    assert_eq!(diary.take(), ["before manual", "after manualSUMMARY", "start compact"]);
    assert!(voices(&agent).0.contains("NOTE-start-compact"));
    assert_eq!(agent.wake().await.turns, 0, "{}", shape(&agent));
}

#[tokio::test]
async fn a_refused_summary_leaves_the_history_and_ends_a_run_only_if_nothing_fits() {
    let refuse = || on_pre_compact(|event| async move { Ok(HookReply::deny(event.kind)) });
    let too_long = ScriptedReply::new().fail(ModelError::new(ModelErrorKind::InputTooLong, "long"));
    let agent = hooked(small_model([says("A"), too_long]), refuse()).agent;
    let mut agent = agent.context_strategy(Compaction::at_percent(20));
    let error = agent.compact().await.unwrap_err();
    assert!(matches!(&error, ContextError::Refused(why) if why.ends_with("manual")), "{error}");

    assert_eq!(agent.run("One.").await.text, "A");
    let end = agent.run("Two.").await.end;
    assert!(matches!(&end, End::Interrupted { reason, .. } if reason.ends_with("auto")), "{end}");
    assert_eq!(agent.history().len(), long_talk().len() + 3);
}

#[tokio::test]
async fn a_notification_tells_of_a_prompt_and_does_not_hold_it_up() {
    let (sender, mut heard) = tokio::sync::mpsc::unbounded_channel();
    let stuck = on_notification(move |event| {
        sender.send((event.kind, event.text)).unwrap();
        std::future::pending()
    });
    let model = ScriptedModel::new([calls("TestingPermission"), says("A")]);
    let asking = setup_with(model, |it| it.prompter(RecordingPrompter::always(Answer::allow())));
    let mut agent = hooked(asking, stuck).agent;
    assert_eq!(agent.run("Go.").await.text, "A");
    let (kind, text) = heard.recv().await.unwrap();
    assert_eq!(kind, "permission_prompt");
    assert!(text.contains("TestingPermission"), "{text}");
}

#[tokio::test]
async fn a_prompt_hook_asks_the_model_and_can_only_object() {
    let Setup { mut agent, model, .. } = setup([
        calls("Count"),
        says(r#"{"ok": false, "reason": "NOT-THAT"}"#),
        says("A"),
        says("```json\n{\"decision\": \"block\", \"reason\": \"TEST-IT\"}\n```"),
        says("B"),
        says(r#"{"ok": true}"#),
    ]);
    let config = json!({
        "PreToolUse": [{"hooks": [{"type": "prompt", "prompt": "Safe?", "continueOnBlock": true}]}],
        "Stop": [{"hooks": [{"type": "prompt", "prompt": r"For \$5: $ARGUMENTS Done?"}]}],
    });
    agent.session().add_hooks(&Hooks::from_json(&config, |_| Ok(())).unwrap().0);
    assert_eq!(agent.run("Go.").await.text, "B");

    let asked: Vec<_> = model
        .requests()
        .iter()
        .map(|it| json!(**it.messages.last().unwrap()).to_string())
        .collect();
    assert!(asked[1].contains("Safe?") && asked[1].contains("Count"), "{}", asked[1]);
    assert!(asked[2].contains("NOT-THAT"), "{}", asked[2]);
    assert!(asked[3].contains("For $5: {") && asked[3].contains("} Done?"), "{}", asked[3]);
    for seen in [r#"\"user\":\"Go."#, r#"\"call\":\"Count"#, "NOT-THAT"] {
        assert!(asked[3].contains(seen), "{}", asked[3]);
    }
    assert!(voices(&agent).0.contains("TEST-IT"));
}

#[tokio::test]
async fn a_denial_for_now_outlasts_an_answer_but_not_the_users_next_message() {
    let script = [calls("Count"), says("A"), calls("Count"), says("B"), calls("Count"), says("C")];
    let Setup { mut agent, counted, .. } = setup(script);
    agent.session().deny_until_next_message(&["Count".to_owned()]).unwrap();
    assert!(json!(agent.session().snapshot()).to_string().contains("denied_for_now"));
    for _ in 0..2 {
        agent.session().state().inbox.push("A job has ended.");
        assert_eq!(agent.wake().await.turns, 2);
    }
    assert_eq!(counted.load(crate::SeqCst), 0);
    assert_eq!(agent.run("Go.").await.text, "C");
    assert_eq!(counted.load(crate::SeqCst), 1);
}

#[tokio::test]
async fn an_opening_calls_result_follows_the_users_words_and_its_failure_drops_them() {
    let mut agent = setup([says("A")]).agent;
    let opening = |tool| ToolCall::new("first", tool, json!({}));
    let end = agent.run("/missing").opening_with(opening("Missing")).await.end;
    assert!(matches!(end, End::Interrupted { .. }) && agent.history().is_empty());
    assert_eq!(agent.run("/same").opening_with(opening("Same")).await.text, "A");
    assert_eq!(shape(&agent), "text+text text");
    assert_eq!(agent.history()[0].content[1].notice_text(), Some("same"));
}

#[tokio::test]
async fn a_rewind_keeps_the_starts_note_and_drops_what_was_about_the_message() {
    let mut agent = hooked(setup([says("A"), says("B")]), Diary::default()).agent;
    let skill = ToolCall::new("first", "Same", json!({}));
    assert_eq!(agent.run("/same").opening_with(skill).await.text, "A");
    let _ = agent.rewind(0, Rewind::Conversation).await.unwrap();
    assert_eq!(agent.run("Two.").await.text, "B");
    let (notices, words) = voices(&agent);
    assert_eq!(words, "Two.");
    assert_eq!(notices.matches("NOTE-start").count(), 1, "{notices}");
    assert_eq!(notices.matches("NOTE-prompt").count(), 1, "{notices}");
    assert!(!notices.contains("\nsame\n"), "{notices}");
}

#[tokio::test(start_paused = true)]
async fn the_end_of_an_interrupted_session_sees_its_whole_history() {
    let (sender, mut seen) = tokio::sync::mpsc::unbounded_channel();
    let archive = on_session_end(move |event| {
        sender.send(event.session.history).unwrap();
        async { Ok(HookReply::none()) }
    });
    let mut agent = hooked(setup([calls("Wait")]), archive).agent;
    let report = agent.run("Go.").cancellation(crate::cancelled_soon()).await;
    assert!(matches!(report.end, End::Cancelled));
    agent.session().shutdown().await;
    assert_eq!(&*seen.recv().await.unwrap().unwrap(), agent.history());
}

#[tokio::test]
async fn a_sub_agent_obeys_the_stop_hook_of_a_skill_that_it_loads_but_not_its_parents() {
    let stop = |prompt: &str| {
        let config = json!({"Stop": [{"hooks": [{"type": "prompt", "prompt": prompt}]}]});
        Hooks::from_json(&config, |_| Ok(())).unwrap().0
    };
    let script = [says("A"), says(r#"{"ok": false}"#), says("B"), says(r#"{"ok": true}"#)];
    let Setup { agent: parent, model, .. } = setup(script);
    parent.session().add_hooks(&stop("PARENTS"));
    let session = parent.session().child("Explore", ChildKind::Plain).cwd(".").build().unwrap();
    session.add_hooks(&stop("OWN"));
    assert_eq!(Agent::new(session).unwrap().run("Look.").await.text, "B");
    assert_eq!(model.requests().len(), 4);
    assert!(model.requests()[1].messages[0].text().starts_with("OWN"));
}
