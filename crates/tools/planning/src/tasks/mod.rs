//! The task list that agents share.

mod board;
mod list;
mod tools;
mod update;

pub use board::TaskBoard;
pub use list::Task;
pub use tools::{TaskCreate, TaskCreateInput, TaskGet, TaskGetInput, TaskList, TaskListInput};
pub use update::{TaskUpdate, TaskUpdateInput};
