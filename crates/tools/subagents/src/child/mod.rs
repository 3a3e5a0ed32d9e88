//! A child's life: set up from its type, started, run and cleaned up.

mod outcome;
mod running;
mod seats;
mod setup;

use std::sync::Arc;

pub(crate) use outcome::Outcome;
pub(crate) use running::Child;
use toolyard_agent::{Agent, AgentEvent, End};
use toolyard_core::support::{clip_to_line, spawn_blocking};
use toolyard_core::{
    Block, Cancellation, ChildKind, Context, Job, JobSpec, Message, Model, Role, ToolError,
    TurnValues,
};
use toolyard_dispatch::{Session, SessionBuilder};
use toolyard_hooks::AgentTypeNames;

use self::seats::Seat;
use self::setup::{Servers, choose_model, inline_servers, restrict};
use crate::Subagents;
use crate::agent::definition::{AgentType, DEFAULT_TURNS};
use crate::worktree::Worktree;
use crate::worktree::any::AnyRepository;

/// The session that a call belongs to.
pub(crate) fn parent_of(cx: &Context) -> Result<Session, ToolError> {
    Session::of(cx).ok_or_else(|| {
        ToolError::failed("This tool works only in toolyard's own runtime. Tell the user.")
    })
}

/// Whether a call of the tool with this name would run on the host, and not in a remote workspace.
pub(crate) fn is_the_hosts(tool: &str, cx: &Context) -> bool {
    let Some(session) = Session::of(cx) else { return true };
    session.pool().get(tool).is_ok_and(|entry| !session.runs_in_workspace(entry.tool()))
}

/// What a child's model is sent first.
pub(crate) enum Opening {
    Fresh { task: String },
    Inherited { system: String, history: Vec<Arc<Message>>, max_tokens: Option<u32> },
}

/// A child that has a seat, and nothing yet that needs cleaning up.
pub(crate) struct Launch {
    session: SessionBuilder,
    model: Arc<dyn Model>,
    opening: Opening,
    instructions: String,
    max_turns: u32,
    servers: Servers,
    values: TurnValues,
    /// The call that shows its progress.
    watcher: Option<Context>,
    seat: Seat,
    /// Where it gets a worktree.
    pub(crate) repository: Option<AnyRepository>,
    /// What that is named after.
    pub(crate) topic: String,
    /// For the child, after its task.
    pub(crate) briefing: Vec<String>,
    /// For the parent, with the report.
    pub(crate) notes: Vec<String>,
}

impl Launch {
    pub(crate) fn new(
        family: &Subagents,
        agent: &AgentType,
        label: &str,
        kind: ChildKind,
        opening: Opening,
        cx: &Context,
    ) -> Result<Self, ToolError> {
        let seat = Seat::take(family, cx)?;
        let parent = parent_of(cx)?;
        let mut notes = Vec::new();
        let model = choose_model(family, agent, cx, &mut notes)?;
        let tools = parent.pool().tools();
        let origins = || tools.iter().filter_map(|entry| entry.tool().mcp_origin());
        let absent =
            agent.shared_servers.iter().filter(|name| !origins().any(|it| it.server == **name));
        notes.extend(absent.map(|name| {
            format!("It ran without the MCP server `{name}`, which is not connected.")
        }));
        let mut names = vec![agent.name.clone()];
        names.extend_from_slice(&agent.names);
        let session = parent.child(label, kind).started_by(cx).extension(AgentTypeNames(names));
        Ok(Self {
            session: restrict(session, agent, kind).model(model.clone()),
            model,
            opening,
            instructions: agent.prompt.clone(),
            max_turns: agent.max_turns.unwrap_or(DEFAULT_TURNS),
            servers: inline_servers(family, agent, cx)?,
            values: cx.turn_values().clone(),
            watcher: None,
            seat,
            repository: None,
            topic: label.to_owned(),
            briefing: Vec::new(),
            notes,
        })
    }

    pub(crate) fn configure(mut self, step: impl FnOnce(SessionBuilder) -> SessionBuilder) -> Self {
        self.session = step(self.session);
        self
    }

    /// Runs it for a call that waits. It has a task of its own, so that it is cleaned up in full
    /// even if the call is dropped.
    pub(crate) async fn in_foreground(mut self, cx: &Context) -> Result<Outcome, ToolError> {
        if let Some(sink) = Session::events_of(cx) {
            self.session = self.session.events(sink);
        }
        self.watcher = Some(cx.clone());
        let stop = cx.cancellation().child();
        let _stop_if_dropped = stop.cancel_on_drop();
        let outcome = tokio::spawn(self.run(stop)).await.map_err(|crash| {
            ToolError::failed("The agent crashed. Check what it changed, and tell the user.")
                .with_source(crash)
        })??;
        if let Some(End::Interrupted { reason, .. }) = &outcome.end {
            Session::interrupt_turn_of(cx, reason);
        }
        outcome.into_result()
    }

