//! What a case sets up, and what it calls.

use serde_json::{Value, json};

/// In an input, a `url` that starts with `/` is on the loopback server, and an empty `task_id` is the
/// newest job's.
#[derive(Default)]
pub(crate) struct Scene {
    /// By path from the working directory.
    pub(crate) files: Vec<(String, Vec<u8>)>,
    pub(crate) setup: Vec<(&'static str, Value)>,
    /// The input of the case's tool.
    pub(crate) input: Value,
    /// Calls that follow it, and are timed with it.
    pub(crate) sequel: Vec<(&'static str, Value)>,
    /// If not zero, an agent makes the call, after this many others with the ids `0`, `1` and so on.
    pub(crate) history: usize,
    pub(crate) has_mcp: bool,
}

pub(crate) fn call(input: Value) -> Scene {
    Scene { input, ..Scene::default() }
}

impl Scene {
    pub(crate) fn file(mut self, path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        self.files.push((path.into(), bytes.into()));
        self
    }

    /// Source files, twenty to a folder.
    pub(crate) fn tree(self, files: usize) -> Self {
        let text = crate::samples::code(20);
        (0..files).fold(self, |scene, i| scene.file(format!("src/{}/{i}.x", i / 20), &*text))
    }

    /// What the loopback server answers at `path`: a status, headers and a body.
    pub(crate) fn reply(self, path: &str, head: &str, body: impl AsRef<[u8]>) -> Self {
        let head = format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n");
        self.file(format!("../replies{path}.http"), [head.as_bytes(), body.as_ref()].concat())
    }

    pub(crate) fn page(self, path: &str, kind: &str, body: impl AsRef<[u8]>) -> Self {
        self.reply(path, &format!("200 OK\r\ncontent-type: {kind}"), body)
    }

    /// What the language server or the MCP server answers to `method`.
    pub(crate) fn answer(mut self, method: &str, result: Value) -> Self {
        self.has_mcp |= method.starts_with("tools/") || method.starts_with("resources/");
        self.file(format!("../replies/{method}.json"), result.to_string())
    }

    pub(crate) fn after(mut self, tool: &'static str, input: Value) -> Self {
        self.setup.push((tool, input));
        self
    }

    pub(crate) fn after_many(
        self,
        count: usize,
        tool: &'static str,
        input: fn(usize) -> Value,
    ) -> Self {
        (0..count).fold(self, |scene, i| scene.after(tool, input(i)))
    }

    pub(crate) fn after_bash(self, command: impl Into<String>) -> Self {
        self.after("Bash", json!({"command": command.into()}))
    }

    /// A file that the model has read.
    pub(crate) fn known(self, path: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.file(path, bytes).after("Read", json!({"file_path": path, "limit": 1}))
    }

    pub(crate) fn committed(self) -> Self {
        self.after_bash("git init -q && git add . && git -c gc.auto=0 -c user.name=T -c user.email=t@example.invalid commit -qm x")
    }

    pub(crate) fn then(mut self, tool: &'static str, input: Value) -> Self {
        self.sequel.push((tool, input));
        self
    }

    pub(crate) fn history(self, history: usize) -> Self {
        Self { history, ..self }
    }
}
