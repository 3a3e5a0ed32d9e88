use std::fmt;
use std::path::{Path, PathBuf};

use super::{Glob, NumberedPath, Span};

/// A path that a command touches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathUse {
    pub(crate) action: Action,
    pub(crate) extent: Extent,
    pub(crate) location: Location,
    pub(crate) glob: Option<Box<(Glob, Extent)>>,
    pub(crate) numbered: Option<Box<NumberedPath>>,
    pub(crate) span: Span,
}

impl PathUse {
    /// What is done to it.
    pub fn action(&self) -> Action {
        self.action
    }

    /// How much of it is touched.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// Where it is. For a glob, this is the directory above the first wildcard, and the extent is
    /// [`Extent::Inside`].
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The glob that picks the paths, and how much of each match is touched. A caller that can look
    /// at the disk may check the matches in place of the whole [`location`](Self::location).
    pub fn glob(&self) -> Option<(&Glob, Extent)> {
        self.glob.as_deref().map(|(glob, extent)| (glob, *extent))
    }

    /// The rest of the path after the [`location`](Self::location), if all that is unknown in it is
    /// numbers.
    #[doc(hidden)] // For toolyard-shell.
    pub fn numbered(&self) -> Option<&NumberedPath> {
        self.numbered.as_deref()
    }

    /// The word that names it.
    pub fn span(&self) -> Span {
        self.span
    }
}

/// What a command does to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Reads its contents, its listing or its metadata.
    Read,
    /// Creates or changes it.
    Write,
    /// Deletes it or moves it away.
    Remove,
}

/// How much of a path a command touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Extent {
    /// That one file or directory entry.
    File,
    /// It and everything below it.
    Tree,
    /// Some paths in that tree; the text does not tell which.
    Inside,
}

/// What a [`Location`] is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Anchor {
    /// The directory in which the line starts. Any `cd` before the command is already in the path.
    Start,
    /// The home directory: `~` or `$HOME`.
    Home,
    /// The root directory.
    Root,
    /// The text does not tell where it is. The path is empty.
    Unknown,
}

/// A place in the file system, as far as the text tells. It displays as `a/b`, `~/a`, `/a` or `?`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub(crate) anchor: Anchor,
    pub(crate) path: String,
}

impl Location {
    pub(crate) const UNKNOWN: Self = Self::at(Anchor::Unknown);

    pub(crate) const fn at(anchor: Anchor) -> Self {
        Self { anchor, path: String::new() }
    }

    /// What the path is relative to.
    pub fn anchor(&self) -> Anchor {
        self.anchor
    }

    /// The path from the anchor: empty for the anchor itself, and never starting with a slash. `..`
    /// is kept, since only the disk knows where it leads.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The full path, given the directory in which the line starts and the home directory. `None`
    /// if it is unknown, or needs a home that was not given.
    pub fn resolve(&self, start: &Path, home: Option<&Path>) -> Option<PathBuf> {
        let base = match self.anchor {
            Anchor::Start => start,
            Anchor::Home => home?,
            Anchor::Root => Path::new("/"),
            Anchor::Unknown => return None,
        };
        Some(if self.path.is_empty() { base.to_owned() } else { base.join(&self.path) })
    }

    /// Where `path` leads from here.
    pub(crate) fn join(&self, path: &str) -> Self {
        if path.starts_with('/') { Self::at(Anchor::Root).below(path) } else { self.below(path) }
    }

    /// Like `join`, but a leading slash is only a separator.
    pub(crate) fn below(&self, path: &str) -> Self {
        const LONGEST_PATH: usize = 4096;
        if self.anchor == Anchor::Unknown || self.path.len() + path.len() > LONGEST_PATH {
            return Self::UNKNOWN;
        }
        let mut joined = String::with_capacity(self.path.len() + path.len() + 1);
        joined.push_str(&self.path);
        for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
            if !joined.is_empty() {
                joined.push('/');
            }
            joined.push_str(name);
        }
        Self { anchor: self.anchor, path: joined }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.anchor, self.path.as_str()) {
            (Anchor::Unknown, _) => f.write_str("?"),
            (Anchor::Start, "") => f.write_str("."),
            (Anchor::Start, path) if path.starts_with(['~', '?']) => write!(f, "./{path}"),
            (Anchor::Start, path) => f.write_str(path),
            (Anchor::Home, "") => f.write_str("~"),
            (Anchor::Home, path) => write!(f, "~/{path}"),
            (Anchor::Root, path) => write!(f, "/{path}"),
        }
    }
}
