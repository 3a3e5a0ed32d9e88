//! The kernel's word on which names have changed. Only Linux promises that an event is in the queue
//! by the time that its write has returned, so only there are events used.

#[cfg(target_os = "linux")]
pub(crate) use self::linux::Events;
#[cfg(not(target_os = "linux"))]
pub(crate) use self::none::Events;

/// The kernel's number for a watched folder.
pub(crate) type Watch = i32;

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::{BTreeSet, HashMap};
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use super::Watch;

    /// `CLOSE_WRITE` is what shows a write through a memory map.
    const WANTED: WatchFlags = WatchFlags::ATTRIB
        .union(WatchFlags::CLOSE_WRITE)
        .union(WatchFlags::CREATE)
        .union(WatchFlags::DELETE)
        .union(WatchFlags::MODIFY)
        .union(WatchFlags::MOVED_FROM)
        .union(WatchFlags::MOVED_TO)
        .union(WatchFlags::DONT_FOLLOW)
        .union(WatchFlags::EXCL_UNLINK)
        .union(WatchFlags::ONLYDIR);

    /// The file systems that nothing but this kernel can change, by their numbers in `statfs(2)`.
    /// FAT is left out because it ignores case, so only a listing shows that a name has gone.
    const LOCAL_FILE_SYSTEMS: [u32; 9] = [
        0xef53,      // ext2, ext3 and ext4
        0x5846_5342, // XFS
        0x9123_683e, // Btrfs
        0x0102_1994, // tmpfs
        0x8584_58f6, // ramfs
        0x794c_7630, // overlayfs
        0xf2f5_2010, // F2FS
        0x2fc1_2fc1, // ZFS
        0xca45_1a4e, // bcachefs
    ];

    /// A busy writer could otherwise keep a reader here for ever.
    const MAX_EVENTS_AT_ONCE: usize = 100_000;

    /// The default has no queue, and so watches nothing.
    #[derive(Debug, Default)]
    pub(crate) struct Events {
        queue: Option<OwnedFd>,
        folders: HashMap<Watch, PathBuf>,
        max_watches: usize,
        is_local: HashMap<u64, bool>,
    }

    impl Events {
        pub(crate) fn new() -> Self {
            let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches");
            let limit = limit.ok().and_then(|text| text.trim().parse().ok()).unwrap_or(8192);
            Self {
                queue: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(),
                // The user's editor needs watches too.
                max_watches: limit / 4,
                ..Self::default()
            }
        }

        /// `None` if the folder will give no events. A folder that was moved keeps its number.
        pub(crate) fn watch(&mut self, folder: &Path, device: u64) -> Option<Watch> {
            let queue = self.queue.as_ref()?;
            let is_local = || {
                let found = rustix::fs::statfs(folder);
                found.is_ok_and(|found| LOCAL_FILE_SYSTEMS.contains(&(found.f_type as u32)))
            };
            if !*self.is_local.entry(device).or_insert_with(is_local) {
                return None;
            }
            let watch = inotify::add_watch(queue, folder, WANTED).ok()?;
            if !self.folders.contains_key(&watch) && self.folders.len() >= self.max_watches {
                let _ = inotify::remove_watch(queue, watch);
                return None;
            }
            self.folders.insert(watch, folder.to_owned());
            Some(watch)
        }

        /// Does nothing if the watch has since gone to the folder's new path.
        pub(crate) fn unwatch(&mut self, watch: Watch, folder: &Path) {
            if let Some(queue) = &self.queue
                && self.folders.get(&watch).is_some_and(|watched| watched == folder)
            {
                self.folders.remove(&watch);
                let _ = inotify::remove_watch(queue, watch);
            }
        }

        /// Empties the queue, and returns the paths that it named; `None` if events were lost.
        pub(crate) fn take(&mut self) -> Option<BTreeSet<PathBuf>> {
            let mut named = BTreeSet::new();
            let Some(queue) = &self.queue else { return Some(named) };
            let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
            let mut reader = inotify::Reader::new(queue, &mut buffer);
            let mut is_complete = true;
            for _ in 0..MAX_EVENTS_AT_ONCE {
                let event = match reader.next() {
                    Ok(event) => event,
                    Err(Errno::AGAIN) => return is_complete.then_some(named),
                    Err(Errno::INTR) => continue,
                    Err(_) => return None,
                };
                is_complete &= !event.events().contains(ReadFlags::QUEUE_OVERFLOW);
                let Some(folder) = self.folders.get(&event.wd()) else { continue };
                if let Some(name) = event.file_name() {
                    named.insert(folder.join(OsStr::from_bytes(name.to_bytes())));
                } else if event.events().contains(ReadFlags::IGNORED) {
                    // The kernel has ended the watch, so whatever is there now needs a new one.
                    named.extend(self.folders.remove(&event.wd()));
                }
            }
            None
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod none {
    use std::collections::BTreeSet;
    use std::path::{Path, PathBuf};

    use super::Watch;

    #[derive(Debug, Default)]
    pub(crate) struct Events {}

    impl Events {
        pub(crate) fn new() -> Self {
            Self {}
        }

        pub(crate) fn watch(&mut self, _: &Path, _: u64) -> Option<Watch> {
            None
        }

        pub(crate) fn unwatch(&mut self, _: Watch, _: &Path) {}

        pub(crate) fn take(&mut self) -> Option<BTreeSet<PathBuf>> {
            Some(BTreeSet::new())
        }
    }
}
