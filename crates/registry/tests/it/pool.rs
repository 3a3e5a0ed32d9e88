use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;
use toolyard_core::{ChildKind, Dialect, FailureKind, SessionState, build_tool};
use toolyard_registry::{Gate, Pool, Registry, RegistryError, RestoreError};

use crate::support::*;

fn pool(registry: Registry) -> (Pool, SessionState) {
    let session = SessionState::default();
    (Pool::new(Arc::new(registry), &session, &all), session)
}

fn prompting(name: &str, text: &str) -> Probe {
    Probe { prompt: Some(text.into()), ..mcp(name, "") }
}

#[test]
fn gates_open_on_their_conditions() {
    let session = SessionState::default();
    let mut registry = Registry::new();
    registry.enable("a");
    for (gate, open) in [
        (Gate::always(), true),
        (Gate::flag("a"), true),
        (Gate::flag("b"), false),
        (Gate::env("PATH"), true),
        (Gate::env("TOOLYARD_NEVER_SET"), false),
        (Gate::platform(std::env::consts::OS), true),
        (Gate::platform("plan9"), false),
        (Gate::predicate(|session| session.interactive), false),
        (Gate::all([Gate::flag("a"), Gate::flag("b")]), false),
        (Gate::any([Gate::flag("a"), Gate::flag("b")]), true),
        (!Gate::flag("a"), false),
    ] {
        assert_eq!(registry.is_open(&gate, &session), open, "{gate:?}");
    }
    registry.enable("all");
    assert!(registry.is_open(&Gate::flag("b"), &session));
}

#[test]
fn bad_names_and_schemas_are_refused() {
    let (mut registry, _) = registry([Probe { aliases: vec!["Old".into()], ..tool("New") }], []);
    let mut add = |tool: Probe| registry.add(tool, Gate::always()).unwrap_err();
    for name in ["", "a b", "a.b", "é", &"x".repeat(65)] {
        assert!(matches!(add(tool(name)), RegistryError::IllegalName { .. }), "{name}");
    }
    for name in ["New", "Old", "ToolSearch"] {
        assert_eq!(add(tool(name)).to_string(), format!("there is already a tool named {name}"));
    }
    for schema in [json!({"type": "array"}), json!(true), json!({"oneOf": [{"type": "string"}]})] {
        assert!(matches!(add(Probe { schema, ..tool("T") }), RegistryError::Schema { .. }));
    }
    let unit = build_tool("Unit", |(): (), _| async { Ok(()) });
    assert!(registry.add(unit, Gate::always()).unwrap_err().to_string().contains("NoInput"));
}

#[test]
fn built_in_tools_come_first_and_win_a_clash() {
    let served = [mcp("B", ""), mcp("Y", "impostor"), mcp("A", ""), tool("X")];
    let (pool, _) = pool(registry([tool("Z"), tool("Y")], served).0);
    assert_eq!(sent(&pool), ["X", "Y", "Z", "A", "B"]);
    assert_eq!(pool.find("Y").unwrap().tool().description(), "");
}

#[test]
fn closed_disabled_and_filtered_tools_are_refused() {
    let bash = Probe { aliases: vec!["Shell".into()], ..tool("Bash") };
    let ask = Probe { needs_a_person: true, ..tool("Ask") };
    let (mut registry, _) = registry([tool("Read"), bash, ask], [mcp("Bash", "")]);
    registry.add(tool("Lsp"), Gate::flag("lsp")).unwrap();
    let keep = |tool: &toolyard_core::AnyTool| tool.name() != "Bash";
    let pool = Pool::new(Arc::new(registry), &SessionState::default(), &keep);
    assert_eq!(members(&pool), ["Read"]);
    for name in ["Bash", "Shell"] {
        let error = pool.find(name).unwrap_err();
        assert_eq!(error.kind(), FailureKind::Denied);
        assert!(error.message().starts_with(&format!("Use of {name} is denied")), "{error}");
    }
    for name in ["Ask", "Lsp"] {
        assert!(pool.find(name).unwrap_err().message().contains("not available"));
    }
    assert!(!pool.find("Bsah").unwrap_err().message().contains("Bash"));
}

#[test]
fn tools_are_found_by_alias_and_near_misses_get_a_suggestion() {
    let read = Probe { aliases: vec!["View".into()], ..tool("Read") };
    let (pool, _) = pool(registry([read, tool("Grep"), tool("3d")], []).0);
    assert_eq!(pool.find("View").unwrap().name(), "Read");
    assert_eq!(pool.definitions(Dialect::Gemini)[0]["name"], "_3d");
    assert_eq!(pool.find("_3d").unwrap().name(), "3d");
    for wrong in ["Raed", "read", "read_file", "functions.Read", "_Read"] {
        let expected = format!("There is no tool named \"{wrong}\". Did you mean Read?");
        assert_eq!(pool.find(wrong).unwrap_err().message(), expected);
    }
    let far = pool.find("Teleport").unwrap_err();
    assert_eq!(
        far.message(),
        "There is no tool named \"Teleport\". The tools are: 3d, Grep, Read."
    );
}

