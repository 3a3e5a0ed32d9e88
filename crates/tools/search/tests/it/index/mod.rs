//! Searches with an index, each compared with the same search without one.

mod changes;
mod lifetime;
mod patterns;
mod random;

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolyard_core::{CallResult, ToolCall};
use toolyard_dispatch::{RuntimeBuilder, Session};
use toolyard_search::Index;

use crate::project::{block_on, tools};

/// An index for trees of any size.
fn any_size() -> Index {
    Index::new().min_files(0)
}

/// Two sessions that differ only in that one has an index.
struct Pair {
    index: Index,
    indexed: Session,
    plain: Session,
}

impl Pair {
    fn new(cwd: &Path, index: &Index, runtime: impl Fn() -> RuntimeBuilder) -> Self {
        let session = |runtime: RuntimeBuilder| runtime.build().unwrap().session(cwd).unwrap();
        let indexed = session(runtime().extension(index.clone()));
        Self { index: index.clone(), indexed, plain: session(runtime()) }
    }

    /// With an index that is complete.
    fn built(cwd: &Path) -> Self {
        let pair = Self::new(cwd, &any_size(), tools);
        pair.build();
        pair
    }

    fn build(&self) {
        self.grep("first");
        self.grep("second");
        self.settle();
    }

    fn settle(&self) {
        wait_until(|| !self.index.status().is_building);
    }

    /// The text that both give.
    #[track_caller]
    fn call(&self, tool: &str, input: Value) -> String {
        let indexed = call(&self.indexed, tool, &input);
        let plain = call(&self.plain, tool, &input);
        assert_eq!(indexed.text(), plain.text(), "{tool} {input}");
        assert_eq!(indexed.data, plain.data, "{tool} {input}");
        plain.text()
    }

    #[track_caller]
    fn grep(&self, pattern: &str) -> String {
        self.call("Grep", json!({"pattern": pattern}))
    }

    /// Searches at once, and again when the index has caught up, which it must then use.
    #[track_caller]
    fn grep_now_and_later(&self, pattern: &str) -> String {
        let now = self.grep(pattern);
        wait_until(|| {
            self.settle();
            let searches = self.index.status().searches;
            assert_eq!(self.grep(pattern), now);
            self.index.status().searches > searches && !self.index.status().is_building
        });
        assert_eq!(self.grep(pattern), now);
        now
    }
}

fn call(session: &Session, tool: &str, input: &Value) -> CallResult {
    let calls = vec![ToolCall::new("call", tool, input.clone())];
    block_on(async { session.turn(calls).await.into_results().remove(0) })
}

#[track_caller]
fn wait_until(mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Runs a test on a thread that permissions bind, even if it is root's. So they do those it starts.
fn as_anyone<T: Send>(test: impl FnOnce() -> T + Send) -> T {
    let bound = || {
        #[cfg(target_os = "linux")]
        {
            let mut sets = rustix::thread::capabilities(None).unwrap();
            sets.effective = rustix::thread::CapabilitySet::empty();
            rustix::thread::set_capabilities(None, sets).unwrap();
        }
        test()
    };
    std::thread::scope(|scope| scope.spawn(bound).join().unwrap())
}
