use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;
use toolyard_core::{
    Answer, BoxError, Mode, PermissionRequest, Prompter, Remember, Verdict, async_trait,
};
use toolyard_dispatch::{RuntimeBuilder, SetupError, Stop};
use toolyard_hooks::{HookReply, on_permission_request, on_pre_tool_use};
use toolyard_permissions::{Classification, Classifier, ClassifierRequest};
use toolyard_test::{RecordingPrompter, ToolBench};

use crate::support::{Actor, act, kinds, put, sleep};

fn asking(
    answers: impl IntoIterator<Item = Answer>,
    runtime: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder,
) -> (RecordingPrompter, ToolBench) {
    let prompter = RecordingPrompter::new(answers);
    let given = prompter.clone();
    (
        prompter,
        Actor::default().bench().runtime(runtime).session(|s| s.prompter(given)).build().unwrap(),
    )
}

#[tokio::test]
async fn a_request_shows_the_diff_and_its_rule_is_remembered() {
    let (prompter, bench) = asking([Answer::deny("Use b.txt.")], |r| r);
    bench.write("a.txt", "old\n").unwrap();
    let refused = bench.session().turn([put("a", "a.txt")]).await;
    assert!(
        refused.results()[0]
            .text()
            .contains("denied: The user refused this call, and said: Use b.txt.")
    );
    let request = prompter.requests().remove(0);
    assert_eq!(request.diff.as_deref(), Some("--- a.txt\n+++ a.txt\n@@ -1 +1 @@\n-old\n+new\n"));
    assert_eq!(serde_json::from_value::<PermissionRequest>(json!(request)).unwrap(), request);

    let always = Answer::allow_and_remember(request.suggested_rules, Remember::UserSettings);
    let (prompter, bench) = asking([always], |r| r);
    let outcome = bench.session().turn([put("a", "a.txt"), put("b", "a.txt")]).await;
    assert_eq!((kinds(outcome.results()).as_str(), prompter.requests().len()), ("ok ok", 1));
    assert!(outcome.warnings()[0].contains("this conversation only"));
}

#[tokio::test]
async fn changed_input_meets_the_schema_rules_hooks_and_safety_checks_again() {
    let frozen = on_pre_tool_use(|call| async move {
        Ok(if call.input["text"] == "frozen" { HookReply::deny("No.") } else { HookReply::none() })
    });
    let changed = [
        json!({"path": "b.txt", "text": "edited"}),
        json!({"path": "c.txt"}),
        json!({"path": "d.pem", "text": ""}),
        json!({"path": "e.txt", "text": "frozen"}),
        json!({"path": ".mcp.json", "text": ""}),
    ];
    let answers = changed
        .map(|input| Answer::allow().with_input(input))
        .into_iter()
        .chain([Answer::deny("")]);
    let (prompter, bench) = asking(answers, |r| r.deny("Edit(*.pem)").hook(frozen));
    let outcome = bench.session().turn(["1", "2", "3", "4", "5"].map(|id| put(id, "a.txt"))).await;
    assert_eq!(kinds(outcome.results()), "ok invalid denied denied denied");
    assert!(prompter.requests()[5].needs_person);
    assert_eq!(
        (bench.read("b.txt").unwrap().as_str(), std::fs::read_dir(bench.dir()).unwrap().count()),
        ("edited", 1)
    );
}

#[tokio::test]
async fn a_hook_answers_only_what_it_may() {
    let approve = on_permission_request(|_| async { Ok(HookReply::allow()) });
    let bench =
        Actor::default().bench().runtime(|r| r.ask("Edit(*.lock)").hook(approve)).build().unwrap();
    let outcome =
        bench.session().turn([put("a", "a.txt"), put("b", "a.lock"), put("c", ".mcp.json")]).await;
    assert_eq!(kinds(outcome.results()), "ok needs_approval needs_approval");
}

#[tokio::test]
async fn an_interrupt_ends_the_turn_and_a_broken_prompter_refuses() {
    let (_, bench) = asking([Answer::interrupt("Stop.")], |r| r);
    let outcome = bench.session().turn([put("a", "a.txt"), act("b", json!({}))]).await;
    assert!(
        matches!(outcome.stop(), Stop::Interrupted { reason, .. } if reason.ends_with("Stop."))
    );
    assert_eq!(kinds(outcome.results()), "denied cancelled");
    assert_eq!(kinds(bench.session().turn([put("c", "a.txt")]).await.results()), "needs_approval");
}

#[derive(Default)]
struct OneAtATime(AtomicBool);

#[async_trait]
impl Prompter for OneAtATime {
    async fn ask(&self, _: PermissionRequest) -> Result<Answer, BoxError> {
        assert!(!self.0.swap(true, SeqCst), "two prompts at once");
        sleep(10).await;
        self.0.store(false, SeqCst);
        Ok(Answer::allow())
    }
}

#[tokio::test(start_paused = true)]
async fn prompts_come_one_at_a_time_across_turns_and_children() {
    let bench =
        Actor::default().bench().session(|s| s.prompter(OneAtATime::default())).build().unwrap();
    let child = bench.session().child("helper", toolyard_core::ChildKind::Plain).build().unwrap();
    let calls = || ["a", "b"].map(|id| act(id, json!({"safe": true, "asks": true})));
    let ended = tokio::join!(
        bench.session().turn(calls()),
        bench.session().turn(calls()),
        child.turn(calls())
    );
    assert_eq!([ended.0, ended.1, ended.2].map(|outcome| kinds(outcome.results())), ["ok ok"; 3]);
}

struct ByName;

