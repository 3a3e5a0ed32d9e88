//! What the model is told after a summary from the session's own state, so that it does not depend
//! on the summary's being complete.

use std::sync::Arc;

use toolyard_core::support::{clip_to_line, estimate_tokens, fair_share, spawn_blocking};
use toolyard_core::{Block, Message, Mode};
use toolyard_dispatch::Session;
use toolyard_dispatch::registry::Entry;

use super::store::{SMALLEST_EXCERPT, excerpt};
use crate::context::NextRequest;
use crate::instructions;

#[derive(Default)]
pub(super) struct Reminders {
    texts: Vec<String>,
    /// The names and aliases of the tools that gave one.
    tools: Vec<String>,
}

impl Reminders {
    pub(super) async fn collect(session: &Session) -> Self {
        let from_workspace = session.reminders_from_workspace().await.unwrap_or_else(|error| {
            tracing::warn!("the model gets no reminder from the workspace's tools: {error}");
            Vec::new()
        });
        let session = session.handle();
        let collect = move || Self::collect_now(&session, from_workspace);
        let collected = spawn_blocking(collect).await;
        collected.unwrap_or_else(|crash| {
            tracing::warn!("a tool's reminder crashed, so the model gets none: {crash}");
            Self::default()
        })
    }

    fn collect_now(session: &Session, mut by_tool: Vec<(Entry, String)>) -> Self {
        let mut all = Self { texts: vec![mode_and_directory(session)], tools: Vec::new() };
        all.texts.extend(running_jobs(session));
        for entry in session.pool().tools() {
            if let Some(text) = entry.tool().reminder(session.state()) {
                by_tool.push((entry, text));
            }
        }
        for (entry, text) in by_tool {
            all.tools.push(entry.name().to_owned());
            all.tools.extend(entry.tool().aliases());
            // One tool may be there under several names.
            if !all.texts.contains(&text) {
                all.texts.push(text);
            }
        }
        all.texts.extend(session.pool().past_notices());
        all
    }

    /// Adds the project's instructions that leave the context with the messages before `end`.
    pub(super) async fn add_instructions(
        &mut self,
        next: &NextRequest<'_>,
        end: usize,
        lasting: &[Arc<Message>],
    ) {
        let (dropped, rest) = next.request.messages.split_at(end);
        let kept = [lasting, rest].concat();
        let prompt = &next.request.system;
        let reading =
            instructions::reminders(next.session(), prompt, dropped, &kept, next.window());
        self.texts.extend(reading.await);
    }

    pub(super) fn has_one_from(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    /// The reminders as notices. If together they are over `tokens`, the longest are stored and cut.
    pub(super) async fn into_notices(self, session: &Session, tokens: u64) -> Vec<Block> {
        let sizes = self.texts.iter().map(|text| estimate_tokens(text)).collect();
        let share = fair_share(sizes, tokens as usize).max(SMALLEST_EXCERPT as usize);
        let mut notices = Vec::new();
        for mut text in self.texts {
            session.state().secrets.mask(&mut text);
            notices.push(Block::notice(&excerpt(session, "reminder", text, share as u64).await));
        }
        notices
    }
}

fn mode_and_directory(session: &Session) -> String {
    let cwd = session.directories().cwd.clone();
    let mode = match session.mode() {
        Mode::Plan => {
            "Plan mode is on: read and search, and change nothing until a plan is approved."
                .to_owned()
        }
        other => format!("The permission mode is {other}."),
    };
    format!("You are working in {}. {mode}", cwd.display())
}

fn running_jobs(session: &Session) -> Option<String> {
    let mut lines = Vec::new();
    for job in session.state().jobs.list().iter().filter(|job| job.end().is_none()) {
        let mut line = format!("- {}: {}", job.id(), clip_to_line(job.description(), 200));
        if let Some(file) = job.output_file() {
            line += &format!(" (its output is in {})", file.display());
        }
        lines.push(line);
    }
    (!lines.is_empty()).then(|| format!("These jobs are still running:\n{}", lines.join("\n")))
}
