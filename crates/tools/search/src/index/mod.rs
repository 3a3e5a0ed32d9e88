//! An index in memory, which lets a search leave most files unread and changes no answer.
//!
//! | Module | Job |
//! |-|-|
//! | `trees` | Which trees have an index |
//! | `builder` | A tree's own thread |
//! | `tree`, `subject` | A tree's files, kept in step with the journal and the ignore files |
//! | `content`, `grams`, `signatures` | What is kept of a file's text |
//! | `need` | What a pattern needs of a text |
//! | `select` | The files that one search must look at |

mod builder;
mod content;
mod grams;
mod need;
mod select;
mod signatures;
mod subject;
mod tree;
mod trees;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use toolyard_core::{ChildKind, Extension, Inherit};

pub(crate) use self::select::{Candidate, Parts, Selection};
use self::trees::Trees;

/// Makes repeated searches of a large tree quick, and leaves their answers as they are.
///
/// Give it to a runtime as an extension, and all its sessions share it. Once [`Grep`](crate::Grep) or
/// [`Glob`](crate::Glob) has walked a large tree twice, a thread indexes that tree. No search waits
/// for it. Clones share one index.
///
/// ```
/// use toolyard_dispatch::Runtime;
/// use toolyard_search::Index;
///
/// let index = Index::new().budget(128 << 20);
/// let runtime = Runtime::builder().tools(toolyard_search::tools()).extension(index.clone()).build()?;
///
/// assert_eq!(index.status().trees, 0);
/// # Ok::<(), toolyard_core::BoxError>(())
/// ```
#[derive(Clone, Default)]
pub struct Index {
    settings: Settings,
    trees: Arc<Trees>,
}

#[derive(Clone, Copy, Debug)]
struct Settings {
    budget: usize,
    min_files: usize,
    max_watches: Option<usize>,
    idle_time: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        let idle_time = Duration::from_secs(30 * 60);
        Self { budget: 256 << 20, min_files: 3_000, max_watches: None, idle_time }
    }
}

/// What an [`Index`] holds, and what it has done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexStatus {
    /// How many trees are indexed, or are being.
    pub trees: usize,
    /// About how much memory they take.
    pub bytes: usize,
    /// Whether a tree is being listed or read just now.
    pub is_building: bool,
    /// How many searches have used the index in place of a walk.
    pub searches: usize,
}

impl Index {
    /// An empty index. It has no thread and no watch until it has a tree.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many bytes all its trees may take. The default is 256 MiB. Files that do not fit are
    /// read by every search.
    #[must_use]
    pub fn budget(mut self, bytes: usize) -> Self {
        self.settings.budget = bytes;
        self
    }

    /// Sets how many files and folders make a tree large. The default is 3,000.
    #[must_use]
    pub fn min_files(mut self, count: usize) -> Self {
        self.settings.min_files = count;
        self
    }

    /// Sets how many folders it may watch. The default is an eighth of the user's limit. Each search
    /// lists the other folders again.
    #[must_use]
    pub fn max_watches(mut self, count: usize) -> Self {
        self.settings.max_watches = Some(count);
        self
    }

    /// Sets how long a tree is kept after its last search. The default is half an hour.
    #[must_use]
    pub fn idle_time(mut self, time: Duration) -> Self {
        self.settings.idle_time = time;
        self
    }

    /// What it holds now.
    pub fn status(&self) -> IndexStatus {
        self.trees.status()
    }
}

impl Extension for Index {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Index");
        fields.field("settings", &self.settings).field("status", &self.status()).finish()
    }
}
