//! Changes files without losing data.
//!
//! - [`update`] reads, changes and replaces a file under its lock. It suits a program's own files.
//! - [`LockedFile`] does the same in steps, for a path that permission was given for: it follows no link.
//! - [`Transaction`] writes, moves and removes several files, all or none.
//! - [`open_regular`] opens such a path for reading, and never blocks on a FIFO or a device.
//! - [`FilesRead`] and [`Checkpoints`] are session extensions: what the model has seen, and how to
//!   undo what it has changed. With a [`CommandUndo`], commands get checkpoints too.
//!
//! Whatever touches a file blocks, so async code calls it through `spawn_blocking`.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("notes/log.txt");
//! for line in ["one\n", "two\n"] {
//!     toolyard_disk::update(&path, |old| {
//!         Ok::<_, toolyard_disk::Error>([old.unwrap_or_default(), line.as_bytes()].concat())
//!     })?;
//! }
//! assert_eq!(std::fs::read_to_string(&path)?, "one\ntwo\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checkpoints;
mod dir;
mod error;
#[doc(hidden)] // For remote workspaces.
pub mod far;
mod files_read;
mod fingerprint;
mod glance;
mod lock;
mod locked;
#[doc(hidden)]
pub mod names;
mod place;
mod repository;
mod saved;
mod step;
mod update;
mod whole;

#[doc(hidden)] // For `toolyard-dispatch`.
pub use checkpoints::author::{CallChanges, Lineage, RunningCall};
pub use checkpoints::commands::CommandUndo;
#[doc(hidden)] // For `toolyard-dispatch` and `toolyard-undo`.
pub use checkpoints::commands::{Watch, observer};
pub use checkpoints::diff::FileDiff;
#[doc(hidden)] // For `toolyard-dispatch`.
pub use checkpoints::hooked::{BeforeHooks, Rewritten};
pub use checkpoints::transaction::{RolledBack, Transaction};
pub use checkpoints::{Checkpoint, Checkpoints, ForcedUndo, Undone};
pub use error::{Error, ErrorKind};
pub use files_read::FilesRead;
pub use fingerprint::{Fingerprint, FingerprintBuilder};
#[doc(hidden)] // For `toolyard-fs`.
pub use glance::is_known_real;
pub use locked::LockedFile;
pub use place::open_regular;
#[doc(hidden)] // For project instructions and settings files.
pub use repository::{folders_above, main_checkout, repository_root};
pub use step::Step;
pub use update::{update, update_private};
#[doc(hidden)] // For `toolyard-fs`.
pub use whole::read_within_limit;

/// The largest file that can be changed, before or after the change: 64 MiB.
pub const MAX_FILE_BYTES: u64 = 64 * 1024 * 1024;
