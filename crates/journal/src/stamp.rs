//! What the file system says about an entry, without opening it.

use std::fs::{File, Metadata};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

const SECOND: i64 = 1_000_000_000;

/// The kinds of entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link.
    Link,
    /// A device, FIFO or socket.
    Special,
}

/// An entry's metadata. Times are nanoseconds since 1970. What a system does not have is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stamp {
    /// What it is.
    pub kind: Kind,
    /// Its permission bits.
    pub mode: u32,
    /// The ids of its user and its group.
    pub owner: (u32, u32),
    /// Its length in bytes.
    pub size: u64,
    /// Its number on its file system. Once it is removed, another entry may get that number.
    pub inode: u64,
    /// When it was created.
    pub born: i64,
    /// When its content last changed, unless a program has set this time.
    pub modified: i64,
    /// When its content or metadata last changed.
    pub touched: i64,
    /// It is a file with more than one hard link.
    pub has_other_names: bool,
    pub(crate) device: u64,
    /// It was touched so shortly before this was read that another write could leave the same times.
    pub(crate) is_fresh: bool,
}

impl Stamp {
    /// The stamp of what is at a path now, without following a link at its end.
    pub fn at(path: &Path) -> Option<Self> {
        let now = SystemTime::now();
        Some(Self::of(&path.symlink_metadata().ok()?, now))
    }

    /// The stamp of a file that is open.
    pub fn of_open(file: &File) -> Option<Self> {
        let now = SystemTime::now();
        Some(Self::of(&file.metadata().ok()?, now))
    }

    /// `now` is a time from just before the metadata was read.
    pub(crate) fn of(metadata: &Metadata, now: SystemTime) -> Self {
        let kind = match metadata.file_type() {
            found if found.is_file() => Kind::File,
            found if found.is_dir() => Kind::Folder,
            found if found.is_symlink() => Kind::Link,
            _ => Kind::Special,
        };
        let modified = metadata.modified().map_or(0, nanoseconds);
        let mut stamp = Self {
            kind,
            mode: 0,
            owner: (0, 0),
            size: metadata.len(),
            inode: 0,
            born: metadata.created().map_or(0, nanoseconds),
            modified,
            touched: modified,
            has_other_names: false,
            device: 0,
            is_fresh: false,
        };
        stamp.add_unix_fields(metadata);
        // FAT counts in steps of two seconds. Others follow the kernel's tick, 10 ms at most.
        let tick = if stamp.touched % SECOND == 0 { 2 * SECOND } else { SECOND / 50 };
        stamp.is_fresh = stamp.touched > nanoseconds(now).saturating_sub(tick);
        stamp
    }

    #[cfg(unix)]
    fn add_unix_fields(&mut self, metadata: &Metadata) {
        use std::os::unix::fs::MetadataExt;
        self.mode = metadata.mode() & 0o7777;
        self.owner = (metadata.uid(), metadata.gid());
        self.inode = metadata.ino();
        self.device = metadata.dev();
        self.touched =
            metadata.ctime().saturating_mul(SECOND).saturating_add(metadata.ctime_nsec());
        self.has_other_names = self.kind == Kind::File && metadata.nlink() > 1;
    }

    #[cfg(not(unix))]
    fn add_unix_fields(&mut self, _: &Metadata) {}

    /// Whether both are of one entry, which may have been changed or moved in between.
    pub fn is_same_entry(&self, other: &Self) -> bool {
        (self.kind, self.device, self.inode, self.born)
            == (other.kind, other.device, other.inode, other.born)
    }

    /// Whether the entry may have changed between this stamp and a later one. What is in a folder
    /// does not count.
    pub(crate) fn may_differ_from(&self, later: &Self) -> bool {
        if self.kind == Kind::Folder {
            return !self.is_same_entry(later)
                || (self.mode, self.owner) != (later.mode, later.owner);
        }
        self.is_fresh || self != later
    }
}

fn nanoseconds(time: SystemTime) -> i64 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(since) => i64::try_from(since.as_nanos()).unwrap_or(i64::MAX),
        Err(before) => i64::try_from(before.duration().as_nanos()).map_or(i64::MIN, |it| -it),
    }
}
