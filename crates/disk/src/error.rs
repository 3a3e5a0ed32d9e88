use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Why a file was not opened or changed. The text names the file and says what to do next.
#[derive(Debug)]
pub struct Error {
    path: PathBuf,
    fault: Fault,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The file does not exist.
    NotFound,
    /// The path names a directory.
    Directory,
    /// The path names a device, a FIFO or a socket.
    SpecialFile,
    /// The path was meant to be resolved, but there is a symbolic link in it.
    Symlink,
    /// The file may not be written.
    ReadOnly,
    /// The old or the new content is over [`MAX_FILE_BYTES`](crate::MAX_FILE_BYTES).
    TooLarge,
    /// Someone else kept the file's lock for too long.
    Busy,
    /// The file exists and has not been read.
    Unread,
    /// Someone else changed, created or removed the file.
    Changed,
    /// The old content was dropped to make room for newer checkpoints.
    Expired,
    /// Nothing was kept that could take the change back, as for a file that is too large.
    NotKept,
    /// Taking the change back might destroy what is not the call's, so only a forced undo does.
    Doubtful,
    /// Any other failure; see the error's source.
    Io,
}

/// An [`Error`] that does not know its path yet.
#[derive(Debug)]
pub(crate) enum Fault {
    Kind(ErrorKind),
    /// With other words than the kind's own.
    Worded(ErrorKind, &'static str),
    /// With words that were made for the case.
    Explained(ErrorKind, String),
    /// With the whole text that another machine gave.
    Told(ErrorKind, String),
    Io(io::Error),
}

impl Fault {
    pub(crate) fn at(self, path: &Path) -> Error {
        Error { path: path.to_owned(), fault: self }
    }
}

impl From<ErrorKind> for Fault {
    fn from(kind: ErrorKind) -> Self {
        Self::Kind(kind)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        match self.fault {
            Fault::Kind(kind) | Fault::Worded(kind, _) => kind,
            Fault::Explained(kind, _) | Fault::Told(kind, _) => kind,
            Fault::Io(_) => ErrorKind::Io,
        }
    }

    /// The file concerned.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        let kind = match &self.fault {
            Fault::Kind(kind) => kind,
            Fault::Worded(_, words) => return write!(f, "{path} {words}"),
            Fault::Explained(_, words) => return write!(f, "{path} {words}"),
            Fault::Told(_, text) => return f.write_str(text),
            Fault::Io(error) => return write!(f, "{path}: {error}{}", advice_on(error)),
        };
        let advice = match kind {
            ErrorKind::NotFound => "does not exist. Check the path.",
            ErrorKind::Directory => "is a directory. Name a file in it.",
            ErrorKind::SpecialFile => "is a device, FIFO or socket. Name a regular file.",
            ErrorKind::Symlink => {
                "has a symbolic link in it that loops, or that appeared after the path was checked. Look at its links, then try again."
            }
            ErrorKind::ReadOnly => {
                "is read-only and was left as it is. Ask its owner before making it writable."
            }
            ErrorKind::TooLarge => {
                "is, or would be, over the limit of 64 MiB. Change it with a streaming program."
            }
            ErrorKind::Busy => "is locked by another program. Try again when that has finished.",
            ErrorKind::Unread => {
                "exists and has not been read yet. Read it first; a range is enough."
            }
            ErrorKind::Changed => {
                "has been changed by someone else since it was last read or written. Read it again first."
            }
            ErrorKind::Expired => "was not restored: its checkpoint made room for newer ones.",
            ErrorKind::NotKept => {
                "was not restored, because no copy of it could be kept. It was too large or not a \
                 regular file, there was no room for it, or git no longer had it."
            }
            ErrorKind::Doubtful => "was left as it is. Force the undo to take it back.",
            ErrorKind::Io => "could not be accessed.",
        };
        write!(f, "{path} {advice}")
    }
}

fn advice_on(error: &io::Error) -> &'static str {
    use io::ErrorKind::{FileTooLarge, PermissionDenied, QuotaExceeded, StorageFull};
    match error.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => {
            ". There is no room for the change; tell the user."
        }
        PermissionDenied => ". The system does not let this user do that; tell the user.",
        _ => "",
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &self.fault {
            Fault::Io(error) => Some(error),
            _ => None,
        }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match &error.fault {
            Fault::Io(source) => source.kind(),
            Fault::Kind(ErrorKind::NotFound) => io::ErrorKind::NotFound,
            Fault::Kind(ErrorKind::ReadOnly) => io::ErrorKind::PermissionDenied,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
