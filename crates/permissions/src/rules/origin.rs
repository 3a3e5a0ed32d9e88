use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Where a rule comes from, highest priority first. Priority only picks the rule that is reported:
/// a deny rule from any source beats an allow rule from any other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// An administrator's managed settings.
    Managed,
    /// The project's personal settings, `settings.local.json`.
    Local,
    /// The project's shared settings.
    Project,
    /// The user's settings.
    User,
    /// A settings file that the host, or its command line, names.
    GivenFile,
    /// The host's own code, or its command line.
    Host,
    /// A skill's grants.
    Skill,
    /// An answer given earlier in this conversation.
    Conversation,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Managed => "managed settings",
            Self::Local => "local settings",
            Self::Project => "project settings",
            Self::User => "user settings",
            Self::GivenFile => "the given settings file",
            Self::Host => "the program's options",
            Self::Skill => "a skill",
            Self::Conversation => "this conversation",
        })
    }
}

/// A rule's source, with the places that go with it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The source.
    pub source: Source,
    /// The file, which errors and warnings name.
    pub file: Option<PathBuf>,
    /// The folder that `/x` patterns start at. Without one, it is each session's project folder.
    pub root: Option<PathBuf>,
    /// A second folder that the `/x` patterns of deny and ask rules start at.
    pub(crate) other_root: Option<PathBuf>,
    /// A second folder that the relative patterns of deny and ask rules start at.
    pub(crate) other_start: Option<PathBuf>,
}

impl Origin {
    /// A source with no file.
    pub fn new(source: Source) -> Self {
        Self { source, file: None, root: None, other_root: None, other_start: None }
    }

    /// Sets the file.
    #[must_use]
    pub fn with_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.file = Some(file.into());
        self
    }

    /// Sets the folder that `/x` patterns start at.
    #[must_use]
    pub fn with_root(mut self, root: impl Into<PathBuf>) -> Self {
        self.root = Some(root.into());
        self
    }

    /// Makes the `/x` patterns of deny and ask rules bind from this folder too.
    #[doc(hidden)] // For settings files, whose writer may have meant either place.
    #[must_use]
    pub fn with_other_root(mut self, folder: impl Into<PathBuf>) -> Self {
        self.other_root = Some(folder.into());
        self
    }

    /// Makes the relative patterns of deny and ask rules bind from this folder too.
    #[doc(hidden)] // For a settings file above the working directory.
    #[must_use]
    pub fn with_other_start(mut self, folder: impl Into<PathBuf>) -> Self {
        self.other_start = Some(folder.into());
        self
    }
}

impl From<Source> for Origin {
    fn from(source: Source) -> Self {
        Self::new(source)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => file.display().fmt(f),
            None => self.source.fmt(f),
        }
    }
}
