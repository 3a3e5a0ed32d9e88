//! Says what a bash command line would do, without running it.
//!
//! [`analyze`] turns a line into an [`Analysis`]. That lists every [`Command`] that could run,
//! wherever it hides, and each command lists the paths it touches ([`PathUse`]) and whatever keeps
//! it from being read-only ([`Concern`]). [`Finding`]s name suspicious syntax, and [`Warning`]s
//! name destructive commands. An [`Analyzer`] does the same with [`Program`]s of your own.
//!
//! ```
//! use toolyard_bash_analyzer::{Action, analyze};
//!
//! assert!(analyze("git log --oneline | head -5").is_read_only());
//! assert!(!analyze("echo \"$(sort -o out.txt in.txt)\"").is_read_only());
//!
//! let analysis = analyze("cd build && rm -fr cache");
//! let removed = &analysis.commands()[1].operands()[0];
//! assert_eq!(removed.action(), Action::Remove);
//! assert_eq!(removed.location().to_string(), "build/cache");
//! assert_eq!(analysis.warnings().len(), 1);
//! ```
//!
//! A line is read-only only when the text shows that it changes nothing, uses no network and runs
//! no project code. Whatever the analyzer does not know counts against the line. It takes on trust
//! that the shell starts without aliases, functions or unusual options, and that a known name on
//! `PATH` is the usual program. It cannot see git's configuration, so it says where git runs
//! ([`Command::git_directories`]).
//!
//! The crate has no dependencies, touches no file and needs no set-up.

mod analyzer;
mod programs;
mod report;
mod sed;
mod state;
mod syntax;
mod value;
mod variables;
mod walk;

pub use analyzer::{Analyzer, Shell, analyze};
#[doc(hidden)] // For toolyard-shell, where there is only `sh`.
pub use programs::shells::may_need_bash;
pub use programs::{Operands, Program};
#[doc(hidden)] // For toolyard-shell.
pub use report::NumberedPath;
pub use report::{
    Action, Analysis, Anchor, Command, Concern, ConcernKind, Extent, Finding, FindingKind, Glob,
    Location, PathUse, Span, Warning,
};
pub use sed::SedEdit;
