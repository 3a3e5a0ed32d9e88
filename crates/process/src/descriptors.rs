//! Whether this process can afford another lasting child.

/// Whether so many file descriptors are open that the rest should be kept for brief work: a quarter
/// of the limit is, or 256 if that is fewer. It does not block.
#[cfg(unix)]
pub fn is_short_of_descriptors() -> bool {
    use std::os::fd::AsRawFd;

    use rustix::process::{Resource, getrlimit};

    const MOST_RESERVED: u64 = 256;
    /// More descriptors than starting a child opens and closes again.
    const TRIAL_PIPES: usize = 8;

    let Some(limit) = getrlimit(Resource::Nofile).current else { return false };
    let first_reserved = limit - MOST_RESERVED.min(limit / 4);
    // A new descriptor gets the lowest free number, which is quicker to ask for than a list.
    let pipes: std::io::Result<Vec<_>> = (0..TRIAL_PIPES).map(|_| std::io::pipe()).collect();
    let Ok(pipes) = pipes else { return true };
    pipes.iter().any(|(_, end)| u64::from(end.as_raw_fd().cast_unsigned()) >= first_reserved)
}

/// Windows has no limit that matters.
#[cfg(not(unix))]
pub fn is_short_of_descriptors() -> bool {
    false
}
