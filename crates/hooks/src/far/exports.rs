//! Gets the variables that `SessionStart` hooks set to the workspace's commands.
//!
//! The host keeps them all, in memory only, and gives them to each new worker after a lost link.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use toolyard_core::far::{Elsewhere, Service};
use toolyard_core::support::lock;
use toolyard_core::{EnvPolicy, Extension, SessionState};

use crate::HookSession;
use crate::external::command::{CommandHook, all_variables};
use crate::external::env_file::{self, EnvFile, without_env_files};
use crate::protocol::output::capped;

/// Of one hook's code, and of all the variables. No system gives a program much more.
pub(super) const MAX_BYTES: usize = 2 << 20;
const BYTES_OF_AN_ENTRY: usize = 64;

/// Variables with their new values. One without a value is unset.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Exports(pub(crate) BTreeMap<String, Option<String>>);

impl Service for Exports {
    const NAME: &'static str = "export";
    type Answer = ();
}

// The values may be secrets.
impl std::fmt::Debug for Exports {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

#[derive(Default)]
struct Kept(Mutex<Exports>);

impl Extension for Kept {}

impl Exports {
    /// On the host: all that the workspace's commands have been given.
    pub fn of(state: &SessionState) -> Self {
        state.extensions.get::<Kept>().map(|kept| lock(&kept.0).clone()).unwrap_or_default()
    }

    /// Gives them to this machine's later commands.
    pub fn apply(&self, state: &SessionState) {
        if !self.0.is_empty() {
            env_file::apply(self, state);
        }
    }

    fn keep(&self, state: &SessionState) -> Result<(), String> {
        let kept = state.extensions.get_or_default::<Kept>();
        let mut kept = lock(&kept.0);
        let staying = kept.0.iter().filter(|(name, _)| !self.0.contains_key(*name));
        let mut bytes = 0;
        for (name, value) in staying.chain(&self.0) {
            bytes += BYTES_OF_AN_ENTRY + name.len() + value.as_ref().map_or(0, String::len);
        }
        if bytes > MAX_BYTES {
            return Err(format!("Hooks have set more than {} MiB of variables.", MAX_BYTES >> 20));
        }
        kept.0.extend(self.0.clone());
        Ok(())
    }
}

/// Runs what one of the workspace's hooks has written to `CLAUDE_ENV_FILE`.
#[derive(Debug, Serialize, Deserialize)]
pub struct RunEnvFile {
    code: String,
    /// The hook's own.
    variables: Arc<[(String, String)]>,
}

impl Service for RunEnvFile {
    const NAME: &'static str = "run_env_file";
    /// What it has changed, and a message for the person.
    type Answer = (Exports, Option<String>);
}

impl RunEnvFile {
    pub(super) fn new(code: String, hook: &CommandHook) -> Self {
        Self { code, variables: hook.variables.clone() }
    }

    /// On the host. Returns messages for the person.
    pub(crate) async fn send(self, state: &SessionState) -> Vec<String> {
        let Some(workspace) = &state.elsewhere else { return Vec::new() };
        match workspace.ask(&self).await {
            Ok((exports, problem)) => {
                let problem = problem.map(|problem| capped(&problem));
                problem.into_iter().chain(exports.keep(state).err()).collect()
            }
            Err(error) => vec![not_set(error.message())],
        }
    }

    /// In the worker.
    pub async fn answer(self, session: &HookSession) -> (Exports, Option<String>) {
        let variables = all_variables(&self.variables, session);
        let (exports, mut problem) = match EnvFile::create(session, variables, self.code).await {
            Ok(file) => file.run().await,
            Err(error) => (Exports::default(), Some(not_set(&error.to_string()))),
        };
        exports.apply(&session.state);
        if let Some(problem) = &mut problem {
            session.state.secrets.mask(problem);
        }
        (exports, problem)
    }
}

/// Sends the workspace what one of the host's hooks has set, as far as that is of use there and no
/// secret. Returns messages for the person.
pub(crate) async fn share(
    mut exports: Exports,
    workspace: &Elsewhere,
    state: &SessionState,
) -> Vec<String> {
    let hosts_own = without_env_files(state).current();
    let mut staying = Vec::new();
    exports.0.retain(|name, value| {
        // A changed `PATH`, for one, names this machine's folders.
        let is_new = !hosts_own.iter().any(|(own, _)| own == name.as_str());
        let may_go = is_new && !may_be_secret(name, value.as_deref().unwrap_or_default(), state);
        if !may_go {
            staying.push(name.clone());
        }
        may_go
    });

    let mut messages = Vec::new();
    if !staying.is_empty() {
        messages.push(format!(
            "The remote workspace does not get {} from a hook of the host's: it gets only new \
             variables that do not look like secrets. Use a hook of the project's for others.",
            staying.join(", ")
        ));
    }
    if exports.0.is_empty() {
        return messages;
    }
    if let Err(problem) = exports.keep(state) {
        messages.push(problem);
    } else if let Err(error) = workspace.ask(&exports).await {
        messages.push(not_set(error.message()));
    }
    messages
}

fn may_be_secret(name: &str, value: &str, state: &SessionState) -> bool {
    let mut masked = value.to_owned();
    state.secrets.mask(&mut masked);
    let is_url_with_login = value.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
    !EnvPolicy::default().passes(name) || masked != value || is_url_with_login
}

fn not_set(why: &str) -> String {
    format!("A hook's variables were not set in the remote workspace. {}", capped(why))
}
