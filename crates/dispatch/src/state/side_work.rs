//! Futures that run beside a tool for as long as it does.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::Poll;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::task::AtomicWaker;
use toolyard_core::support::lock;

/// Holds a tool's nested calls. They are polled in the tool's own task, and are not spawned, so
/// that all of them have ended by the time the tool has.
#[derive(Default)]
pub(crate) struct SideWork {
    /// What has been added and not yet polled. `None` while no tool is running.
    added: Mutex<Option<Vec<BoxFuture<'static, ()>>>>,
    runner: AtomicWaker,
}

impl SideWork {
    /// Starts `work`. If no tool is running, it is dropped instead.
    pub(crate) fn add(&self, work: BoxFuture<'static, ()>) {
        if let Some(added) = &mut *lock(&self.added) {
            added.push(work);
        }
        self.runner.wake();
    }

    /// Runs `tool`, and beside it whatever is added. What is unfinished when it ends is dropped.
    pub(crate) async fn run_beside<T>(&self, mut tool: Pin<&mut impl Future<Output = T>>) -> T {
        *lock(&self.added) = Some(Vec::new());
        let _closing = Closing(self);
        // Most tools add nothing, and then this is never made.
        let mut running: Option<FuturesUnordered<_>> = None;
        poll_fn(|cx| {
            if let Poll::Ready(output) = tool.as_mut().poll(cx) {
                return Poll::Ready(output);
            }
            self.runner.register(cx.waker());
            let added = lock(&self.added).replace(Vec::new());
            for work in added.unwrap_or_default() {
                running.get_or_insert_default().push(work);
            }
            if let Some(running) = &mut running {
                while let Poll::Ready(Some(())) = running.poll_next_unpin(cx) {}
            }
            Poll::Pending
        })
        .await
    }
}

/// Drops what was added too late to be polled, and lets nothing more be added.
struct Closing<'a>(&'a SideWork);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        let too_late = lock(&self.0.added).take();
        drop(too_late);
    }
}

impl std::fmt::Debug for SideWork {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SideWork").finish_non_exhaustive()
    }
}
