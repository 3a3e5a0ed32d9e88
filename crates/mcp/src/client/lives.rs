//! Tells a model when a server that it has used has started afresh.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use toolyard_core::support::lock;
use toolyard_core::{Context, Extension};

/// Counts a server's processes, or its HTTP sessions.
#[derive(Default)]
pub(super) struct Lives(AtomicUsize);

/// For each server by name, the life in which it last answered this session.
#[derive(Default)]
struct Met(Mutex<HashMap<String, usize>>);

impl Extension for Met {}

impl Lives {
    pub(super) fn begin(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    pub(super) fn note_answer(&self, server: &str, cx: &Context) {
        let life = self.0.load(SeqCst);
        let last = lock(&cx.extension::<Met>().0).insert(server.to_owned(), life);
        if last.is_some_and(|last| last < life) {
            cx.session().inbox.push(format!(
                "The MCP server {server:?} has started afresh. What it held for your earlier \
                 calls, such as open pages or variables, may be gone."
            ));
        }
    }
}
