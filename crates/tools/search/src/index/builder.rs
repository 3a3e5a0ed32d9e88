//! The thread that lists one tree and reads its files, so that no search has to wait for that.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant, UNIX_EPOCH};

use toolyard_core::support::lock;
use toolyard_journal::{Stamp, Watches};

use super::content::{Content, MAX_FILE_LEN, Signer};
use super::subject::Subject;
use super::tree::{BYTES_PER_ENTRY, EntryKind, Tree};
use crate::files::Files;
use crate::root::Root;

/// How long a search waits for another to have finished with the tree, before it scans instead.
const PATIENCE: Duration = Duration::from_millis(200);
const POLL: Duration = Duration::from_micros(250);
/// A file longer than this is left unread until nobody has written to it for [`QUIET`].
const MAX_BUSY_LEN: u64 = 1 << 20;
const QUIET: Duration = Duration::from_secs(60);

/// What the trees of one index share.
#[derive(Clone)]
pub(super) struct Limits {
    pub(super) budget: usize,
    pub(super) used: Arc<AtomicUsize>,
    pub(super) watches: Watches,
    pub(super) idle_time: Duration,
}

/// A tree, as searches and its builder share it.
pub(super) struct Shared {
    pub(super) subject: Subject,
    limits: Limits,
    /// `None` while the builder has it for a long step.
    tree: Mutex<Option<Tree>>,
    /// This tree's part of [`Limits::used`].
    bytes: AtomicUsize,
    work: Mutex<Work>,
    woken: Condvar,
}

struct Work {
    must_list: bool,
    /// The latest search that met a file that was not yet read. Only what it may read is read.
    reader: Option<Arc<Root>>,
    is_working: bool,
    is_ended: bool,
    last_used: Instant,
}

impl Shared {
    /// `None` if the system gives no thread.
    pub(super) fn start(
        subject: Subject,
        limits: Limits,
        reader: Option<Arc<Root>>,
    ) -> Option<Arc<Self>> {
        let last_used = Instant::now();
        let work = Work { must_list: true, reader, is_working: true, is_ended: false, last_used };
        let shared = Arc::new(Self {
            subject,
            limits,
            tree: Mutex::new(None),
            bytes: AtomicUsize::new(0),
            work: Mutex::new(work),
            woken: Condvar::new(),
        });
        let own = shared.clone();
        let thread = std::thread::Builder::new().name("toolyard-index".into());
        thread.spawn(move || own.run()).ok().map(|_| shared)
    }

    pub(super) fn end(&self) {
        self.ask(|work| work.is_ended = true);
    }

    pub(super) fn is_ended(&self) -> bool {
        lock(&self.work).is_ended
    }

    pub(super) fn is_building(&self) -> bool {
        let work = lock(&self.work);
        !work.is_ended && (work.is_working || work.must_list || work.reader.is_some())
    }

    pub(super) fn read_for(&self, reader: &Arc<Root>) {
        self.ask(|work| work.reader = Some(reader.clone()));
    }

    /// Whether a folder inside this tree would be better off with an index of its own, as an ignored
    /// worktree is. While the tree is busy, that is left for a later search to find out.
    pub(super) fn is_useless_for(&self, folder: &Path) -> bool {
        let Ok(guard) = self.tree.try_lock() else { return false };
        let Some(tree) = guard.as_ref().filter(|tree| !tree.is_stale) else { return false };
        folder != self.subject.root && !(tree.knows(folder) && tree.beats_a_scan(folder, true))
    }

    /// Lends a search of `folder` the tree as it is on disk now; `None` if it must scan.
    pub(super) fn with_fresh<T>(
        &self,
        folder: &Path,
        reads_files: bool,
        search: impl FnOnce(&Tree) -> T,
    ) -> Option<T> {
        let mut guard = self.lock_patiently()?;
        let tree = guard.as_mut()?;
        if tree.is_stale || !tree.beats_a_scan(folder, reads_files) {
            return None;
        }
        tree.catch_up();
        self.account(tree.bytes());
        if tree.is_stale {
            self.ask(|work| work.must_list = true);
            return None;
        }
        if tree.bytes() > self.room() {
            // Its listing has grown. Starting again divides the budget anew.
            self.end();
        }
        if !tree.knows(folder) {
            return None;
        }
        lock(&self.work).last_used = Instant::now();
        Some(search(tree))
    }

