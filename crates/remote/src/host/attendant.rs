//! Work that the host does for as long as a far MCP server has a call.

use std::pin::{Pin, pin};
use std::sync::Arc;

use toolyard_core::{ChildKind, Context, Extension, Inherit};

type Work = Pin<Box<dyn Future<Output = ()> + Send>>;

/// A session's extension, which is given each such call. Its work is dropped when the call ends.
#[doc(hidden)] // For the facade, which puts the server's questions to a person.
#[derive(Clone)]
pub struct Attendant(Arc<dyn Fn(Context) -> Work + Send + Sync>);

impl Attendant {
    /// Wraps it.
    pub fn new(attend: impl Fn(Context) -> Work + Send + Sync + 'static) -> Self {
        Self(Arc::new(attend))
    }

    pub(super) async fn beside<T>(cx: &Context, is_mcp: bool, call: impl Future<Output = T>) -> T {
        let mut call = pin!(call);
        if is_mcp && let Some(attendant) = cx.session().extensions.get::<Self>() {
            tokio::select! {
                biased;
                ended = &mut call => return ended,
                () = (attendant.0)(cx.clone()) => {}
            }
        }
        call.await
    }
}

impl Extension for Attendant {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

impl std::fmt::Debug for Attendant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Attendant").finish_non_exhaustive()
    }
}
