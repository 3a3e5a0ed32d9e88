//! How far a conversation has come, as its hooks have been told.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use toolyard_core::Message;

#[derive(Default)]
pub(crate) struct Course {
    pub(crate) is_restored: bool,
    /// Whether the hooks for its start have finished. Held while they run.
    pub(crate) has_started: tokio::sync::Mutex<bool>,
    /// Those hooks have begun, so the ones for its end are due.
    pub(crate) needs_end: AtomicBool,
    /// Whether the hooks for its end have begun. Held while they run.
    pub(crate) has_ended: tokio::sync::Mutex<bool>,
    pub(crate) history: Mutex<Option<Arc<[Arc<Message>]>>>,
}
