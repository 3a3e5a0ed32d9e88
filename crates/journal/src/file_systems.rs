//! Which file systems can be trusted to show a write.

use std::path::Path;

/// Whether each write in this folder shows at once in the file's [`Stamp`](crate::Stamp), even if it
/// keeps the size and the time of modification. That is not so on a network, on FAT or on Windows.
pub fn shows_every_write(folder: &Path) -> bool {
    is_local(folder)
}

#[cfg(target_os = "linux")]
fn is_local(folder: &Path) -> bool {
    /// The file systems that nothing but this kernel can change, by their numbers in `statfs(2)`.
    /// FAT is left out because it ignores case, so only a listing shows that a name has gone.
    const LOCAL: [u32; 9] = [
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
    rustix::fs::statfs(folder).is_ok_and(|found| LOCAL.contains(&(found.f_type as u32)))
}

#[cfg(target_os = "macos")]
fn is_local(folder: &Path) -> bool {
    let Ok(found) = rustix::fs::statfs(folder) else { return false };
    found.f_fstypename.map(i8::cast_unsigned).starts_with(b"apfs\0")
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn is_local(_: &Path) -> bool {
    false
}
