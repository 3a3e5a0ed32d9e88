use std::sync::Arc;

use serde_json::{Value, json};
use toolyard_core::{Block, ChildKind, Dialect, SessionState};
use toolyard_registry::Pool;

use crate::support::*;

fn served() -> Vec<Probe> {
    vec![
        mcp("createIssue", "Opens a ticket."),
        mcp("list_pulls", "Lists pull requests, and the issues that they close."),
        mcp("wx", "Gives the weather forecast for a city."),
    ]
}

fn deferring(native: bool) -> (Pool, Arc<SessionState>, Arc<Server>) {
    let (mut registry, server) = registry([tool("Read"), tool("Write")], served());
    registry.defer_above(Some(10));
    let mut session = SessionState::default();
    session.model_info.deferred_tools = native;
    (Pool::new(Arc::new(registry), &session, &all), Arc::new(session), server)
}

#[test]
fn a_small_pool_defers_nothing() {
    let pool = Pool::new(Arc::new(registry([], served()).0), &SessionState::default(), &all);
    assert_eq!(sent(&pool), ["createIssue", "list_pulls", "wx"]);
}

#[test]
fn five_hundred_tools_shrink_by_nine_tenths_and_all_are_named() {
    let names: Vec<_> = (0..500).map(|n| format!("mcp__srv__op{n}")).collect();
    let description = "It keeps records tidy. ".repeat(15);
    let registry = Arc::new(registry([], names.iter().map(|name| mcp(name, &description))).0);
    let new_pool = || Pool::new(registry.clone(), &SessionState::default(), &all);
    let (deferring, full) = (new_pool(), new_pool());
    full.disable_deferral();
    let text = |pool: &Pool| Value::from(pool.definitions(Dialect::OpenAi)).to_string();
    let (short, long) = (text(&deferring), text(&full));
    println!("{} of {} bytes", short.len(), long.len());
    assert!(short.len() * 10 < long.len());
    assert!(names.iter().all(|name| short.contains(name)));
    assert!(full.find("mcp__srv__op7").is_ok() && full.find("ToolSearch").is_err());
}

#[tokio::test]
async fn a_loaded_tool_is_appended_and_can_be_called() {
    let (pool, session, _) = deferring(false);
    let before = pool.definitions(Dialect::Anthropic);
    assert!(
        pool.find("wx").unwrap_err().message().contains("ToolSearch with the query \"select:wx\"")
    );
    let output = tool_search(&pool, &session, "select:wx").await.unwrap();
    assert!(Block::join_text(&output.blocks).contains("weather forecast"));
    assert_eq!(sent(&pool), ["Read", "ToolSearch", "Write", "wx"]);
    tool_search(&pool, &session, "select: createIssue, wx").await.unwrap();
    pool.refresh(&session, &all, true);
    assert_eq!(sent(&pool), ["Read", "ToolSearch", "Write", "wx", "createIssue"]);
    assert_eq!(pool.definitions(Dialect::Anthropic)[..3], before);
    assert!(pool.find("wx").is_ok() && pool.find("list_pulls").is_err());
}

#[tokio::test]
async fn native_deferral_sends_everything_once_and_answers_with_references() {
    let (pool, session, _) = deferring(true);
    let before = pool.definitions(Dialect::Anthropic);
    let marks: Vec<_> = before.iter().map(|each| each["defer_loading"] == true).collect();
    assert_eq!(marks, [false, false, false, true, true, true]);
    let output = tool_search(&pool, &session, "select:wx,nonesuch").await.unwrap();
    assert_eq!(json!(output.blocks), json!([{"type": "tool_reference", "tool_name": "wx"}]));
    assert!(output.follow_ups[0].contains("nonesuch"));
    assert_eq!(pool.definitions(Dialect::Anthropic), before);
    assert!(pool.find("wx").is_ok());
    assert_eq!(pool.definitions(Dialect::OpenAi).len(), 4);
}

#[tokio::test]
async fn keywords_rank_a_name_above_a_description() {
    let (pool, session, _) = deferring(false);
    for (query, loaded) in [
        ("issues", json!(["createIssue", "list_pulls"])),
        ("pull request issue", json!(["list_pulls", "createIssue"])),
        ("Forecasting", json!(["wx"])),
        ("teleport", json!([])),
        ("", json!([])),
    ] {
        let output = tool_search(&pool, &session, query).await.unwrap();
        assert_eq!(output.data["loaded"], loaded, "{query}");
    }
}

#[tokio::test]
async fn keywords_match_other_forms_of_a_word() {
    let (pool, session, _) = deferring(false);
    for (query, loaded) in [("cities", "wx"), ("creating", "createIssue"), ("closed", "list_pulls")]
    {
        let output = tool_search(&pool, &session, query).await.unwrap();
        assert_eq!(output.data["loaded"], json!([loaded]), "{query}");
    }
}

#[tokio::test]
async fn a_denied_tool_is_neither_named_nor_loaded() {
    let (pool, session, _) = deferring(false);
    pool.refresh(&session, &|tool| tool.name() != "wx", true);
    assert!(!json!(pool.definitions(Dialect::Anthropic)).to_string().contains("wx"));
    assert_eq!(tool_search(&pool, &session, "weather").await.unwrap().data["loaded"], json!([]));
    assert!(
        tool_search(&pool, &session, "select:wx").await.unwrap_err().message().contains("denied")
    );
}

#[test]
fn nothing_is_deferred_without_tool_search() {
    let (pool, session, _) = deferring(false);
    pool.refresh(&session, &|tool| tool.name() != "ToolSearch", true);
    assert_eq!(sent(&pool), ["Read", "Write", "createIssue", "list_pulls", "wx"]);
}

#[test]
fn a_late_tool_is_announced_once_and_changes_no_definition() {
    let (pool, session, server) = deferring(false);
    let before = pool.definitions(Dialect::Anthropic);
    server.offer(served().into_iter().chain([mcp("late", "")]));
    pool.refresh(&session, &all, false);
    pool.refresh(&session, &all, true);
    assert_eq!(session.inbox.take(), ["More tools can now be loaded with ToolSearch: late"]);
    assert_eq!(pool.definitions(Dialect::Anthropic), before);
}

#[tokio::test]
async fn loaded_tools_survive_a_snapshot_and_a_fork_loads_its_own() {
    let (pool, session, _) = deferring(false);
    tool_search(&pool, &session, "select:wx").await.unwrap();
    let (restored, ..) = deferring(false);
    restored.restore(&pool.save()).unwrap();
    assert!(restored.find("wx").is_ok());

    let child = Arc::new(session.child("fork", ChildKind::Fork));
    let fork = pool.fork(&child);
    tool_search(&fork, &child, "select:list_pulls").await.unwrap();
    assert!(fork.find("wx").is_ok() && fork.find("list_pulls").is_ok());
    assert!(pool.find("list_pulls").is_err() && pool.get("list_pulls").is_ok());
}
