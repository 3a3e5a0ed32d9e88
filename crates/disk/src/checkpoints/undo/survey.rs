//! Sorts changes by their paths, and finds what is at each path now.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::chain::{Chain, Link};
use super::{Undo, put};
use crate::checkpoints::Checkpoint;
use crate::checkpoints::change::Change;
use crate::checkpoints::node::{Found, Node};
use crate::error::{Error, ErrorKind};

impl Undo<'_> {
    /// They are sorted, so a folder comes before what is in it. It opens the folders that a command
    /// has closed, since nothing in them could be seen otherwise.
    pub(super) fn chains<'a>(&mut self, changes: &'a [Checkpoint]) -> Vec<Chain<'a>> {
        let mut spellings = Spellings::default();
        let mut chains = Vec::new();
        for (path, links) in links_by_path(changes) {
            let Some(last) = links.last().filter(|_| !self.stuck.contains(path)) else { continue };
            let is_observed = links.iter().any(Link::is_observed);
            let now = match Found::at(path) {
                Ok(now) if is_observed && now.stamp.is_some() && spellings.is_alias(path) => {
                    Found::NOTHING
                }
                Ok(now) => now,
                Err(error) if last.became == Node::Absent && is_beneath_no_folder(&error) => {
                    Found::NOTHING
                }
                Err(_) if links.iter().all(|link| link.is_parent) => continue,
                Err(error) => {
                    self.refuse(error);
                    continue;
                }
            };
            let may_change =
                now.agrees_with(&last.became) || last.checkpoint.mark >= self.forced_from;
            let was_opened = is_observed && may_change && put::open_folder(path, &now);
            chains.push(Chain { path, links, now, was_opened });
        }
        chains
    }
}

fn links_by_path(changes: &[Checkpoint]) -> BTreeMap<&Path, Vec<Link<'_>>> {
    let mut by_path: BTreeMap<&Path, Vec<Link>> = BTreeMap::new();
    for checkpoint in changes {
        let Some((was, became)) = checkpoint.change.states() else { continue };
        if let Change::Wrote { created_parents, .. } = checkpoint.change {
            for parent in checkpoint.path.ancestors().skip(1).take(created_parents) {
                let (was, became) = (Node::Absent, Node::Folder(None));
                let link = Link { checkpoint, was, became, kept: None, is_parent: true };
                by_path.entry(parent).or_default().push(link);
            }
        }
        // A removal may be half of a move. The other half must stay if this copy is damaged.
        let kept = checkpoint.change.stored().filter(|stored| match became {
            Node::Absent => stored.read(&checkpoint.path).is_ok(),
            _ => !stored.has_expired(),
        });
        let link = Link { checkpoint, was, became, kept, is_parent: false };
        by_path.entry(&checkpoint.path).or_default().push(link);
    }
    by_path
}

/// Whether one of the path's folders is now a file or a link.
fn is_beneath_no_folder(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|it| it.downcast_ref::<io::Error>());
    error.kind() == ErrorKind::Symlink
        || cause.is_some_and(|cause| cause.kind() == io::ErrorKind::NotADirectory)
}

/// Where case is ignored, `a` still leads to the file after `mv a A`. An undo that believed it would
/// take `a` for restored, and remove the file as `A`.
#[derive(Default)]
struct Spellings<'a> {
    /// The names in each folder; `None` if it may not be listed.
    listings: HashMap<&'a Path, Option<HashSet<OsString>>>,
    aliases: HashSet<&'a Path>,
}

impl<'a> Spellings<'a> {
    /// Whether a path that exists is only another spelling of one. Ask about a folder before its entries.
    fn is_alias(&mut self, path: &'a Path) -> bool {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return false };
        let list = || folder.read_dir().ok()?.map(|entry| Some(entry.ok()?.file_name())).collect();
        let names = self.listings.entry(folder).or_insert_with(list);
        let is_alias = self.aliases.contains(folder)
            || names.as_ref().is_some_and(|names| !names.contains(name));
        if is_alias {
            self.aliases.insert(path);
        }
        is_alias
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_listed_spelling_of_a_path_counts() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        std::fs::create_dir_all(folder.path().join("Src/a"))?;
        let paths = ["Src", "Src/A", "Src/a", "src", "src/a"].map(|name| folder.path().join(name));
        let mut spellings = Spellings::default();
        let verdicts = paths.each_ref().map(|path| spellings.is_alias(path));
        assert_eq!(verdicts, [false, true, false, true, true]);
        Ok(())
    }
}
