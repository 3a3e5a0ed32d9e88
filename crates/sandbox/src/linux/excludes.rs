//! Keeps the files that are placeholders out of everybody's `git status`, through the repository's `info/exclude`.
//!
//! Each gets a comment with its whole path and then its pattern, so the lines can be found and struck out again.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};

use crate::holder::is_unused_placeholder;
use crate::invocation::contains;

const COMMENT: &[u8] = b"# While a sandboxed command runs, toolyard holds ";
const LARGEST_FILE: u64 = 1 << 20;
const LOCK_ATTEMPTS: usize = 500;

/// The file, locked against other processes of ours. It is changed in place, since a sandbox may have a mount on it.
pub(super) struct Excludes {
    file: File,
    work_tree: PathBuf,
}

impl Excludes {
    /// Those of the work tree that a real folder is in, if it is in one.
    pub(super) fn of(folder: &Path) -> io::Result<Option<Self>> {
        if folder.iter().any(|name| name == ".git") {
            return Ok(None);
        }
        let Some((work_tree, shared)) =
            folder.ancestors().find_map(|it| Some((it, git_folder(it)?)))
        else {
            return Ok(None);
        };
        // A command can write in the repository, so no link there is followed.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let _ = fs::create_dir(shared.join("info"));
        let info = rustix::fs::open(shared.join("info"), flags | OFlags::DIRECTORY, Mode::empty())?;
        let flags = flags | OFlags::RDWR | OFlags::CREATE;
        let file = File::from(rustix::fs::openat(info, "exclude", flags, Mode::from(0o644))?);
        if !file.metadata().is_ok_and(|found| found.is_file() && found.len() < LARGEST_FILE) {
            return Err(ErrorKind::InvalidData.into());
        }
        for _ in 0..LOCK_ATTEMPTS {
            if file.try_lock().is_ok() {
                return Ok(Some(Self { file, work_tree: work_tree.to_owned() }));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Err(ErrorKind::TimedOut.into())
    }

    pub(super) fn add(&self, path: &Path) -> io::Result<()> {
        let whole = path.as_os_str().as_bytes();
        let relative = path.strip_prefix(&self.work_tree).map_err(io::Error::other)?;
        if whole.contains(&b'\n') {
            return Err(ErrorKind::InvalidFilename.into());
        }
        if self.may_be_included_again(path) {
            return Err(ErrorKind::Unsupported.into());
        }
        let mut lines = [COMMENT, whole, b"\n/"].concat();
        for &byte in relative.as_os_str().as_bytes() {
            if b"\\*?[ ".contains(&byte) {
                lines.push(b'\\');
            }
            lines.push(byte);
        }
        lines.push(b'\n');

        let text = self.read()?;
        if contains(&text, &lines) {
            return Ok(());
        }
        if text.last().is_some_and(|last| *last != b'\n') {
            lines.insert(0, b'\n');
        }
        self.file.write_all_at(&lines, text.len() as u64)
    }

    /// A `!` line in a `.gitignore` overrules ours. Only its ending is compared, so this errs towards yes.
    fn may_be_included_again(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let may_match = |line: &str| {
            let last_part = line.trim_end().rsplit('/').next().unwrap_or_default();
            let ending = last_part.rsplit(['!', '*', '?', ']']).next().unwrap_or_default();
            line.starts_with('!') && !last_part.is_empty() && name.ends_with(ending)
        };
        let folders = path.ancestors().skip(1).take_while(|it| it.starts_with(&self.work_tree));
        let mut rules = folders.filter_map(|folder| small_text(&folder.join(".gitignore")));
        rules.any(|text| text.lines().any(may_match))
    }

    /// Strikes out the lines of the paths that are placeholders no longer, and returns the other paths.
    pub(super) fn strike_out_stale(self) -> io::Result<Vec<PathBuf>> {
        let text = self.read()?;
        let mut kept = Vec::new();
        let mut held = Vec::new();
        let mut lines = text.split_inclusive(|byte| *byte == b'\n');
        while let Some(line) = lines.next() {
            if let Some(path) = line.strip_prefix(COMMENT) {
                let path = Path::new(OsStr::from_bytes(path.strip_suffix(b"\n").unwrap_or(path)));
                if !path.symlink_metadata().is_ok_and(|found| is_unused_placeholder(path, &found)) {
                    lines.next();
                    continue;
                }
                held.push(path.to_owned());
            }
            kept.extend(line);
        }
        if kept.len() < text.len() {
            // Usually our lines are the last, and nothing of the user's is written.
            let same = kept.iter().zip(&text).take_while(|(new, old)| new == old).count();
            self.file.write_all_at(&kept[same..], same as u64)?;
            self.file.set_len(kept.len() as u64)?;
        }
        Ok(held)
    }

    fn read(&self) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        (&self.file).take(LARGEST_FILE).read_to_end(&mut text)?;
        Ok(text)
    }
}

impl Drop for Excludes {
    fn drop(&mut self) {
        // A process that is being forked has a copy of the descriptor, so closing alone may not release the lock.
        let _ = self.file.unlock();
    }
}

/// If `work_tree` is the top of one, the git folder that it shares with the repository's other work trees.
fn git_folder(work_tree: &Path) -> Option<PathBuf> {
    let first_line = |path: &Path| Some(small_text(path)?.lines().next()?.to_owned());
    let mut own = work_tree.join(".git");
    if let Some(pointer) = first_line(&own) {
        own = work_tree.join(pointer.strip_prefix("gitdir: ")?);
    }
    let shared = first_line(&own.join("commondir")).map_or(own.clone(), |path| own.join(path));
    (own.join("HEAD").exists() && shared.join("objects").is_dir()).then_some(shared)
}

fn small_text(path: &Path) -> Option<String> {
    let is_small_file =
        path.metadata().is_ok_and(|found| found.is_file() && found.len() < LARGEST_FILE);
    let bytes = is_small_file.then(|| fs::read(path).ok())??;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
