//! Suspensions and snapshots, always by way of JSON and a new runtime.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};
use toolyard_core::{Answer, BoxError, Dialect, Extension, Forgotten, JobSpec, Mode, Verdict};
use toolyard_dispatch::{Outcome, Runtime, RuntimeBuilder, Session, Snapshot, Stop};
use toolyard_test::ToolBench;

use crate::support::{Actor, Put, act, alone, kinds, put};

async fn suspended() -> (ToolBench, Value) {
    let bench = Actor::default().bench().session(|s| s.defer_approvals());
    let bench = bench.build().unwrap();
    bench.write("a.txt", "old\n").unwrap();
    bench.session().state().inbox.push("A notice.");
    let outcome =
        bench.session().turn([alone("done", 0), put("asks", "a.txt"), alone("later", 0)]).await;
    assert_eq!(
        (outcome.stop(), kinds(outcome.results()).as_str()),
        (&Stop::Suspended, "ok needs_approval cancelled")
    );
    let saved = json!(outcome.suspension().unwrap());
    (bench, saved)
}

async fn resume(
    bench: &ToolBench,
    saved: Value,
    answer: Answer,
    runtime: RuntimeBuilder,
) -> (Outcome, String) {
    let actor = Actor::default();
    let session =
        runtime.tool(actor.clone()).tool(Put).build().unwrap().session(bench.dir()).unwrap();
    let outcome =
        session.resume(serde_json::from_value(saved).unwrap(), [("asks".into(), answer)]).await;
    (outcome, actor.log())
}

#[tokio::test]
async fn resuming_runs_what_waited_and_repeats_nothing() {
    let (bench, saved) = suspended().await;
    let (outcome, log) = resume(&bench, saved, Answer::allow(), Runtime::builder()).await;
    assert_eq!((kinds(outcome.results()).as_str(), log.as_str()), ("ok ok ok", "+later -later"));
    assert_eq!(
        (outcome.stop(), outcome.notices()),
        (&Stop::Finished, &["A notice.".to_owned()][..])
    );
    assert_eq!(bench.read("a.txt").unwrap(), "new\n");
}

#[tokio::test]
async fn resuming_checks_policy_again_and_a_refusal_stands() {
    let (bench, saved) = suspended().await;
    let stricter = Runtime::builder().deny("Edit(a.txt)");
    let (outcome, _) = resume(&bench, saved.clone(), Answer::allow(), stricter).await;
    assert_eq!(kinds(outcome.results()), "ok denied ok");
    let (outcome, _) =
        resume(&bench, saved, Answer::deny(""), Runtime::builder().allow("Put")).await;
    assert_eq!(kinds(outcome.results()), "ok denied ok");
    assert_eq!(bench.read("a.txt").unwrap(), "old\n");
}

#[tokio::test]
async fn resuming_asks_again_if_the_previewed_file_has_changed() {
    let (bench, saved) = suspended().await;
    bench.write("a.txt", "theirs\n").unwrap();
    let (outcome, log) = resume(&bench, saved, Answer::allow(), Runtime::builder()).await;
    let request = outcome.suspension().unwrap().requests().next().unwrap();
    assert!(request.diff.as_ref().unwrap().contains("-theirs"));
    assert!(request.warnings[0].contains("has lapsed"));
    assert_eq!((bench.read("a.txt").unwrap().as_str(), log.as_str()), ("theirs\n", ""));
}

#[tokio::test]
async fn a_batch_of_safe_calls_is_deferred_together() {
    let actor = Actor::default();
    let bench = actor.bench().session(|s| s.defer_approvals()).build().unwrap();
    let safe = |id, asks| act(id, json!({"safe": true, "asks": asks}));
    let calls =
        [safe("a", true), safe("b", false), safe("c", true), alone("d", 0), safe("e", false)];
    let outcome = bench.session().turn(calls).await;
    let asked: Vec<_> =
        outcome.suspension().unwrap().requests().map(|r| r.call_id.as_str()).collect();
    assert_eq!((asked, actor.log().as_str()), (vec!["a", "c"], "+b -b"));
}

#[tokio::test]
async fn a_snapshot_restores_mode_rules_and_definitions_and_reports_lost_jobs() {
    let (actor, bench) = Actor::plain();
    let session = bench.session();
    let sent = session.definitions(Dialect::Anthropic);
    session.set_mode(Mode::AcceptEdits).unwrap();
    session.add_rule(Verdict::Deny, "Edit(*.pem)").unwrap();
    session
        .state()
        .jobs
        .start(JobSpec::new("test", "a server"), |_| std::future::pending())
        .unwrap();
    let saved: Snapshot = serde_json::from_value(json!(session.snapshot())).unwrap();

    let newer = Runtime::builder()
        .tool(actor)
        .tool(Put)
        .tool(toolyard_test::overflow_test())
        .build()
        .unwrap();
    let restored = newer.session_builder(bench.dir()).restore(saved).build().unwrap();
    assert_eq!(restored.definitions(Dialect::Anthropic)[..2], sent);
    let outcome = restored.turn([put("a", "a.txt"), put("b", "a.pem")]).await;
    assert_eq!(kinds(outcome.results()), "ok denied");
    assert!(
        outcome
            .notices()
            .iter()
            .any(|notice| notice.contains("lost") && notice.contains("a server"))
    );
}

#[tokio::test]
async fn a_snapshot_cannot_bring_back_a_disabled_mode() {
    let bench = Actor::default().bench().mode(Mode::BypassPermissions).build().unwrap();
    let strict = Runtime::builder().disable_bypass().build().unwrap();
    let restored = strict.session_builder(bench.dir()).restore(bench.session().snapshot()).build();
    assert_eq!(restored.unwrap().mode(), Mode::Default);
}

/// Whether it has been told to forget.
#[derive(Default)]
struct Seen(AtomicBool);

impl Extension for Seen {
    const SAVED_AS: Option<&'static str> = Some("seen");

    fn restore(_: &Value) -> Result<Self, BoxError> {
        Ok(Self::default())
    }

    fn forget(&self, _: &Forgotten) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn a_session_that_is_restored_only_to_forget_passes_that_on() {
    let runtime = Runtime::builder().build().unwrap();
    let reopen = |session: &Session| {
        let saved = serde_json::from_value(json!(session.snapshot())).unwrap();
        runtime.session_builder(".").restore(saved).build().unwrap()
    };
    let has_forgotten = |it: Session| it.state().extensions.get::<Seen>().unwrap().0.load(Relaxed);
    let between = reopen(&runtime.session_builder(".").extension(Seen::default()).build().unwrap());
    assert!(!has_forgotten(reopen(&between)));
    between.forget(&Forgotten::Everything);
    assert!(has_forgotten(reopen(&between)));
}

#[cfg(target_os = "linux")]
#[test]
fn a_directory_whose_name_is_not_unicode_does_not_spoil_the_snapshot() {
    use std::os::unix::ffi::OsStrExt;

    let (_, bench) = Actor::plain();
    let odd = bench.root().join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    std::fs::create_dir(&odd).unwrap();
    bench.session().add_dir(odd).unwrap();
    let saved = serde_json::to_value(bench.session().snapshot()).unwrap();
    let restored = bench.runtime().session_builder(bench.dir());
    let restored = restored.restore(serde_json::from_value(saved).unwrap()).build().unwrap();
    assert!(restored.state().inbox.take()[0].starts_with("On resuming: cannot use"));
}
