//! How a runtime's settings get their say when a session opens.

use std::sync::Arc;

use serde_json::Value;
use toolyard_core::{Extension, async_trait};
use toolyard_dispatch::SessionBuilder;

use super::Begun;
use crate::Error;

/// Gives a session what its project and its host's settings have for it.
#[doc(hidden)] // For the facade's settings.
#[async_trait]
pub trait Furnisher: Send + Sync {
    /// What [`Worker::with_setup`](crate::Worker::with_setup) is told.
    fn setup(&self, session: &SessionBuilder) -> Result<Value, Error>;

    /// Completes a session whose mirror is open.
    async fn furnish(&self, begun: Begun) -> Result<SessionBuilder, Error>;
}

/// The extension in which [`Workspace::open`](crate::Workspace::open) finds a [`Furnisher`].
#[doc(hidden)] // For the facade's settings.
#[derive(Clone)]
pub struct Furnishing(pub(super) Arc<dyn Furnisher>);

impl Furnishing {
    /// Wraps it.
    pub fn new(furnisher: impl Furnisher + 'static) -> Self {
        Self(Arc::new(furnisher))
    }
}

impl Extension for Furnishing {}

impl std::fmt::Debug for Furnishing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Furnishing").finish_non_exhaustive()
    }
}

impl Error {
    /// `why` may quote the workspace's files.
    #[doc(hidden)] // For the facade's settings.
    pub fn settings(why: impl std::fmt::Display) -> Self {
        let why = toolyard_core::support::clip_bytes(&why.to_string(), 4_000);
        Self::Settings { message: crate::link::printable(&why) }
    }
}
