//! The `Agent` tool.

pub(crate) mod built_in;
mod choice;
pub(crate) mod definition;
pub(crate) mod effort;
mod fork;
pub(crate) mod manual;
pub(crate) mod selection;

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_core::support::clip_to_line;
use toolyard_core::{
    Access, Checkpointing, ChildKind, Context, NamedAccess, Opinion, Prepared, Reply, SessionState,
    Tool, ToolError, async_trait,
};
use toolyard_dispatch::RuntimeBuilder;
use toolyard_registry::Gate;

use self::choice::MayStart;
use self::definition::AgentType;
use crate::child::{Launch, Opening, Outcome, parent_of};
use crate::library::far::own_library;
use crate::library::{Library, listing};
use crate::teams::{self, Team, coordinator};
use crate::worktree::any::AnyRepository;
use crate::{Subagents, WHILE_OTHERS_RUN, given};

pub(crate) const NAME: &str = "Agent";

pub(crate) fn add_to(builder: RuntimeBuilder, family: &Arc<Subagents>) -> RuntimeBuilder {
    // A host's own tool of this name has its own description.
    if builder.registry().catalogue().any(|(tool, _)| tool.original_name() == NAME) {
        return builder.tool(AgentTool(family.clone()));
    }
    let extras = built_in::extras();
    let extras = extras.iter().filter(|it| family.library.agents.get(&it.name).is_none());
    let extras = listing(extras.map(|it| (it.name.as_str(), it.description.as_str())));
    let at_root = Gate::predicate(|session| session.agent.is_none());
    builder
        .tool(AgentTool(family.clone()))
        .extend_description(NAME, extras, extras_gate())
        .extend_description(NAME, include_str!("fork_description.md"), fork::gate())
        .extend_description(
            NAME,
            include_str!("team_description.md"),
            Gate::all([teams::gate(), at_root.clone()]),
        )
        .extend_description(
            NAME,
            coordinator::INSTRUCTIONS,
            Gate::all([coordinator::gate(), at_root]),
        )
}

fn extras_gate() -> Gate {
    Gate::flag("extra-agents")
}

fn is_open(gate: &Gate, cx: &Context) -> Result<bool, ToolError> {
    Ok(parent_of(cx)?.pool().registry().is_open(gate, cx.session()))
}

