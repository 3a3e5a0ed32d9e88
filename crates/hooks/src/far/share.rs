//! How much of the host's memory the workspace's hooks may take. The workspace chooses their number.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use toolyard_core::{ChildKind, Extension, Inherit, SessionState};

use crate::HookReply;
use crate::hooks::Handler;

const MAX_AT_ONCE: usize = 8;
const MAX_IN_BACKGROUND: usize = 64;
const MAX_WEIGHT: usize = 128 << 20;
/// About what an object takes in memory, however small it is.
const OBJECT_WEIGHT: usize = 640;

/// For the hooks of one event.
pub(crate) struct Share {
    places: Semaphore,
    weight: AtomicUsize,
}

impl Share {
    pub(crate) fn new() -> Self {
        Self { places: Semaphore::new(MAX_AT_ONCE), weight: AtomicUsize::new(0) }
    }

    /// To be held while the hook has its copy of the input.
    pub(crate) async fn place_for(&self, hook: &Handler) -> Option<SemaphorePermit<'_>> {
        if hook.is_from_workspace() { self.places.acquire().await.ok() } else { None }
    }

    /// The reply, or a denial if there is no room to keep it.
    pub(crate) fn keep(&self, hook: &Handler, reply: HookReply) -> HookReply {
        if !hook.is_from_workspace() {
            return reply;
        }
        let texts = reply.context.iter().chain(&reply.messages).chain(&reply.stop);
        let mut weight = size_of::<HookReply>() + reply.reason.len();
        weight += texts.map(String::len).sum::<usize>();
        weight += reply.input.as_ref().map_or(0, weigh);
        weight += reply.output.as_ref().map_or(0, |new| weigh(&new.data));
        if self.is_used_up() || self.weight.fetch_add(weight, Relaxed) + weight > MAX_WEIGHT {
            return HookReply::deny("The project's hooks have said too much. Tell the user.");
        }
        reply
    }

    pub(crate) fn is_used_up(&self) -> bool {
        self.weight.load(Relaxed) > MAX_WEIGHT
    }
}

fn weigh(value: &Value) -> usize {
    let inside = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weigh).sum(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, field)| name.len() + weigh(field));
            OBJECT_WEIGHT + fields.sum::<usize>()
        }
        _ => 0,
    };
    size_of::<Value>() + inside
}

struct Background(Arc<Semaphore>);

impl Default for Background {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_IN_BACKGROUND)))
    }
}

impl Extension for Background {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

/// To be held while one of the workspace's hooks runs in the background. The error is its fault.
pub(crate) fn place_in_background(state: &SessionState) -> Result<OwnedSemaphorePermit, String> {
    let places = state.extensions.get_or_default::<Background>().0.clone();
    places.try_acquire_owned().map_err(|_| {
        format!("did not start: {MAX_IN_BACKGROUND} of the project's hooks are still running")
    })
}
