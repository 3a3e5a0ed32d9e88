//! The file tools: [`Read`], [`Edit`], [`Write`], [`NotebookEdit`] and [`ApplyPatch`].
//!
//! Read shows text in any encoding, images, PDFs and notebooks. The next three change only a file
//! that has been read and is unchanged since. ApplyPatch changes several at once. All keep every byte
//! that the change does not name, and keep their state in the session: see [`disk::FilesRead`] and,
//! to undo their changes, [`disk::Checkpoints`].
//!
//! Give [`tools`] to a runtime's builder, or make the ones you want:
//!
//! ```
//! use toolyard_core::{AnyTool, Tool};
//!
//! let all = toolyard_fs::tools();
//! assert_eq!(Vec::from_iter(all.iter().map(AnyTool::name)), ["Read", "Edit", "Write", "NotebookEdit"]);
//!
//! let frugal = toolyard_fs::Read::new().max_tokens(10_000);
//! assert_eq!(frugal.name(), "Read");
//! ```
//!
//! A tool of your own changes a file with the same guarantees through [`Edit::declare`] and
//! [`Edit::apply`].
//!
//! The cargo features `image` and `pdf`, on by default, let Read show those files.

mod change;
mod edit;
mod notebook;
mod patch;
mod read;
mod stand_ins;
mod target;
mod text;
mod write;

pub use change::ChangeOutput;
pub use edit::{Edit, EditInput};
pub use notebook::{NotebookEdit, NotebookEditInput};
pub use patch::{ApplyPatch, ApplyPatchInput, ApplyPatchOutput};
pub use read::{Read, ReadInput, ReadOutput, TokenCounter, TokenRequest};
pub use text::FileEncoding;
pub use toolyard_disk as disk;
pub use write::{Write, WriteInput};

/// The file tools that every model can use, with their default limits: all but [`ApplyPatch`].
pub fn tools() -> Vec<toolyard_core::AnyTool> {
    vec![Read::new().into(), Edit::new().into(), Write::new().into(), NotebookEdit::new().into()]
}
