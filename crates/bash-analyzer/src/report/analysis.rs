use super::{Command, ConcernKind, Finding, Warning};
use crate::SedEdit;

/// What a command line would do.
///
/// Every reason for a line not to be read-only shows in one of its [`commands`](Self::commands),
/// so a caller that checks each of those misses nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Analysis {
    pub(crate) parsed: bool,
    pub(crate) commands: Vec<Command>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) warnings: Vec<Warning>,
    pub(crate) moves_shell: bool,
    pub(crate) exit_one: Option<&'static str>,
    pub(crate) sed_edit: Option<Box<SedEdit>>,
    pub(crate) quotes_with_cat: bool,
}

impl Analysis {
    /// Whether the text alone shows that the line changes nothing, uses no network and runs no
    /// project code.
    pub fn is_read_only(&self) -> bool {
        self.parsed && self.commands.iter().all(Command::is_read_only)
    }

    /// Whether the line is valid and within the limits (128 KiB, 64 levels deep). If not, its one
    /// command is the whole line, and is opaque.
    pub fn is_parsed(&self) -> bool {
        self.parsed
    }

    /// Every command that could run, also in substitutions, loops, function bodies and `bash -c`.
    /// A command comes after those that it contains.
    pub fn commands(&self) -> &[Command] {
        &self.commands
    }

    /// Syntax that deserves a second look.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Destructive commands, for the person who is asked. They never decide anything.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Whether a command is known to use the network. One that [runs code](Self::runs_code) may
    /// too.
    pub fn uses_network(&self) -> bool {
        self.commands.iter().any(|command| command.has(ConcernKind::Network))
    }

    /// Whether a command runs a program or script whose effects are not known.
    pub fn runs_code(&self) -> bool {
        self.commands
            .iter()
            .any(|command| command.has(ConcernKind::RunsCode) || command.is_opaque())
    }

    /// Whether the shell may be in another directory afterwards. A `cd` in a subshell does not
    /// count.
    pub fn moves_shell(&self) -> bool {
        self.moves_shell
    }

    /// What the line's exit code means, if it is an answer and not a failure: 1 from `grep` is
    /// "No matches found". `None` unless the code surely came from such a command.
    pub fn exit_meaning(&self, code: i32) -> Option<&'static str> {
        self.exit_one.filter(|_| code == 1)
    }

    /// Whether it has `$(cat <<'EOF' … EOF)`, which counts as text and is listed as no command.
    #[doc(hidden)] // For `toolyard-shell`, which checks where `PATH` leads.
    pub fn quotes_with_cat(&self) -> bool {
        self.quotes_with_cat
    }

    /// The edit, if the whole line is one simple `sed -i 's/…/…/' file`.
    pub fn sed_edit(&self) -> Option<&SedEdit> {
        self.sed_edit.as_deref()
    }
}
