use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::Block;

/// A tool's output, with extras. Plain data becomes one through `.into()`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Reply<T> {
    /// The output. The host keeps it as JSON.
    pub data: T,
    /// What the model reads, in place of [`Tool::to_blocks`](crate::Tool::to_blocks).
    pub blocks: Option<Vec<Block>>,
    /// Messages for the model that follow the turn's results.
    pub follow_ups: Vec<String>,
    /// Changes to the session, applied before the next call. Only a call that runs alone may make
    /// them.
    pub changes: Vec<ContextChange>,
    /// MCP `_meta`.
    pub meta: Option<Map<String, Value>>,
}

impl<T> Reply<T> {
    /// Just the output.
    pub fn new(data: T) -> Self {
        Self { data, blocks: None, follow_ups: Vec::new(), changes: Vec::new(), meta: None }
    }

    /// The text among the [`blocks`](Self::blocks), or nothing if they are not set.
    pub fn text(&self) -> String {
        self.blocks.as_deref().map(Block::join_text).unwrap_or_default()
    }

    /// Sets what the model reads.
    #[must_use]
    pub fn with_blocks(mut self, blocks: Vec<Block>) -> Self {
        self.blocks = Some(blocks);
        self
    }

    /// Sets what the model reads to one text.
    #[must_use]
    pub fn with_text(self, text: impl Into<String>) -> Self {
        self.with_blocks(vec![Block::text(text)])
    }

    /// Adds a text after the [`blocks`](Self::blocks), and keeps those, such as an image. If they are
    /// not set, the model reads only this text.
    #[must_use]
    pub fn with_added_text(mut self, text: impl Into<String>) -> Self {
        self.blocks.get_or_insert_default().push(Block::text(text));
        self
    }

    /// Adds a message that follows the turn's results.
    #[must_use]
    pub fn with_follow_up(mut self, text: impl Into<String>) -> Self {
        self.follow_ups.push(text.into());
        self
    }

    /// Adds a change to the session.
    #[must_use]
    pub fn with_change(mut self, change: ContextChange) -> Self {
        self.changes.push(change);
        self
    }
}

impl<T> From<T> for Reply<T> {
    fn from(data: T) -> Self {
        Self::new(data)
    }
}

/// What a [`build_tool`](crate::build_tool) closure may return: any serialisable value, or a
/// [`Reply`].
pub trait IntoReply {
    /// The output's type.
    type Data: Serialize + Send + 'static;

    /// Wraps the value, unless it is a reply already.
    fn into_reply(self) -> Reply<Self::Data>;
}

impl<T: Serialize + Send + 'static> IntoReply for T {
    type Data = T;

    fn into_reply(self) -> Reply<T> {
        Reply::new(self)
    }
}

impl<T: Serialize + Send + 'static> IntoReply for Reply<T> {
    type Data = T;

    fn into_reply(self) -> Self {
        self
    }
}

/// A change that a call makes to its session.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum ContextChange {
    /// Replaces the primary working directory for every later call, as entering a worktree does.
    /// A shell's `cd` is the shell's own state, and is not this.
    WorkingDirectory(PathBuf),
    /// Switches to plan mode.
    EnterPlanMode,
    /// Returns to the mode that plan mode replaced.
    LeavePlanMode,
    /// Adds allow rules until the model has finished answering the user, as a skill does.
    Grant(Vec<String>),
}
