use tokio_util::sync::CancellationToken;

/// A signal to stop. Clones share it, and it reaches every [child](Self::child).
#[derive(Debug, Clone, Default)]
pub struct Cancellation(CancellationToken);

impl Cancellation {
    /// A signal that has not been given.
    pub fn new() -> Self {
        Self::default()
    }

    /// A new signal that is given whenever this one is. Giving the child leaves this one alone.
    #[must_use]
    pub fn child(&self) -> Self {
        Self(self.0.child_token())
    }

    /// Gives the signal.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Whether the signal has been given.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Fails if the signal has been given. Blocking work calls it before a step that it cannot undo.
    #[doc(hidden)] // For the tools that wait for a file's lock.
    pub fn check(&self) -> Result<(), crate::ToolError> {
        if self.is_cancelled() { Err(crate::ToolError::cancelled()) } else { Ok(()) }
    }

    /// Waits for the signal.
    pub async fn cancelled(&self) {
        self.0.cancelled().await;
    }

    /// Runs `work`, or drops it and returns `None` when the signal comes first.
    pub async fn run<F: Future>(&self, work: F) -> Option<F::Output> {
        self.0.run_until_cancelled(work).await
    }

    /// A guard that gives the signal when it is dropped.
    #[must_use]
    pub fn cancel_on_drop(&self) -> impl Send + Sync + std::fmt::Debug + use<> {
        self.0.clone().drop_guard()
    }
}
