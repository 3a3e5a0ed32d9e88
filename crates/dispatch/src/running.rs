//! The calls that a turn has started, until they finish.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use crate::pipeline::map::bound::Finished;

/// A call on its way through the pipeline, with its place among the turn's calls.
struct Started {
    index: usize,
    stages: BoxFuture<'static, Finished>,
}

impl Future for Started {
    type Output = (usize, Finished);

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.stages.poll_unpin(cx).map(|finished| (self.index, finished))
    }
}

/// In most turns only one call runs at a time, so the set for several is made when they overlap.
#[derive(Default)]
pub(crate) struct Running {
    earlier: Option<FuturesUnordered<Started>>,
    latest: Option<Started>,
}

impl Running {
    pub(crate) fn add(&mut self, index: usize, stages: BoxFuture<'static, Finished>) {
        if let Some(earlier) = self.latest.replace(Started { index, stages }) {
            self.earlier.get_or_insert_default().push(earlier);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.latest.is_none() && self.earlier.as_ref().is_none_or(FuturesUnordered::is_empty)
    }

    /// Drives the calls until one has finished. With no call, it stays pending.
    pub(crate) fn poll_finished(&mut self, cx: &mut Context<'_>) -> Poll<(usize, Finished)> {
        if let Some(earlier) = &mut self.earlier
            && let Poll::Ready(Some(finished)) = earlier.poll_next_unpin(cx)
        {
            return Poll::Ready(finished);
        }
        if let Some(latest) = &mut self.latest
            && let Poll::Ready(finished) = latest.poll_unpin(cx)
        {
            self.latest = None;
            return Poll::Ready(finished);
        }
        Poll::Pending
    }
}
