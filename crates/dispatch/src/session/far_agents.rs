//! What the agent loop and the sub-agent family need of a remote session, on either side.

use std::path::Path;
use std::sync::Mutex;

use toolyard_core::support::any_path::AnyPath;
use toolyard_core::support::{clip_bytes, lock};
use toolyard_core::{AnyTool, Cancellation, Context, Extension, ToolError};
use toolyard_disk::FilesRead;
use toolyard_registry::Entry;

use super::Session;
use crate::error::SetupError;
use crate::workspace::services::{ChangesAround, Reminders};

const MAX_REMINDERS: usize = 100;
const MAX_REMINDER_BYTES: usize = 200_000;

/// In a worker, the sub-agents that a session has started, each with the signal of its end.
#[derive(Default)]
struct MirroredAgents(Mutex<Vec<(String, Cancellation)>>);

impl Extension for MirroredAgents {}

#[doc(hidden)] // For `toolyard-agent` and `toolyard-subagents`.
impl Session {
    /// The user's home on this machine, which in a remote session is not the state's.
    pub fn users_home(&self) -> Option<&Path> {
        self.inner.runtime.home.as_deref()
    }

    /// Whether calls of this tool run in a remote workspace.
    pub fn runs_in_workspace(&self, tool: &AnyTool) -> bool {
        self.inner.far.as_ref().is_some_and(|far| far.has_tool(tool))
    }

    /// As [`grant`](Self::grant), for rules that came from the workspace. They count only for its
    /// tools.
    pub fn grant_to_workspace(&self, rules: &[String]) -> Result<(), SetupError> {
        lock(&self.inner.controls).allow_far_tools(rules, false)
    }

    /// The same for rules that last, and that snapshots keep.
    pub fn allow_to_workspace(&self, rules: &[String]) -> Result<(), SetupError> {
        lock(&self.inner.controls).allow_far_tools(rules, true)
    }

    /// Says which calls' results the model can still see; see [`FilesRead::keep_in_sight`].
    pub fn keep_in_sight(&self, visible_calls: &[&str], has_lost_some: bool) {
        if let Some(far) = &self.inner.far {
            let ids = visible_calls.iter().map(|id| (*id).to_owned());
            far.keep_in_sight(ids.collect(), has_lost_some);
        } else if let Some(files) = self.state().extensions.get::<FilesRead>() {
            files.keep_in_sight(visible_calls, has_lost_some);
        }
    }

    /// The [reminder](toolyard_core::Tool::reminder) of each tool that runs in the workspace.
    pub async fn reminders_from_workspace(&self) -> Result<Vec<(Entry, String)>, ToolError> {
        let Some(workspace) = &self.state().elsewhere else { return Ok(Vec::new()) };
        let sent = workspace.ask(&Reminders).await?;
        let mut reminders = Vec::new();
        for entry in self.pool().tools() {
            let own = sent.iter().find(|(name, _)| name == entry.tool().original_name());
            if let Some((_, text)) = own
                && self.runs_in_workspace(entry.tool())
                && reminders.len() < MAX_REMINDERS
            {
                // Masked first, since half of a secret would not be recognised.
                let text = clip_bytes(&self.inner.masked(text.clone()), MAX_REMINDER_BYTES);
                reminders.push((entry, text));
            }
        }
        Ok(reminders)
    }

    /// In a worker, the name of one of this session's sub-agents that has not ended. Its job is the
    /// host's, so it is in no list here.
    pub fn mirrored_agent_at_work(&self) -> Option<String> {
        let agents = self.state().extensions.get::<MirroredAgents>()?;
        let agents = lock(&agents.0);
        agents.iter().find(|(_, ended)| !ended.is_cancelled()).map(|(name, _)| name.clone())
    }

    pub(crate) fn note_mirrored_agent(&self, child: &Self) {
        let Some(label) = &child.state().agent else { return };
        let agents = self.state().extensions.get_or_default::<MirroredAgents>();
        let mut agents = lock(&agents.0);
        agents.retain(|(_, ended)| !ended.is_cancelled());
        agents.push((label.name.clone(), child.state().ended.clone()));
    }
}

pub(crate) async fn answer_changes_around(
    question: ChangesAround,
    cx: Context,
) -> Result<(usize, Vec<AnyPath>), ToolError> {
    let session = Session::of(&cx).ok_or_else(ToolError::cancelled)?;
    let (earlier, paths) = session.changes_around(question.mark).await?;
    Ok((earlier, paths.into_iter().map(AnyPath).collect()))
}

pub(crate) async fn answer_reminders(
    _: Reminders,
    cx: Context,
) -> Result<Vec<(String, String)>, ToolError> {
    let session = Session::of(&cx).ok_or_else(ToolError::cancelled)?;
    cx.blocking(move |cx| {
        let mut reminders = Vec::new();
        // The host's gates and filters choose among them.
        for (entry, _) in session.inner.pool.registry().all_entries(cx.session()) {
            if let Some(mut text) = entry.tool().reminder(cx.session()) {
                cx.session().secrets.mask(&mut text);
                reminders.push((entry.name().to_owned(), text));
            }
        }
        Ok(reminders)
    })
    .await
}
