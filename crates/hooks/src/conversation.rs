//! What a hook is told about a conversation.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::Value;
use toolyard_core::{Conversation, Extension, Message, Mode, SessionState};

use crate::{HookCall, Occasion};

/// The session in which something happens.
#[derive(Clone)]
#[non_exhaustive]
pub struct HookSession {
    /// Its id, which sub-agent it is, and its extensions.
    pub state: Arc<SessionState>,
    /// Its working directory.
    pub cwd: PathBuf,
    /// Where it began. Commands get it as `CLAUDE_PROJECT_DIR`.
    pub project_dir: PathBuf,
    /// Its permission mode.
    pub mode: Mode,
    /// The conversation so far, if the host has given it.
    pub history: Option<Arc<[Arc<Message>]>>,
    /// Tells a worker whose work the changes of the workspace's hooks are. Null if a person's.
    #[doc(hidden)] // Set and read by toolyard-dispatch.
    pub watch: Value,
}

impl HookSession {
    /// A session whose project is its working directory.
    #[doc(hidden)] // For toolyard-dispatch.
    pub fn new(state: Arc<SessionState>, cwd: PathBuf, mode: Mode) -> Self {
        Self { state, project_dir: cwd.clone(), cwd, mode, history: None, watch: Value::Null }
    }

    /// Whether its files are in a remote workspace. Its directories are then that machine's: do not
    /// open them on this one.
    pub fn is_remote(&self) -> bool {
        self.state.elsewhere.is_some()
    }

    /// The session that a call belongs to.
    pub(crate) fn of(call: &HookCall) -> Self {
        let cx = &call.cx;
        let mut session = Self::new(cx.session().clone(), cx.cwd().to_owned(), cx.policy().mode());
        session.project_dir.clone_from(&call.project_dir);
        session.watch.clone_from(&call.watch);
        if let Some(conversation) = cx.conversation() {
            session.set_conversation(conversation);
        }
        session
    }

    /// Takes the history from an exchange. A reply that is still streaming is not waited for.
    #[doc(hidden)] // For toolyard-dispatch.
    pub fn set_conversation(&mut self, conversation: &Conversation) {
        let earlier = conversation.request().messages.iter().cloned();
        self.history = Some(earlier.chain(conversation.reply().now_or_never()).collect());
    }

    /// The names of the sub-agent's type, the usual one first. At the root there are none.
    pub(crate) fn agent_types(&self) -> Vec<String> {
        let Some(agent) = &self.state.agent else { return Vec::new() };
        let given = self.state.extensions.get::<AgentTypeNames>();
        let mut names = given.map(|names| names.0.clone()).unwrap_or_default();
        names.push(agent.name.clone());
        names
    }
}

// The history may hold secrets.
impl fmt::Debug for HookSession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("HookSession");
        fields.field("state", &self.state).field("cwd", &self.cwd).finish_non_exhaustive()
    }
}

/// The names of a sub-agent's type, the usual one first. Its label may be a teammate's name instead.
#[derive(Debug)]
#[doc(hidden)] // From toolyard-subagents.
#[allow(clippy::exhaustive_structs, reason = "hidden items are not promised")]
pub struct AgentTypeNames(pub Vec<String>);

impl Extension for AgentTypeNames {}

/// Something that happens round the calls of a conversation. What its two texts hold depends on the
/// event, and each method of [`Hook`](crate::Hook) says so.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ConversationEvent {
    /// The session, which may be a sub-agent's.
    pub session: HookSession,
    /// What a matcher is compared with, such as `startup` or a sub-agent's type.
    pub kind: String,
    /// The words that it is about, such as the user's prompt.
    pub text: String,
    /// When the model stops: it has been working on because a hook sent it back.
    pub was_sent_back: bool,
    pub(crate) occasion: Occasion,
}

impl ConversationEvent {
    /// The kind of an event about a sub-agent is found here.
    #[doc(hidden)] // For toolyard-dispatch.
    pub fn new(occasion: Occasion, session: HookSession, kind: &str, text: &str) -> Self {
        let mut kind = kind.to_owned();
        if matches!(occasion, Occasion::SubagentStart | Occasion::SubagentStop) {
            kind = session.agent_types().into_iter().next().unwrap_or_default();
        }
        Self { session, kind, text: text.to_owned(), was_sent_back: false, occasion }
    }

    /// The names of which a matcher must choose one.
    pub(crate) fn names(&self) -> Vec<String> {
        match self.occasion {
            Occasion::SubagentStart | Occasion::SubagentStop => self.session.agent_types(),
            _ => vec![self.kind.clone()],
        }
    }
}
