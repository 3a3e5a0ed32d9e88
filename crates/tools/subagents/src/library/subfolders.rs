//! Finding the subfolders of a project that keep skills of their own, at a bounded cost.
//!
//! `ignore`'s own walker goes depth first, so one huge folder would use up the limits. It also opens
//! a `.gitignore` that is a link to a device, and this runs at each start in a stranger's project.

use std::collections::VecDeque;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::files::INSTALLED;

const MAX_FOLDERS: usize = 10_000;
const MAX_ENTRIES: usize = 150_000;
const MAX_FOUND: usize = 200;
const MAX_IGNORE_LIST_BYTES: u64 = 64 * 1024;

/// A folder such as `apps/web/.claude`.
pub(super) struct Nested {
    pub(super) path: PathBuf,
    /// From the project on, as a part of a name: `apps/web`.
    pub(super) subfolder: String,
    /// It came with a submodule or a clone, and so from somebody else.
    pub(super) is_in_other_repository: bool,
}

struct Pending {
    path: PathBuf,
    /// Those of the folders above it, the nearest last.
    ignore_lists: Vec<Rc<Gitignore>>,
    is_in_other_repository: bool,
}

/// The folders of these `names` that have a `skills` folder, the nearest first. The project's own
/// are not among them. No link to a folder is entered.
pub(super) fn find(project: &Path, names: &[&str], warnings: &mut Vec<String>) -> Vec<Nested> {
    let mut found = Vec::new();
    let mut folders = 0;
    let mut entries = 0;
    let top = Pending {
        path: project.to_owned(),
        ignore_lists: Vec::new(),
        is_in_other_repository: false,
    };
    let mut pending = VecDeque::from([top]);
    while let Some(mut folder) = pending.pop_front() {
        if folders >= MAX_FOLDERS || entries >= MAX_ENTRIES || found.len() >= MAX_FOUND {
            warnings.push(format!(
                "the project is too large to search all its subfolders for skills, and the search \
                 stopped at {}; for those that lie as deep or deeper, start in their folder",
                folder.path.display()
            ));
            break;
        }
        let listing = Listing::of(&folder.path);
        folders += 1;
        entries += listing.entries;

        if folder.path != project {
            // Build tools mark their output with this file.
            if listing.has("CACHEDIR.TAG") {
                continue;
            }
            folder.is_in_other_repository |= listing.has(".git");
            for name in names.iter().filter(|name| listing.has(name)) {
                let path = folder.path.join(name);
                if path.join("skills").is_dir() {
                    let subfolder = as_name(folder.path.strip_prefix(project).unwrap_or(&path));
                    let is_in_other_repository = folder.is_in_other_repository;
                    found.push(Nested { path, subfolder, is_in_other_repository });
                }
            }
        }
        if listing.has(".gitignore") && !listing.folders.is_empty() {
            folder.ignore_lists.extend(read_ignore_list(&folder.path).map(Rc::new));
        }
        for path in listing.folders {
            if !is_ignored(&path, &folder.ignore_lists) {
                let ignore_lists = folder.ignore_lists.clone();
                pending.push_back(Pending { path, ignore_lists, ..folder });
            }
        }
    }
    found
}

#[derive(Default)]
struct Listing {
    entries: usize,
    /// Those worth entering, in order.
    folders: Vec<PathBuf>,
    /// The names that say something about the folder.
    marks: Vec<std::ffi::OsString>,
}

impl Listing {
    /// It is empty if the folder cannot be read.
    fn of(folder: &Path) -> Self {
        let mut listing = Self::default();
        let Ok(entries) = folder.read_dir() else { return listing };
        for entry in entries.take(MAX_ENTRIES).flatten() {
            listing.entries += 1;
            let name = entry.file_name();
            if name.as_encoded_bytes().starts_with(b".") || name == "CACHEDIR.TAG" {
                listing.marks.push(name);
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !INSTALLED.iter().any(|installed| name == *installed)
            {
                listing.folders.push(entry.path());
            }
        }
        listing.folders.sort();
        listing
    }

    fn has(&self, name: &str) -> bool {
        self.marks.iter().any(|mark| mark == name)
    }
}

fn read_ignore_list(folder: &Path) -> Option<Gitignore> {
    let file = toolyard_disk::open_regular(&folder.join(".gitignore")).ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_IGNORE_LIST_BYTES).read_to_end(&mut bytes).ok()?;
    let mut list = GitignoreBuilder::new(folder);
    for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
        // Git passes over a pattern that makes no sense, too.
        let _ = list.add_line(None, line);
    }
    list.build().ok()
}

fn is_ignored(folder: &Path, lists: &[Rc<Gitignore>]) -> bool {
    let mut verdicts = lists.iter().rev().map(|list| list.matched(folder, true));
    verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
}

/// A name goes into permission rules, where spaces and brackets mean something else.
fn as_name(subfolder: &Path) -> String {
    let is_illegal = |c: char| !c.is_alphanumeric() && !"-_.@".contains(c);
    let parts = subfolder.iter().map(|part| part.to_string_lossy().replace(is_illegal, "-"));
    parts.collect::<Vec<_>>().join("/")
}