#[async_trait]
impl Classifier for ByName {
    async fn classify(&self, request: &ClassifierRequest) -> Result<Classification, BoxError> {
        match request.call.input["say"].as_str() {
            Some("fine") => Ok(Classification::allow("Fine.")),
            Some("risky") => Ok(Classification::ask("Risky.")),
            Some("hang") => std::future::pending().await,
            Some("panic") => panic!("oops"),
            _ => Err("unreachable".into()),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn any_failure_of_the_classifier_means_ask() {
    let bench = Actor::default()
        .bench()
        .mode(Mode::Auto)
        .runtime(|r| r.classifier(ByName))
        .build()
        .unwrap();
    let calls = ["fine", "risky", "hang", "panic", "error"]
        .map(|say| act(say, json!({"asks": true, "say": say})));
    let outcome = bench.session().turn(calls).await;
    assert_eq!(kinds(outcome.results()), format!("ok{}", " needs_approval".repeat(4)));
    assert_eq!(outcome.warnings().len(), 3);
}

#[tokio::test]
async fn a_handle_changes_policy_from_the_next_decision_on() {
    let bench = Arc::new(Actor::default().bench().runtime(|r| r.disable_bypass()).build().unwrap());
    let handle = bench.session().handle();
    let writes = async |path| kinds(bench.session().turn([put("a", path)]).await.results());
    handle.set_mode(Mode::AcceptEdits).unwrap();
    assert_eq!([writes("a").await, writes("../home/a").await], ["ok", "needs_approval"]);
    handle.add_dir("../home").unwrap();
    handle.add_rule(Verdict::Deny, "Put").unwrap();
    assert_eq!(writes("../home/a").await, "denied");
    assert!(handle.remove_rule(Verdict::Deny, "Put"));
    assert_eq!(writes("../home/a").await, "ok");
    handle.remove_dir("../home");
    assert_eq!(writes("../home/a").await, "needs_approval");
    assert!(matches!(handle.set_mode(Mode::BypassPermissions), Err(SetupError::BypassDisabled)));
    assert!(matches!(handle.add_rule(Verdict::Deny, "Edit(a"), Err(SetupError::Rule(_))));
}

#[tokio::test]
async fn a_silent_tool_runs_in_a_confined_session_only_if_it_stays_confined() {
    let (_, bench) = Actor::plain();
    for (vouched_for, expected) in [("Put", "denied"), ("Act", "ok")] {
        let session = bench.runtime().session_builder(bench.dir()).confine_to([bench.dir()]);
        let session = session.stays_confined(vouched_for).mode(Mode::BypassPermissions);
        let session = session.build().unwrap();
        let outcome = session.turn([act("a", json!({"asks": true}))]).await;
        assert_eq!(kinds(outcome.results()), expected);
    }
}

#[tokio::test]
async fn a_session_warns_of_its_own_rules_that_can_never_match() {
    let bench = Actor::default().bench();
    let bench = bench.session(|s| s.deny("Write(docs/**)").deny("act").deny("Edit(a)"));
    let bench = bench.build().unwrap();
    let [kind, name] = bench.session().warnings() else {
        panic!("{:?}", bench.session().warnings())
    };
    assert!(kind.contains("`Write(docs/**)`") && kind.contains("can never match"), "{kind}");
    assert!(name.ends_with("did you mean `Act`?"), "{name}");
    assert!(bench.runtime().session(bench.dir()).unwrap().warnings().is_empty());
}

#[tokio::test]
async fn with_auto_disabled_sessions_start_in_default_and_cannot_switch() {
    let bench = Actor::default().bench().runtime(|r| r.mode(Mode::Auto)).build().unwrap();
    let snapshot = bench.session().snapshot();
    let runtime = toolyard_dispatch::Runtime::builder().disable_auto().mode(Mode::Auto);
    let runtime = runtime.build().unwrap();
    assert!(runtime.warnings()[0].contains("disabled the auto mode"));

    let start = || runtime.session_builder(bench.dir());
    let parent = start().mode(Mode::AcceptEdits).build().unwrap();
    let child = parent.child("helper", toolyard_core::ChildKind::Fork).mode(Mode::Auto);
    for builder in [start(), start().mode(Mode::Auto), start().restore(snapshot), child] {
        let session = builder.build().unwrap();
        assert!(matches!(session.handle().set_mode(Mode::Auto), Err(SetupError::AutoDisabled)));
        assert_eq!(session.handle().mode(), Mode::Default);
    }
}

#[tokio::test]
async fn only_managed_allow_rules_count_when_policy_says_so() {
    use toolyard_permissions::{Origin, RuleSet, Source};

    let mut rules = RuleSet::default();
    rules.add(Verdict::Allow, "Edit(./open-*)", &Origin::new(Source::Managed)).unwrap();
    rules.add(Verdict::Allow, "Edit(./**)", &Origin::new(Source::User)).unwrap();
    let runtime = |r: RuntimeBuilder| r.only_managed_rules().rules(rules).allow("Put");
    let bench = Actor::default().bench().runtime(runtime).session(|s| s.deny("Edit(./open-b)"));
    let bench = bench.build().unwrap();
    bench.session().handle().add_rule(Verdict::Allow, "Edit(./c)").unwrap();
    for (path, expected) in [("open-a", "ok"), ("open-b", "denied"), ("c", "needs_approval")] {
        let outcome = bench.session().turn([put("a", path)]).await;
        assert_eq!(kinds(outcome.results()), expected);
        assert!(!outcome.results()[0].text().contains("Edit(./c)"));
    }
}
