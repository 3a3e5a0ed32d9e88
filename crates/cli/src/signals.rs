//! Requests from outside to stop.

use std::time::Duration;

pub(crate) use toolyard_process::listen_for_end as listen;

/// How long interrupted work has to wind down and be reported.
pub(crate) const GRACE: Duration = Duration::from_secs(5);
