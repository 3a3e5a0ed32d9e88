use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolyard_core::{NoInput, Reply, ToolCall, Verdict, build_tool};
use toolyard_dispatch::{EventKind, Stop, event_channel};
use toolyard_hooks::{HookReply, on_post_tool_use, on_pre_tool_use};
use toolyard_test::ToolBench;
use tracing::instrument::WithSubscriber;

use crate::support::{Actor, act, alone, kinds, put};

#[tokio::test(start_paused = true)]
async fn every_way_to_fail_gives_one_result_in_order() {
    let (actor, bench) = Actor::plain();
    let calls = [
        ToolCall::new("a", "Akt", json!({})),
        act("b", json!({"ms": "soon"})),
        act("c", r#"{"say": "cut o"#.into()),
        act("d", json!({"asks": true})),
        act("e", json!({"fail": true})),
        act("f", json!({"panic": true})),
        alone("g", 999_000),
        alone("g", 0),
        alone("h", 0),
    ];
    let outcome = bench.session().turn(calls).await;
    let results = outcome.results();
    assert_eq!(
        kinds(results),
        "invalid invalid invalid needs_approval failed failed timed_out invalid ok"
    );
    assert_eq!(actor.log(), "+e -e +f -f +g -g +h -h");
    assert!(results[0].text().contains("Act"));

    let crash = results[5].failure.as_ref().unwrap();
    assert!(!crash.message.contains("private"));
    assert_eq!(std::error::Error::source(crash).unwrap().to_string(), "a private detail");
}

#[tokio::test]
async fn a_panic_while_preparing_is_a_result_too() {
    let tool = build_tool("Bad", |_: NoInput, _| async { Ok(()) }).accesses(|_| panic!("oops"));
    assert_eq!(kinds(&[ToolBench::new(tool).unwrap().call("Bad", json!({})).await]), "failed");
}

#[tokio::test]
async fn hooks_see_the_normalised_input_and_the_tool_the_models_own() {
    let seen = Arc::new(Mutex::new(Value::Null));
    let record = seen.clone();
    let hook = on_pre_tool_use(move |call| {
        *record.lock().unwrap() = call.input;
        async { Ok(HookReply::allow().with_context("A note.")) }
    });
    let bench = Actor::default().bench().runtime(|r| r.hook(hook)).build().unwrap();
    let outcome = bench.session().turn([put("a", "a.txt")]).await;
    assert_eq!(seen.lock().unwrap()["path"], json!(bench.dir().join("a.txt")));
    assert_eq!(
        (outcome.results()[0].text().as_str(), outcome.notices()),
        ("wrote a.txt", &["A note.".to_owned()][..])
    );
}

#[tokio::test]
async fn a_post_hook_replaces_every_copy_of_the_output_and_can_stop_the_turn() {
    let leaky = build_tool("Leaky", |_: NoInput, cx| async move {
        let (path, _) = cx.create_result_file()?;
        std::fs::write(path, "HIDDEN")?;
        Ok("HIDDEN")
    });
    let hook = on_post_tool_use(|_| async {
        Ok(HookReply::none().with_output("clean").with_stop("Enough."))
    });
    let bench =
        ToolBench::builder().tool(leaky.harmless()).runtime(|r| r.hook(hook)).build().unwrap();
    let outcome = bench.session().turn(["a", "b"].map(|id| ToolCall::new(id, "Leaky", ""))).await;
    assert_eq!(kinds(outcome.results()), "ok cancelled");
    assert!(matches!(outcome.stop(), Stop::Interrupted { reason, .. } if reason == "Enough."));
    assert!(!format!("{outcome:?}").contains("HIDDEN"));
    assert_eq!(std::fs::read_dir(bench.root().join("state/tool-results")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_slow_reader_loses_progress_but_never_a_finish() {
    let chatty = build_tool("Chatty", |_: NoInput, cx| async move {
        (0..5000).for_each(|n| cx.progress(n.to_string()));
        Ok(Reply::new(7).with_follow_up("By the way."))
    });
    let bench = ToolBench::new(chatty).unwrap();
    let (sink, mut events) = event_channel();
    let outcome = bench.session().turn([ToolCall::new("a", "Chatty", "")]).events(sink).await;
    assert_eq!(
        (&outcome.results()[0].data, outcome.notices()),
        (&json!(7), &["By the way.".to_owned()][..])
    );
    let mut names = Vec::new();
    while let Some(event) = events.recv().await {
        names.push(match event.kind {
            EventKind::Queued => "queued",
            EventKind::Decided { verdict: Verdict::Allow, .. } => "allowed",
            EventKind::Started { .. } => "started",
            EventKind::Progress(_) => "progress",
            EventKind::Finished(_) => "finished",
            other => panic!("{other:?}"),
        });
    }
    assert_eq!(names.len(), 256 + 4);
    names.dedup();
    assert_eq!(names, ["queued", "allowed", "started", "progress", "finished"]);
}

#[tokio::test]
async fn secrets_are_masked_wherever_they_would_be_shown_or_stored() {
    let folder = tempfile::tempdir().unwrap();
    let audit = folder.path().join("audit.jsonl");
    let bench = Actor::default()
        .bench()
        .runtime(|r| r.secret("hunter2").result_limit(600).audit_log(&audit));
    let bench = bench.build().unwrap();
    bench.session().state().inbox.push("job said hunter2");
    let (sink, mut events) = event_channel();
    let calls = [
        act("a", json!({"say": "hunter2 ".repeat(200)})),
        act("b", json!({"say": "hunter2", "fail": true})),
        put("c", "hunter2.txt"),
    ];
    let mut shown = format!("{:?}", bench.session().turn(calls).events(sink).await);
    while let Some(event) = events.recv().await {
        shown += &format!("{event:?}");
    }
    shown += &bench.read("../state/tool-results/a.txt").unwrap();
    shown += &std::fs::read_to_string(audit).unwrap();
    assert!(!shown.contains("hunter2") && shown.contains("job said [secret]"), "{shown}");
}

#[tokio::test]
async fn the_audit_log_names_layer_rule_and_source() {
    let folder = tempfile::tempdir().unwrap();
    let audit = folder.path().join("audit.jsonl");
    // A secret that is a word of the format must not garble it.
    let bench = Actor::default().bench();
    let bench = bench.runtime(|r| r.deny("Edit(*.pem)").deny("Act").secret("de").audit_log(&audit));
    let _ = bench.build().unwrap().session().turn([put("a", "a.pem"), alone("b", 0)]).await;
    let log = std::fs::read_to_string(audit).unwrap();
    let fields = ["version", "call_id", "decision", "layer", "rule", "source"];
    let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let records: Vec<_> = lines.map(|line| json!(fields.map(|name| &line[name]))).collect();
    let by_rule = json!([1, "a", "deny", "deny_rules", "Edit(*.pem)", "host"]);
    assert_eq!(records, [by_rule, json!([1, "b", "deny", "deny_rules", "Act", "host"])]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_call_that_cannot_be_audited_does_not_run() {
    let actor = Actor::default();
    let bench = actor.bench().runtime(|r| r.audit_log("/dev/full")).build().unwrap();
    assert_eq!(kinds(&[bench.call("Act", json!({})).await]), "denied");
    assert_eq!(actor.log(), "");
}

#[tokio::test]
async fn a_torn_audit_record_does_not_spoil_the_next() {
    const TORN: &str = r#"{"agent":null,"ca"#;
    let audit = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&audit, TORN).unwrap();
    let bench = Actor::default().bench().runtime(|r| r.audit_log(audit.path())).build().unwrap();
    bench.call("Act", json!({})).await;
    // Another process that shares the log is killed while it writes.
    std::fs::write(&audit, std::fs::read_to_string(&audit).unwrap() + TORN).unwrap();
    bench.call("Act", json!({})).await;
    bench.call("Act", json!({})).await;
    let log = std::fs::read_to_string(&audit).unwrap();
    let is_whole = |line| serde_json::from_str::<serde_json::Value>(line).is_ok();
    assert_eq!(log.lines().map(is_whole).collect::<Vec<_>>(), [false, true, false, true, true]);
}

#[tokio::test]
async fn each_call_has_a_span_with_the_genai_names() {
    let log = Arc::new(tempfile::NamedTempFile::new().unwrap());
    let subscriber = || {
        let closes = tracing_subscriber::fmt::format::FmtSpan::CLOSE;
        tracing_subscriber::fmt()
            .with_ansi(false)
            .with_span_events(closes)
            .with_writer(Arc::new(log.reopen().unwrap()))
            .finish()
    };
    // With a lone subscriber, another test's thread could mark the span as unwanted for good.
    let _second = tracing::Dispatch::new(subscriber());
    let (_, bench) = Actor::plain();
    let turn = bench.session().turn([act("a", json!({"fail": true}))]).into_future();
    let _ = turn.with_subscriber(subscriber()).await;
    let text = std::fs::read_to_string(log.path()).unwrap();
    for field in [
        "otel.name=execute_tool Act",
        r#"gen_ai.operation.name="execute_tool""#,
        r#"gen_ai.tool.name="Act""#,
        r#"gen_ai.tool.call.id="a""#,
        r#"error.type="failed""#,
    ] {
        assert!(text.contains(field), "{field} in {text}");
    }
}
