//! What is known about the value of a word.

use std::borrow::Cow;

use crate::Span;

/// Stands in a text for a stretch of known form and unknown content, which may be empty.
pub(crate) const HOLE: char = '\0';

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Value<'a> {
    /// Its meaning depends on the shape.
    pub(crate) text: Cow<'a, str>,
    pub(crate) shape: Shape,
    pub(crate) base: Base,
    /// It may become any number of words, or none.
    pub(crate) many: bool,
    /// Whatever the shape says, a word that it becomes may be a flag.
    pub(crate) wild: bool,
    /// No hole in the text is empty.
    pub(crate) has_digits: bool,
    /// The word as typed, and where.
    pub(crate) raw: &'a str,
    pub(crate) span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// The text is the value.
    Exact,
    /// The text has holes, each filled with a number.
    Numbered,
    /// The text has holes, each filled with something that is not a flag (unless the value is
    /// wild): a commit id, say.
    Token,
    /// A path that the text, a glob, matches.
    Pattern,
    /// A path in the tree that the text names.
    Under,
    /// Anything that starts with the text.
    Open,
}

/// An absolute directory that comes before the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    None,
    Home,
    Start,
}

/// What a command prints, where that is known.
#[derive(Clone, Debug)]
pub(crate) struct Output {
    /// Each item is one of these.
    pub(crate) items: Vec<Value<'static>>,
    /// Items end with a NUL, not a newline, so no file name can split one.
    pub(crate) is_nul_separated: bool,
}

impl Output {
    pub(crate) fn lines_of(item: Value<'static>) -> Self {
        Self { items: vec![item], is_nul_separated: false }
    }
}

impl<'a> Value<'a> {
    pub(crate) fn new(shape: Shape, text: impl Into<Cow<'a, str>>) -> Self {
        Self {
            text: text.into(),
            shape,
            base: Base::None,
            many: false,
            wild: false,
            has_digits: false,
            raw: "",
            span: Span::default(),
        }
    }

    pub(crate) fn exact(text: impl Into<Cow<'a, str>>) -> Self {
        Self::new(Shape::Exact, text)
    }

    pub(crate) fn unknown() -> Self {
        Self::new(Shape::Open, "")
    }

    /// Any number of unknown words.
    pub(crate) fn anything() -> Self {
        Self { many: true, wild: true, ..Self::unknown() }
    }

    pub(crate) fn number() -> Self {
        Self::new(Shape::Numbered, "\0")
    }

    /// A number that is never empty, as `$$` is and `$!` is not.
    pub(crate) fn sure_number() -> Self {
        Self { has_digits: true, ..Self::number() }
    }

    pub(crate) fn token() -> Self {
        Self { many: true, ..Self::new(Shape::Token, "\0") }
    }

    /// The same value, said to come from another word.
    pub(crate) fn at(self, word: &Value<'a>) -> Self {
        Self { raw: word.raw, span: word.span, ..self }
    }

