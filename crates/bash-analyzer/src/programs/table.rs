//! A program as data: its allow-list of flags, and what its operands are.

/// The read-only forms of a program: which flags it may have, and what its operands are.
///
/// Any flag that is not listed makes a command not read-only, and so does a word whose value is
/// unknown and might be a flag. In both lists, a mark after a flag says what it takes:
///
/// | Mark | The flag |
/// |-|-|
/// | none | takes no value |
/// | `=` | takes a value, attached or as the next word |
/// | `?` | may have a value attached |
/// | `<` | takes a file that is read |
/// | `>` | takes a file that is written, so the command is not read-only |
/// | `!` | is not read-only; list it so that it is not taken for an abbreviation |
#[derive(Clone, Copy, Debug)]
pub struct Program {
    pub(crate) name: &'static str,
    pub(crate) operands: Operands,
    pub(crate) short: &'static str,
    pub(crate) long: &'static str,
    /// Long flags that it shares with related programs.
    pub(crate) shared: &'static [&'static str],
    pub(crate) abbreviates: bool,
    pub(crate) harmless: bool,
    /// Flags end at the first operand.
    pub(crate) ordered: bool,
    /// A word with one dash is one long flag.
    pub(crate) has_word_flags: bool,
    pub(super) read_only: &'static [&'static str],
    pub(super) not_read_only: &'static [&'static str],
}

/// What the words of a [`Program`] that are not flags stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operands {
    /// It is read-only only without any.
    None,
    /// Text, not paths.
    Text,
    /// Files that it reads.
    Files,
    /// Trees that it reads; without any, the current directory.
    Trees,
    /// One file that it reads. A second would be written.
    InputThenOutput,
}

impl Program {
    /// A program with no flags. The name may go on with a subcommand: `"helm lint"`.
    pub const fn new(name: &'static str, operands: Operands) -> Self {
        Self {
            name,
            operands,
            short: "",
            long: "",
            shared: &[],
            abbreviates: false,
            harmless: false,
            ordered: false,
            has_word_flags: false,
            read_only: &[],
            not_read_only: &[],
        }
    }

    /// Its one-letter flags, which may be clustered: `"ln=f<"`. `#` allows a number, as in `-20`.
    #[must_use]
    pub const fn short_flags(mut self, flags: &'static str) -> Self {
        self.short = flags;
        self
    }

    /// Its long flags, without dashes and between spaces: `"all color? lines= file<"`.
    #[must_use]
    pub const fn long_flags(mut self, flags: &'static str) -> Self {
        self.long = flags;
        self
    }

    /// Says that it takes any unambiguous start of a long flag, as GNU programs do.
    #[must_use]
    pub const fn abbreviates(mut self) -> Self {
        self.abbreviates = true;
        self
    }

    /// Says that no argument at all can make it write, connect or run anything, so that words of
    /// unknown value are fine.
    #[must_use]
    pub const fn harmless(mut self) -> Self {
        self.harmless = true;
        self
    }

    /// Lines that must be read-only and lines that must not, for
    /// [`Analyzer::failing_examples`](crate::Analyzer::failing_examples).
    #[must_use]
    pub const fn examples(
        mut self,
        read_only: &'static [&'static str],
        not_read_only: &'static [&'static str],
    ) -> Self {
        self.read_only = read_only;
        self.not_read_only = not_read_only;
        self
    }

    pub(crate) const fn shared_flags(mut self, lists: &'static [&'static str]) -> Self {
        self.shared = lists;
        self
    }

    pub(crate) const fn ordered(mut self) -> Self {
        self.ordered = true;
        self
    }

    pub(crate) const fn word_flags(mut self, flags: &'static str) -> Self {
        self.has_word_flags = true;
        self.ordered().long_flags(flags)
    }

    pub(crate) fn verdicts(&self) -> impl Iterator<Item = (&'static str, bool)> {
        let yes = self.read_only.iter().map(|line| (*line, true));
        yes.chain(self.not_read_only.iter().map(|line| (*line, false)))
    }
}

/// A GNU-style program that some flag or operand can make write.
pub(super) const fn gnu(
    name: &'static str,
    operands: Operands,
    short: &'static str,
    long: &'static str,
) -> Program {
    Program::new(name, operands).short_flags(short).long_flags(long).abbreviates()
}

/// A GNU-style program that cannot write, whatever its arguments.
pub(super) const fn harmless(
    name: &'static str,
    operands: Operands,
    short: &'static str,
    long: &'static str,
) -> Program {
    gnu(name, operands, short, long).harmless()
}
