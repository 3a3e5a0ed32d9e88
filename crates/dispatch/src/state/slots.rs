//! The two queues that calls wait in. `pipeline::admission` decides how each call uses them.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore, SemaphorePermit};
use tokio::task::coop::unconstrained;

/// Keeps calls in order. One call stands in the door at a time, until it has its permission.
#[derive(Debug, Clone, Default)]
pub(crate) struct Door(Arc<Mutex<()>>);

/// Dropping it lets the next call in.
pub(crate) type InTheDoor = OwnedMutexGuard<()>;

impl Door {
    /// Waits behind every call that came earlier.
    pub(crate) async fn step_in(self) -> InTheDoor {
        self.0.lock_owned().await
    }

    /// Like [`step_in`](Self::step_in), but joins the queue now rather than when it is awaited.
    pub(crate) fn queue_up(&self) -> impl Future<Output = InTheDoor> + use<> {
        // The first poll joins the queue. Without `unconstrained`, tokio would make a busy task
        // yield instead.
        let mut waiting = Box::pin(unconstrained(self.clone().step_in()));
        let got_in_at_once = waiting.as_mut().now_or_never();
        async move {
            match got_in_at_once {
                Some(in_the_door) => in_the_door,
                None => waiting.await,
            }
        }
    }
}

/// Room to run, shared by every turn of a session and handed out first come, first served. A
/// concurrency-safe call takes one place; any other takes them all.
#[derive(Debug, Clone)]
pub(crate) struct Slots {
    places: Arc<Semaphore>,
    count: u32,
}

/// A call's place or places, given back when dropped.
#[derive(Debug)]
pub(crate) struct Slot<'a> {
    // `None` only if the semaphore were closed, which nothing does.
    permit: Option<SemaphorePermit<'a>>,
    alone: bool,
}

impl Slots {
    pub(crate) fn new(count: u32) -> Self {
        Self { places: Arc::new(Semaphore::new(count as usize)), count }
    }

    /// Takes every place if they are all free, and otherwise waits for one. A call that turns out
    /// to need them all then does not have to be prepared twice.
    pub(crate) async fn enter(&self) -> Slot<'_> {
        match self.places.try_acquire_many(self.count) {
            Ok(permit) => Slot { permit: Some(permit), alone: true },
            Err(_) => Slot { permit: self.places.acquire().await.ok(), alone: false },
        }
    }

    pub(crate) async fn enter_alone(&self) -> Slot<'_> {
        let permit = self.places.acquire_many(self.count).await.ok();
        Slot { permit, alone: true }
    }
}

impl Slot<'_> {
    pub(crate) fn is_alone(&self) -> bool {
        self.alone
    }

    /// Gives back all places but one.
    pub(crate) fn share(&mut self) {
        self.permit = self.permit.take().and_then(|mut all| all.split(1));
        self.alone = false;
    }
}
