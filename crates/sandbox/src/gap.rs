use std::fmt;
use std::path::PathBuf;

/// A part of a policy that a back end cannot enforce. A command that runs with any gap is only partly confined.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gap {
    /// A read-only path inside a writable one can be written.
    #[non_exhaustive]
    Writable {
        /// The read-only path.
        path: PathBuf,
    },
    /// A hidden path inside a writable one can be read and written.
    #[non_exhaustive]
    Readable {
        /// The hidden path.
        path: PathBuf,
    },
    /// The names in a hidden folder can be listed, though its files cannot be read.
    #[non_exhaustive]
    Listable {
        /// The hidden folder.
        path: PathBuf,
    },
    /// A read-only or hidden path leads through a symbolic link in a writable folder. What the link points to is
    /// protected, but the link can be replaced.
    #[non_exhaustive]
    ReplaceableLink {
        /// The link.
        path: PathBuf,
    },
    /// The mode, times and extended attributes of the user's files can be changed anywhere.
    Metadata,
    /// The user's files can be truncated anywhere.
    Truncation,
    /// The user's other processes can be signalled.
    Signals,
    /// The proxy's port number can be reached on any host, not only on the proxy.
    ProxyPort,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Writable { path } => write!(f, "{} cannot be kept read-only", path.display()),
            Self::Readable { path } => write!(f, "{} cannot be hidden", path.display()),
            Self::Listable { path } => write!(f, "the names in {} can be listed", path.display()),
            Self::ReplaceableLink { path } => {
                write!(f, "the symbolic link {} can be replaced", path.display())
            }
            Self::Metadata => f.write_str("the modes and times of files can be changed anywhere"),
            Self::Truncation => f.write_str("files can be truncated anywhere"),
            Self::Signals => f.write_str("other processes can be signalled"),
            Self::ProxyPort => f.write_str("the proxy's port number is open on every host"),
        }
    }
}