#[test]
fn a_bad_tool_from_a_source_costs_only_itself() {
    let with = |name, x| Probe { schema: json!({"properties": {"x": x}}), ..mcp(name, "") };
    let served = [
        with("good", json!({"type": "string"})),
        with("misspelt", json!({"type": "strng"})),
        with("dangling", json!({"$ref": "#/$defs/none"})),
        mcp("bad name", ""),
    ];
    let (pool, _) = pool(registry([], served).0);
    assert_eq!(members(&pool), ["good"]);
    let reasons: Vec<_> = pool.registry().rejected().iter().map(ToString::to_string).collect();
    assert_eq!(reasons.len(), 3);
    for (reason, name) in reasons.iter().zip(["misspelt", "dangling", "bad name"]) {
        assert!(reason.contains(name), "{reason}");
    }
}

#[test]
fn a_source_is_listed_once_per_revision_for_all_sessions() {
    let (registry, server) = registry([], [mcp("b", "")]);
    let (pool, session) = pool(registry);
    Pool::new(pool.registry().clone(), &SessionState::default(), &all);
    assert!(!pool.refresh(&session, &|_| unreachable!(), false));
    assert_eq!(server.listings.load(Relaxed), 1);
    server.offer([mcp("b", ""), mcp("a", "")]);
    assert!(pool.find("a").is_err());
    assert!(pool.refresh(&session, &all, false));
    assert_eq!(sent(&pool), ["a", "b"]);
}

#[test]
fn what_was_sent_stays_whatever_changes() {
    let served = [mcp("gone", ""), prompting("kept", "One."), prompting("same", "One.")];
    let (registry, server) = registry([tool("Read")], served);
    let (pool, session) = pool(registry);
    let before = pool.definitions(Dialect::OpenAi);
    let stricter = Probe { schema: json!({"required": ["x"]}), ..mcp("kept", "changed") };
    server.offer([stricter, prompting("added", "Two.")]);
    pool.refresh(&session, &|tool| tool.name() != "Read", false);

    assert_eq!(pool.definitions(Dialect::OpenAi)[..4], before);
    assert_eq!(sent(&pool), ["Read", "gone", "kept", "same", "added"]);
    assert_eq!(members(&pool), ["added", "kept"]);
    assert_eq!(pool.find("Read").unwrap_err().kind(), FailureKind::Denied);
    assert!(pool.find("gone").unwrap_err().message().contains("not available"));
    assert!(pool.find("kept").unwrap().check_input(&json!({})).is_err());
    pool.refresh(&session, &all, true);
    assert_eq!((pool.system_prompt(), session.inbox.take()), ("One.".into(), vec!["Two.".into()]));
}

#[test]
fn a_fork_keeps_its_parents_definitions_under_its_own_filter() {
    let (parent, session) = pool(registry([tool("Read"), tool("Write")], []).0);
    let child = session.child("fork", ChildKind::Fork);
    let fork = parent.fork(&child);
    fork.refresh(&child, &|tool| tool.name() == "Read", true);
    assert_eq!(fork.definitions(Dialect::Anthropic), parent.definitions(Dialect::Anthropic));
    assert!(fork.find("Write").is_err() && parent.find("Write").is_ok());
}

#[test]
fn a_restored_pool_sends_the_same_bytes_and_gains_no_tool() {
    let (first, _) = pool(registry([], [mcp("b", "old"), prompting("c", "Text.")]).0);
    let before = first.definitions(Dialect::Anthropic);
    let (second, _) = pool(registry([], [mcp("a", ""), mcp("b", "new")]).0);
    second.restore(&first.save().to_string().parse().unwrap()).unwrap();
    assert_eq!(second.definitions(Dialect::Anthropic)[..2], before);
    assert_eq!(
        (sent(&second), second.system_prompt()),
        (vec!["b".into(), "c".into(), "a".into()], "Text.".into())
    );
    assert!(second.find("c").is_err());

    assert!(matches!(second.restore(&json!({"version": 2})), Err(RestoreError::Version { .. })));
    assert!(matches!(second.restore(&json!({"version": 1})), Err(RestoreError::Damaged(_))));
    assert_eq!(sent(&second), ["b", "c", "a"]);
}

#[tokio::test]
async fn a_derived_registry_ends_only_its_own_sources() {
    let (parent, shared) = registry([tool("Read")], [mcp("shared", "")]);
    let (mut child, own) = (parent.derive(), Arc::new(Server::default()));
    own.offer([mcp("own", "")]);
    child.add_source(own.clone());
    child.shutdown().await;
    assert_eq!((shared.shutdowns.load(Relaxed), own.shutdowns.load(Relaxed)), (0, 1));
    assert_eq!(members(&pool(child).0), ["Read", "own", "shared"]);
    assert_eq!(members(&pool(parent).0), ["Read", "shared"]);
}
