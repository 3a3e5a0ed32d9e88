//! A temporary working directory, and calls in it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use tempfile::TempDir;
use toolyard_core::{CallResult, ToolCall};
use toolyard_dispatch::{Runtime, RuntimeBuilder, Session};
use toolyard_search::{Glob, Grep, SearchOutput};

pub(crate) struct Project(TempDir);

pub(crate) fn tools() -> RuntimeBuilder {
    Runtime::builder().tool(Grep::new()).tool(Glob::new())
}

impl Project {
    /// The files all have the same age, so they are listed by path.
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text, 0));
        project
    }

    /// Files that each hold `x`.
    pub(crate) fn of(names: &[&str]) -> Self {
        Self::new(&names.iter().map(|name| (*name, "x\n")).collect::<Vec<_>>())
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>, seconds_newer: u64) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        let time = UNIX_EPOCH + Duration::from_secs(1_700_000_000 + seconds_newer);
        File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
    }

    pub(crate) fn session(&self, runtime: RuntimeBuilder) -> Session {
        runtime.build().unwrap().session(self.0.path()).unwrap()
    }

    pub(crate) fn call_with(
        &self,
        runtime: RuntimeBuilder,
        tool: &str,
        input: Value,
    ) -> CallResult {
        let calls = vec![ToolCall::new("call", tool, input)];
        block_on(async { self.session(runtime).turn(calls).await.into_results().remove(0) })
    }

    pub(crate) fn grep(&self, input: Value) -> String {
        self.call_with(tools(), "Grep", input).text()
    }

    /// Grep in `content` mode.
    pub(crate) fn lines(&self, pattern: &str, mut more: Value) -> String {
        more["pattern"] = pattern.into();
        more["output_mode"] = "content".into();
        self.grep(more)
    }

    pub(crate) fn glob(&self, pattern: &str) -> String {
        self.call_with(tools(), "Glob", json!({"pattern": pattern})).text()
    }
}

pub(crate) fn found(result: CallResult) -> SearchOutput {
    assert!(!result.is_error(), "{}", result.text());
    serde_json::from_value(result.data).unwrap()
}

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

#[track_caller]
pub(crate) fn assert_starts(text: &str, start: &str) {
    assert!(text.starts_with(start), "{text:?} does not start with {start:?}");
}
