//! Reading the entries of a repository's index.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

const GITLINK_MODE: u32 = 0o160_000;
/// Times, device, inode, mode, owner, group and size.
const STAT_BYTES: usize = 40;
const MODE_OFFSET: usize = 24;
const EXTENDED_FLAG: u8 = 0x40;

/// For each path from the top of the work tree, its mode and object at each stage of a merge.
pub(super) type Entries = BTreeMap<PathBuf, Vec<u8>>;

/// All of them, unless they cannot be known.
pub(super) fn entries(git_folder: &Path, hash_bytes: usize) -> Option<Entries> {
    match super::read(&git_folder.join("index")).ok()? {
        Some(index) => parse(&index, hash_bytes, |_, _| true),
        None => Some(Entries::new()),
    }
}

/// The paths of the submodules in the index of `git_folder`, or why they cannot be known. Only the index lists them all:
/// `.gitmodules` need not.
pub(super) fn submodules(git_folder: &Path, hash_bytes: usize) -> Result<Vec<PathBuf>, String> {
    let Some(index) = super::read(&git_folder.join("index"))? else { return Ok(Vec::new()) };
    let found = parse(&index, hash_bytes, |_, mode| mode & 0o170_000 == GITLINK_MODE);
    Ok(found.ok_or("its index has an unusual form")?.into_keys().collect())
}

/// Whether it is certain that the index has no entry at or beneath any of these paths, which are from the top of the
/// work tree.
pub(super) fn surely_lacks(git_folder: &Path, hash_bytes: usize, paths: &HashSet<&[u8]>) -> bool {
    let is_beneath_one = |name: &[u8], _| {
        let mut folders = (0..name.len()).filter(|at| name[*at] == b'/').map(|at| &name[..at]);
        paths.contains(name) || folders.any(|folder| paths.contains(folder))
    };
    match super::read(&git_folder.join("index")) {
        Ok(Some(index)) => {
            parse(&index, hash_bytes, is_beneath_one).is_some_and(|found| found.is_empty())
        }
        Ok(None) => true,
        Err(_) => false,
    }
}

/// The entries that are wanted, by their name and mode.
fn parse(
    index: &[u8],
    hash_bytes: usize,
    is_wanted: impl Fn(&[u8], u32) -> bool,
) -> Option<Entries> {
    let mut rest = index.strip_prefix(b"DIRC")?;
    let version = take_number(&mut rest).filter(|version| (2..=4).contains(version))?;
    let mut found = Entries::new();
    let mut name = Vec::new();
    for _ in 0..take_number(&mut rest)? {
        let before = rest.len();
        let mode = take_number(&mut rest.split_off(..STAT_BYTES)?.get(MODE_OFFSET..)?)?;
        let object = rest.split_off(..hash_bytes)?;
        if rest.split_off(..2)?.first()? & EXTENDED_FLAG != 0 {
            rest.split_off(..2)?;
        }
        // Version 4 says how much of the previous name to drop. The others pad each entry.
        let kept = if version == 4 { name.len().checked_sub(take_varint(&mut rest)?)? } else { 0 };
        name.truncate(kept);
        name.extend(rest.split_off(..rest.iter().position(|&byte| byte == 0)?)?);
        rest.split_off(..if version == 4 { 1 } else { 8 - (before - rest.len()) % 8 })?;
        if is_wanted(&name, mode) {
            let entry = found.entry(str::from_utf8(&name).ok()?.into()).or_default();
            entry.extend(mode.to_be_bytes().iter().chain(object));
        }
    }
    while rest.len() > hash_bytes {
        // A split index keeps its other entries in another file.
        if rest.split_off(..4)? == b"link" {
            return None;
        }
        let length = take_number(&mut rest)?;
        rest.split_off(..length as usize)?;
    }
    Some(found)
}

fn take_number(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?))
}

fn take_varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value = value.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}
