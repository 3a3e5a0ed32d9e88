//! Requests from outside to stop.

use std::io;
use std::time::Duration;

/// How long interrupted work has to wind down and be reported.
pub(crate) const GRACE: Duration = Duration::from_secs(5);

/// Starts listening at once. The future gives the exit code by which shells report the signal.
#[cfg(unix)]
pub(crate) fn listen() -> io::Result<impl Future<Output = u8>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut hangup = signal(SignalKind::hangup())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = hangup.recv() => 129,
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
        }
    })
}

#[cfg(windows)]
pub(crate) fn listen() -> io::Result<impl Future<Output = u8>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
        130
    })
}