    pub(crate) fn in_background(self, description: String, cx: &Context) -> Result<Job, ToolError> {
        let inbox = cx.session().inbox.clone();
        cx.session().jobs.start(JobSpec::new("agent", description), |job| async move {
            Outcome::job_end(self.run(job.cancellation().clone()).await, &job, &inbox)
        })
    }

    async fn run(self, stop: Cancellation) -> Result<Outcome, ToolError> {
        let mut child = self.start(&stop).await?;
        child.run(&stop).await;
        Ok(child.finish().await)
    }

    /// Makes its worktree, servers and session. On an error, none of them is left.
    pub(crate) async fn start(mut self, stop: &Cancellation) -> Result<Child, ToolError> {
        let checkout = match self.repository.take() {
            Some(repository) => {
                let worktree = repository.add_fresh(&self.topic, stop).await?;
                self = self.moved_into(&worktree, repository.is_here());
                Some((repository, worktree))
            }
            None => None,
        };
        let session = match open(self.session, self.servers, stop).await {
            Ok(session) => session,
            Err(error) => {
                let mut outcome = Outcome::default();
                outcome.remove_worktree(checkout).await;
                if outcome.notes.is_empty() {
                    return Err(error);
                }
                let text = format!("{error}\n{}", outcome.notes.join(" "));
                return Err(ToolError::new(error.kind(), text));
            }
        };
        let mut agent =
            begin(session, self.model, self.opening, &self.instructions, &self.briefing);
        if let Some(cx) = self.watcher {
            agent = agent.observe(move |event| {
                if let AgentEvent::Message(message) = event
                    && message.role == Role::Assistant
                    && !message.text().is_empty()
                {
                    let mut text = message.text();
                    cx.session().secrets.mask(&mut text);
                    cx.progress(clip_to_line(&text, 200) + "\n");
                }
            });
        }
        let outcome = Outcome { notes: self.notes, ..Outcome::default() };
        let agent = agent.max_turns(self.max_turns);
        Ok(Child { agent, values: self.values, checkout, outcome, _seat: self.seat })
    }

    fn moved_into(mut self, worktree: &Worktree, is_here: bool) -> Self {
        self.briefing.push(format!(
            "You work in a git worktree of your own: {worktree}. It has the last commit and none \
             of the uncommitted changes. Where a path names the original checkout, use the same \
             file here, and read it again before you edit it."
        ));
        if is_here && let Some((_, servers)) = &mut self.servers {
            servers.cwd.clone_from(&worktree.cwd);
        }
        self.configure(|session| session.cwd(&worktree.cwd))
    }
}

async fn open(
    mut session: SessionBuilder,
    servers: Servers,
    stop: &Cancellation,
) -> Result<Session, ToolError> {
    let failed = |why: String| {
        ToolError::failed(format!(
            "The agent could not start: {why}\nUse another type, or tell the user."
        ))
    };
    let mut source = None;
    if let Some((connector, servers)) = servers {
        let connected =
            stop.run(connector.connect(servers)).await.ok_or_else(ToolError::cancelled)?;
        let connected = connected.map_err(|error| failed(error.to_string()).with_source(error))?;
        session = session.source(source.insert(connected).clone());
    }
    let built = spawn_blocking(|| session.build().map_err(|error| error.to_string())).await;
    let built = built.unwrap_or_else(|crash| Err(crash.to_string()));
    if let (Err(_), Some(source)) = (&built, source) {
        source.shutdown().await;
    }
    built.map_err(failed)
}

/// The task and the briefing are notices, since no user wrote them.
fn begin(
    session: Session,
    model: Arc<dyn Model>,
    opening: Opening,
    instructions: &str,
    briefing: &[String],
) -> Agent {
    let mut agent = Agent::with_model(session, model);
    let mut history = match opening {
        Opening::Inherited { system, history, max_tokens } => {
            agent = agent.system_prompt(system);
            if let Some(tokens) = max_tokens {
                agent = agent.max_tokens(tokens);
            }
            history
        }
        Opening::Fresh { task } => {
            agent = agent.advice(include_str!("system_prompt.md")).instructions(instructions);
            vec![Arc::new(Message::new(Role::User, vec![Block::notice(&task)]))]
        }
    };
    if let Some(last) = history.last_mut() {
        Arc::make_mut(last).content.extend(briefing.iter().map(|text| Block::notice(text)));
    }
    agent.with_history(history)
}
