//! Counting agents, so that there are never too many and none outlives its parent's shutdown.

use std::sync::Arc;

use tokio::sync::watch;
use toolyard_core::{ChildKind, Context, Extension, Inherit, ToolError, async_trait};

use crate::Subagents;

/// How many agents a conversation has, at all depths.
#[derive(Default)]
struct Running(watch::Sender<usize>);

impl Extension for Running {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

/// How many of them one session has started.
#[derive(Default)]
struct Children(watch::Sender<usize>);

#[async_trait]
impl Extension for Children {
    async fn shutdown(&self) {
        // This cannot fail, because `self` holds a sender.
        let _ = self.0.subscribe().wait_for(|count| *count == 0).await;
    }
}

/// One agent's place, from before it starts until it has been cleaned up.
pub(super) struct Seat(Arc<Running>, Arc<Children>);

impl Seat {
    /// Refuses rather than waits: agents that wait for their children's seats would deadlock.
    pub(super) fn take(family: &Subagents, cx: &Context) -> Result<Self, ToolError> {
        let Subagents { max_depth, max_running, .. } = *family;
        if cx.session().agent.as_ref().map_or(0, |agent| agent.depth) >= max_depth {
            return Err(ToolError::failed(format!(
                "Agents may nest {max_depth} deep, and you are at that limit. Do the work yourself."
            )));
        }
        let running = cx.extension::<Running>();
        let children = cx.extension::<Children>();
        let admit = |count: &mut usize| {
            let has_room = *count < max_running;
            *count += usize::from(has_room);
            has_room
        };
        if !running.0.send_if_modified(admit) {
            return Err(ToolError::failed(format!(
                "{max_running} agents are running, which is the limit. Wait for one to finish, stop \
                 one with TaskStop, or do the work yourself."
            )));
        }
        children.0.send_modify(|count| *count += 1);
        Ok(Self(running, children))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.0.send_modify(|count| *count -= 1);
        self.1.0.send_modify(|count| *count -= 1);
    }
}
