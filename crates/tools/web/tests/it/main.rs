//! The web tools through the real pipeline. Every name resolves to loopback or not at all, and every server is the
//! test's own.
#![cfg(test)]

#[cfg(all(feature = "browser", unix))]
mod browser;
mod checkers;
mod content;
mod real_pages;
mod rules;
mod search;
mod server;
mod transport;

use std::net::Ipv4Addr;

use serde_json::json;
use toolyard_core::{AnyTool, CallResult, FailureKind};
use toolyard_dispatch::RuntimeBuilder;
use toolyard_test::ToolBench;
use toolyard_web::{Network, WebFetch};

const LOCAL: &str = "WebFetch(domain:127.0.0.1)";

fn network() -> Network {
    let is_ours = |host: &str| host.ends_with(".test") || host == "localhost";
    Network::new().direct().resolver(move |host| {
        is_ours(host).then_some(Ipv4Addr::LOCALHOST.into()).into_iter().collect()
    })
}

fn web_fetch() -> WebFetch {
    WebFetch::new().network(network())
}

fn bench(
    tool: impl Into<AnyTool>,
    set_up: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder,
) -> ToolBench {
    ToolBench::builder().tool(tool).runtime(set_up).build().unwrap()
}

fn local(tool: WebFetch) -> ToolBench {
    bench(tool, |runtime| runtime.allow(LOCAL))
}

async fn fetch(bench: &ToolBench, url: &str) -> CallResult {
    bench.call("WebFetch", json!({"url": url, "prompt": "What is it?"})).await
}

#[track_caller]
fn assert_fails(result: &CallResult, kind: FailureKind, words: &str) {
    let text = result.text();
    assert_eq!(
        (result.failure.as_ref().map(|failure| failure.kind), text.contains(words)),
        (Some(kind), true),
        "{text}"
    );
}
