//! Tools with which a model plans its work and consults the user.
//!
//! | Tools | The host's side |
//! |-|-|
//! | [`TodoWrite`] | [`Todos`], one agent's checklist |
//! | [`TaskCreate`], [`TaskGet`], [`TaskUpdate`], [`TaskList`] | [`TaskBoard`], a file that agents and processes share |
//! | [`EnterPlanMode`], [`ExitPlanMode`] | The session's [`Prompter`](toolyard_core::Prompter) approves the plan |
//! | [`AskUserQuestion`] | [`Questions`] holds the host's [`Asker`] |
//!
//! ```
//! use serde_json::json;
//! use toolyard_planning::{Status, TodoWrite, Todos};
//! use toolyard_test::ToolBench;
//!
//! # #[tokio::main] async fn main() -> Result<(), toolyard_core::BoxError> {
//! let bench = ToolBench::new(TodoWrite::new())?;
//! let todo = json!({"content": "Run the tests", "status": "in_progress"});
//! bench.call("TodoWrite", json!({"todos": [todo]})).await;
//!
//! let todos = bench.session().state().extensions.get_or_default::<Todos>().list();
//! assert_eq!(todos[0].status, Status::InProgress);
//! # Ok(()) }
//! ```

mod plan;
mod questions;
mod status;
mod tasks;
mod todos;

pub use plan::{EnterPlanMode, ExitPlanMode, Plan};
pub use questions::{
    AskInput, AskOutput, AskUserQuestion, Asker, Choice, Question, QuestionRequest, Questions,
};
pub use status::Status;
pub use tasks::{
    Task, TaskBoard, TaskCreate, TaskCreateInput, TaskGet, TaskGetInput, TaskList, TaskListInput,
    TaskUpdate, TaskUpdateInput,
};
pub use todos::{Checklist, Todo, TodoWrite, Todos};

/// Refuses a text that is blank, saying which.
fn require_text(field: &str, text: &str) -> Result<(), toolyard_core::ToolError> {
    if text.trim().is_empty() {
        return Err(toolyard_core::ToolError::invalid(format!("`{field}` is empty. Fill it in.")));
    }
    Ok(())
}
