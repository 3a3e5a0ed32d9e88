use serde_json::json;
use toolyard_core::{
    Answer, BoxError, ChildKind, Context, ContextChange, Mode, NoInput, PermissionRequest,
    PersonsQuestion, Prepared, Prompter, Remember, Reply, ToolCall, Verdict, async_trait,
    build_tool,
};
use toolyard_dispatch::Session;
use toolyard_test::RecordingPrompter;

use crate::support::{Actor, kinds, put, sleep};

async fn writes(session: &Session, path: &str) -> String {
    kinds(session.turn([put("a", path)]).await.results())
}

#[tokio::test]
async fn a_child_may_do_only_what_its_parent_may_at_that_moment() {
    let (_, bench) = Actor::plain();
    let parent = bench.session();
    let bold = parent.child("bold", ChildKind::Plain).mode(Mode::BypassPermissions).allow("Put");
    let (bold, reader) = (
        bold.build().unwrap(),
        parent.child("reader", ChildKind::Plain).read_only().build().unwrap(),
    );
    assert_eq!(writes(&bold, "a.txt").await, "needs_approval");
    parent.set_mode(Mode::AcceptEdits).unwrap();
    assert_eq!([writes(&bold, "a.txt").await, writes(&reader, "a.txt").await], ["ok", "denied"]);
    parent.add_rule(Verdict::Deny, "Edit(a.txt)").unwrap();
    assert_eq!(writes(&bold, "a.txt").await, "denied");
    parent.set_mode(Mode::Plan).unwrap();
    assert_eq!(writes(&bold, "b.txt").await, "denied");
}

#[tokio::test]
async fn a_childs_prompt_is_labelled_and_cannot_suspend() {
    let prompter = RecordingPrompter::always(Answer::Defer);
    let given = prompter.clone();
    let bench = Actor::default().bench().session(|s| s.prompter(given)).build().unwrap();
    let child = bench.session().child("Explore", ChildKind::Plain).build().unwrap();
    let outcome = child.turn([put("a", "a.txt")]).await;
    assert!(outcome.suspension().is_none() && outcome.results()[0].is_error());
    assert_eq!(prompter.requests()[0].agent.as_deref(), Some("Explore"));
}

#[tokio::test]
async fn a_confined_session_and_its_children_stay_inside() {
    let (_, bench) = Actor::plain();
    let session = bench.runtime().session_builder(bench.dir()).confine_to([bench.dir()]);
    let session = session.mode(Mode::BypassPermissions).build().unwrap();
    let child = session.child("c", ChildKind::Plain).confine_to([bench.root()]).build().unwrap();
    for each in [&session, &child] {
        assert_eq!([writes(each, "a.txt").await, writes(each, "../a.txt").await], ["ok", "denied"]);
    }
}

#[tokio::test]
async fn plan_mode_gives_way_to_the_mode_before_it_and_grants_end() {
    let changer = |name, change: ContextChange| {
        let reply =
            move |_: NoInput, _| std::future::ready(Ok(Reply::new(()).with_change(change.clone())));
        build_tool(name, reply).harmless()
    };
    let bench = Actor::default()
        .bench()
        .mode(Mode::DontAsk)
        .tool(changer("Enter", ContextChange::EnterPlanMode))
        .tool(changer("Leave", ContextChange::LeavePlanMode))
        .tool(changer("Grant", ContextChange::Grant(vec!["Put".into()])))
        .build()
        .unwrap();
    let mut seen = Vec::new();
    for tool in ["Grant", "Enter", "Enter", "Leave"] {
        bench.call(tool, json!({})).await;
        seen.push(format!("{} {}", bench.session().mode(), writes(bench.session(), "a").await));
    }
    assert_eq!(seen, ["dontAsk ok", "plan denied", "plan denied", "dontAsk ok"]);
    bench.session().end_grants();
    assert_eq!(writes(bench.session(), "a").await, "denied");
}

/// Takes its time, so that other calls queue behind the first.
struct Slow(RecordingPrompter);

#[async_trait]
impl Prompter for Slow {
    async fn ask(&self, request: PermissionRequest) -> Result<Answer, BoxError> {
        sleep(50).await;
        self.0.ask(request).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_prompt_that_is_waiting_is_decided_again() {
    let always = Answer::allow_and_remember(vec!["Edit(a.txt)".into()], Remember::Conversation);
    let prompter = RecordingPrompter::new([always, Answer::deny("")]);
    let slow = Slow(prompter.clone());
    let bench = Actor::default().bench().session(|s| s.prompter(slow)).build().unwrap();
    let child_writes = async |path, delay| {
        sleep(delay).await;
        writes(&bench.session().child("c", ChildKind::Plain).build().unwrap(), path).await
    };
    let forbid = async {
        sleep(20).await;
        bench.session().add_rule(Verdict::Deny, "Edit(b.txt)").unwrap();
    };
    let (first, same, forbidden, ()) = tokio::join!(
        child_writes("a.txt", 0),
        child_writes("a.txt", 0),
        child_writes("b.txt", 10),
        forbid
    );
    assert_eq!([first, same, forbidden], ["ok", "ok", "denied"]);
    assert_eq!(prompter.requests().len(), 1);
    assert_eq!(child_writes("c.txt", 0).await, "denied");
    assert_eq!(prompter.requests().len(), 2);
}

#[tokio::test]
async fn an_always_also_answers_a_tools_own_question_that_is_waiting() {
    let connect = build_tool("Connect", |_: NoInput, cx: Context| async move {
        let mut more = Prepared::unknown();
        let rules = vec!["WebFetch(domain:example.com)".to_owned()];
        more.question = Some(PersonsQuestion { reason: "May it connect?".into(), rules });
        cx.ask_permission(more).await.map(drop)
    });
    let always = Answer::allow_and_remember(
        vec!["WebFetch(domain:example.com)".into()],
        Remember::Conversation,
    );
    let prompter = RecordingPrompter::new([always]);
    let slow = Slow(prompter.clone());
    let bench = Actor::default().bench().tool(connect.harmless());
    let bench = bench.session(|s| s.prompter(slow)).build().unwrap();
    let child_connects = async || {
        let child = bench.session().child("c", ChildKind::Plain).build().unwrap();
        kinds(child.turn([ToolCall::new("a", "Connect", json!({}))]).await.results())
    };
    assert_eq!(tokio::join!(child_connects(), child_connects()), ("ok".into(), "ok".into()));
    assert_eq!(prompter.requests().len(), 1);
}
