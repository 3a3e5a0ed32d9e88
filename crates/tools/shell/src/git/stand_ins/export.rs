//! Has git write the stand-ins, and keeps them in step with the index.
//!
//! git runs confined, as the command will. So it can bring out nothing that the command could not, and the filters that
//! a repository configures do not run outside the sandbox.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use toolyard_core::support::random_id;

use super::Concerns;
use super::stamp::Stamp;
use crate::git::{Repository, index};

/// Runs git in a command's sandbox.
pub(crate) trait ConfinedGit {
    /// Returns what it printed, or why it failed. `output_folder` is writable too. Blocks.
    fn run(
        &self,
        work_tree: &Path,
        arguments: Vec<OsString>,
        input: Vec<u8>,
        stand_ins: &BTreeMap<PathBuf, PathBuf>,
        output_folder: Option<&Path>,
    ) -> Result<Vec<u8>, String>;
}

#[derive(Debug, Default)]
pub(super) struct Export {
    pub(super) stand_ins: BTreeMap<PathBuf, PathBuf>,
    pub(super) tracked_missing: Vec<PathBuf>,
    /// The entries of the index that the stand-ins were written from.
    pub(super) shown: Vec<u8>,
    /// What `git ls-files` said of the paths when the stand-ins were written.
    listing: Vec<u8>,
    /// The index as we last left it, and how the update went.
    latest: Option<(Option<Stamp>, Result<(), String>)>,
}

impl Export {
    /// `state_folder` gives the folder that new stand-ins go in.
    pub(super) fn update(
        &mut self,
        repository: &Repository,
        concerns: &Concerns,
        git: &impl ConfinedGit,
        state_folder: impl Fn() -> Result<PathBuf, String>,
    ) -> Result<(), String> {
        let index = repository.own.join("index");
        if let Some((stamp, outcome)) = &self.latest
            && *stamp == Stamp::of(&index)
        {
            return outcome.clone();
        }
        let outcome = self.follow_index(repository, concerns, git, state_folder);
        self.latest = Some((Stamp::of(&index), outcome.clone()));
        outcome
    }

    fn follow_index(
        &mut self,
        repository: &Repository,
        concerns: &Concerns,
        git: &impl ConfinedGit,
        state_folder: impl Fn() -> Result<PathBuf, String>,
    ) -> Result<(), String> {
        let top = &repository.work_tree;
        let paths: Vec<_> = concerns.unseen.iter().chain(&concerns.missing).collect();
        if self.stand_ins.is_empty() && is_surely_untracked(repository, &paths) {
            *self = Self::default();
            return Ok(());
        }
        let list = arguments(&["ls-files", "-z", "--stage", "-t", "--"], paths, top);
        let listing = git.run(top, list, Vec::new(), &BTreeMap::new(), None)?;
        if listing != self.listing && !self.is_only_unstaged(&listing, top, git) {
            *self = Self::write(listing, top, concerns, git, &state_folder()?)?;
        }
        if !self.stand_ins.is_empty() {
            // The index has the real files' times, and `git reset --hard` rewrites a file whose time differs. If the
            // index is locked just now, such a reset fails and says so.
            let refresh = arguments(&["add", "--refresh", "--"], self.stand_ins.keys(), top);
            let _ = git.run(top, refresh, Vec::new(), &self.stand_ins, None);
        }
        Ok(())
    }

    /// Whether the index has only lost files that `HEAD` still has, as after `git rm -r --cached .`. Their stand-ins
    /// stay, so that the `git add` which follows brings them back.
    fn is_only_unstaged(&self, listing: &[u8], top: &Path, git: &impl ConfinedGit) -> bool {
        let before: HashSet<_> = entries(&self.listing).collect();
        let now: HashSet<_> = entries(listing).collect();
        if self.stand_ins.is_empty() || !now.is_subset(&before) {
            return false;
        }
        let list = ["ls-tree", "-r", "-z", "--name-only", "HEAD", "--"];
        let list = arguments(&list, self.stand_ins.keys(), top);
        let Ok(committed) = git.run(top, list, Vec::new(), &BTreeMap::new(), None) else {
            return false;
        };
        let committed: HashSet<_> = entries(&committed).collect();
        before
            .difference(&now)
            .all(|entry| name_in(entry).is_some_and(|name| committed.contains(name)))
    }

    /// Earlier stand-ins stay where they are, since a running job may be looking at them.
    fn write(
        listing: Vec<u8>,
        top: &Path,
        concerns: &Concerns,
        git: &impl ConfinedGit,
        state_folder: &Path,
    ) -> Result<Self, String> {
        let mut export = Self::default();
        let mut names = Vec::new();
        for entry in entries(&listing) {
            let Some(name) = name_in(entry) else { continue };
            let path = top.join(&*String::from_utf8_lossy(name));
            if concerns.missing.contains(&path) {
                export.tracked_missing.push(path);
            } else if concerns.unseen.iter().any(|unseen| path.starts_with(unseen)) {
                match entry.first() {
                    Some(b'M') => return Err(format!("{} has a conflict", path.display())),
                    // It is marked `skip-worktree`, so git does not look at it.
                    Some(b'S') => {}
                    _ => {
                        names.extend([name, b"\0"].concat());
                        export.shown.extend(entry);
                    }
                }
            }
        }
        export.listing = listing;
        if names.is_empty() {
            return Ok(export);
        }

        let folder = state_folder.join(format!("{:.12}", random_id()));
        std::fs::create_dir(&folder).map_err(|error| error.to_string())?;
        let mut prefix = OsString::from("--prefix=");
        prefix.push(folder.join(""));
        let check_out = vec!["checkout-index".into(), prefix, "-z".into(), "--stdin".into()];
        if let Err(why) = git.run(top, check_out, names, &BTreeMap::new(), Some(&folder)) {
            let _ = std::fs::remove_dir_all(&folder);
            return Err(why);
        }
        for path in &concerns.unseen {
            let stand_in = folder.join(path.strip_prefix(top).unwrap_or(path));
            match stand_in.canonicalize() {
                Ok(real) if real == stand_in => {
                    drop(export.stand_ins.insert(path.clone(), stand_in))
                }
                // Mounting a link would show what it leads to, which may be the hidden file itself.
                _ if stand_in.symlink_metadata().is_ok() => {
                    return Err(format!("git has {} as a link", path.display()));
                }
                _ => {}
            }
        }
        Ok(export)
    }
}

fn entries(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|byte| *byte == 0).filter(|entry| !entry.is_empty())
}

fn name_in(entry: &[u8]) -> Option<&[u8]> {
    entry.splitn(2, |byte| *byte == b'\t').nth(1)
}

/// Spares most repositories the cost of running git.
fn is_surely_untracked(repository: &Repository, paths: &[&PathBuf]) -> bool {
    let relative = paths.iter().filter_map(|path| path.strip_prefix(&repository.work_tree).ok());
    let names: HashSet<_> = relative.map(|path| path.as_os_str().as_encoded_bytes()).collect();
    index::surely_lacks(&repository.own, repository.hash_bytes(), &names)
}

fn arguments<'a>(
    words: &[&str],
    paths: impl IntoIterator<Item = &'a PathBuf>,
    top: &Path,
) -> Vec<OsString> {
    let paths = paths.into_iter().map(|path| path.strip_prefix(top).unwrap_or(path).into());
    words.iter().map(OsString::from).chain(paths).collect()
}
