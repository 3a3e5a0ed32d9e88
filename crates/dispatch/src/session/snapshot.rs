use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_core::{Mode, Verdict};

use super::SessionInner;
use crate::error::real_directory;
use crate::version::Version;
use crate::{SetupError, lock};

/// A saved session: its mode, remembered rules, directories, the definitions already sent, and each
/// extension that opts in. It serialises with a format version.
///
/// It can grant permissions, so keep it where only the host can change it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Snapshot {
    version: Version<1>,
    pub(super) id: String,
    pub(super) mode: Mode,
    mode_before_plan: Option<Mode>,
    rules: Vec<SavedRule>,
    /// Set if a call moved the session, as entering a worktree does.
    moved_to: Option<PathBuf>,
    additional_directories: Vec<PathBuf>,
    pool: Value,
    pub(super) extensions: BTreeMap<String, Value>,
    notices: Vec<String>,
    running_jobs: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct SavedRule {
    verdict: Verdict,
    rule: String,
}

impl Snapshot {
    pub(super) fn of(session: &SessionInner) -> Self {
        let (state, permissions) = (&session.state, session.permissions());
        let notices = state.inbox.take();
        notices.iter().for_each(|notice| state.inbox.push(notice));
        let running = state.jobs.list().into_iter().filter(|job| job.end().is_none());
        let running = running.map(|job| format!("{} ({})", job.id(), job.description()));
        let (cwd, additional) = (&permissions.directories.cwd, &permissions.directories.additional);
        let added = additional.iter().filter(|path| !session.runtime.directories.contains(path));
        let (remembered, mode_before_plan) = {
            let controls = lock(&session.controls);
            (controls.remembered.clone(), controls.mode_before_plan)
        };
        Self {
            version: Version,
            id: state.id.clone(),
            mode: permissions.mode,
            mode_before_plan,
            rules: remembered
                .into_iter()
                .map(|(verdict, rule)| SavedRule { verdict, rule })
                .collect(),
            moved_to: (*cwd != permissions.project_dir).then(|| cwd.clone()),
            additional_directories: added.cloned().collect(),
            pool: session.pool.save(),
            extensions: state.extensions.save(),
            notices: notices.into_iter().map(|notice| session.masked(notice)).collect(),
            running_jobs: running.map(|job| session.masked(job)).collect(),
        }
    }

    /// Restores what the builder has not: the id, mode and extensions are needed earlier.
    pub(super) fn restore_into(self, session: &SessionInner) -> Result<(), SetupError> {
        let inbox = &session.state.inbox;
        for SavedRule { verdict, rule } in &self.rules {
            session.remember(*verdict, rule)?;
        }
        let permitted = |mode: &Mode| session.runtime.permit_mode(*mode).is_ok();
        lock(&session.controls).mode_before_plan = self.mode_before_plan.filter(permitted);
        session.pool.restore(&self.pool)?;
        self.notices.into_iter().for_each(|notice| inbox.push(notice));

        let existing = |path: &PathBuf| {
            let gone = |error: &SetupError| inbox.push(format!("On resuming: {error}."));
            real_directory(path).inspect_err(gone).ok()
        };
        let moved_to = self.moved_to.as_ref().and_then(existing);
        let added: Vec<_> = self.additional_directories.iter().filter_map(existing).collect();
        session.change_directories(|all| {
            all.cwd = moved_to.unwrap_or_else(|| all.cwd.clone());
            all.additional.retain(|path| !added.contains(path));
            all.additional.extend(added);
        });
        if !self.running_jobs.is_empty() {
            inbox.push(format!(
                "The conversation was restored, and these background jobs were lost: {}. Start \
                 again any that you still need.",
                self.running_jobs.join(", ")
            ));
        }
        Ok(())
    }
}
