//! Shows a cache of the user's with a project's changes laid over it.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::mount::MountFlags;

use crate::caches::Caches;
use crate::removal::remove_all;

/// So many conversations at once can have overlays in one project. Any more get caches that start empty.
const MOST_LAYERS: usize = 16;
/// `userxattr` lets an ordinary user mount it. Without `volatile`, unmounting waits until the whole disk is synced.
const OPTIONS: &[u8] = b"userxattr,volatile,index=off";
const FLAGS: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

#[derive(Clone, Debug)]
pub(crate) struct Overlay {
    /// The user's cache, which the overlay never writes.
    pub(crate) lower: PathBuf,
    /// Where the changes go.
    pub(crate) upper: PathBuf,
    /// Where it is mounted. That is not `lower`, so that losing the mount cannot lay the user's cache open.
    pub(super) merged: PathBuf,
    options: CString,
    mount_point: CString,
}

impl Overlay {
    /// One for each cache that the user has, with the lock that reserves their folders. Two mounts must not share those.
    pub(super) fn for_caches(caches: &Caches, mount_points: &Path) -> Option<(Vec<Self>, File)> {
        let existing: Vec<_> = caches.all.iter().filter(|cache| cache.users.is_dir()).collect();
        if existing.is_empty() {
            return None;
        }
        let (layer, reservation) = (0..MOST_LAYERS).find_map(|number| {
            let layer = caches.folder.join(format!("layer-{number}"));
            let reservation = File::create(layer.with_extension("lock")).ok()?;
            reservation.try_lock().ok().map(|()| (layer, reservation))
        })?;
        let overlays = existing.into_iter().filter_map(|cache| {
            Self::new(&cache.users, &layer.join(cache.variable), &mount_points.join(cache.variable))
                .ok()
        });
        Some((overlays.collect(), reservation))
    }

    fn new(lower: &Path, folder: &Path, merged: &Path) -> io::Result<Self> {
        let upper = folder.join("changes");
        let work = folder.join("work");
        // A volatile mount leaves a mark here that would refuse the next one.
        let _ = remove_all(&work);
        for folder in [upper.as_path(), &work, merged] {
            fs::create_dir_all(folder)?;
        }
        let mut options = OPTIONS.to_vec();
        for (name, path) in [("lowerdir", lower), ("upperdir", &upper), ("workdir", &work)] {
            options.extend(format!(",{name}=").bytes());
            for &byte in path.as_os_str().as_bytes() {
                if b",:\\".contains(&byte) {
                    options.push(b'\\');
                }
                options.push(byte);
            }
        }
        Ok(Self {
            lower: lower.to_owned(),
            upper,
            merged: merged.to_owned(),
            options: CString::new(options)?,
            mount_point: CString::new(merged.as_os_str().as_bytes())?,
        })
    }

    /// Runs in a child, and makes only system calls.
    pub(super) fn mount(&self) -> rustix::io::Result<()> {
        rustix::mount::mount(c"overlay", &*self.mount_point, c"overlay", FLAGS, &*self.options)
    }

    /// An overlay remembers what it has looked up, and so would miss what the user's programs have changed since. A
    /// remount makes it forget. Runs in a child, and makes only system calls.
    pub(super) fn refresh(&self) {
        let _ = rustix::mount::mount_remount(&*self.mount_point, FLAGS, c"");
    }
}
