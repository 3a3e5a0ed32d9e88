//! Has git ignore the hidden paths that it does not track, inside the sandbox only.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::git::Repository;

const LARGEST_FILE: u64 = 1 << 20;

/// Writes a copy of the repository's `info/exclude` in `folder`, with `paths` added. Returns the original and the copy.
pub(super) fn copy_with(
    repository: &Repository,
    paths: &[&PathBuf],
    folder: &Path,
) -> Option<(PathBuf, PathBuf)> {
    let info = repository.common.join("info");
    let original = info.join("exclude");
    if original.symlink_metadata().is_err() && !info.is_symlink() {
        fs::create_dir_all(&info).and_then(|()| File::create_new(&original)).ok()?;
    }
    // This follows no link. A command could have planted one that leads to a hidden file.
    let mut text = Vec::new();
    toolyard_disk::open_regular(&original).ok()?.take(LARGEST_FILE).read_to_end(&mut text).ok()?;
    for path in paths {
        text.extend(b"\n/");
        for &byte in path.strip_prefix(&repository.work_tree).ok()?.as_os_str().as_encoded_bytes() {
            match byte {
                b'\n' | b'\r' => text.push(b'?'),
                b'\\' | b'*' | b'?' | b'[' | b' ' => text.extend([b'\\', byte]),
                _ => text.push(byte),
            }
        }
    }
    text.push(b'\n');
    let copy = folder.join(format!("exclude-{:.24}", blake3::hash(&text).to_hex()));
    if fs::read(&copy).ok().as_ref() != Some(&text) {
        fs::write(&copy, &text).ok()?;
    }
    Some((original, copy))
}
