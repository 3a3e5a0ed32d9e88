//! Changing and claiming a task.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use toolyard_core::{
    Context, Prepared, Reply, SessionState, Tool, ToolError, ToolHints, async_trait,
};

use super::list::{Caller, List};
use super::tools::{bare_id, make_storable};
use super::{Task, TaskBoard};
use crate::Status;

/// Changes, claims or deletes a task of the [`TaskBoard`].
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct TaskUpdate;

impl TaskUpdate {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum NewStatus {
    Pending,
    InProgress,
    Completed,
    Deleted,
}

/// The arguments of [`TaskUpdate`].
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TaskUpdateInput {
    /// The task's id, such as "3".
    task_id: String,
    #[schemars(length(max = 200))]
    subject: Option<String>,
    #[schemars(length(max = 10_000))]
    description: Option<String>,
    #[schemars(length(max = 200))]
    active_form: Option<String>,
    /// Merged into the task's notes. Null removes a key.
    metadata: Option<Map<String, Value>>,
    status: Option<NewStatus>,
    /// An agent's name, or "" to release the task.
    #[schemars(length(max = 100))]
    owner: Option<String>,
    /// The ids of tasks that must wait for this one.
    #[schemars(length(max = 100))]
    add_blocks: Option<Vec<String>>,
    /// The ids of tasks that this one must wait for.
    #[schemars(length(max = 100))]
    add_blocked_by: Option<Vec<String>>,
}

impl TaskUpdateInput {
    /// The task afterwards, unless it is deleted.
    fn apply(&self, list: &mut List, cx: &Context) -> Result<Option<Task>, ToolError> {
        let id = bare_id(&self.task_id);
        let caller = Caller::of(cx.session());
        if self.status.is_some() || self.owner.is_some() {
            list.require_say(id, &caller)?;
        }
        let status = match self.status {
            None => None,
            Some(NewStatus::Pending) => Some(Status::Pending),
            Some(NewStatus::InProgress) => Some(Status::InProgress),
            Some(NewStatus::Completed) => Some(Status::Completed),
            Some(NewStatus::Deleted) => {
                list.remove(id);
                return Ok(None);
            }
        };
        self.edit(list.get_mut(id)?, cx)?;
        for blocked in self.add_blocks.iter().flatten() {
            list.add_dependency(bare_id(blocked), id)?;
        }
        for blocker in self.add_blocked_by.iter().flatten() {
            list.add_dependency(id, bare_id(blocker))?;
        }

        let starts = status == Some(Status::InProgress);
        if starts {
            require_startable(list.get(id)?)?;
        }
        match self.owner.as_deref().map(str::trim) {
            Some("") if !starts => list.release(id)?,
            owner if starts || owner.is_some() => {
                list.claim(id, owner.filter(|name| !name.is_empty()), &caller)?;
            }
            _ => {}
        }
        if let Some(status) = status {
            let blockers = list.open_blockers(list.get(id)?).join(", ");
            if status != Status::Pending && !blockers.is_empty() {
                return Err(ToolError::failed(format!(
                    "Task {id} is blocked by {blockers}. Complete those first, or pick another."
                )));
            }
            list.get_mut(id)?.status = status;
        }
        list.get(id).cloned().map(Some)
    }

    fn edit(&self, task: &mut Task, cx: &Context) -> Result<(), ToolError> {
        if let Some(text) = &self.subject {
            task.subject.clone_from(text);
        }
        if let Some(text) = &self.description {
            task.description.clone_from(text);
        }
        task.active_form = self.active_form.clone().or(task.active_form.take());
        for (key, value) in self.metadata.iter().flatten() {
            match value {
                Value::Null => task.metadata.remove(key),
                _ => task.metadata.insert(key.clone(), value.clone()),
            };
        }
        make_storable(task, cx)
    }
}

/// An agent that goes by an old listing must not do finished work again.
fn require_startable(task: &Task) -> Result<(), ToolError> {
    if task.status == Status::Completed {
        return Err(ToolError::failed(format!(
            "Task {} is completed. Pick another or, to reopen it, first set it to pending.",
            task.id
        )));
    }
    Ok(())
}

#[async_trait]
impl Tool for TaskUpdate {
    type Input = TaskUpdateInput;
    type Output = Option<Task>;

    fn name(&self) -> &str {
        "TaskUpdate"
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().closed_world()
    }

    fn description(&self) -> String {
        include_str!("update.md").trim_end().to_owned()
    }

    fn reminder(&self, session: &SessionState) -> Option<String> {
        let list = session.extensions.get_or_default::<TaskBoard>().read(session).ok()?;
        let open = list.tasks.iter().filter(|task| task.status != Status::Completed);
        let lines: Vec<_> = open.map(|task| list.summary(task)).collect();
        if lines.is_empty() {
            return None;
        }
        Some(format!("The open tasks, whose details TaskGet shows:\n{}", lines.join("\n")))
    }

    fn stops_when_cancelled(&self) -> bool {
        true
    }

    async fn prepare(&self, _: &TaskUpdateInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(
        &self,
        change: TaskUpdateInput,
        cx: Context,
    ) -> Result<Reply<Option<Task>>, ToolError> {
        cx.blocking(move |cx| {
            cx.extension::<TaskBoard>().change(cx, |list| {
                let task = change.apply(list, cx)?;
                let text = match &task {
                    Some(task) => format!("Updated {}", list.summary(task)),
                    None => format!("Deleted task {}.", bare_id(&change.task_id)),
                };
                Ok(Reply::new(task).with_text(text))
            })
        })
        .await
    }
}
