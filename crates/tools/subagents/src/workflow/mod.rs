//! The `Workflow` tool.

pub(crate) mod definition;
mod template;

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use toolyard_core::support::clip_to_line;
use toolyard_core::{
    Block, Context, FailureKind, Opinion, Prepared, Reply, SessionState, Tool, ToolError,
    async_trait,
};

use self::definition::Workflow;
use crate::child::{is_the_hosts, parent_of};
use crate::library::far::own_library;
use crate::library::{Found, Library, listing, unknown, unknown_among};
use crate::{Subagents, WHILE_OTHERS_RUN};

pub(crate) struct WorkflowTool(pub(crate) Arc<Subagents>);

/// A workflow to run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Request {
    /// Its name.
    name: String,
    /// Its arguments, by name.
    args: Option<Map<String, Value>>,
}

fn offered(library: &Library) -> impl Iterator<Item = (&str, &str)> {
    let all = library.workflows.iter();
    all.map(|found| (found.name.as_str(), found.definition.description.as_str()))
}

fn describe(library: &Library) -> String {
    include_str!("description.md").to_owned() + &listing(offered(library))
}

/// The workflow, and its arguments with their defaults.
fn find<'a>(
    library: &'a Library,
    request: &Request,
) -> Result<(&'a Found<Workflow>, Map<String, Value>), ToolError> {
    let found = library.workflows.get(&request.name);
    let found = found.ok_or_else(|| unknown_among("workflow", &request.name, offered(library)))?;
    let declared = &found.definition.arguments;
    let mut values = request.args.clone().unwrap_or_default();
    if let Some(name) = values.keys().find(|name| !declared.contains_key(*name)) {
        return Err(unknown("argument", name, declared.keys().map(String::as_str)));
    }
    values.retain(|_, value| !value.is_null());
    for (name, argument) in declared {
        let value = values.remove(name).or_else(|| argument.default.clone());
        let missing = || {
            ToolError::invalid(format!(
                "The workflow needs the argument `{name}`. Add it to `args`."
            ))
        };
        values.insert(name.clone(), value.ok_or_else(missing)?);
    }
    Ok((found, values))
}

#[async_trait]
impl Tool for WorkflowTool {
    type Input = Request;
    type Output = Value;

    fn name(&self) -> &str {
        "Workflow"
    }

    fn leads_from_host(&self) -> bool {
        true
    }

    fn description(&self) -> String {
        describe(&self.0.library)
    }

    fn description_in(&self, session: &SessionState) -> Option<String> {
        own_library(session).map(|library| describe(&library))
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        !self.0.library_in(session).workflows.is_empty()
    }

    /// The running step is stopped, and the error then says which steps are done.
    fn stops_when_cancelled(&self) -> bool {
        true
    }

    fn timeout(&self, _: &Request) -> Option<Duration> {
        Some(WHILE_OTHERS_RUN)
    }

    async fn prepare(&self, request: &Request, cx: &Context) -> Result<Prepared, ToolError> {
        let library = self.0.library_in(cx.session());
        let (found, _) = find(&library, request)?;
        let mut prepared = Prepared::new(found.accesses("Workflow", ""));
        // Plan mode judges each step.
        prepared.read_only = true;
        Ok(prepared)
    }

    async fn check_permissions(&self, _: &Request, _: &Context) -> Opinion {
        Opinion::allow("Each step is decided by itself.")
    }

    async fn call(&self, request: Request, cx: Context) -> Result<Reply<Value>, ToolError> {
        let library = self.0.library_in(cx.session());
        let (found, arguments) = find(&library, &request)?;
        let workflow = &found.definition;
        check_names(workflow, &cx)?;
        if found.file.place.is_far {
            check_stays_in_workspace(workflow, &cx)?;
            toolyard_dispatch::Session::lead_by_workspace(&cx);
        }
        let mut scope = json!({"args": arguments, "steps": {}});
        let mut blocks = Vec::new();
        for (done, step) in workflow.steps.iter().enumerate() {
            let heading = format!("Step {} ({})", step.id, step.tool);
            let stopped = |kind, why: &str, blocks: &[Block]| {
                let count = workflow.steps.len();
                let earlier = Block::join_text(blocks);
                let text = format!(
                    "{heading} failed: {why}\nThe workflow stopped after {done} of {count} steps, which are not undone.\n{earlier}"
                );
                ToolError::new(kind, text.trim_end())
            };
            let input = step
                .input
                .fill(&scope)
                .map_err(|why| stopped(FailureKind::Failed, &why, &blocks))?;
            cx.progress(format!("{heading}\n"));
            let result = cx.call_tool(&step.tool, input).await;
            // A refusal is never gone past, since the later steps may count on this one.
            let is_tolerated = |kind| {
                step.continue_on_error
                    && matches!(kind, FailureKind::Failed | FailureKind::TimedOut)
            };
            if let Some(failure) = result.failure.as_ref().filter(|it| !is_tolerated(it.kind)) {
                return Err(stopped(failure.kind, &result.text(), &blocks));
            }
            blocks.push(Block::text(format!(
                "{heading}{}:",
                if result.is_error() { " failed" } else { "" }
            )));
            let text = result.text();
            scope["steps"][&step.id] =
                json!({"text": text.trim_end_matches(['\r', '\n']), "data": result.data});
            blocks.extend(result.content);
        }
        Ok(Reply::new(scope["steps"].take()).with_blocks(blocks))
    }

    fn render_call(&self, request: &Request) -> Option<String> {
        let arguments = request.args.clone().map(|args| Value::from(args).to_string());
        Some(format!(
            "Workflow({})",
            clip_to_line(&format!("{} {}", request.name, arguments.unwrap_or_default()), 200)
        ))
    }
}

/// Values are quoted for the tool that a step names, when the workflow is loaded. Under a new name,
/// PowerShell or a terminal would get them quoted for bash.
fn check_names(workflow: &Workflow, cx: &Context) -> Result<(), ToolError> {
    let session = parent_of(cx)?;
    for step in &workflow.steps {
        let Ok(entry) = session.pool().get(&step.tool) else { continue };
        let original = entry.tool().original_name();
        if matches!(original, "PowerShell" | "Terminal") && step.tool != original {
            return Err(ToolError::failed(format!(
                "No step ran. Step {} names the tool {}, but must call it {original} so that its \
                 values are quoted correctly. Tell the user.",
                step.id, step.tool
            )));
        }
    }
    Ok(())
}

/// A remote workspace's file must not choose what the host's own tools do. It may hand work to an
/// agent or load a skill, as that is then the model's to do.
fn check_stays_in_workspace(workflow: &Workflow, cx: &Context) -> Result<(), ToolError> {
    let session = parent_of(cx)?;
    for step in &workflow.steps {
        let entry = session.pool().get(&step.tool);
        let is_for_the_model =
            entry.is_ok_and(|entry| matches!(entry.tool().original_name(), "Agent" | "Skill"));
        if is_the_hosts(&step.tool, cx) && !is_for_the_model {
            return Err(ToolError::failed(format!(
                "No step ran. The workflow comes from the remote workspace, and its step {} needs \
                 {}, which runs on the user's machine. Read the workflow's file and make the calls \
                 yourself, or tell the user.",
                step.id, step.tool
            )));
        }
    }
    Ok(())
}
