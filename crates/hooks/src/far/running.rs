//! Has the worker run one of the workspace's hooks.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::ToolError;
use toolyard_core::far::{Elsewhere, Service};

use super::exports::{MAX_BYTES, RunEnvFile};
use super::heard::HeardForm;
use super::transcript::Addition;
use crate::external::command::CommandHook;
use crate::external::{Action, EnvCode, External};
use crate::protocol::output::{Heard, capped};
use crate::{HookReply, HookSession, Occasion};

/// The worker keeps the hook's time. The host waits this much longer.
const MARGIN: Duration = Duration::from_secs(15);
/// The same, if the worker may have to look at the working directories before and after.
const MARGIN_WITH_WATCH: Duration = Duration::from_secs(255);

/// Runs a hook in the workspace.
#[derive(Debug, Serialize, Deserialize)]
pub struct RunHook {
    occasion: Occasion,
    action: ActionForm,
    input: Value,
    limit: Duration,
    transcript: Option<Addition>,
    /// See [`HookSession::watch`].
    pub watch: Value,
}

impl Service for RunHook {
    const NAME: &'static str = "run_hook";
    /// `None` if it has not run, because the worker lacks the earlier part of the transcript.
    type Answer = Option<Ran>;
}

/// What has come of a [`RunHook`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Ran {
    heard: HeardForm,
    /// What it has written to `CLAUDE_ENV_FILE`.
    env_code: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ActionForm {
    Command(CommandHook),
    Http { url: String, headers: Vec<(String, String)>, variables: Vec<String> },
}

/// On the host.
pub(crate) async fn ask(
    hook: &External,
    session: &HookSession,
    input: &Value,
    limit: Duration,
) -> (Heard, Option<EnvCode>) {
    let (Some(workspace), Some(action)) = (&session.state.elsewhere, ActionForm::of(&hook.action))
    else {
        return (Heard::failure("cannot run, because its workspace is not this session's"), None);
    };
    let mut input = input.clone();
    session.state.secrets.mask_json(&mut input);
    // As on one machine, what a hook changes in the background counts as a person's work.
    let watch = if hook.background { Value::Null } else { session.watch.clone() };
    let question =
        RunHook { occasion: hook.occasion, action, input, limit, transcript: None, watch };

    let ran = match question.send(workspace, session).await {
        Ok(ran) => ran,
        Err(error) => return (unanswered(hook.occasion, &error), None),
    };
    let mut env_code = None;
    if let Action::Command(command) = &hook.action
        && hook.occasion == Occasion::SessionStart
        && let Some(code) = ran.env_code.filter(|code| code.len() <= MAX_BYTES)
    {
        env_code = Some(EnvCode::There(RunEnvFile::new(code, command)));
    }
    (ran.heard.into_heard(hook.occasion), env_code)
}

/// The hook has not failed, so its `onFailure` does not apply: it may have been about to deny.
fn unanswered(occasion: Occasion, error: &ToolError) -> Heard {
    let why = capped(error.message());
    let mut heard = Heard::failure(format!("was not heard. {why}"));
    if matches!(occasion, Occasion::Pre | Occasion::Approval) {
        heard.reply = HookReply::deny(format!(
            "A hook of the project's could not check this call. {why} Try it once more, and then \
             tell the user."
        ));
    }
    heard
}

impl RunHook {
    async fn send(
        mut self,
        workspace: &Elsewhere,
        session: &HookSession,
    ) -> Result<Ran, ToolError> {
        let margin = if self.watch.is_null() { MARGIN } else { MARGIN_WITH_WATCH };
        let limit = self.limit.saturating_add(margin);
        for from_the_start in [false, true] {
            self.transcript = Addition::for_session(session, from_the_start).await;
            if let Some(ran) = workspace.ask_within(limit, &self).await? {
                self.transcript.inspect(|addition| addition.note_sent(&session.state));
                return Ok(ran);
            }
        }
        Err(ToolError::failed("The workspace did not take the transcript."))
    }

    /// In the worker.
    pub async fn answer(self, session: &HookSession) -> Option<Ran> {
        let Self { occasion, action, mut input, limit, transcript, .. } = self;
        if let Some(addition) = transcript {
            let path = json!(addition.write(&session.state).await?);
            if occasion == Occasion::SubagentStop {
                input["agent_transcript_path"] = path.clone();
            }
            input["transcript_path"] = path;
        }
        let hook = External {
            occasion,
            action: action.into_action(),
            background: false,
            once: false,
            is_agents_own: false,
            is_from_workspace: false,
        };
        let (mut heard, written) = hook.act_here(session, &input, limit).await;
        let mut env_code = None;
        if let Some(EnvCode::Here(file)) = written {
            match file.read(MAX_BYTES).await {
                Ok(code) => env_code = Some(code).filter(|code| !code.is_empty()),
                Err(problem) => heard.reply.messages.push(problem),
            }
        }
        Some(Ran { heard: HeardForm::new(heard, &session.state.secrets), env_code })
    }
}

impl ActionForm {
    fn of(action: &Action) -> Option<Self> {
        match action {
            Action::Command(hook) => Some(Self::Command(hook.clone())),
            #[cfg(feature = "http")]
            Action::Http(hook) => {
                let headers = hook.headers.iter();
                Some(Self::Http {
                    url: hook.url.to_string(),
                    headers: headers
                        .map(|(name, value)| (name.to_string(), value.clone()))
                        .collect(),
                    variables: hook.variables.clone(),
                })
            }
            Action::Prompt(_) | Action::Impossible { .. } => None,
        }
    }

    fn into_action(self) -> Action {
        let impossible = |why: &str| Action::Impossible { kind: "http".into(), why: why.into() };
        match self {
            Self::Command(hook) => Action::Command(hook),
            #[cfg(feature = "http")]
            Self::Http { url, headers, variables } => {
                let headers = headers.into_iter();
                let headers = headers.map(|(name, value)| Some((name.parse().ok()?, value)));
                match (url.parse(), headers.collect()) {
                    (Ok(url), Some(headers)) => {
                        Action::Http(crate::external::http::HttpHook { url, headers, variables })
                    }
                    _ => impossible("the worker cannot read its URL or its headers"),
                }
            }
            #[cfg(not(feature = "http"))]
            Self::Http { .. } => impossible("the worker in this workspace has no HTTP client"),
        }
    }
}
