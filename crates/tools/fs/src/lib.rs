//! The file tools: [`Read`], [`Edit`], [`Write`] and [`NotebookEdit`].
//!
//! Read shows text in any encoding, images, PDFs and notebooks. The other three change only a file
//! that has been read and is unchanged since, and keep every byte that the change does not name. They
//! keep their state in the session: see [`toolyard_disk::FilesRead`] and, to undo their changes,
//! [`toolyard_disk::Checkpoints`].
//!
//! ```
//! use toolyard_core::AnyTool;
//! use toolyard_fs::{Edit, NotebookEdit, Read, Write};
//!
//! let tools: [AnyTool; 4] = [
//!     Read::new().max_tokens(10_000).into(),
//!     Edit::new().into(),
//!     Write::new().into(),
//!     NotebookEdit::new().into(),
//! ];
//! assert_eq!(tools.each_ref().map(AnyTool::name), ["Read", "Edit", "Write", "NotebookEdit"]);
//! ```
//!
//! The cargo features `image` and `pdf`, on by default, let Read show those files.

mod change;
mod edit;
mod notebook;
mod read;
mod stand_ins;
mod target;
mod text;
mod write;

pub use change::ChangeOutput;
pub use edit::{Edit, EditInput};
pub use notebook::{NotebookEdit, NotebookEditInput};
pub use read::{Read, ReadInput, ReadOutput, TokenCounter, TokenRequest};
pub use write::{Write, WriteInput};
