use std::io;
use std::path::PathBuf;

/// Why no back end, or not the chosen one, works on this machine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Unavailable {
    reason: String,
}

impl Unavailable {
    pub(crate) fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into() }
    }
}

/// Why a policy could not be applied. Nothing has run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A path is relative.
    #[error("the sandbox needs an absolute path, but got {}", path.display())]
    #[non_exhaustive]
    RelativePath {
        /// The path.
        path: PathBuf,
    },
    /// An allowed or denied domain is malformed.
    #[error(
        "{pattern:?} is not a sandbox domain; write it like example.com, *.example.com or example.com:8443"
    )]
    #[non_exhaustive]
    Domain {
        /// The pattern.
        pattern: String,
    },
    /// The command's directory, or the policy's temporary one, is missing or is one that the policy hides.
    #[error("the folder {} does not exist or is hidden in the sandbox", path.display())]
    #[non_exhaustive]
    Directory {
        /// The directory.
        path: PathBuf,
    },
    /// The policy names more paths than the back end can take.
    #[error(
        "the sandbox policy needs {count} mounts, and the limit is {limit}; name folders instead of their files"
    )]
    #[non_exhaustive]
    TooManyPaths {
        /// How many are needed.
        count: usize,
        /// How many are possible.
        limit: usize,
    },
    /// The operating system refused a step.
    #[error("the sandbox could not {step}: {cause}")]
    #[non_exhaustive]
    Setup {
        /// What was tried.
        step: String,
        /// Why it failed.
        cause: io::Error,
    },
}

pub(crate) trait Step<T> {
    fn step(self, step: &str) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, step: &str) -> Result<T, Error> {
        self.map_err(|cause| Error::Setup { step: step.to_owned(), cause: cause.into() })
    }
}
