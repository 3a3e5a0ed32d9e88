//! What earlier releases stored must always open. Add samples; never change one.

use std::path::Path;

use serde_json::{Value, json};
use toolyard_core::{
    Answer, Context, Dialect, Mode, NoInput, Prepared, Remember, Reply, Tool, ToolCall, ToolError,
    Verdict, async_trait,
};
use toolyard_dispatch::{Runtime, RuntimeBuilder, Snapshot, Stop, Suspension};
use toolyard_test::RecordingPrompter;

use crate::support::{Actor, Put, act, kinds, put};

const SNAPSHOT: &str = include_str!("../stored/snapshot-v1.json");
const SUSPENSION: &str = include_str!("../stored/suspension-v1.json");
const AUDIT: &str = include_str!("../stored/audit-v1.jsonl");

/// A tool that waits to be loaded.
struct Rare(&'static str);

#[async_trait]
impl Tool for Rare {
    type Input = NoInput;
    type Output = ();

    fn name(&self) -> &str {
        self.0
    }

    fn is_deferrable(&self) -> bool {
        true
    }

    fn system_prompt(&self) -> Option<String> {
        Some("Use it rarely.".to_owned())
    }

    async fn prepare(&self, _: &NoInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(&self, _: NoInput, _: Context) -> Result<Reply<()>, ToolError> {
        Ok(().into())
    }
}

fn deferring() -> RuntimeBuilder {
    let tools = Runtime::builder().tool(Actor::default()).tool(Rare("Loaded")).tool(Rare("Listed"));
    tools.defer_above(Some(0))
}

#[tokio::test]
async fn a_snapshot_of_version_1_restores_everything() {
    let (_, bench) = Actor::plain();
    bench.write("moved/a.txt", "").unwrap();
    bench.write("added/a.txt", "").unwrap();
    let root = json!(bench.dir()).to_string();
    let mut saved: Value =
        serde_json::from_str(&SNAPSHOT.replace("$WORK", root.trim_matches('"'))).unwrap();
    let snapshot = serde_json::from_value(saved.clone()).unwrap();
    let runtime = deferring().build().unwrap();
    let session = runtime.session_builder(bench.dir()).restore(snapshot).build().unwrap();

    assert_eq!((json!(session.state().id), session.mode()), (saved["id"].clone(), Mode::Plan));
    let directories = ["moved", "added"].map(|name| bench.dir().join(name));
    assert!(session.directories().iter().eq(directories.iter().map(Path::new)));
    let sent = session.definitions(Dialect::Anthropic);
    let names: Vec<_> = sent.iter().map(|definition| &definition["name"]).collect();
    assert_eq!(names, ["Act", "ToolSearch", "Loaded"]);
    assert!(session.pool().find("Loaded").is_ok() && session.pool().find("Listed").is_err());

    // All of it would be saved again, but that the job has become a notice.
    let job = saved["running_jobs"][0].as_str().unwrap();
    let lost = format!(
        "The conversation was restored, and these background jobs were lost: {job}. Start again \
         any that you still need."
    );
    (saved["notices"], saved["running_jobs"]) = (json!(["A notice.", lost]), json!([]));
    assert_eq!(json!(session.snapshot()), saved);
    assert!(session.remove_rule(Verdict::Deny, "Edit(*.pem)"));
}

#[tokio::test]
async fn a_suspension_of_version_1_resumes_with_its_approval() {
    let suspension: Suspension = serde_json::from_str(SUSPENSION).unwrap();
    assert_eq!(json!(suspension), serde_json::from_str::<Value>(SUSPENSION).unwrap());
    let asked: Vec<_> = suspension.requests().map(|it| (&*it.call_id, &*it.rendered)).collect();
    assert_eq!(asked, [("asks", r#"Act({"asks":true})"#)]);

    let (actor, bench) = Actor::plain();
    let outcome = bench.session().resume(suspension, [("asks".into(), Answer::allow())]).await;
    let texts: Vec<_> = outcome.results().iter().map(|result| result.text()).collect();
    assert_eq!(texts, ["done", "fails failed", "asks", "later"]);
    assert_eq!(kinds(outcome.results()), "ok failed ok ok");
    assert_eq!((outcome.stop(), outcome.notices()), (&Stop::Finished, &["A notice.".into()][..]));
    assert_eq!(actor.log(), "+asks -asks +later -later");
}

#[test]
fn answers_from_a_web_page_keep_their_form() {
    let sent = json!([
        {"behavior": "allow"},
        {"behavior": "allow", "input": {"a": 1}, "rules": ["Put"], "remember": "local_settings"},
        {"behavior": "deny", "feedback": "No.", "interrupt": true},
        {"behavior": "defer"},
    ]);
    let remembered = Answer::allow_and_remember(vec!["Put".into()], Remember::LocalSettings);
    let changed = remembered.with_input(json!({"a": 1}));
    assert_eq!(
        serde_json::from_value::<Vec<Answer>>(sent).unwrap(),
        [Answer::allow(), changed, Answer::interrupt("No."), Answer::Defer]
    );
}

#[test]
fn a_newer_format_is_refused_for_its_version_whatever_else_has_changed() {
    let newer = r#"{"calls": {}, "id": 7, "version": 2}"#;
    for error in [
        serde_json::from_str::<Snapshot>(newer).unwrap_err(),
        serde_json::from_str::<Suspension>(newer).unwrap_err(),
    ] {
        assert!(error.to_string().contains("format version 2"), "{error}");
    }
    let mut saved: Value = serde_json::from_str(SNAPSHOT).unwrap();
    saved["pool"]["version"] = 2.into();
    let session = deferring().build().unwrap().session_builder(".");
    let error = session.restore(serde_json::from_value(saved).unwrap()).build().unwrap_err();
    assert!(error.to_string().contains("format version 2"), "{error}");
}

/// The log of an allowed call, an approved one and a denied one.
async fn audit_log() -> String {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("audit.jsonl");
    let runtime = Runtime::builder().tool(Actor::default()).tool(Put).deny("Put").audit_log(&log);
    let session = runtime.build().unwrap().session_builder(folder.path());
    let session = session.prompter(RecordingPrompter::always(Answer::allow())).build().unwrap();
    let calls: [ToolCall; 3] =
        [act("a", json!({})), act("b", json!({"asks": true})), put("c", "a.txt")];
    assert_eq!(kinds(session.turn(calls).await.results()), "ok ok denied");
    std::fs::read_to_string(log).unwrap()
}

#[tokio::test]
async fn the_audit_log_keeps_the_fields_of_version_1() {
    let written = audit_log().await;
    assert_eq!(written.lines().count(), AUDIT.lines().count());
    for (then, now) in AUDIT.lines().zip(written.lines()) {
        let [then, now] = [then, now].map(|line| serde_json::from_str::<Value>(line).unwrap());
        for (field, value) in then.as_object().unwrap() {
            match field.as_str() {
                "time_ms" => assert!(now[field].is_u64()),
                "session" | "reason" => assert!(now[field].is_string()),
                _ => assert_eq!(now.get(field), Some(value), "{field}"),
            }
        }
    }
}
