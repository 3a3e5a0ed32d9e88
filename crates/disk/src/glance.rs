//! What the kernel can say about a path from memory, which is safe to ask on an async thread.

use std::path::Path;

/// Whether an absolute path is known to exist and to have no link in it. It never waits for a disk
/// or a server: if the answer would take that, it is false.
#[cfg(target_os = "linux")]
pub fn is_known_real(path: &Path) -> bool {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

    // `O_PATH` finds the file without opening it. A kernel before 5.12 refuses `CACHED`.
    let how = ResolveFlags::CACHED | ResolveFlags::NO_SYMLINKS;
    path.is_absolute()
        && openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), how).is_ok()
}

/// No other system can be asked without the risk of waiting.
#[cfg(not(target_os = "linux"))]
pub fn is_known_real(_: &Path) -> bool {
    false
}