    /// A copy that can outlive the word, and compares equal wherever it came from.
    pub(crate) fn detached(&self) -> Value<'static> {
        Value {
            base: self.base,
            many: self.many,
            wild: self.wild,
            has_digits: self.has_digits,
            ..Value::new(self.shape, self.text.to_string())
        }
    }

    /// One of the words that it becomes.
    pub(crate) fn one_of(self) -> Self {
        match self.shape {
            Shape::Open if self.wild => Self::unknown(),
            // A hole may hold blanks, so its word may be only a piece of the text.
            Shape::Numbered | Shape::Token if self.many && self.text.len() > 1 => Self::unknown(),
            // A hole that was not split here may still be, where the word is used.
            Shape::Numbered | Shape::Token => Self { many: !self.many, ..self },
            _ => Self { many: false, ..self },
        }
    }

    /// The text, if the value is exactly that.
    pub(crate) fn literal(&self) -> Option<&str> {
        (self.shape == Shape::Exact && self.base == Base::None).then_some(&*self.text)
    }

    pub(crate) fn is(&self, text: &str) -> bool {
        self.literal() == Some(text)
    }

    /// The text that every word it becomes starts with (after the base).
    pub(crate) fn prefix(&self) -> &str {
        let end = match self.shape {
            Shape::Exact | Shape::Open | Shape::Under => None,
            Shape::Numbered | Shape::Token => self.text.find(HOLE),
            Shape::Pattern => self.text.find(['*', '?', '[', '\\']),
        };
        &self.text[..end.unwrap_or(self.text.len())]
    }

    pub(crate) fn may_start_with(&self, start: &str) -> bool {
        let prefix = self.prefix();
        self.wild
            || self.base == Base::None
                && (prefix.starts_with(start)
                    || self.shape != Shape::Exact && start.starts_with(prefix))
    }

    /// Whether it could name something under a top-level directory that exists only in name, such
    /// as `/dev/tcp/`. A glob matches only real files, until blanks in their names split it.
    pub(crate) fn may_be_under(&self, directory: &str) -> bool {
        match self.shape {
            Shape::Pattern if self.wild => {
                self.text.matches('/').count() >= directory.matches('/').count()
            }
            Shape::Pattern => self.base == Base::None && self.text.starts_with(directory),
            _ => self.may_start_with(directory),
        }
    }

    /// Whether its known text leads out of the current directory.
    pub(crate) fn leaves_directory(&self) -> bool {
        self.base != Base::None
            || self.text.starts_with('/')
            || self.text.split('/').any(|name| name == "..")
    }

    pub(crate) fn may_be_flag(&self) -> bool {
        match self.shape {
            _ if self.wild => true,
            Shape::Exact => {
                self.base == Base::None && self.text.len() > 1 && self.text.starts_with('-')
            }
            Shape::Token => {
                self.base == Base::None && self.text.trim_start_matches(HOLE).starts_with('-')
            }
            // A negative number is a flag that does no harm, unless letters follow it.
            Shape::Numbered if self.base == Base::None && self.text.starts_with(HOLE) => {
                self.text.contains(|c: char| c == '-' || c.is_alphabetic() && !"pqd".contains(c))
            }
            _ => self.may_start_with("-"),
        }
    }

    /// Whether arithmetic can use it without evaluating a name, whose subscript could run a
    /// command.
    pub(crate) fn is_numeric(&self) -> bool {
        let digits = self.text.strip_prefix('-').unwrap_or(&self.text);
        matches!(self.shape, Shape::Exact | Shape::Numbered)
            && self.base == Base::None
            && digits.chars().all(|c| c.is_ascii_digit() || c == HOLE)
    }

    /// A pattern's directory above the first wildcard, and the rest. `None` if a match could lie
    /// outside that directory.
    pub(crate) fn split_pattern(&self) -> Option<(&str, &str)> {
        let (directory, pattern) =
            self.text.split_at(self.prefix().rfind('/').map_or(0, |slash| slash + 1));
        let mut components = pattern.split('/');
        let last = components.next_back();
        // Before bash 5.2, `.*` matches `..`.
        let climbs = last == Some("..")
            || components
                .any(|name| name.starts_with('.') && crate::report::glob::matches(name, ".."));
        (!climbs).then_some((directory, pattern))
    }

    /// Some path in the tree that this path names.
    pub(crate) fn tree(&self) -> Value<'static> {
        let text = match self.shape {
            Shape::Exact | Shape::Under => &*self.text,
            Shape::Pattern => match self.split_pattern() {
                Some(("", _)) if self.base == Base::None => ".",
                Some((directory, _)) => directory,
                None => return Value::unknown(),
            },
            _ => return Value::unknown(),
        };
        // The tree's name need not be how the path starts, which matters where `+` starts a flag.
        let wild = self.may_be_flag() || self.may_start_with("+");
        Value { base: self.base, wild, ..Value::new(Shape::Under, text.to_owned()) }
    }
}

/// A pattern's text without its backslashes.
pub(crate) fn unescape(pattern: &str) -> String {
    let mut chars = pattern.chars();
    std::iter::from_fn(|| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) }))
        .collect()
}
