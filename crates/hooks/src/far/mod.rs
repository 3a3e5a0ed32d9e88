//! Hooks in a session whose files are in a remote workspace.
//!
//! The host reads and matches every hook. A command or a request that the workspace has named is
//! run by the worker, which is not trusted: `reach` says what such a hook may see and do, and
//! `heard` and `share` bound what it says. The host's own commands run in a `host_folder`.

pub(crate) mod exports;
pub(crate) mod heard;
pub(crate) mod host_folder;
pub(crate) mod reach;
pub(crate) mod running;
pub(crate) mod share;
mod transcript;

pub use self::exports::{Exports, RunEnvFile};
pub use self::host_folder::IdentifyProject;
pub use self::running::RunHook;
