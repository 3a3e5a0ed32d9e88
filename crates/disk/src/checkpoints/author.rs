//! Whose change a checkpoint is. An id is not enough: models use one again in a later turn, and
//! sub-agents side by side may all use the same.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolyard_core::SessionState;
use toolyard_core::support::lock;

use super::change::Change;
use super::{Checkpoint, Checkpoints};

/// A call, after those that led to it: the call that started its sub-agent, and the tools that it is
/// nested in. Each has its id, and the mark at which it began.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lineage(Vec<(String, u64)>);

impl Lineage {
    /// That of a call which this one has led to.
    #[must_use]
    pub fn leading_to(&self, call_id: &str, mark: u64) -> Self {
        let mut calls = self.0.clone();
        calls.push((call_id.to_owned(), mark));
        Self(calls)
    }

    /// The mark at which its last call began.
    pub fn began(&self) -> u64 {
        self.0.last().map_or(0, |(_, mark)| *mark)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Origin {
    pub(super) calls: Lineage,
    /// Set if it was seen when no call was running, but this job was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) job: Option<String>,
    /// The job's call had ended a while before.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_late: bool,
    /// Set if a forced undo made it, to the mark that it went back to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) forced_to: Option<u64>,
}

impl Origin {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn beginning_of(&self, call_id: &str) -> Option<u64> {
        self.calls.0.iter().find(|(id, _)| id == call_id).map(|(_, mark)| *mark)
    }

    /// An undo leaves such a change alone. While a server runs all day, most of what is put down to
    /// it is a person's work.
    pub(super) fn is_job_from_before(&self, mark: u64) -> bool {
        self.job.is_some() && self.calls.began() < mark
    }
}

/// What all the checkpoints of one call have in common.
#[derive(Clone, Debug)]
pub(super) struct Author {
    pub(super) call_id: String,
    pub(super) origin: Origin,
}

impl Author {
    pub(super) fn of(lineage: &Lineage) -> Self {
        let call_id = lineage.0.last().map(|(id, _)| id.clone()).unwrap_or_default();
        Self { call_id, origin: Origin { calls: lineage.clone(), ..Origin::default() } }
    }
}

/// The id of a sub-agent, if it is one's, and of its call.
type CallKey = (Option<String>, String);

/// The calls that may be changing files now.
pub(super) type Running = HashMap<CallKey, Lineage>;

fn key(session: &SessionState, call_id: &str) -> CallKey {
    (session.agent.as_ref().map(|agent| agent.id.clone()), call_id.to_owned())
}

/// While it lives, the checkpoints that a tool makes under its call's id get that call's lineage.
#[derive(Debug)]
pub struct RunningCall {
    checkpoints: Arc<Checkpoints>,
    key: CallKey,
}

impl RunningCall {
    /// Announces the last call of `lineage`.
    pub fn new(session: &SessionState, lineage: Lineage) -> Self {
        let checkpoints = session.extensions.get_or_default::<Checkpoints>();
        let key = key(session, &Author::of(&lineage).call_id);
        lock(&checkpoints.running).insert(key.clone(), lineage);
        Self { checkpoints, key }
    }
}

impl Drop for RunningCall {
    fn drop(&mut self) {
        lock(&self.checkpoints.running).remove(&self.key);
    }
}

/// What a call has changed, with its nested calls and its sub-agents.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct CallChanges {
    /// Sorted, and each once.
    pub paths: Vec<PathBuf>,
    /// Those of them that a command, a hook or a sub-agent changed, and not the tool's own edit.
    pub side_effects: Vec<PathBuf>,
    /// Sentences on what no undo takes back, such as a move of git's `HEAD`.
    pub remarks: Vec<String>,
}

impl CallChanges {
    fn among(changes: &[Checkpoint], lineage: &Lineage) -> Self {
        let mut paths = BTreeSet::new();
        let mut side_effects = BTreeSet::new();
        let mut remarks = Vec::new();
        for checkpoint in changes.iter().filter(|it| it.origin.calls.0.starts_with(&lineage.0)) {
            paths.extend(checkpoint.paths());
            if let Change::Remark { remark } = &checkpoint.change {
                remarks.push(remark.clone());
            }
            if matches!(checkpoint.change, Change::Observed(_))
                || checkpoint.origin.calls != *lineage
            {
                side_effects.extend(checkpoint.paths());
            }
        }
        Self { paths: Vec::from_iter(paths), side_effects: Vec::from_iter(side_effects), remarks }
    }
}

impl Checkpoints {
    pub(super) fn author(&self, session: &SessionState, call_id: &str) -> Author {
        match lock(&self.running).get(&key(session, call_id)) {
            Some(lineage) => Author::of(lineage),
            None => Author { call_id: call_id.to_owned(), origin: Origin::default() },
        }
    }

    /// What a call has changed. It may block as [`list`](Self::list) does.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn changes_of(&self, lineage: &Lineage) -> CallChanges {
        CallChanges::among(&self.list_from(lineage.began()), lineage)
    }

    /// The same, if it can be said without waiting, or reading the disk.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn recent_changes_of(&self, lineage: &Lineage) -> Option<CallChanges> {
        let history = self.history.try_lock().ok()?;
        Some(CallChanges::among(history.in_memory_from(lineage.began())?, lineage))
    }
}
