//! The system gives a user only so many watches, for all their programs together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The lowest limit that Linux has had by default.
const SMALLEST_LIMIT: usize = 8192;

/// How many folders may still be watched. Journals that are given clones share the number.
#[derive(Clone, Debug)]
pub struct Watches(Arc<AtomicUsize>);

impl Watches {
    /// Allows so many.
    pub fn new(count: usize) -> Self {
        Self(Arc::new(AtomicUsize::new(count)))
    }

    /// How many the user has in all.
    pub fn users_limit() -> usize {
        let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches");
        limit.ok().and_then(|text| text.trim().parse().ok()).unwrap_or(SMALLEST_LIMIT)
    }
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has watches"))]
impl Watches {
    pub(crate) fn take_one(&self) -> bool {
        let one_less = |left: usize| left.checked_sub(1);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_less).is_ok()
    }

    pub(crate) fn give_back(&self, count: usize) {
        self.0.fetch_add(count, Ordering::Relaxed);
    }
}
