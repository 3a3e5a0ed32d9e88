//! Walks a tree in memory, as a scan would on disk, and picks the files that a search must look at.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_journal::Stamp;

use super::content::{Chunk, Content};
use super::signatures::{Sieve, Slot};
use super::tree::{EntryKind, Tree};
use crate::page::{AGELESS, Age};
use crate::walk::{Visitor, Walk, Wanted};

/// A file that the index could not rule out.
pub(crate) struct Candidate {
    pub(crate) path: Arc<Path>,
    /// Its place on the page.
    pub(crate) age: Age,
    /// Its place in the order of paths.
    pub(crate) position: usize,
    pub(crate) parts: Option<Box<Parts>>,
}

/// The only parts of a file in which a line can match.
pub(crate) struct Parts {
    /// They hold for the file with this stamp.
    pub(crate) stamp: Stamp,
    pub(crate) places: Vec<Range<u32>>,
}

/// What is left to do on disk.
#[derive(Default)]
pub(crate) struct Selection {
    /// In the order of their paths.
    pub(crate) files: Vec<Candidate>,
    pub(crate) links: Vec<Arc<Path>>,
    /// The folders whose entries the index does not know.
    pub(crate) folders: Vec<PathBuf>,
    /// The ignored folders that the pattern names.
    pub(crate) ignored_folders: Vec<PathBuf>,
    /// Some of the files have no signature yet.
    pub(super) has_unread: bool,
}

pub(super) struct Selector<'a, V> {
    pub(super) tree: &'a Tree,
    pub(super) walk: &'a Walk,
    pub(super) wanted: &'a Wanted<'a>,
    /// `None` if the search is by name alone.
    pub(super) sieve: Option<Sieve<'a>>,
    pub(super) visitor: &'a mut V,
    pub(super) selection: Selection,
}

impl<V: Visitor> Selector<'_, V> {
    pub(super) fn run(mut self) -> Selection {
        let reach = &self.wanted.reach;
        let root = &self.walk.root.path;
        // What lies deeper than this is inside a folder that was not entered.
        let mut max_depth = if self.visitor.enters(root) { usize::MAX } else { 0 };
        for (path, entry) in self.tree.beneath(root) {
            if entry.depth > max_depth {
                continue;
            }
            max_depth = entry.depth;
            if entry.is_version_control && !path.file_name().is_some_and(|name| reach.names(name)) {
                continue;
            }
            match &entry.kind {
                EntryKind::File { .. } | EntryKind::Link if !self.visitor.passes(path) => {}
                EntryKind::File { age, content } => self.file(path, *age, content.as_ref()),
                EntryKind::Link => self.selection.links.push(path.clone()),
                EntryKind::Folder { .. } if self.walk.is_stopped() => break,
                EntryKind::Folder { is_ignored, is_followed } => {
                    if self.enters(path, *is_ignored, *is_followed) {
                        max_depth = usize::MAX;
                    }
                }
            }
        }
        self.selection
    }

    /// Whether to go on inside a folder. One that the index does not know is left for the disk.
    fn enters(&mut self, folder: &Path, is_ignored: bool, is_followed: bool) -> bool {
        if !self.wanted.reach.admits(&self.walk.root, folder, is_ignored) {
            return false;
        }
        if is_ignored {
            self.selection.ignored_folders.push(folder.to_owned());
            return false;
        }
        if !is_followed || self.tree.journal.has_failed_to_read(folder) {
            self.selection.folders.push(folder.to_owned());
            return false;
        }
        self.visitor.enters(folder)
    }

    fn file(&mut self, path: &Arc<Path>, age: Age, content: Option<&Content<Slot>>) {
        if !self.visitor.selects(path) {
            return;
        }
        let mut parts = None;
        if let Some(sieve) = &mut self.sieve {
            let spans_lines = self.wanted.text.is_some_and(|text| text.spans_lines);
            match content {
                None => self.selection.has_unread = true,
                Some(Content::Unusual) => {}
                Some(Content::Binary) => return self.visitor.passes_over(true),
                Some(Content::Text(chunks)) if !may_match(sieve, chunks, spans_lines) => {
                    return self.visitor.passes_over(false);
                }
                Some(Content::Text(_)) if spans_lines => {}
                Some(Content::Text(chunks)) => {
                    let places = places_to_read(sieve, chunks);
                    let stamp = places.as_ref().and_then(|_| self.tree.journal.stamp(path));
                    parts =
                        places.zip(stamp).map(|(places, stamp)| Box::new(Parts { stamp, places }));
                }
            }
        }
        let age = if self.wanted.is_newest_first { age } else { AGELESS };
        let position = self.selection.files.len();
        self.selection.files.push(Candidate { path: path.clone(), age, position, parts });
    }
}

fn may_match(sieve: &mut Sieve<'_>, chunks: &[Chunk<Slot>], spans_lines: bool) -> bool {
    if spans_lines && chunks.len() > 1 {
        return sieve.passes_together(chunks.iter().map(|chunk| chunk.signature));
    }
    // An empty file has no chunk, and no line that could match.
    chunks.iter().any(|chunk| sieve.passes(chunk.signature))
}

/// `None` if the file might as well be read whole.
fn places_to_read(sieve: &mut Sieve<'_>, chunks: &[Chunk<Slot>]) -> Option<Vec<Range<u32>>> {
    if chunks.iter().all(|chunk| sieve.passes(chunk.signature)) {
        return None;
    }
    let passing = chunks.iter().filter(|chunk| sieve.passes(chunk.signature));
    passing.map(|chunk| chunk.place.clone()).collect()
}
