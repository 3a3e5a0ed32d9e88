//! Long jobs, with the real tools on real files and a model whose window is small.

mod context;
mod limits;
mod rewind;
mod steering;
mod stored;
mod survival;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolyard::agent::{Agent, End, Transcript};
use toolyard::permissions::ClassifierRequest;
use toolyard::prelude::*;
use toolyard::{
    Block, Conversation, Message, ModelError, ModelErrorKind, ModelInfo, ModelRequest,
    RuntimeBuilder, SessionBuilder, Usage,
};
use toolyard_test::{ScriptedModel, ScriptedReply};

const WINDOW: u64 = 16_000;

/// A model that plays its script, counts tokens, and refuses a request that is over its window.
#[derive(Clone)]
struct Server {
    model: ScriptedModel,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    script: VecDeque<ScriptedReply>,
    /// Played in place of the next summaries.
    summary_script: VecDeque<ScriptedReply>,
    played: Vec<ModelRequest>,
    summaries: Vec<ModelRequest>,
    refusals: usize,
    tokens: u64,
}

impl Server {
    /// One that claims its window.
    fn new() -> Self {
        Self::with(WINDOW, Some(WINDOW), None)
    }

    fn with(window: u64, claimed: Option<u64>, named_in_refusals: Option<u64>) -> Self {
        let log = Arc::new(Mutex::new(Log::default()));
        let shared = log.clone();
        let model = ScriptedModel::from_fn(move |request| {
            let mut log = shared.lock().unwrap();
            let tokens = tokens(request);
            if tokens > window {
                log.refusals += 1;
                let mut error = ModelError::new(ModelErrorKind::InputTooLong, "too long");
                error.context_tokens = named_in_refusals;
                return ScriptedReply::new().fail(error);
            }
            log.tokens += tokens + 10;
            let reply = if request.system.starts_with("You write the summary") {
                log.summaries.push(request.clone());
                let gist = says(&format!("GIST-{}", log.summaries.len()));
                log.summary_script.pop_front().unwrap_or(gist)
            } else {
                log.played.push(request.clone());
                log.script.pop_front().unwrap_or(says("Done."))
            };
            reply.usage(Usage::new(tokens, 10))
        });
        let mut info = ModelInfo::default();
        info.context_tokens = claimed;
        Self { model: model.with_info(info), log }
    }

    fn log(&self) -> std::sync::MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }

    fn play(&self, replies: impl IntoIterator<Item = ScriptedReply>) {
        self.log().script.extend(replies);
    }

    /// The messages of the latest request, as JSON text.
    fn last_sent(&self) -> String {
        json!(self.log().played.last().unwrap().messages.iter().map(|it| &**it).collect::<Vec<_>>())
            .to_string()
    }
}

fn tokens(request: &ModelRequest) -> u64 {
    let messages: usize = request.messages.iter().map(|it| json!(**it).to_string().len()).sum();
    (request.system.len() + json!(request.tools).to_string().len() + messages) as u64 / 4
}

/// A working directory, with a home and saved state beside it.
struct Place {
    root: tempfile::TempDir,
    server: Server,
}

impl Place {
    fn new(server: Server) -> Self {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("work")).unwrap();
        Self { root, server }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join("work").join(name)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Replies that each read a new file of about 1,500 tokens.
    fn reading(&self, count: usize) -> Vec<ScriptedReply> {
        let read_new_file = |number| {
            let name = format!("{number}.txt");
            self.write(&name, &format!("TEXT-{number}.\n{}", "some words in a line\n".repeat(220)));
            read(&name)
        };
        (0..count).map(read_new_file).collect()
    }

    fn runtime(&self) -> RuntimeBuilder {
        let settings =
            Settings::loader(self.path("")).home(Some(self.root.path())).managed_file(None);
        Runtime::builder()
            .default_tools()
            .settings(&settings.load().unwrap())
            .enable("tasks")
            .mode(Mode::AcceptEdits)
            .allow("Bash")
            .model(Arc::new(self.server.model.clone()))
    }

    fn session(&self) -> SessionBuilder {
        self.runtime()
            .build()
            .unwrap()
            .session_builder(self.path(""))
            .state_dir(self.path("../state"))
    }

    fn agent(&self) -> Agent {
        Agent::new(self.session().build().unwrap()).unwrap()
    }

    /// What a new process does.
    async fn reopen(&self, configure: fn(SessionBuilder) -> SessionBuilder) -> (Agent, Transcript) {
        let transcript = Transcript::open(self.path("../talk.jsonl")).await.unwrap();
        let mut session = configure(self.session());
        if let Some(snapshot) = transcript.snapshot() {
            session = session.restore(snapshot);
        }
        (transcript.attach(Agent::new(session.build().unwrap()).unwrap()), transcript)
    }

    /// Plays the replies to their end, and returns what the run used.
    async fn work(
        &self,
        agent: &mut Agent,
        prompt: &str,
        replies: impl IntoIterator<Item = ScriptedReply>,
    ) -> Usage {
        self.server.play(replies);
        let report = agent.run(prompt).await;
        assert!(matches!(report.end, End::Answered), "{}", report.end);
        assert!(self.server.log().script.is_empty());
        report.usage
    }
}

fn says(text: &str) -> ScriptedReply {
    ScriptedReply::new().text(text)
}

fn calls(tool: &str, input: Value) -> ScriptedReply {
    ScriptedReply::new().call(tool, input)
}

fn read(name: &str) -> ScriptedReply {
    calls("Read", json!({"file_path": name}))
}

fn write(name: &str, content: &str) -> ScriptedReply {
    calls("Write", json!({"file_path": name, "content": content}))
}

fn todo(content: &str) -> ScriptedReply {
    calls("TodoWrite", json!({"todos": [{"content": content, "status": "pending"}]}))
}

/// Replies of about 1,000 tokens each, which clearing results cannot shrink.
fn talking(count: usize) -> Vec<ScriptedReply> {
    let talk = |step| {
        says(&format!("Step {step} went well. ").repeat(220))
            .call("Glob", json!({"pattern": format!("*.{step}")}))
    };
    (0..count).map(talk).collect()
}

/// What the classifier would take for the user's words.
fn user_words(agent: &Agent) -> Vec<String> {
    let mut request = ModelRequest::default();
    request.messages = agent.history().to_vec();
    let call = ToolCall::new("a", "Any", json!({}));
    ClassifierRequest::from_conversation(&Conversation::new(request), call).user_messages
}

/// The text of each result in these messages.
fn results(messages: &[Arc<Message>]) -> Vec<String> {
    let text = |block: &Block| match block {
        Block::ToolResult(result) => Some(Block::join_text(&result.content)),
        _ => None,
    };
    messages.iter().flat_map(|message| &message.content).filter_map(text).collect()
}

fn last_result(agent: &Agent) -> String {
    results(agent.history()).pop().unwrap()
}

/// The content of the stored file that a text names.
fn stored_file_in(text: &str) -> String {
    let path = text.split_whitespace().find(|word| word.contains("tool-results")).unwrap();
    std::fs::read_to_string(path).unwrap()
}