/// A task for another agent.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Task {
    /// The task in a few words, for the user.
    description: String,
    /// Everything that the agent needs to know.
    prompt: String,
    /// The type of agent. Default general-purpose.
    subagent_type: Option<String>,
    /// One of the models that the description lists. Default: the type's, or your own.
    model: Option<String>,
    /// Return a job id at once. Default false.
    run_in_background: Option<bool>,
    /// In a team: the new teammate's name.
    name: Option<String>,
    /// Give the agent a git worktree of its own.
    isolation: Option<Isolation>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Isolation {
    Worktree,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output {
    Finished(Box<Outcome>),
    Started { task_id: String },
}

/// What `prepare` has settled.
struct Choice {
    agent: AgentType,
    repository: Option<AnyRepository>,
}

struct AgentTool(Arc<Subagents>);

impl AgentTool {
    fn describe(&self, library: &Library) -> String {
        let models = self.0.models.keys().cloned().collect::<Vec<_>>().join(", ");
        let models = if models.is_empty() { "none, so leave it out" } else { &models };
        let text = include_str!("description.md");
        let types = choice::offered(library, false);
        let types = listing(types.iter().map(|(name, about)| (name.as_str(), about.as_str())));
        text.replace("{models}", models) + &types
    }

    async fn launch(
        &self,
        task: &Task,
        teammate: Option<&str>,
        cx: &Context,
    ) -> Result<Launch, ToolError> {
        let Choice { agent, repository } = cx.payload()?;
        let (kind, opening) = match agent.name.as_str() {
            fork::NAME => {
                let opening = cx.cancellation().run(fork::opening(fork::source(cx)?, &task.prompt));
                (ChildKind::Fork, opening.await.ok_or_else(ToolError::cancelled)?)
            }
            _ => (ChildKind::Plain, Opening::Fresh { task: task.prompt.clone() }),
        };
        let label = teammate.unwrap_or(&agent.name);
        let mut agent = agent.clone();
        if let (Some(_), Some(only)) = (teammate, &mut agent.tools.only) {
            only.extend(teams::MEMBERS_TOOLS.map(str::to_owned));
        }
        let library = self.0.library_in(cx.session());
        let parent = parent_of(cx)?;
        let preloading = choice::preload_skills(&library, &mut agent, &parent);
        let notes = cx.cancellation().run(preloading).await.ok_or_else(ToolError::cancelled)?;
        let mut launch = Launch::new(&self.0, &agent, label, kind, opening, cx)?;
        launch.notes.extend(notes);
        if let Some(types) = &agent.may_start {
            launch = launch.configure(|session| session.extension(MayStart::of(cx).and(types)));
        }
        if let Some(repository) = repository {
            launch.repository = Some(repository.clone());
        }
        Ok(match kind {
            ChildKind::Fork => launch.configure(|session| session.extension(fork::InFork)),
            _ => launch,
        })
    }
}

#[async_trait]
impl Tool for AgentTool {
    type Input = Task;
    type Output = Output;

    fn name(&self) -> &str {
        NAME
    }

    fn aliases(&self) -> Vec<String> {
        vec!["Task".to_owned()]
    }

    fn leads_from_host(&self) -> bool {
        true
    }

    fn description(&self) -> String {
        self.describe(&self.0.library)
    }

    fn description_in(&self, session: &SessionState) -> Option<String> {
        own_library(session).map(|library| self.describe(&library))
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        self.0.can_start_agent(session)
    }

    fn stops_when_cancelled(&self) -> bool {
        true
    }

    fn timeout(&self, _: &Task) -> Option<Duration> {
        Some(WHILE_OTHERS_RUN)
    }

    fn is_concurrency_safe(&self, _: &Task) -> bool {
        true
    }

    async fn validate_input(&self, task: &Task, _: &Context) -> Result<(), ToolError> {
        if task.prompt.trim().is_empty() {
            return Err(ToolError::invalid(
                "`prompt` is empty. Say there what the agent is to do.",
            ));
        }
        Ok(())
    }

    async fn prepare(&self, task: &Task, cx: &Context) -> Result<Prepared, ToolError> {
        let name = given(task.subagent_type.as_ref()).unwrap_or(built_in::GENERAL);
        let mut agent = choice::choose(&self.0.library_in(cx.session()), name, cx)?;
        if agent.name != fork::NAME {
            agent.model = given(task.model.as_ref()).map(str::to_owned).or(agent.model);
        }
        let repository = if task.isolation.is_some() || agent.in_worktree {
            Some(AnyRepository::find(cx, &self.0).await?)
        } else {
            None
        };
        let named = agent.names.iter().map(|name| Access::Named(NamedAccess::new(NAME, name)));
        let mut prepared = Prepared::new(named.chain(repository.iter().map(AnyRepository::access)));
        // Plan mode binds the agent's calls, but not a server that starts with it.
        let runs_a_program = agent.inline_servers.values().any(|it| it.get("command").is_some());
        prepared.read_only = repository.is_none() && !runs_a_program;
        prepared.description = Some(task.description.clone());
        Ok(prepared
            .with_checkpointing(Checkpointing::Never)
            .with_payload(Choice { agent, repository }))
    }

    async fn check_permissions(&self, _: &Task, cx: &Context) -> Opinion {
        let repository = cx.payload::<Choice>().ok().and_then(|it| it.repository.as_ref());
        if let Some(objection) = repository.and_then(AnyRepository::objection) {
            return objection;
        }
        // A worktree is a write like any other, which is left to the rules and the mode.
        let policy = cx.policy();
        let mut writes = cx.accesses().iter().filter(|access| access.path().is_some());
        if writes.all(|access| policy.check(access) == toolyard_core::Verdict::Allow) {
            Opinion::allow("Each of the agent's calls is decided by itself.")
        } else {
            Opinion::none()
        }
    }

    async fn call(&self, task: Task, cx: Context) -> Result<Reply<Output>, ToolError> {
        let agent = &cx.payload::<Choice>()?.agent;
        let description = clip_to_line(&task.description, 100);
        let wanted_name = given(task.name.as_ref());
        let team = cx.extension::<Team>();
        let member = match wanted_name.filter(|_| cx.session().agent.is_none() && team.exists()) {
            Some(name) => Some(team.enrol(name, &agent.name)?),
            None => None,
        };
        let mut launch = self.launch(&task, member.as_ref().map(|it| it.name()), &cx).await?;
        if member.is_none() && wanted_name.is_some() && is_open(&teams::gate(), &cx)? {
            launch
                .notes
                .push("It was no teammate: only the lead starts those, after TeamCreate.".into());
        }
        let (job, next) = match member {
            Some(member) => (
                teams::teammate::start(launch, member, description, &cx)?,
                "Reach it with SendMessage. You will be told when it is idle.",
            ),
            None if task.run_in_background.unwrap_or(agent.in_background) => (
                launch.in_background(description, &cx)?,
                "You will be told when it ends, so go on with other work.",
            ),
            None => {
                let outcome = launch.in_foreground(&cx).await?;
                let text = outcome.to_string();
                return Ok(Reply::new(Output::Finished(Box::new(outcome))).with_text(text));
            }
        };
        let text = format!("The agent is running as job {}. {next}", job.id());
        Ok(Reply::new(Output::Started { task_id: job.id().to_owned() }).with_text(text))
    }

    fn render_call(&self, task: &Task) -> Option<String> {
        let kind = given(task.subagent_type.as_ref()).unwrap_or(built_in::GENERAL);
        Some(format!("Agent({}: {})", clip_to_line(kind, 64), clip_to_line(&task.description, 100)))
    }

    fn render_result(&self, output: &Output) -> Option<String> {
        Some(match output {
            Output::Finished(outcome) => format!("Done ({})", outcome.cost()),
            Output::Started { task_id } => format!("Running as job {task_id}"),
        })
    }
}
