//! Lets git record which branch follows which, although its configuration is read-only.
//!
//! `git push -u`, `git branch -m` and the like write `config.lock`, and rename that to `config`. If the two differ only
//! in such records, which name no program and no address, the supervisor makes the change for them.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{AtFlags, FallocateFlags, Mode, OFlags};

use super::own_sockets::is_same_file;
use crate::linux::path_to;

const LOCK: &str = "config.lock";
const LARGEST_FILE: u64 = 1 << 20;

/// `folder` and `config` are as the command sees them. `path` leads to the same file from outside the sandbox.
pub(super) fn apply(folder: &OwnedFd, config: &OwnedFd, path: &Path) -> io::Result<()> {
    let only_the_place = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let lock = rustix::fs::openat(folder, LOCK, only_the_place, Mode::empty())?;
    let outside = rustix::fs::open(path, only_the_place, Mode::empty())?;
    let old = read(config)?;
    let new = read(&lock)?;
    if !is_same_file(config, &outside) || !changes_only_branches(&old, &new) {
        return Err(ErrorKind::PermissionDenied.into());
    }
    if new != old {
        overwrite(&outside, &new, old.len())?;
    }
    Ok(rustix::fs::unlinkat(folder, LOCK, AtFlags::empty())?)
}

fn read(place: &OwnedFd) -> io::Result<String> {
    let found = path_to(place).metadata()?;
    if !found.is_file() || found.len() >= LARGEST_FILE {
        return Err(ErrorKind::InvalidData.into());
    }
    io::read_to_string(File::open(path_to(place))?.take(LARGEST_FILE))
}

/// A rename would undo the mount that protects the file, in every sandbox. So the room is reserved first, and one write
/// covers all of the old text: neither a full disk nor a kill can leave a mixture.
fn overwrite(place: &OwnedFd, text: &str, old_length: usize) -> io::Result<()> {
    let file = File::options().write(true).open(path_to(place))?;
    let padded = text.to_owned() + &"\n".repeat(old_length.saturating_sub(text.len()));
    rustix::fs::fallocate(&file, FallocateFlags::KEEP_SIZE, 0, padded.len() as u64)?;
    file.write_all_at(padded.as_bytes(), 0)?;
    file.set_len(text.len() as u64)
}

fn changes_only_branches(old: &str, new: &str) -> bool {
    let Some((old, new)) = Lines::sort(old).zip(Lines::sort(new)) else { return false };
    // A renamed branch takes all of its lines along.
    let is_harmless = |line: &&str| old.of_branches.contains(line) || is_tracking_record(line);
    old.others == new.others && new.of_branches.iter().all(is_harmless)
}

#[derive(Default)]
struct Lines<'a> {
    /// Those in `[branch "…"]` sections, without the headers.
    of_branches: Vec<&'a str>,
    others: Vec<&'a str>,
}

impl<'a> Lines<'a> {
    /// `None` if a line is continued, since the next could pass for a header to us and not to git.
    fn sort(text: &'a str) -> Option<Self> {
        let mut lines = Self::default();
        let mut is_in_branch = false;
        for line in text.lines() {
            if line.trim_end().ends_with('\\') {
                return None;
            }
            let is_header = line.trim_start().starts_with('[');
            if is_header {
                let name =
                    line.strip_prefix("[branch \"").and_then(|rest| rest.strip_suffix("\"]"));
                is_in_branch = name.is_some_and(is_plain);
            }
            if !is_in_branch {
                lines.others.push(line);
            } else if !is_header {
                lines.of_branches.push(line);
            }
        }
        Some(lines)
    }
}

fn is_tracking_record(line: &str) -> bool {
    let is_in_a_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    match line.strip_prefix('\t').and_then(|line| line.split_once(" = ")) {
        Some(("remote", name)) => !name.starts_with('-') && name.chars().all(is_in_a_name),
        Some(("merge", reference)) => reference.starts_with("refs/") && is_plain(reference),
        Some(("rebase", value)) => value == "true",
        _ => false,
    }
}

fn is_plain(name: &str) -> bool {
    !name.contains(|c: char| c.is_control() || c.is_whitespace() || "\"\\".contains(c))
}

#[cfg(test)]
mod tests {
    use super::changes_only_branches;

    const CORE: &str = "[core]\n\thooksPath = /dev/null\n";
    const BRANCH: &str = "[branch \"a\"]\n\tremote = origin\n\tdescription = Mine\n";

    #[test]
    fn branches_can_come_go_and_be_renamed() {
        let tracked =
            "[branch \"ü/b\"]\n\tremote = up-stream\n\tmerge = refs/heads/ü/b\n\trebase = true\n";
        for rest in [String::new(), BRANCH.replace("\"a\"", "\"b\""), [BRANCH, tracked].concat()] {
            assert!(
                changes_only_branches(&[CORE, BRANCH].concat(), &[CORE, &rest].concat()),
                "{rest}"
            );
        }
    }

    #[test]
    fn nothing_else_can_change() {
        for rest in [
            "\tfsmonitor = x\n",
            "[branch \"a\"]\n\tremote = ext::x\n",
            "[branch \"a\"]\n\tremote = https://example.invalid\n",
            "[branch \"a\"]\n\tmergeOptions = -s x\n",
            "[branch \"a\"]\n\tmerge = refs/a\r[core]\n",
            "[branch \"a\"] [core \"b\"]\n\trebase = true\n",
            "[branch \"a\"]\n [core]\n\trebase = true\n",
            "[branch \"a\\\"]\n\trebase = true\n",
        ] {
            assert!(!changes_only_branches(CORE, &[CORE, rest].concat()), "{rest}");
        }
        assert!(!changes_only_branches(CORE, "[core]\n[branch \"a\"]\n\thooksPath = /dev/null\n"));
        assert!(!changes_only_branches(CORE, ""));
    }
}
