//! The host's copy of a mirror's state, such as the files read and the checkpoints.
//!
//! It is one extension, with a key of its own in a snapshot. The host never looks inside: a
//! checkpoint names the workspace's paths, and must not be undone on this machine.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::support::delta::Delta;
use toolyard_core::support::{lock, random_id};
use toolyard_core::{
    BoxError, Context, Extension, Forgotten, ToolError, async_trait, check_format_version,
};

use super::session::RemoteSession;
use crate::protocol::{Saved, Update};

pub(super) const SAVED_AS: &str = "toolyard.workspace";
const FORMAT_VERSION: u64 = 1;
/// The memory that the state of a session and of its sub-agents may take together.
const MAX_WEIGHT: usize = 256 << 20;
/// A state is weighed again once it may have grown by a quarter, and by this much.
const UNWEIGHED: usize = 1 << 20;
/// The most memory that one byte of JSON can come to.
const WEIGHT_OF_A_BYTE: usize = 100;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Kept {
    /// The name of the state folder in the workspace.
    pub(super) folder: String,
    #[serde(flatten)]
    pub(super) saved: Saved,
    /// What `saved` does not include yet, oldest first. Each is sent to every new worker until it does.
    pub(super) updates: VecDeque<Update>,
    /// How many updates there were before those.
    #[serde(skip)]
    pub(super) updates_applied: u64,
    #[serde(skip)]
    share: Share,
}

/// One session's part of [`MAX_WEIGHT`].
#[derive(Debug, Default)]
struct Share {
    total: Arc<AtomicUsize>,
    /// The memory that its state took when it was last weighed.
    own: usize,
    /// The most that it can have grown since.
    unweighed: usize,
}

impl Share {
    /// Returns the new total.
    fn set(&mut self, own: usize) -> usize {
        self.total.fetch_sub(std::mem::replace(&mut self.own, own), Relaxed);
        self.unweighed = 0;
        self.total.fetch_add(own, Relaxed) + own
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}

impl Kept {
    /// What a snapshot has, if it has anything.
    pub(super) fn from_snapshot(saved: &Value) -> Result<Self, BoxError> {
        check_format_version(saved, FORMAT_VERSION)?;
        let mut kept = Self::deserialize(&saved["state"])?;
        kept.share.set(weigh(saved));
        Ok(kept)
    }

    pub(super) fn new() -> Self {
        Self {
            folder: random_id(),
            saved: Saved::default(),
            updates: VecDeque::new(),
            updates_applied: 0,
            share: Share::default(),
        }
    }

    /// An empty one for a sub-agent.
    pub(super) fn for_child(&self) -> Self {
        let mut kept = Self::new();
        kept.share.total = self.share.total.clone();
        kept
    }

    /// Takes in a change that came in a message of so many bytes. After a fault the state is gone.
    pub(super) fn change(
        &mut self,
        extensions: Option<Delta>,
        missed: Option<Value>,
        bytes: usize,
    ) -> Result<(), &'static str> {
        if extensions.is_none() && missed.is_none() {
            return Ok(());
        }
        if let Some(delta) = extensions {
            let old = match self.saved.extensions.take() {
                Value::Null => json!({}),
                old => old,
            };
            let new = delta.apply(old).ok_or("the worker sent a change that fits no state")?;
            self.saved.extensions = new;
        }
        if let Some(missed) = missed {
            self.saved.missed = missed;
        }
        let share = &mut self.share;
        share.unweighed = share.unweighed.saturating_add(bytes.saturating_mul(WEIGHT_OF_A_BYTE));
        if share.unweighed > UNWEIGHED + share.own / 4
            && share.set(weigh(&self.saved.extensions) + weigh(&self.saved.missed)) > MAX_WEIGHT
        {
            self.saved = Saved::default();
            share.set(0);
            return Err("the worker sent more than 256 MiB of state");
        }
        Ok(())
    }

    /// Drops the updates up to this number.
    pub(super) fn acknowledge(&mut self, number: u64) {
        while self.updates_applied < number && self.updates.pop_front().is_some() {
            self.updates_applied += 1;
        }
    }

    /// What the extensions' state was, or will be once it has been rewound.
    fn into_extensions(self) -> Value {
        let rewound = self.updates.into_iter().rev().find_map(|update| match update {
            Update::Rewind(earlier) => Some(earlier),
            _ => None,
        });
        rewound.unwrap_or_else(|| {
            let Saved { mut extensions, missed } = self.saved;
            // State that had not been restored yet would have taken the rewind that it missed.
            if let Some(extensions) = extensions.as_object_mut()
                && let Some(rewinds) = missed["rewinds"].as_object()
            {
                extensions.extend(rewinds.clone());
            }
            extensions
        })
    }
}

/// About how much memory a value takes.
fn weigh(value: &Value) -> usize {
    const VALUE: usize = size_of::<Value>();
    /// A map has room for eleven fields at least.
    const MAP: usize = 11 * (VALUE + size_of::<String>());
    match value {
        Value::String(text) => VALUE + text.len(),
        Value::Array(items) => VALUE + items.iter().map(weigh).sum::<usize>(),
        Value::Object(fields) => {
            MAP + fields
                .iter()
                .map(|(name, field)| VALUE + name.len() + weigh(field))
                .sum::<usize>()
        }
        _ => VALUE,
    }
}

/// The extension.
pub(super) enum WorkspaceState {
    Live(Arc<RemoteSession>),
    /// What was saved at a point that is being rewound to.
    Earlier(Box<Mutex<Kept>>),
}

pub(super) fn remote_session_of(cx: &Context) -> Result<Arc<RemoteSession>, ToolError> {
    match cx.session().extensions.get::<WorkspaceState>().as_deref() {
        Some(WorkspaceState::Live(session)) => Ok(session.clone()),
        _ => Err(ToolError::failed(
            "This tool works only in the session that was opened in its workspace, until that ends.",
        )),
    }
}

impl WorkspaceState {
    fn kept(&self) -> &Mutex<Kept> {
        match self {
            Self::Live(session) => &session.kept,
            Self::Earlier(kept) => kept,
        }
    }

    fn send(&self, update: Update) {
        if let Self::Live(session) = self {
            session.update(update);
        }
    }
}

#[async_trait]
impl Extension for WorkspaceState {
    const SAVED_AS: Option<&'static str> = Some(SAVED_AS);

    fn save(&self) -> Value {
        json!({"version": FORMAT_VERSION, "state": *lock(self.kept())})
    }

    fn restore(saved: &Value) -> Result<Self, BoxError> {
        Ok(Self::Earlier(Box::new(Mutex::new(Kept::from_snapshot(saved)?))))
    }

    fn forget(&self, forgotten: &Forgotten) {
        self.send(match forgotten {
            Forgotten::Calls(ids) => Update::ForgetCalls(ids.clone()),
            _ => Update::ForgetEverything,
        });
    }

    fn rewind(&self, earlier: Option<Self>) {
        let earlier = earlier.map(|it| std::mem::replace(&mut *lock(it.kept()), Kept::new()));
        self.send(Update::Rewind(earlier.map(Kept::into_extensions).unwrap_or_default()));
    }

    async fn shutdown(&self) {
        if let Self::Live(session) = self {
            session.close().await;
        }
    }
}

/// Calls that linger keep the [`RemoteSession`] alive, but this goes when the host's session ends.
impl Drop for WorkspaceState {
    fn drop(&mut self) {
        if let Self::Live(session) = self {
            drop(session.close());
        }
    }
}
