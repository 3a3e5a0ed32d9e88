//! One agent's checklist.

use std::sync::Mutex;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::support::lock;
use toolyard_core::{
    BoxError, Context, Extension, Prepared, Reply, SessionState, Tool, ToolError, ToolHints,
    async_trait,
};

use crate::{Status, require_text};

const FORMAT_VERSION: u64 = 1;

/// One item of the checklist.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Todo {
    /// What to do, such as "Run the tests".
    #[schemars(length(max = 500))]
    pub content: String,
    /// How far it has got.
    pub status: Status,
    /// What to show while it is in progress, such as "Running the tests".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 500))]
    pub active_form: Option<String>,
}

impl std::fmt::Display for Todo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let active = self.active_form.as_ref().filter(|text| !text.trim().is_empty());
        match self.status {
            Status::Pending => write!(f, "[ ] {}", self.content),
            Status::InProgress => write!(f, "[>] {}", active.unwrap_or(&self.content)),
            Status::Completed => write!(f, "[x] {}", self.content),
        }
    }
}

/// The session extension that holds the checklist. A sub-agent starts with an empty one of its
/// own, and a snapshot saves it.
#[derive(Debug, Default)]
pub struct Todos(Mutex<Vec<Todo>>);

impl Todos {
    /// The items, as the model last wrote them.
    pub fn list(&self) -> Vec<Todo> {
        lock(&self.0).clone()
    }
}

impl Extension for Todos {
    const SAVED_AS: Option<&'static str> = Some("toolyard.todos");

    fn save(&self) -> Value {
        json!({"version": FORMAT_VERSION, "todos": self.list()})
    }

    fn restore(saved: &Value) -> Result<Self, BoxError> {
        toolyard_core::check_format_version(saved, FORMAT_VERSION)?;
        Ok(Self(Mutex::new(Vec::deserialize(&saved["todos"])?)))
    }

    fn rewind(&self, earlier: Option<Self>) {
        *lock(&self.0) = earlier.unwrap_or_default().list();
    }
}

/// Replaces the session's [`Todos`].
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct TodoWrite;

impl TodoWrite {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

/// The arguments of [`TodoWrite`], and its output: the list as it was saved.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Checklist {
    /// The whole list, in order.
    #[schemars(length(max = 100))]
    todos: Vec<Todo>,
}

impl Checklist {
    fn tally(&self) -> String {
        let done = self.todos.iter().filter(|todo| todo.status == Status::Completed).count();
        format!("{done} of {} done", self.todos.len())
    }
}

#[async_trait]
impl Tool for TodoWrite {
    type Input = Checklist;
    type Output = Checklist;

    fn name(&self) -> &str {
        "TodoWrite"
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().idempotent().closed_world()
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    fn reminder(&self, session: &SessionState) -> Option<String> {
        let todos = session.extensions.get::<Todos>()?.list();
        if todos.iter().all(|todo| todo.status == Status::Completed) {
            return None;
        }
        // Finished items are given too, because the next call must send the whole list.
        let mut text = "Your todo list:".to_owned();
        for todo in todos {
            text += &format!("\n[{}] {}", todo.status, todo.content);
        }
        Some(text)
    }

    async fn validate_input(&self, input: &Checklist, _: &Context) -> Result<(), ToolError> {
        let mut todos = input.todos.iter().enumerate();
        todos
            .try_for_each(|(at, todo)| require_text(&format!("todos[{at}].content"), &todo.content))
    }

    async fn prepare(&self, _: &Checklist, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(&self, mut list: Checklist, cx: Context) -> Result<Reply<Checklist>, ToolError> {
        for todo in &mut list.todos {
            let texts = std::iter::once(&mut todo.content).chain(&mut todo.active_form);
            for text in texts {
                cx.session().secrets.mask(text);
            }
        }
        let todos = cx.extension::<Todos>();
        lock(&todos.0).clone_from(&list.todos);
        let text = format!("The todo list is saved: {}.", list.tally());
        Ok(Reply::new(list).with_text(text))
    }

    fn render_call(&self, _: &Checklist) -> Option<String> {
        Some("TodoWrite".to_owned())
    }

    fn render_result(&self, list: &Checklist) -> Option<String> {
        Some(list.todos.iter().fold(list.tally(), |text, todo| format!("{text}\n{todo}")))
    }
}
