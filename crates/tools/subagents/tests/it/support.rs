use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolyard_agent::Agent;
use toolyard_core::{Block, CallResult, EnvPolicy, Message, Mode, ModelRequest, Role, ToolCall};
use toolyard_dispatch::{Runtime, RuntimeBuilder, Session, SessionBuilder};
use toolyard_subagents::{Origin, Subagents};
use toolyard_test::{ScriptedModel, ScriptedReply};

/// A scratch project, and a model that every agent in it shares.
///
/// A text with `@@name` in it starts the script of that name. When a script has run out, the model
/// answers with the last results that it got.
pub(crate) struct Project {
    pub(crate) dir: PathBuf,
    pub(crate) model: ScriptedModel,
    pub(crate) family: Subagents,
    pub(crate) origin: Origin,
    _scratch: TempDir,
}

pub(crate) fn project<const N: usize>(scripts: [(&'static str, Vec<ScriptedReply>); N]) -> Project {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path().canonicalize().unwrap().join("work");
    std::fs::create_dir(&dir).unwrap();
    let scripts = HashMap::from(scripts);
    let model = ScriptedModel::from_fn(move |request| {
        let (name, step) = place(request);
        assert_ne!(name, "panic", "the model panics");
        let scripted = scripts.get(name.as_str()).and_then(|script| script.get(step).cloned());
        scripted
            .unwrap_or_else(|| say(&results(request.messages.last().unwrap()).replace("@@", "")))
    });
    Project { dir, model, family: Subagents::new(), origin: Origin::Trusted, _scratch: scratch }
}

/// The script that a request is in, and how far.
fn place(request: &ModelRequest) -> (String, usize) {
    let mut step = 0;
    for message in request.messages.iter().rev() {
        if message.role == Role::Assistant {
            step += 1;
        } else if let Some((_, rest)) = message.text().rsplit_once("@@") {
            return (rest.chars().take_while(|c| c.is_alphanumeric()).collect(), step);
        }
    }
    (String::new(), step)
}

pub(crate) fn results(message: &Message) -> String {
    let text = |block: &Block| match block {
        Block::ToolResult(result) => Some(Block::join_text(&result.content)),
        _ => None,
    };
    message.content.iter().filter_map(text).collect::<Vec<_>>().join("\n")
}

impl Project {
    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.dir.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub(crate) fn read(&self, path: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.dir.join(path)).unwrap()
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.dir.join(path).exists()
    }

    pub(crate) fn agent_file(&self, name: &str, fields: &str) {
        let text = format!("---\nname: {name}\ndescription: Tests.\n{fields}\n---\nBe {name}.");
        self.write(&format!(".toolyard/agents/{name}.md"), text);
    }

    pub(crate) fn family(&self) -> Subagents {
        self.family.clone().directory(self.dir.join(".toolyard"), self.origin)
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let prefix = format!("{}/.toolyard/", self.dir.display());
        self.family().warnings().iter().map(|it| it.replace(&prefix, "")).collect()
    }

    pub(crate) fn builder(
        &self,
        step: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder,
    ) -> SessionBuilder {
        let home = self.dir.with_file_name("home");
        std::fs::create_dir_all(&home).unwrap();
        let env = EnvPolicy::only(["PATH"]).set("HOME", &home).set("GIT_CONFIG_NOSYSTEM", "1");
        let builder = (self.family().add_to(Runtime::builder()))
            .tool(toolyard_fs::Read::new())
            .tool(toolyard_fs::Edit::new())
            .tool(toolyard_fs::Write::new())
            .tool(toolyard_shell::Bash::new())
            .tool(toolyard_shell::TaskStop::new())
            .model(Arc::new(self.model.clone()))
            .home(home)
            .env_policy(env);
        step(builder).build().unwrap().session_builder(&self.dir)
    }

    /// An environment in which this script is the first program of its name on `PATH`.
    pub(crate) fn with_program(&self, name: &str, script: &str) -> EnvPolicy {
        // A file that this process wrote could still be open in another test's child, and would
        // then refuse to start. So `install` makes it.
        self.write("../script", script);
        let folder = self.dir.with_file_name("bin");
        std::fs::create_dir_all(&folder).unwrap();
        let mut install = std::process::Command::new("install");
        install.arg(self.dir.with_file_name("script")).arg(folder.join(name));
        assert!(install.status().unwrap().success());
        let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
        let env = EnvPolicy::only(["PATH"]).set("PATH", path).set("GIT_CONFIG_NOSYSTEM", "1");
        env.set("HOME", self.dir.with_file_name("home"))
    }

    /// A session with every gate open.
    pub(crate) fn session(&self, mode: Mode) -> Session {
        self.builder(|runtime| runtime.mode(mode).enable("all")).build().unwrap()
    }

    pub(crate) fn permissive(&self) -> Session {
        self.session(Mode::BypassPermissions)
    }

    pub(crate) fn agent(&self, session: &Session) -> Agent {
        Agent::with_model(session.clone(), Arc::new(self.model.clone()))
    }

    /// The first request of the script of this name.
    pub(crate) fn request(&self, script: &str) -> ModelRequest {
        self.model.requests().into_iter().find(|it| place(it).0 == script).unwrap()
    }
}

pub(crate) async fn call(session: &Session, tool: &str, input: Value) -> CallResult {
    session.turn([ToolCall::new("call", tool, input)]).await.into_results().remove(0)
}

pub(crate) async fn delegate(session: &Session, kind: &str, script: &str) -> CallResult {
    call(session, "Agent", task(kind, script)).await
}

pub(crate) fn task(kind: &str, script: &str) -> Value {
    json!({"description": "A test", "prompt": format!("@@{script}"), "subagent_type": kind})
}

pub(crate) fn with(mut input: Value, field: &str, value: impl Into<Value>) -> Value {
    input[field] = value.into();
    input
}

pub(crate) fn say(text: &str) -> ScriptedReply {
    ScriptedReply::new().text(text)
}

pub(crate) fn uses(tool: &str, input: Value) -> ScriptedReply {
    ScriptedReply::new().call(tool, input)
}

pub(crate) fn runs(command: &str) -> ScriptedReply {
    uses("Bash", json!({"command": command}))
}

pub(crate) fn writes(path: &str) -> ScriptedReply {
    uses("Write", json!({"file_path": path, "content": "new\n"}))
}

pub(crate) fn tool_names(definitions: &[Value]) -> Vec<&str> {
    definitions.iter().map(|it| it["name"].as_str().unwrap()).collect()
}

pub(crate) fn description(session: &Session, tool: &str) -> String {
    let definition =
        session.pool().get(tool).unwrap().definition(toolyard_core::Dialect::Anthropic);
    definition["description"].as_str().unwrap().to_owned()
}

pub(crate) async fn until(condition: impl Fn() -> bool) {
    for _ in 0..30_000 {
        if condition() {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    }
    panic!("the condition never held");
}

#[track_caller]
pub(crate) fn has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in:\n{}", text.as_ref());
}

/// What the model reads when it loads a skill.
pub(crate) async fn skill(session: &Session, name: &str, arguments: &str) -> String {
    call(session, "Skill", json!({"skill": name, "args": arguments})).await.text()
}
