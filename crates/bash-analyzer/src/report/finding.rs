use super::Span;

/// Syntax that deserves a second look.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub(crate) kind: FindingKind,
    pub(crate) span: Span,
    pub(crate) message: &'static str,
    pub(crate) is_unsafe: bool,
}

impl Finding {
    /// What was found.
    pub fn kind(&self) -> FindingKind {
        self.kind
    }

    /// Where it was found.
    pub fn span(&self) -> Span {
        self.span
    }

    /// What was found, in words.
    pub fn message(&self) -> &str {
        self.message
    }

    /// Whether this alone keeps the line from being read-only. A substitution whose contents were
    /// analysed does not.
    pub fn is_unsafe(&self) -> bool {
        self.is_unsafe
    }
}

/// The sorts of [`Finding`]. Their ids and names never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// The line stops in the middle of something, or starts in the middle of a command.
    IncompleteCommand = 1,
    /// A jq program reaches outside its input.
    JqOutsideInput = 2,
    /// A flag's name is spelled with quotes, escapes or expansions.
    ObfuscatedFlag = 4,
    /// An operator stands where it cannot, or is escaped so that it only looks like one.
    StrayMetacharacter = 5,
    /// A variable that changes what runs is set.
    DangerousVariable = 6,
    /// A line break hides inside a word, or there is a carriage return.
    HiddenNewline = 7,
    /// Command, process, parameter or arithmetic substitution.
    Substitution = 8,
    /// `IFS` is changed or used.
    IfsChange = 11,
    /// A control character other than tab, newline and carriage return.
    ControlCharacter = 17,
    /// Unicode whitespace, an invisible character or a direction mark.
    UnicodeWhitespace = 18,
    /// A zsh builtin that loads modules, or reaches files and sockets directly.
    ZshBuiltin = 20,
    /// `cd` and `git` in one line: another repository's configuration can run programs.
    CdWithGit = 30,
    /// The line is over 128 KiB, over 64 levels deep, or expands to too much.
    TooComplex = 31,
}

impl FindingKind {
    /// The number for logs.
    pub fn id(self) -> u16 {
        self as u16
    }

    /// The name for logs.
    pub fn name(self) -> &'static str {
        match self {
            Self::IncompleteCommand => "incomplete-command",
            Self::JqOutsideInput => "jq-outside-input",
            Self::ObfuscatedFlag => "obfuscated-flag",
            Self::StrayMetacharacter => "stray-metacharacter",
            Self::DangerousVariable => "dangerous-variable",
            Self::HiddenNewline => "hidden-newline",
            Self::Substitution => "substitution",
            Self::IfsChange => "ifs-change",
            Self::ControlCharacter => "control-character",
            Self::UnicodeWhitespace => "unicode-whitespace",
            Self::ZshBuiltin => "zsh-builtin",
            Self::CdWithGit => "cd-with-git",
            Self::TooComplex => "too-complex",
        }
    }
}

/// A note that a command destroys something that is hard to get back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub(crate) span: Span,
    pub(crate) message: &'static str,
}

impl Warning {
    /// The command that it is about.
    pub fn span(&self) -> Span {
        self.span
    }

    /// What could be lost, as a sentence for a person.
    pub fn message(&self) -> &str {
        self.message
    }
}
