//! The file tools, on real files, through the real pipeline.
#![allow(clippy::unwrap_used)]

mod cell_names;
mod edit;
mod encodings;
mod media;
mod notebooks;
#[cfg(target_os = "linux")]
mod odd_names;
#[cfg(unix)]
mod own_tools;
#[cfg(unix)]
mod patch;
mod permissions;
mod properties;
mod read;
mod read_limits;
mod writes;

use std::path::PathBuf;

use serde_json::{Value, json};
use toolyard_core::{Extensions, Mode, ModelInfo};
use toolyard_fs::{ApplyPatch, Edit, NotebookEdit, Read, Write};
use toolyard_test::{ToolBench, ToolBenchBuilder};

const MODEL: &str = "test-model";

/// The text of a result or of an error.
type Answer = Result<String, String>;

struct Project(ToolBench);

impl Project {
    fn tools(read: Read) -> ToolBenchBuilder {
        let mut model = ModelInfo::default();
        model.name = MODEL.to_owned();
        let bench = ToolBench::builder().session(|session| session.model_info(model));
        let bench = bench.tool(read).tool(Edit::new()).tool(Write::new());
        bench.tool(NotebookEdit::new()).tool(ApplyPatch::new())
    }

    fn with(read: Read) -> Self {
        Self(Self::tools(read).mode(Mode::BypassPermissions).build().unwrap())
    }

    fn new() -> Self {
        Self::with(Read::new())
    }

    async fn having_read(name: &str, content: impl AsRef<[u8]>) -> Self {
        let project = Self::new();
        project.file(name, content);
        project.read(name, json!({})).await.unwrap();
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.dir().join(name)
    }

    fn file(&self, name: &str, content: impl AsRef<[u8]>) {
        self.0.write(name, content).unwrap();
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn extensions(&self) -> &Extensions {
        &self.0.session().state().extensions
    }

    async fn call(&self, tool: &str, input: Value) -> Answer {
        let result = self.0.call(tool, input).await;
        if result.is_error() { Err(result.text()) } else { Ok(result.text()) }
    }

    async fn read(&self, name: &str, mut range: Value) -> Answer {
        range["file_path"] = name.into();
        self.call("Read", range).await
    }

    async fn edit(&self, name: &str, old: &str, new: &str) -> Answer {
        self.call("Edit", json!({"file_path": name, "old_string": old, "new_string": new})).await
    }

    async fn write(&self, name: &str, content: &str) -> Answer {
        self.call("Write", json!({"file_path": name, "content": content})).await
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
