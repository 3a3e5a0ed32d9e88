//! Creating, reading and listing tasks.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use toolyard_core::{Context, Prepared, Reply, Tool, ToolError, ToolHints, async_trait};

use super::{Task, TaskBoard};
use crate::require_text;

const MAX_METADATA_BYTES: usize = 10_000;

/// Checks a task that is about to be stored, and masks its secrets.
pub(super) fn make_storable(task: &mut Task, cx: &Context) -> Result<(), ToolError> {
    require_text("subject", &task.subject)?;
    if serde_json::to_vec(&task.metadata)?.len() > MAX_METADATA_BYTES {
        return Err(ToolError::invalid(format!(
            "A task's metadata is limited to {MAX_METADATA_BYTES} bytes. Put the rest in a file."
        )));
    }
    let secrets = &cx.session().secrets;
    let texts = [&mut task.subject, &mut task.description].into_iter();
    for text in texts.chain(&mut task.active_form) {
        secrets.mask(text);
    }
    for value in task.metadata.values_mut() {
        secrets.mask_json(value);
    }
    Ok(())
}

/// Models often copy the `#` from a listing.
pub(super) fn bare_id(id: &str) -> &str {
    id.trim().trim_start_matches('#')
}

/// Adds a task to the [`TaskBoard`].
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct TaskCreate;

impl TaskCreate {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

/// The arguments of [`TaskCreate`].
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TaskCreateInput {
    /// What to do, in a line.
    #[schemars(length(max = 200))]
    subject: String,
    /// The details.
    #[schemars(length(max = 10_000))]
    description: String,
    /// What to show while it is in progress, such as "Running the tests".
    #[schemars(length(max = 200))]
    active_form: Option<String>,
    /// Any other notes, by key.
    metadata: Option<Map<String, Value>>,
}

#[async_trait]
impl Tool for TaskCreate {
    type Input = TaskCreateInput;
    type Output = Task;

    fn name(&self) -> &str {
        "TaskCreate"
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_adds().closed_world()
    }

    fn description(&self) -> String {
        include_str!("create.md").trim_end().to_owned()
    }

    fn stops_when_cancelled(&self) -> bool {
        true
    }

    async fn prepare(&self, _: &TaskCreateInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(&self, input: TaskCreateInput, cx: Context) -> Result<Reply<Task>, ToolError> {
        let TaskCreateInput { subject, description, active_form, metadata } = input;
        let metadata = metadata.unwrap_or_default();
        let mut task = Task { subject, description, active_form, metadata, ..Task::default() };
        make_storable(&mut task, &cx)?;
        cx.blocking(move |cx| {
            cx.extension::<TaskBoard>().change(cx, |list| {
                let task = list.add(task.clone())?;
                let text = format!("Created {}", list.summary(&task));
                Ok(Reply::new(task).with_text(text))
            })
        })
        .await
    }

    fn render_call(&self, input: &TaskCreateInput) -> Option<String> {
        Some(format!("TaskCreate({})", input.subject))
    }
}

/// Reads one task of the [`TaskBoard`].
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct TaskGet;

impl TaskGet {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

/// The arguments of [`TaskGet`].
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TaskGetInput {
    /// The task's id, such as "3".
    task_id: String,
}

#[async_trait]
impl Tool for TaskGet {
    type Input = TaskGetInput;
    type Output = Task;

    fn name(&self) -> &str {
        "TaskGet"
    }

    fn description(&self) -> String {
        include_str!("get.md").trim_end().to_owned()
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads().closed_world()
    }

    fn is_concurrency_safe(&self, _: &TaskGetInput) -> bool {
        true
    }

    async fn prepare(&self, _: &TaskGetInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(&self, input: TaskGetInput, cx: Context) -> Result<Reply<Task>, ToolError> {
        let list = cx.blocking(|cx| cx.extension::<TaskBoard>().read(cx.session())).await?;
        let task = list.get(bare_id(&input.task_id))?;
        let mut text = format!("{}\n{}", list.summary(task), task.description);
        let waiting = list.tasks.iter().filter(|other| other.blocked_by.contains(&task.id));
        let waiting: Vec<_> = waiting.map(|other| other.id.as_str()).collect();
        if !waiting.is_empty() {
            text += &format!("\nBlocks: {}", waiting.join(", "));
        }
        if !task.metadata.is_empty() {
            text += &format!("\nMetadata: {}", serde_json::to_string(&task.metadata)?);
        }
        Ok(Reply::new(task.clone()).with_text(text))
    }
}

/// Lists the [`TaskBoard`].
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct TaskList;

impl TaskList {
    /// The tool.
    pub fn new() -> Self {
        Self
    }
}

/// The arguments of [`TaskList`].
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TaskListInput {}

#[async_trait]
impl Tool for TaskList {
    type Input = TaskListInput;
    type Output = Vec<Task>;

    fn name(&self) -> &str {
        "TaskList"
    }

    fn description(&self) -> String {
        include_str!("list.md").trim_end().to_owned()
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads().closed_world()
    }

    fn is_concurrency_safe(&self, _: &TaskListInput) -> bool {
        true
    }

    async fn prepare(&self, _: &TaskListInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(&self, _: TaskListInput, cx: Context) -> Result<Reply<Vec<Task>>, ToolError> {
        let list = cx.blocking(|cx| cx.extension::<TaskBoard>().read(cx.session())).await?;
        let lines: Vec<_> = list.tasks.iter().map(|task| list.summary(task)).collect();
        let text = if lines.is_empty() { "There are no tasks.".into() } else { lines.join("\n") };
        Ok(Reply::new(list.tasks).with_text(text))
    }
}
