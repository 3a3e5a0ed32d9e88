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
    use crate::{Watches, shows_every_write};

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

    /// A busy writer could otherwise keep a reader here for ever.
    const MAX_EVENTS_AT_ONCE: usize = 100_000;

    #[derive(Debug)]
    pub(crate) struct Events {
        queue: Option<OwnedFd>,
        folders: HashMap<Watch, PathBuf>,
        watches: Watches,
        is_local: HashMap<u64, bool>,
    }

    impl Events {
        pub(crate) fn new(watches: Watches) -> Self {
            let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
            Self { queue, folders: HashMap::new(), watches, is_local: HashMap::new() }
        }

        /// `None` if the folder will give no events. A folder that was moved keeps its number.
        pub(crate) fn watch(&mut self, folder: &Path, device: u64) -> Option<Watch> {
            let queue = self.queue.as_ref()?;
            if !*self.is_local.entry(device).or_insert_with(|| shows_every_write(folder)) {
                return None;
            }
            let watch = inotify::add_watch(queue, folder, WANTED).ok()?;
            if !self.folders.contains_key(&watch) && !self.watches.take_one() {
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
                self.watches.give_back(1);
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
                    self.watches.give_back(1);
                }
            }
            None
        }
    }

    impl Drop for Events {
        fn drop(&mut self) {
            self.watches.give_back(self.folders.len());
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod none {
    use std::collections::BTreeSet;
    use std::path::{Path, PathBuf};

    use super::Watch;
    use crate::Watches;

    #[derive(Debug)]
    pub(crate) struct Events {}

    impl Events {
        pub(crate) fn new(_: Watches) -> Self {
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
