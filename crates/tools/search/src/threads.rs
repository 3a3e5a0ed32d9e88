//! The threads of one search.

use std::num::NonZero;

/// As in ripgrep. More would wait for the file system.
const MAX_THREADS: usize = 12;

pub(crate) fn thread_count() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS)
}

/// Runs `work` for each worker on a thread of its own. They must take their tasks from one queue,
/// since a worker for which the system gives no thread does not run.
pub(crate) fn in_parallel<W: Send>(workers: &mut [W], work: impl Fn(&mut W) + Sync) {
    let [own, others @ ..] = workers else { return };
    std::thread::scope(|scope| {
        for worker in others {
            let _ = std::thread::Builder::new().spawn_scoped(scope, || work(worker));
        }
        work(own);
    });
}
