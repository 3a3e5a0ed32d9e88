//! Linux's table of processes, also in a root that has no `/proc`.

use std::sync::LazyLock;
use std::{fs, io, thread};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags};

/// The highest id that Linux can be set to give out.
const HIGHEST_ID: i32 = 1 << 22;

/// A bare root has no `/proc`, and one of another PID namespace would show other numbers.
pub(super) static HAS_PROC: LazyLock<bool> = LazyLock::new(|| {
    let own = fs::read_link("/proc/self");
    own.is_ok_and(|own| own.as_os_str() == std::process::id().to_string().as_str())
});

/// Ids among which are those of all the processes that were started after `first`. Some may name a
/// thread, or nothing.
pub(super) fn with_all_since(first: Pid) -> io::Result<Box<dyn Iterator<Item = Pid>>> {
    if *HAS_PROC {
        let id = |entry: io::Result<fs::DirEntry>| {
            Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?)
        };
        return Ok(Box::new(fs::read_dir("/proc")?.filter_map(id)));
    }
    // Ids are given out in a circle, to threads too, so a new thread shows how far that has come.
    let probe = thread::Builder::new().spawn(rustix::thread::gettid)?;
    let newest = probe.join().map_err(|_| io::Error::other("a thread failed"))?.as_raw_pid();
    let first = first.as_raw_pid();
    if first < newest {
        Ok(Box::new((first..newest).filter_map(Pid::from_raw)))
    } else {
        Ok(Box::new((first..=HIGHEST_ID).chain(1..newest).filter_map(Pid::from_raw)))
    }
}

/// Whether it is a process, and no zombie.
pub(super) fn is_alive(process: Pid) -> bool {
    if *HAS_PROC { is_alive_in_proc(process) } else { is_alive_by_descriptor(process) }
}

/// A process's descriptor is readable once it has exited.
fn is_alive_by_descriptor(process: Pid) -> bool {
    match process::pidfd_open(process, PidfdFlags::empty()) {
        Ok(pinned) => {
            let mut asked = [PollFd::new(&pinned, PollFlags::IN)];
            rustix::event::poll(&mut asked, Some(&Timespec::default())) != Ok(1)
        }
        Err(error) => !matches!(error, Errno::SRCH | Errno::INVAL | Errno::NOENT),
    }
}

fn is_alive_in_proc(process: Pid) -> bool {
    // Counted from the state, which follows the name. The name may hold anything.
    const THREADS: usize = 17;
    match fs::read(format!("/proc/{}/stat", process.as_raw_pid())) {
        Ok(stat) => {
            let after_name = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
            let fields: Vec<&[u8]> = after_name.trim_ascii().split(|&byte| byte == b' ').collect();
            // A process whose first thread has exited also shows as a zombie.
            let ended = matches!(fields.first(), Some(&(b"Z" | b"X")));
            !(ended && matches!(fields.get(THREADS), Some(&(b"0" | b"1"))))
        }
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}
