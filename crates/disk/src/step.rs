use std::path::PathBuf;

use crate::Fingerprint;

/// One step of a [`Transaction`](crate::Transaction). Paths are real, and `old` is the content that
/// the step was planned for: if the file holds anything else, the step fails.
#[derive(Debug)]
#[allow(missing_docs, reason = "the constructors describe the fields")]
#[non_exhaustive]
pub enum Step {
    /// See [`Step::write`].
    #[non_exhaustive]
    Write { path: PathBuf, old: Option<Fingerprint>, new: Vec<u8> },
    /// See [`Step::remove`].
    #[non_exhaustive]
    Remove { path: PathBuf, old: Fingerprint },
    /// See [`Step::rename`].
    #[non_exhaustive]
    Move { from: PathBuf, to: PathBuf, old: Fingerprint },
    /// See [`Step::remove_folder`].
    #[non_exhaustive]
    RemoveFolder { path: PathBuf },
}

impl Step {
    /// Replaces a file's content with `new`. If `old` is `None`, it creates the file and its parents.
    pub fn write(
        path: impl Into<PathBuf>,
        old: Option<Fingerprint>,
        new: impl Into<Vec<u8>>,
    ) -> Self {
        Self::Write { path: path.into(), old, new: new.into() }
    }

    /// Removes a file.
    pub fn remove(path: impl Into<PathBuf>, old: Fingerprint) -> Self {
        Self::Remove { path: path.into(), old }
    }

    /// Moves a file to a path where there is none.
    pub fn rename(from: impl Into<PathBuf>, to: impl Into<PathBuf>, old: Fingerprint) -> Self {
        Self::Move { from: from.into(), to: to.into(), old }
    }

    /// Removes a folder that is empty by then.
    pub fn remove_folder(path: impl Into<PathBuf>) -> Self {
        Self::RemoveFolder { path: path.into() }
    }

    /// The fingerprint of the bytes that it writes. Only a write has any.
    pub(crate) fn written(&self) -> Fingerprint {
        Fingerprint::of(if let Self::Write { new, .. } = self { new } else { &[] })
    }
}
