//! The syntax tree. Text is kept as spans of the parsed source.

use crate::Span;

/// Pipelines in order, each joined to the one before.
pub(crate) type List = Vec<Pipeline>;

#[derive(Debug)]
pub(crate) struct Pipeline {
    pub(crate) join: Join,
    pub(crate) negated: bool,
    /// Ends an and-or list that runs in the background.
    pub(crate) background: bool,
    /// Some stage sends its errors down the pipe.
    pub(crate) pipes_errors: bool,
    pub(crate) stages: Vec<Statement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Join {
    Sequence,
    And,
    Or,
}

#[derive(Debug)]
pub(crate) struct Statement {
    pub(crate) span: Span,
    pub(crate) body: Body,
    pub(crate) redirects: Vec<Redirect>,
}

#[derive(Debug)]
pub(crate) enum Body {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    Group(List),
    Subshell(List),
    If {
        branches: Vec<(List, List)>,
        otherwise: List,
    },
    While {
        condition: List,
        body: List,
    },
    /// `words` is `None` where the values are not in the text: `for x; do` and `select`'s choice.
    For {
        name: Span,
        words: Option<Vec<Word>>,
        is_select: bool,
        body: List,
    },
    ArithmeticFor {
        clauses: Vec<Word>,
        body: List,
    },
    Case {
        subject: Word,
        arms: Vec<(Vec<Word>, List)>,
    },
    Arithmetic(Word),
    Condition(Vec<(Role, Word)>),
    Function {
        name: Span,
        body: Box<Statement>,
    },
    Coprocess(Box<Statement>),
}

/// What `[[ ]]` does with a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Text,
    Path,
    Arithmetic,
    VariableName,
}

#[derive(Debug)]
pub(crate) struct Assignment {
    pub(crate) span: Span,
    pub(crate) name: Span,
    pub(crate) subscript: Option<Word>,
    pub(crate) appends: bool,
    pub(crate) value: Word,
}

#[derive(Debug)]
pub(crate) struct Redirect {
    pub(crate) span: Span,
    pub(crate) descriptor: Descriptor,
    pub(crate) operator: Operator,
    pub(crate) target: Word,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Descriptor {
    Default,
    Number(u32),
    /// `{name}>file`
    Variable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Read,
    /// `>`, `>>`, `>|` and `<>`
    Write,
    /// `&>` and `&>>`
    WriteBoth,
    DuplicateInput,
    DuplicateOutput,
    HereString,
    /// An index into the parse's heredocs.
    Heredoc(usize),
}

#[derive(Debug, Default)]
pub(crate) struct Heredoc {
    pub(crate) span: Span,
    pub(crate) text: String,
    pub(crate) is_quoted: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Word {
    pub(crate) span: Span,
    pub(crate) parts: Parts,
}

/// Most words have one part, which then needs no allocation.
#[derive(Debug, Default)]
pub(crate) enum Parts {
    #[default]
    Empty,
    One(Part),
    Many(Vec<Part>),
}

impl Parts {
    pub(crate) fn push(&mut self, part: Part) {
        *self = match std::mem::take(self) {
            Self::Empty => Self::One(part),
            Self::One(first) => Self::Many(vec![first, part]),
            Self::Many(mut parts) => {
                parts.push(part);
                Self::Many(parts)
            }
        };
    }
}

impl std::ops::Deref for Parts {
    type Target = [Part];

    fn deref(&self) -> &[Part] {
        match self {
            Self::Empty => &[],
            Self::One(part) => std::slice::from_ref(part),
            Self::Many(parts) => parts,
        }
    }
}

#[derive(Debug)]
pub(crate) enum Part {
    /// Unquoted text, in which globs, braces and a tilde are live.
    Bare(Span),
    Quoted(Span),
    /// `$'…'`; `None` if its value depends on the locale or is not text.
    AnsiC(Option<Box<str>>),
    Expansion(Box<Expansion>),
}

#[derive(Debug)]
pub(crate) struct Expansion {
    pub(crate) span: Span,
    pub(crate) is_quoted: bool,
    pub(crate) kind: ExpansionKind,
}

#[derive(Debug)]
pub(crate) enum ExpansionKind {
    Parameter(Parameter),
    Command(List),
    /// The unescaped script. Bash parses it only when it runs it.
    Backticks(String),
    Process(List),
    Arithmetic(Word),
    /// The `(a b)` of an array assignment.
    Array(Vec<Word>),
}

#[derive(Debug)]
pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) is_braced: bool,
    pub(crate) subscript: Option<Word>,
    pub(crate) operation: Operation,
    pub(crate) operand: Word,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Value,
    Length,
    /// `:-` and `-`
    Default,
    /// `:=` and `=`
    Assign,
    /// `:?` and `?`
    Require,
    /// `:offset:length`, which is arithmetic.
    Slice,
    /// Any other change to the value that runs nothing: `#`, `%`, `/`, `:+`, `@Q`.
    Transform,
    /// `${!name}`, `@P` and whatever is not understood.
    Evaluate,
}
