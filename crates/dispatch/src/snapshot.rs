//! A session, in the form in which it is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_core::support::lock;
use toolyard_core::{Directories, Mode, SessionState, Verdict};

use crate::error::SetupError;
use crate::state::session::SessionInner;

const VERSION: u64 = 1;

/// A saved session: its mode, remembered rules, directories, the definitions already sent, and each
/// extension that opts in. It serialises with a format version.
///
/// It can grant permissions, so keep it where only the host can change it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Snapshot(#[serde(deserialize_with = "crate::version::read::<VERSION, _, _>")] Saved);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Saved {
    version: u64,
    id: String,
    mode: Mode,
    mode_before_plan: Option<Mode>,
    rules: Vec<SavedRule>,
    /// Deny rules that last until the user's next message.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    denied_for_now: Vec<String>,
    /// Allow rules that count only for a remote workspace's tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    allowed_by_workspace: Vec<String>,
    /// Set if a call moved the session, as entering a worktree does.
    moved_to: Option<PathBuf>,
    additional_directories: Vec<PathBuf>,
    pool: Value,
    extensions: BTreeMap<String, Value>,
    /// The extensions that must forget every result when they are restored.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    stale_extensions: BTreeSet<String>,
    /// The earlier state that these extensions must be offered when they are restored.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    rewound_extensions: BTreeMap<String, Value>,
    notices: Vec<String>,
    running_jobs: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct SavedRule {
    verdict: Verdict,
    rule: String,
}

impl Snapshot {
    /// Whether the model has been sent this tool's definition.
    #[doc(hidden)] // For the binary.
    pub fn has_offered(&self, tool: &str) -> bool {
        let Some(sent) = self.0.pool["sent"].as_array() else { return false };
        sent.iter().any(|sent| sent["definition"]["name"] == tool)
    }

    /// What a rewind goes back to: the mode, the directory that the session has moved to, and each
    /// extension's state.
    #[doc(hidden)] // For `toolyard-agent`.
    pub fn into_moment(self) -> (Mode, Option<PathBuf>, BTreeMap<String, Value>) {
        let mut extensions = self.0.extensions;
        // Only an extension that rewinds will look at its state, and it would have taken this one.
        extensions.extend(self.0.rewound_extensions);
        (self.0.mode, self.0.moved_to, extensions)
    }

    pub(crate) fn of(session: &SessionInner, extensions: BTreeMap<String, Value>) -> Self {
        let state = &session.state;
        let permissions = session.permissions();
        // The inbox can be read only by emptying it.
        let notices = state.inbox.take();
        for notice in &notices {
            state.inbox.push(notice);
        }
        let running = state.jobs.list().into_iter().filter(|job| job.end().is_none());
        let running = running.map(|job| format!("{} ({})", job.id(), job.description()));
        let Directories { cwd, additional, .. } = &*permissions.directories;
        let terms = state.extensions.get::<crate::workspace::ProjectTerms>();
        let is_the_runtimes = |path| match &terms {
            Some(terms) => terms.directories.contains(path),
            None => session.far.is_none() && session.runtime.directories.contains(path),
        };
        let added = additional.iter().filter(|path| !is_the_runtimes(path));
        let controls = lock(&session.controls);
        let remembered = controls.remembered.clone();
        let mode_before_plan = controls.mode_before_plan;
        let denied_for_now = controls.denied_for_now.clone();
        let allowed_by_workspace = controls.allowed_by_workspace.clone();
        drop(controls);
        // JSON cannot hold a path that is not Unicode. Such a directory is not found on restoring,
        // and the model is told so.
        let storable = |path: &PathBuf| PathBuf::from(&*path.to_string_lossy());
        Self(Saved {
            version: VERSION,
            id: state.id.clone(),
            mode: permissions.mode,
            mode_before_plan,
            rules: remembered
                .into_iter()
                .map(|(verdict, rule)| SavedRule { verdict, rule })
                .collect(),
            denied_for_now,
            allowed_by_workspace,
            moved_to: (*cwd != permissions.project_dir).then(|| storable(cwd)),
            additional_directories: added.map(storable).collect(),
            pool: session.pool.save(),
            stale_extensions: state.extensions.stale(),
            rewound_extensions: state.extensions.missed_rewinds(),
            extensions,
            notices: notices.into_iter().map(|notice| session.masked(notice)).collect(),
            running_jobs: running.map(|job| session.masked(job)).collect(),
        })
    }

    pub(crate) fn id(&self) -> &str {
        &self.0.id
    }

    pub(crate) fn extension(&self, key: &str) -> Option<&Value> {
        self.0.extensions.get(key)
    }

    /// Restores what is needed to build the session, and returns the saved mode.
    pub(crate) fn restore_state(&mut self, state: &mut SessionState) -> Mode {
        state.id.clone_from(&self.0.id);
        state.extensions.restore(std::mem::take(&mut self.0.extensions));
        state.extensions.restore_stale(std::mem::take(&mut self.0.stale_extensions));
        state.extensions.restore_missed_rewinds(std::mem::take(&mut self.0.rewound_extensions));
        self.0.mode
    }

    /// Restores the rest.
    pub(crate) fn restore_into(self, session: &SessionInner) -> Result<(), SetupError> {
        let saved = self.0;
        let inbox = &session.state.inbox;
        for SavedRule { verdict, rule } in &saved.rules {
            session.remember(*verdict, rule)?;
        }
        if !saved.denied_for_now.is_empty() {
            session.deny_until_next_message(&saved.denied_for_now)?;
        }
        if session.far.is_some() {
            lock(&session.controls).allow_far_tools(&saved.allowed_by_workspace, true)?;
        }
        for find in &session.runtime.restored_hooks {
            let hooks = find(&session.state);
            lock(&session.controls).added_hooks.extend_once(&hooks);
        }
        let permitted = |mode: &Mode| session.runtime.permit_mode(&session.state, *mode).is_ok();
        lock(&session.controls).mode_before_plan = saved.mode_before_plan.filter(permitted);
        session.pool.restore(&saved.pool)?;
        for notice in saved.notices {
            inbox.push(notice);
        }

        let existing = |path: &PathBuf| match session.real_directory(path) {
            Ok(real) => Some(real),
            Err(error) => {
                inbox.push(format!("On resuming: {error}."));
                None
            }
        };
        let moved_to = saved.moved_to.as_ref().and_then(existing);
        let added: Vec<_> = saved.additional_directories.iter().filter_map(existing).collect();
        session.change_directories(|all| {
            if let Some(cwd) = moved_to {
                all.cwd = cwd;
            }
            all.additional.retain(|path| !added.contains(path));
            all.additional.extend(added);
        });
        if !saved.running_jobs.is_empty() {
            inbox.push(format!(
                "The conversation was restored, and these background jobs were lost: {}. Start \
                 again any that you still need.",
                saved.running_jobs.join(", ")
            ));
        }
        Ok(())
    }
}
