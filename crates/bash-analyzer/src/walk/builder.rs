//! Puts the pieces of a word together into values.

use crate::value::{Base, HOLE, Shape, Value};

/// One word in the making.
pub(super) struct Builder {
    value: Value<'static>,
    /// Offsets in the text of glob characters that were not quoted.
    live: Vec<usize>,
    /// The word exists even if it is empty.
    is_started: bool,
    /// A path of unknown name that the word starts with. The text is what follows it.
    path: Option<Value<'static>>,
    /// Words that blanks in a variable have already ended.
    finished: Vec<Value<'static>>,
}

impl Builder {
    pub(super) fn new() -> Self {
        Self {
            value: Value::exact(String::new()),
            live: Vec::new(),
            is_started: false,
            path: None,
            finished: Vec::new(),
        }
    }

    fn is_empty(&self) -> bool {
        self.value.text.is_empty()
            && self.value.shape == Shape::Exact
            && self.value.base == Base::None
            && self.path.is_none()
    }

    pub(super) fn quoted(&mut self, text: &str) {
        self.is_started = true;
        if self.value.shape != Shape::Open {
            self.value.text.to_mut().push_str(text);
        }
    }

    pub(super) fn bare(&mut self, text: &str) {
        if self.value.shape == Shape::Open {
            self.value.many |= text.contains(['*', '?', '[']);
        } else {
            let offset = self.value.text.len();
            self.live.extend(
                text.match_indices(['*', '?', '[', ']', '!', '^']).map(|(at, _)| offset + at),
            );
        }
        self.quoted(text);
    }

    /// Adds the result of an expansion. If it is not quoted, the shell splits and globs it.
    pub(super) fn value(&mut self, value: &Value<'_>, is_quoted: bool) {
        match value.shape {
            _ if value.base != Base::None && !self.is_empty() => self.unknown(is_quoted),
            Shape::Exact if is_quoted => {
                if value.base != Base::None {
                    self.value.base = value.base;
                }
                self.quoted(&value.text);
            }
            // The working directory's name may hold blanks, and then a dash.
            Shape::Exact if value.base != Base::None => {
                self.value.wild |= value.base == Base::Start;
                self.is_started = true;
                self.value.base = value.base;
                self.split(&value.text);
            }
            Shape::Exact => self.split(&value.text),
            Shape::Numbered | Shape::Token
                if value.base == Base::None && (is_quoted || value.text.len() == 1) =>
            {
                // A token never splits into flags, so plain text before it keeps it from being one.
                self.value.wild |= value.wild
                    && !(value.shape == Shape::Token
                        && self.value.text.starts_with(char::is_alphanumeric));
                self.value.has_digits =
                    value.has_digits && (self.value.has_digits || self.value.shape == Shape::Exact);
                self.quoted(&value.text);
                self.value.many |= value.many && !is_quoted;
                if matches!(self.value.shape, Shape::Exact | Shape::Numbered) {
                    self.value.shape = value.shape;
                }
            }
            Shape::Pattern | Shape::Under if self.is_empty() => {
                self.is_started = true;
                self.path = Some(Value {
                    many: !is_quoted,
                    wild: value.wild || !is_quoted,
                    ..value.detached()
                });
            }
            Shape::Open if is_quoted && value.base == Base::None && !value.wild => {
                self.quoted(&value.text);
                self.unknown(true);
            }
            _ => self.unknown(is_quoted),
        }
    }

    pub(super) fn unknown(&mut self, is_quoted: bool) {
        self.is_started = true;
        self.value.shape = Shape::Open;
        self.value.many |= !is_quoted;
        self.value.wild |= !is_quoted;
    }

    fn split(&mut self, text: &str) {
        if text.contains('\\') {
            return self.unknown(false);
        }
        for (index, field) in text.split([' ', '\t', '\n']).enumerate() {
            if index > 0 {
                let mut ended = std::mem::replace(self, Self::new());
                self.finished = std::mem::take(&mut ended.finished);
                self.finished.extend(ended.word());
            }
            if !field.is_empty() {
                self.bare(field);
            }
        }
    }

    pub(super) fn finish<'a>(mut self) -> impl Iterator<Item = Value<'a>> {
        let finished: Vec<Value<'a>> = std::mem::take(&mut self.finished);
        finished.into_iter().chain(self.word())
    }

    fn word(self) -> Option<Value<'static>> {
        let Self { mut value, live, is_started, path, .. } = self;
        let byte = |at: &usize| value.text.as_bytes()[*at];
        let last_bracket = live.iter().rfind(|at| byte(at) == b']');
        let may_close =
            |at| value.shape == Shape::Open || last_bracket.is_some_and(|last| at < last);
        let wildcard = live
            .iter()
            .find(|at| matches!(byte(at), b'*' | b'?') || byte(at) == b'[' && may_close(*at))
            .copied();
        value.many |= wildcard.is_some();
        if let Some(path) = path {
            return Some(with_suffix(path, &value));
        }
        match (value.shape, wildcard) {
            (Shape::Exact, Some(_)) => {
                value.text = escape(&value.text, &live).into();
                value.shape = Shape::Pattern;
            }
            (Shape::Open, _) | (_, Some(_)) => {
                let hole = value.text.find(HOLE).unwrap_or(value.text.len());
                value.text.to_mut().truncate(hole.min(wildcard.unwrap_or(hole)));
                value.shape = Shape::Open;
            }
            _ => {}
        }
        // `"$HOME"x` is a sibling of the home directory.
        if value.base != Base::None
            && (value.shape == Shape::Open
                || !value.text.is_empty() && !value.text.starts_with('/'))
        {
            value = Value { many: value.many, wild: value.wild, ..Value::new(Shape::Open, "/") };
        }
        is_started.then_some(value)
    }
}

/// A path of unknown name, and then more text.
fn with_suffix(path: Value<'static>, suffix: &Value<'_>) -> Value<'static> {
    if suffix.shape == Shape::Exact && suffix.text.is_empty() {
        return path;
    }
    let many = path.many || suffix.many;
    let wild = path.may_be_flag() || suffix.wild;
    // Only a glob's match is sure to be neither empty nor the top of its tree.
    let climbs = suffix.text.contains("..")
        || suffix.many && suffix.text.split('/').any(|name| name.starts_with('.'));
    if path.shape == Shape::Pattern && suffix.shape == Shape::Exact && !climbs {
        return Value { many, wild, ..path.tree() };
    }
    Value { many, wild: many && wild, ..Value::unknown() }
}

/// The text as a pattern in which only the live characters are special.
fn escape(text: &str, live: &[usize]) -> String {
    let mut pattern = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        if matches!(character, '*' | '?' | '[' | ']' | '!' | '^' | '\\')
            && live.binary_search(&at).is_err()
        {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}
