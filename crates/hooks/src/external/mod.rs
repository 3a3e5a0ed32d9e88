//! Hooks that a file describes: a command, a request to a server, or a question to the model.

pub(crate) mod command;
pub(crate) mod env_file;
#[cfg(feature = "http")]
pub(crate) mod http;
mod placeholders;
pub(crate) mod prompt;
mod recap;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use toolyard_core::support::{OutputFile, lock};
use toolyard_core::{ChildKind, Extension, Inherit, SessionState};

use self::command::CommandHook;
use self::env_file::EnvFile;
use self::prompt::PromptHook;
use crate::far::{self, RunEnvFile};
use crate::late::{self, OBJECTION};
use crate::protocol::input;
use crate::protocol::output::{Heard, MAX_TEXT_CHARS, capped};
use crate::rounds::{self, Rounds};
use crate::{HookSession, Occasion};

const ROOM_FOR_MARK: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct External {
    pub(crate) occasion: Occasion,
    pub(crate) action: Action,
    /// Nothing waits for it.
    pub(crate) background: bool,
    /// It runs once in a conversation.
    pub(crate) once: bool,
    /// It is about the sub-agent whose file has it, and not about those that this one starts.
    pub(crate) is_agents_own: bool,
    /// A remote workspace has named it.
    pub(crate) is_from_workspace: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Action {
    Command(CommandHook),
    #[cfg(feature = "http")]
    Http(http::HttpHook),
    Prompt(PromptHook),
    /// A guard that must not fail open, and cannot be run here. It fails each time.
    Impossible {
        kind: String,
        why: String,
    },
}

/// What a `SessionStart` command has written to `CLAUDE_ENV_FILE`.
pub(crate) enum EnvCode {
    Here(Box<EnvFile>),
    There(RunEnvFile),
}

impl EnvCode {
    /// Sets its variables, and returns messages for the person.
    pub(crate) async fn apply(self, state: &SessionState) -> Vec<String> {
        let (exports, problem) = match self {
            Self::Here(file) => file.run().await,
            Self::There(code) => return code.send(state).await,
        };
        exports.apply(state);
        let mut messages = Vec::from_iter(problem);
        if let Some(workspace) = &state.elsewhere {
            messages.extend(far::exports::share(exports, workspace, state).await);
        }
        messages
    }
}

/// The hooks with `once` that have run.
#[derive(Default)]
struct Spent(Mutex<Vec<Arc<External>>>);

impl Extension for Spent {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

/// Warns that this command was cut off before it could object. It does so when it is dropped,
/// because a program that exits drops its tasks without running them again.
struct Unheard(Option<String>);

impl Unheard {
    fn dismiss(&mut self) {
        self.0 = None;
    }
}

impl Drop for Unheard {
    fn drop(&mut self) {
        if let Some(command) = &self.0 {
            tracing::warn!(
                "The hook `{command}` was ended with its session, before it could object. Remove \
                 its `asyncRewake` to have it waited for."
            );
        }
    }
}

impl External {
    /// What it runs, for a person.
    pub(crate) fn describe(&self) -> String {
        match &self.action {
            Action::Command(hook) => hook.command.clone(),
            #[cfg(feature = "http")]
            Action::Http(hook) => hook.describe(),
            Action::Prompt(hook) => hook.describe(),
            Action::Impossible { kind, .. } => kind.clone(),
        }
    }

    /// A question to the model is the host's to ask, whoever has written it.
    pub(crate) fn runs_in_workspace(&self) -> bool {
        self.is_from_workspace
            && !matches!(self.action, Action::Prompt(_) | Action::Impossible { .. })
    }

    /// `fields` are the event's own part of the input.
    pub(crate) async fn run(
        self: &Arc<Self>,
        session: HookSession,
        fields: Value,
        limit: Duration,
    ) -> (Heard, Option<EnvCode>) {
        if self.once && !self.use_up(&session.state) {
            return (Heard::default(), None);
        }
        let input = input::complete(fields, self, &session).await;
        if !self.background {
            return self.act(&session, &input, limit).await;
        }
        let place = self.is_from_workspace.then(|| far::share::place_in_background(&session.state));
        if let Some(Err(fault)) = place {
            return (Heard::failure(fault), None);
        }
        let hook = self.clone();
        let mut command = self.describe();
        session.state.secrets.mask(&mut command);
        let mut unheard = Unheard(self.rewakes().then_some(command));
        tokio::spawn(async move {
            let _place = place;
            let running = async {
                let (mut heard, env_file) = hook.act(&session, &input, limit).await;
                if let Some(file) = env_file {
                    heard.reply.messages.extend(file.apply(&session.state).await);
                }
                hook.deliver_late(heard, &session.state);
            };
            if session.state.ended.run(running).await.is_some() {
                unheard.dismiss();
            }
        });
        (Heard::default(), None)
    }

    fn rewakes(&self) -> bool {
        matches!(&self.action, Action::Command(hook) if hook.rewakes)
    }

    /// Says whether this is its first run.
    fn use_up(self: &Arc<Self>, state: &SessionState) -> bool {
        let spent = state.extensions.get_or_default::<Spent>();
        let mut spent = lock(&spent.0);
        let is_first = !spent.contains(self);
        if is_first {
            spent.push(self.clone());
        }
        is_first
    }

    async fn act(
        &self,
        session: &HookSession,
        input: &Value,
        limit: Duration,
    ) -> (Heard, Option<EnvCode>) {
        if self.runs_in_workspace() {
            return Box::pin(far::running::ask(self, session, input, limit)).await;
        }
        self.act_here(session, input, limit).await
    }

    pub(crate) async fn act_here(
        &self,
        session: &HookSession,
        input: &Value,
        limit: Duration,
    ) -> (Heard, Option<EnvCode>) {
        let mut env_file = None;
        let asked = match &self.action {
            Action::Command(hook) => {
                let (heard, file) = hook.run(self.occasion, session, input, limit).await;
                env_file = file.map(|file| EnvCode::Here(Box::new(file)));
                Ok(heard)
            }
            #[cfg(feature = "http")]
            Action::Http(hook) => within(limit, hook.post(self.occasion, session, input)).await,
            Action::Prompt(hook) => within(limit, hook.ask(self.occasion, session, input)).await,
            Action::Impossible { why, .. } => Err(format!("cannot run: {why}")),
        };
        let mut heard = asked.unwrap_or_else(Heard::failure);
        for note in &mut heard.reply.context {
            shorten(note, &session.state).await;
        }
        (heard, env_file)
    }

    /// Hands on what a hook has said in the background.
    fn deliver_late(&self, heard: Heard, state: &SessionState) {
        let mut messages = heard.reply.messages;
        let rounds = state.extensions.get_or_default::<Rounds>();
        for mut note in heard.reply.context {
            state.secrets.mask(&mut note);
            if !self.occasion.is_about_a_call() && !note.starts_with(OBJECTION) {
                late::hold(state, note);
            } else if self.occasion.is_a_stop() && !rounds.wake() {
                messages.push(rounds::overruled(&note));
            } else {
                state.inbox.push(note);
            }
        }
        for message in heard.fault.into_iter().chain(messages) {
            let event = self.occasion.name();
            let mut warning =
                format!("The background {event} hook `{}`: {message}", self.describe());
            state.secrets.mask(&mut warning);
            tracing::warn!("{warning}");
        }
    }
}

/// Cuts a long note, and tells the model where it can read the whole.
async fn shorten(note: &mut String, state: &SessionState) {
    // A note that has been cut already is a little longer than the limit.
    if note.chars().count() <= MAX_TEXT_CHARS + ROOM_FOR_MARK {
        return;
    }
    state.secrets.mask(note);
    let stored = OutputFile::store(state, "hook", note).await;
    *note = capped(note);
    if let Ok(path) = stored {
        *note += &format!("\nThe whole note is in {}", path.display());
    }
}

pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    let done = tokio::time::timeout(limit, work).await;
    done.unwrap_or_else(|_| Err(format!("timed out after {limit:?}")))
}
