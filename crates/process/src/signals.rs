//! The signals that tell this process to end.

use std::io;

/// Starts listening at once. The future gives the exit code by which shells report the signal.
#[cfg(unix)]
pub fn listen_for_end() -> io::Result<impl Future<Output = u8>> {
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

/// Starts listening at once. The future gives the exit code by which shells report Ctrl-C.
#[cfg(windows)]
pub fn listen_for_end() -> io::Result<impl Future<Output = u8>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
        130
    })
}
