//! The difference between two marks.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use toolyard_core::support::diff;
use toolyard_core::{Cancellation, Preview};

use super::change::Change;
use super::node::Node;
use super::stored::Stored;
use super::{Checkpoint, Checkpoints};
use crate::Fingerprint;
use crate::whole::{read_if_unchanged, read_whole};

/// The most text that one answer has. Further files are still listed.
const MAX_BYTES: usize = 64 << 20;

/// What happened to one path between two marks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileDiff {
    /// The real path.
    pub path: PathBuf,
    /// A unified diff. What that cannot show, such as a binary file, a link or a mode, is said in a
    /// line in square brackets.
    pub text: String,
}

/// One path's states at the two marks, and when the next change after them found it.
struct Span {
    first: Node,
    last: Node,
    next: Option<Node>,
}

impl Checkpoints {
    /// What calls changed from one mark up to another, sorted by path. A change that has been undone
    /// is left out. Blocks on the file system.
    pub fn diff(&self, from: u64, to: u64) -> Vec<FileDiff> {
        self.catch_up();
        let changes = self.list_from(from);
        let contents = Contents::in_changes(&changes);
        let mut diffs = Vec::new();
        let mut bytes = 0;
        for (path, span) in spans(&changes, to) {
            if span.first.agrees_with(&span.last) {
                continue;
            }
            let text = if bytes < MAX_BYTES {
                contents.describe(path, &span)
            } else {
                "[The diff is too long to show this file.]\n".to_owned()
            };
            bytes += text.len();
            diffs.push(FileDiff { path: path.to_owned(), text });
        }
        diffs
    }
}

/// The states that a checkpoint found and left, at each of its paths.
fn steps(checkpoint: &Checkpoint) -> Vec<(&Path, Node, Node)> {
    let Some((was, became)) = checkpoint.change.states() else { return Vec::new() };
    let mut steps = Vec::new();
    if let Change::Moved { moved_from, .. } = &checkpoint.change {
        steps.push((moved_from.as_path(), became.clone(), Node::Absent));
    }
    steps.push((&checkpoint.path, was, became));
    steps
}

fn spans(changes: &[Checkpoint], to: u64) -> BTreeMap<&Path, Span> {
    let mut spans: BTreeMap<_, Span> = BTreeMap::new();
    for checkpoint in changes {
        for (path, was, became) in steps(checkpoint) {
            if checkpoint.mark < to {
                let new = Span { first: was, last: Node::Absent, next: None };
                spans.entry(path).or_insert(new).last = became;
            } else if let Some(span) = spans.get_mut(path) {
                span.next.get_or_insert(was);
            }
        }
    }
    spans
}

/// Finds content by its fingerprint: in a checkpoint, or in a file that still has it.
#[derive(Default)]
struct Contents<'a> {
    stored: HashMap<Fingerprint, &'a Stored>,
    written_to: HashMap<Fingerprint, &'a Path>,
}

impl<'a> Contents<'a> {
    fn in_changes(changes: &'a [Checkpoint]) -> Self {
        let mut contents = Self::default();
        for checkpoint in changes {
            contents.stored.extend(checkpoint.change.stored().map(|it| (it.content, it)));
            if let Some(content) = checkpoint.change.states().and_then(|(_, new)| new.content()) {
                contents.written_to.insert(content, &checkpoint.path);
            }
        }
        contents
    }

    fn find(&self, content: Fingerprint, path: &Path) -> Option<Vec<u8>> {
        let on_disk = |path: &Path| read_if_unchanged(path, content);
        let stored = self.stored.get(&content).and_then(|stored| stored.read(path).ok());
        stored.or_else(|| on_disk(path)).or_else(|| on_disk(self.written_to.get(&content)?))
    }

    fn describe(&self, path: &Path, Span { first, last, next }: &Span) -> String {
        let mut text = String::new();
        if !matches!(
            (first, last),
            (Node::File { .. } | Node::Absent, Node::File { .. } | Node::Absent)
        ) {
            let _ = writeln!(text, "[It was {}, and became {}.]", kind(first), kind(last));
        }
        if let Some((old, new)) = first.attributes().zip(last.attributes())
            && old.mode() != new.mode()
        {
            let _ = writeln!(text, "[Its mode went from {:o} to {:o}.]", old.mode(), new.mode());
        }
        let is_unkept = |node: &Node| matches!(node, Node::Unkept { .. });
        if first.content() == last.content() || is_unkept(first) || is_unkept(last) {
            return text;
        }

        let old = first.content().map(|content| self.find(content, path));
        let mut new = last.content().map(|content| self.find(content, path));
        // Only old content is stored, so a state that someone else has overwritten is gone.
        if new == Some(None) {
            text += "[Someone else has changed it since, and their change is shown too.]\n";
            new = Some(match next {
                Some(next) => next.content().and_then(|content| self.find(content, path)),
                None => read_whole(path).ok(),
            });
        }
        if old == Some(None) || new == Some(None) {
            return "[It changed, but its content at one of the marks is no longer there.]\n"
                .into();
        }
        text + &unified(path, old.flatten(), new.flatten())
    }
}

fn unified(path: &Path, old: Option<Vec<u8>>, new: Option<Vec<u8>>) -> String {
    if old.iter().chain(&new).any(|content| content.contains(&0)) {
        return "[A binary file changed.]\n".to_owned();
    }
    let is_utf8 = old.iter().chain(&new).all(|content| str::from_utf8(content).is_ok());
    let text = |content: Vec<u8>| String::from_utf8_lossy(&content).into_owned();
    let mut whole =
        diff::whole(&Preview::new(path, old.map(text), new.map(text)), &Cancellation::new());
    if !is_utf8 {
        whole.text += "[It is not UTF-8, so not every changed character can be shown.]\n";
    }
    if whole.lines_left_out > 0 {
        let _ = writeln!(whole.text, "[{} more lines are not shown.]", whole.lines_left_out);
    }
    whole.text
}

fn kind(node: &Node) -> String {
    match node {
        Node::Absent => "missing".to_owned(),
        Node::File { .. } => "a file".to_owned(),
        Node::Link(target) => format!("a link to {}", target.display()),
        Node::Folder(_) => "a folder".to_owned(),
        Node::Unkept { .. } => "something of which no copy is kept".to_owned(),
    }
}
