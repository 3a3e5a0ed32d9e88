//! The operating system's lock on a file, and how long to wait for it.

use std::fs::{File, TryLockError};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{ErrorKind, Fault};
use crate::place::Place;

/// How long one holder may keep the lock, and how long a queue of holders may.
const ONE_HOLDER: Duration = Duration::from_secs(10);
pub(crate) const ALL_HOLDERS: Duration = Duration::from_secs(60);

/// Unlocks explicitly: a child forked meanwhile shares the descriptor, and would keep the lock.
pub(crate) struct Lock(pub(crate) File);

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// The last holder may have renamed a new file into place; then that is the one to lock.
pub(crate) fn lock(place: &Place) -> Result<Option<Lock>, Fault> {
    let started = Instant::now();
    while started.elapsed() < ALL_HOLDERS {
        let Some(file) = place.open(true)? else { return Ok(None) };
        let lock = wait_for(file)?;
        if place.dir.holds(&place.name, &lock.0)? {
            return Ok(Some(lock));
        }
    }
    Err(ErrorKind::Busy.into())
}

fn wait_for(file: File) -> Result<Lock, Fault> {
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if started.elapsed() < ONE_HOLDER => {
                thread::sleep(Duration::from_millis(2));
            }
            Err(TryLockError::WouldBlock) => return Err(ErrorKind::Busy.into()),
            // On a file system without locks, only the last look before the change is left.
            Ok(()) | Err(TryLockError::Error(_)) => return Ok(Lock(file)),
        }
    }
}
