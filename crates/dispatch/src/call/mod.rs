//! A call on its way through the pipeline, and what several stages need in order to handle one.
//!
//! It starts as a [`Call`](state::Call). Once its input has been validated it is also a
//! [`CheckedCall`](checked::CheckedCall), which is made anew whenever the input changes.

pub(crate) mod checked;
pub(crate) mod exit;
pub(crate) mod far;
pub(crate) mod far_shell;
mod far_window;
pub(crate) mod for_hooks;
pub(crate) mod mask;
pub(crate) mod record;
pub(crate) mod state;
pub(crate) mod undoable;
pub(crate) mod watch;
