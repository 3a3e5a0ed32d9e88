//! Runs work on tokio's blocking threads.

use std::any::Any;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::task::{JoinError, JoinHandle};

type Erased = Box<dyn Any + Send>;

/// Does what tokio's function of this name does. That one compiles several kilobytes of code for
/// each closure that it is given. This one hides the closure's type, so they are compiled once.
pub fn spawn_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Blocking<T> {
    Blocking { task: spawn(Box::new(move || Box::new(work()))), output: PhantomData }
}

fn spawn(work: Box<dyn FnOnce() -> Erased + Send>) -> JoinHandle<Erased> {
    tokio::task::spawn_blocking(work)
}

/// Work that has been started. It goes on if this is dropped.
#[derive(Debug)]
pub struct Blocking<T> {
    task: JoinHandle<Erased>,
    output: PhantomData<fn() -> T>,
}

impl<T: 'static> Future for Blocking<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match ready!(Pin::new(&mut self.task).poll(cx))?.downcast() {
            Ok(output) => Poll::Ready(Ok(*output)),
            Err(_) => unreachable!("`spawn_blocking` boxed a `T`"),
        }
    }
}
