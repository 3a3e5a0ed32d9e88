//! Chat Completions takes at most 128 tools.

use std::sync::Arc;

use toolyard_core::{Dialect, SessionState};
use toolyard_registry::{Pool, Registry};

use crate::support::*;

fn numbered(prefix: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |number| format!("{prefix}{number:03}"))
}

fn served(count: usize) -> Vec<Probe> {
    numbered("m", count).map(|name| mcp(&name, "")).collect()
}

fn pool_of(registry: Registry) -> (Pool, Arc<SessionState>) {
    let session = Arc::new(SessionState::default());
    (Pool::new(Arc::new(registry), &session, &all), session)
}

fn sent_to_chat(pool: &Pool) -> Vec<String> {
    let definitions = pool.definitions(Dialect::OpenAi);
    definitions.iter().map(|each| each["function"]["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn only_a_chat_pool_of_over_128_defers() {
    let pool = |count| pool_of(registry([tool("Read")], served(count)).0).0;
    assert_eq!(sent_to_chat(&pool(127)).len(), 128);
    assert_eq!(sent_to_chat(&pool(128)), ["Read", "ToolSearch"]);
    for dialect in [Dialect::Anthropic, Dialect::OpenAiResponses, Dialect::Gemini] {
        assert_eq!(pool(128).definitions(dialect).len(), 129);
    }
}

#[tokio::test]
async fn loading_past_the_limit_defers_what_was_loaded_first() {
    let (pool, session) = pool_of(registry([tool("Read")], served(200)).0);
    sent_to_chat(&pool);
    let names: Vec<_> = numbered("m", 200).collect();
    for batch in names.chunks(50) {
        tool_search(&pool, &session, &format!("select:{}", batch.join(","))).await.unwrap();
        let sent = sent_to_chat(&pool);
        assert!(sent.len() <= 128 && batch.iter().all(|name| sent.contains(name)));
    }
    assert_eq!(sent_to_chat(&pool)[..3], ["Read", "ToolSearch", "m074"]);
    assert!(pool.find("m000").unwrap_err().message().contains("select:m000"));
    tool_search(&pool, &session, "select:m000").await.unwrap();
    assert_eq!(sent_to_chat(&pool).last().unwrap(), "m000");
}

#[tokio::test]
async fn a_hosts_own_tools_are_deferred_too_and_stay_so_after_a_restore() {
    let own = || registry(numbered("t", 130).map(|name| tool(&name)), []).0;
    let (pool, session) = pool_of(own());
    let first = sent_to_chat(&pool);
    assert_eq!(first.len(), 128);
    let held: Vec<_> = numbered("t", 130).filter(|name| !first.contains(name)).collect();
    assert_eq!(held, ["t127", "t128", "t129"]);

    let (restored, _) = pool_of(own());
    restored.restore(&pool.save()).unwrap();
    assert_eq!(sent_to_chat(&restored), first);

    tool_search(&pool, &session, &held[0]).await.unwrap();
    let second = sent_to_chat(&pool);
    assert!(second.len() == 128 && second.contains(&held[0]));
}

#[test]
fn a_conversation_that_comes_from_another_protocol_is_cut_down() {
    let (pool, _) = pool_of(registry([tool("Read")], served(140)).0);
    assert_eq!(sent(&pool).len(), 141);
    let sent = sent_to_chat(&pool);
    assert_eq!((sent.len(), &*sent[0], &*sent[127]), (128, "Read", "ToolSearch"));
}

#[test]
fn late_tools_wait_and_leave_the_sent_ones_in_place() {
    let (registry, server) = registry([], served(120));
    let (pool, session) = pool_of(registry);
    let before = sent_to_chat(&pool);
    server.offer(served(140));
    pool.refresh(&session, &all, false);
    assert_eq!(sent_to_chat(&pool), [before, vec!["ToolSearch".into()]].concat());
}
