//! Tasks, and the rules on owning and ordering them.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolyard_core::{SessionState, ToolError};

use crate::Status;

const MAX_TASKS: usize = 1000;
/// What the main agent is called as an owner.
const LEAD: &str = "lead";

/// A task of the shared list.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Task {
    /// A number, as text. It is never used again.
    pub id: String,
    /// What to do, in a line.
    pub subject: String,
    /// The details.
    pub description: String,
    /// What to show while it is in progress.
    pub active_form: Option<String>,
    /// How far it has got.
    pub status: Status,
    /// A sub-agent's name, or `lead` for the main agent.
    pub owner: Option<String>,
    /// The ids of the tasks that must be completed first.
    pub blocked_by: Vec<String>,
    /// Whatever else the agents noted.
    pub metadata: Map<String, Value>,
}

/// Names repeat between agents and between processes, so a claim also records exactly who made it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Claim {
    agent_id: String,
    /// It was made in another's name, so whoever has that name may take the task up.
    for_another: bool,
}

/// The agent that makes a change.
pub(super) struct Caller {
    name: String,
    id: String,
    is_lead: bool,
}

impl Caller {
    pub(super) fn of(session: &SessionState) -> Self {
        match &session.agent {
            Some(agent) => Self { name: agent.name.clone(), id: agent.id.clone(), is_lead: false },
            None => Self { name: LEAD.to_owned(), id: session.id.clone(), is_lead: true },
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct List {
    pub(super) version: u64,
    last_id: u64,
    pub(super) tasks: Vec<Task>,
    /// By task id.
    claims: BTreeMap<String, Claim>,
}

fn unknown(id: &str) -> ToolError {
    ToolError::invalid(format!("There is no task {id:?}. TaskList shows the ids."))
}

impl List {
    pub(super) fn add(&mut self, mut task: Task) -> Result<Task, ToolError> {
        if self.tasks.len() >= MAX_TASKS {
            return Err(ToolError::failed(format!(
                "The list has {MAX_TASKS} tasks, which is the limit. Delete finished ones first."
            )));
        }
        self.last_id += 1;
        task.id = self.last_id.to_string();
        self.tasks.push(task.clone());
        Ok(task)
    }

    pub(super) fn get(&self, id: &str) -> Result<&Task, ToolError> {
        self.tasks.iter().find(|task| task.id == id).ok_or_else(|| unknown(id))
    }

    pub(super) fn get_mut(&mut self, id: &str) -> Result<&mut Task, ToolError> {
        self.tasks.iter_mut().find(|task| task.id == id).ok_or_else(|| unknown(id))
    }

    pub(super) fn remove(&mut self, id: &str) {
        self.tasks.retain(|task| task.id != id);
        for task in &mut self.tasks {
            task.blocked_by.retain(|blocker| blocker != id);
        }
        self.claims.remove(id);
    }

    pub(super) fn add_dependency(&mut self, blocked: &str, blocker: &str) -> Result<(), ToolError> {
        let mut to_visit = vec![blocker];
        let mut seen = HashSet::new();
        while let Some(id) = to_visit.pop() {
            if id == blocked {
                return Err(ToolError::invalid(format!(
                    "Task {blocked} cannot wait for task {blocker}: that would make a cycle, and \
                     neither could ever start. Nothing was changed."
                )));
            }
            if seen.insert(id) {
                to_visit.extend(self.get(id)?.blocked_by.iter().map(String::as_str));
            }
        }
        let blockers = &mut self.get_mut(blocked)?.blocked_by;
        if !blockers.iter().any(|id| id == blocker) {
            blockers.push(blocker.to_owned());
        }
        Ok(())
    }

    pub(super) fn open_blockers<'a>(&self, task: &'a Task) -> Vec<&'a str> {
        let is_open = |id: &&str| self.get(id).is_ok_and(|task| task.status != Status::Completed);
        task.blocked_by.iter().map(String::as_str).filter(is_open).collect()
    }

    /// Refuses if the task is somebody else's.
    fn require_free(&self, id: &str, caller: &Caller) -> Result<(), ToolError> {
        let Some(owner) = &self.get(id)?.owner else { return Ok(()) };
        let is_callers = self.claims.get(id).is_some_and(|claim| {
            claim.agent_id == caller.id || claim.for_another && *owner == caller.name
        });
        if is_callers {
            return Ok(());
        }
        let other = if *owner == caller.name { "another agent called " } else { "" };
        let advice = if caller.is_lead {
            "Pick another task or, if that agent has stopped, first set `owner` to \"\"."
        } else {
            "Pick another task."
        };
        Err(ToolError::failed(format!("Task {id} already belongs to {other}{owner}. {advice}")))
    }

    /// The lead may tidy up after an agent that has stopped.
    pub(super) fn require_say(&self, id: &str, caller: &Caller) -> Result<(), ToolError> {
        if caller.is_lead { self.get(id).map(drop) } else { self.require_free(id, caller) }
    }

    /// Gives a task to `owner`. Without one it keeps the owner that it has, or becomes the caller's.
    pub(super) fn claim(
        &mut self,
        id: &str,
        owner: Option<&str>,
        caller: &Caller,
    ) -> Result<(), ToolError> {
        self.require_free(id, caller)?;
        let task = self.get_mut(id)?;
        let owner = owner.or(task.owner.as_deref()).unwrap_or(&caller.name).to_owned();
        let claim = Claim { agent_id: caller.id.clone(), for_another: owner != caller.name };
        task.owner = Some(owner);
        self.claims.insert(id.to_owned(), claim);
        Ok(())
    }

    pub(super) fn release(&mut self, id: &str) -> Result<(), ToolError> {
        let task = self.get_mut(id)?;
        task.owner = None;
        if task.status == Status::InProgress {
            task.status = Status::Pending;
        }
        self.claims.remove(id);
        Ok(())
    }

    /// The task in one line.
    pub(super) fn summary(&self, task: &Task) -> String {
        let subject = task.subject.replace(['\n', '\r'], " ");
        let mut line = format!("#{} [{}] {subject}", task.id, task.status);
        if let Some(owner) = &task.owner {
            line += &format!(" (owner: {owner})");
        }
        let blockers = self.open_blockers(task);
        if !blockers.is_empty() {
            line += &format!(" (blocked by {})", blockers.join(", "));
        }
        line
    }
}