    fn lock_patiently(&self) -> Option<MutexGuard<'_, Option<Tree>>> {
        let started = Instant::now();
        loop {
            match self.tree.try_lock() {
                Ok(guard) => return Some(guard),
                Err(TryLockError::WouldBlock) if started.elapsed() < PATIENCE => {
                    std::thread::sleep(POLL);
                }
                Err(_) => return None,
            }
        }
    }

    fn ask(&self, change: impl FnOnce(&mut Work)) {
        change(&mut lock(&self.work));
        self.woken.notify_one();
    }

    fn account(&self, bytes: usize) {
        let before = self.bytes.swap(bytes, Ordering::Relaxed);
        self.limits.used.fetch_add(bytes.wrapping_sub(before), Ordering::Relaxed);
    }

    /// How much this tree may take, given what the others have.
    fn room(&self) -> usize {
        let used = self.limits.used.load(Ordering::Relaxed);
        self.limits.budget.saturating_sub(used.saturating_sub(self.bytes.load(Ordering::Relaxed)))
    }

    /// Leaves some room for the files that will be created later.
    fn room_to_fill(&self) -> usize {
        self.room().saturating_sub(self.limits.budget / 16)
    }

    fn run(&self) {
        // Elsewhere this would slow the whole process.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(5);
        while let Some(mut work) = self.wait_for_work() {
            if std::mem::take(&mut work.must_list) {
                drop(work);
                self.list();
            } else if let Some(reader) = work.reader.take() {
                drop(work);
                self.read_files(&reader);
            }
        }
        let tree = lock(&self.tree).take();
        drop(tree);
        self.account(0);
    }

    /// `None` once the tree is no longer wanted.
    fn wait_for_work(&self) -> Option<MutexGuard<'_, Work>> {
        let mut work = lock(&self.work);
        loop {
            let left = self.limits.idle_time.saturating_sub(work.last_used.elapsed());
            work.is_ended |= left.is_zero();
            work.is_working = work.must_list || work.reader.is_some();
            if work.is_ended {
                return None;
            }
            if work.is_working {
                return Some(work);
            }
            work = self.woken.wait_timeout(work, left).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn list(&self) {
        let tree = lock(&self.tree).take();
        let mut tree = tree.unwrap_or_else(|| {
            // Half of the room is left for signatures.
            let max_entries = self.room_to_fill() / 2 / BYTES_PER_ENTRY;
            Tree::open(self.subject.clone(), self.limits.watches.clone(), max_entries)
        });
        tree.relist();
        if tree.is_lost || !tree.journal.knows(&self.subject.root) {
            return self.end();
        }
        self.account(tree.bytes());
        *lock(&self.tree) = Some(tree);
    }

    fn read_files(&self, reader: &Arc<Root>) {
        let mut files = Files::default();
        let mut signer = Signer::new();
        for path in self.unread_files(&reader.path) {
            let mut work = lock(&self.work);
            if work.is_ended || work.must_list {
                work.reader.get_or_insert_with(|| reader.clone());
                return;
            }
            drop(work);
            if !reader.may_read(&path) {
                continue;
            }
            let file = files.open(&path).ok();
            let stamp = file.as_ref().and_then(Stamp::of_open);
            if stamp.is_some_and(is_large_and_busy) {
                continue;
            }
            let content = match file.zip(stamp) {
                Some((file, stamp)) if stamp.size <= MAX_FILE_LEN => signer.sign(&file),
                _ => Content::Unusual,
            };
            let mut guard = lock(&self.tree);
            let Some(tree) = guard.as_mut() else { return };
            let had_room = tree.store(&path, stamp, content, self.room_to_fill());
            self.account(tree.bytes());
            if !had_room {
                return;
            }
        }
    }

    fn unread_files(&self, folder: &Path) -> Vec<Arc<Path>> {
        let guard = lock(&self.tree);
        let entries = guard.iter().flat_map(|tree| tree.beneath(folder));
        let unread =
            entries.filter(|(_, it)| matches!(it.kind, EntryKind::File { content: None, .. }));
        unread.map(|(path, _)| path.clone()).collect()
    }
}

/// A growing log would be read anew after every search, which takes far longer than searching it.
fn is_large_and_busy(stamp: Stamp) -> bool {
    let modified = Duration::from_nanos(stamp.modified.try_into().unwrap_or(0));
    stamp.size > MAX_BUSY_LEN
        && UNIX_EPOCH.elapsed().is_ok_and(|now| now.abs_diff(modified) < QUIET)
}
