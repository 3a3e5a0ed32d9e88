//! The cursor that the grammar's rules share.

use super::{Heredoc, List, Word};
use crate::{FindingKind, Span};

pub(crate) const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Error {
    pub(crate) kind: FindingKind,
    pub(crate) span: Span,
    pub(crate) message: &'static str,
}

pub(super) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub(crate) struct Parsed<T> {
    pub(crate) tree: T,
    pub(crate) heredocs: Vec<Heredoc>,
    /// Valid syntax whose meaning is not certain.
    pub(crate) doubts: Vec<Error>,
}

pub(crate) fn parse_script(text: &str, depth: usize) -> Result<Parsed<List>> {
    Parser::run(text, depth, |parser| {
        let list = parser.list()?;
        if parser.peek().is_none() {
            parser.read_heredocs();
        }
        Ok(list)
    })
}

/// Parses one result of brace expansion.
pub(crate) fn parse_word(text: &str, depth: usize) -> Result<Parsed<Word>> {
    Parser::run(text, depth, Parser::word)
}

/// Parses the body of a heredoc whose delimiter is not quoted.
pub(crate) fn parse_heredoc(text: &str, depth: usize) -> Result<Parsed<Word>> {
    Parser::run(text, depth, Parser::heredoc_word)
}

pub(crate) fn is_name(text: &str) -> bool {
    text.bytes().next().is_some_and(|first| !first.is_ascii_digit())
        && text.bytes().all(is_name_byte)
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub(super) const fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

/// A heredoc whose body starts after the next newline.
pub(super) struct Pending {
    pub(super) index: usize,
    pub(super) delimiter: String,
    pub(super) strips_tabs: bool,
}

pub(super) struct Parser<'a> {
    pub(super) text: &'a str,
    pub(super) at: usize,
    depth: usize,
    pub(super) in_substitution: bool,
    /// How often `((` turned out not to be arithmetic and was read again.
    pub(super) rereads: usize,
    pub(super) pending: Vec<Pending>,
    pub(super) heredocs: Vec<Heredoc>,
    doubts: Vec<Error>,
}

impl<'a> Parser<'a> {
    fn run<T>(
        text: &'a str,
        depth: usize,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Parsed<T>> {
        let mut parser = Self {
            text,
            at: 0,
            depth,
            in_substitution: false,
            rereads: 0,
            pending: Vec::new(),
            heredocs: Vec::new(),
            doubts: Vec::new(),
        };
        let tree = rule(&mut parser)?;
        if parser.peek().is_some() {
            return Err(parser.unexpected());
        }
        Ok(Parsed { tree, heredocs: parser.heredocs, doubts: parser.doubts })
    }

    /// The next byte as it stands, for the places where a backslash does not join lines.
    pub(super) fn raw(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    /// The next byte after any line continuations, which may split even an operator.
    pub(super) fn peek(&mut self) -> Option<u8> {
        loop {
            match self.rest() {
                [b'\\', b'\n', ..] => self.at += 2,
                rest => return rest.first().copied(),
            }
        }
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let start = self.at;
        for byte in token.bytes() {
            if self.peek() != Some(byte) {
                self.at = start;
                return false;
            }
            self.at += 1;
        }
        true
    }

    pub(super) fn sees(&mut self, token: &str) -> bool {
        let start = self.at;
        let found = self.eat(token);
        self.at = start;
        found
    }

    pub(super) fn sees_process_substitution(&mut self) -> bool {
        self.sees("<(") || self.sees(">(")
    }

    pub(super) fn sees_word(&mut self) -> bool {
        self.peek().is_some_and(|byte| !ends_word(byte)) || self.sees_process_substitution()
    }

    pub(super) fn eat_keyword(&mut self, keyword: &str) -> bool {
        let start = self.at;
        let found = self.eat(keyword) && !self.sees_word();
        if !found {
            self.at = start;
        }
        found
    }

    /// The reserved word that stands here, if any.
    pub(super) fn keyword(&mut self) -> Option<&'static str> {
        let candidates: &[&'static str] = match self.peek()? {
            b'!' => &["!"],
            b'[' => &["[["],
            b']' => &["]]"],
            b'{' => &["{"],
            b'}' => &["}"],
            b'c' => &["case", "coproc"],
            b'd' => &["do", "done"],
            b'e' => &["elif", "else", "esac"],
            b'f' => &["fi", "for", "function"],
            b'i' => &["if", "in"],
            b's' => &["select"],
            b't' => &["then", "time"],
            b'u' => &["until"],
            b'w' => &["while"],
            _ => return None,
        };
        let start = self.at;
        let found = candidates.iter().copied().find(|keyword| self.eat_keyword(keyword));
        self.at = start;
        found
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub(super) fn expect_keyword(&mut self, keyword: &str) -> Result<()> {
        if self.eat_keyword(keyword) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Skips blanks and a comment, but not the newline after it.
    pub(super) fn blanks(&mut self) {
        while matches!(self.peek(), Some(b' ' | b'\t')) {
            self.at += 1;
        }
        if self.raw() == Some(b'#') {
            self.skip_until(|byte| byte == b'\n');
        }
    }

    /// Skips blanks, comments and newlines, with the heredocs that follow those.
    pub(super) fn blank_lines(&mut self) {
        self.blanks();
        while self.eat("\n") {
            self.read_heredocs();
            self.blanks();
        }
    }

    pub(super) fn skip_until(&mut self, stops: impl Fn(u8) -> bool) -> Span {
        let start = self.at;
        let rest = self.rest();
        self.at += rest.iter().position(|&byte| stops(byte)).unwrap_or(rest.len());
        self.since(start)
    }

    /// Steps over one character, if there is one.
    pub(super) fn skip_char(&mut self) -> Span {
        let start = self.at;
        self.at = self.text.ceil_char_boundary(start + 1);
        self.since(start)
    }

    pub(super) fn since(&self, start: usize) -> Span {
        Span::new(start, self.at)
    }

    pub(super) fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH {
            return Err(self.too_complex());
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    pub(super) fn doubt(&mut self, kind: FindingKind, start: usize, message: &'static str) {
        // One is enough to fail closed, and each costs a copy of its text.
        if self.doubts.len() < 4 {
            self.doubts.push(Error { kind, span: self.since(start), message });
        }
    }

    pub(super) fn too_complex(&self) -> Error {
        let span = Span::new(0, self.text.len());
        Error {
            kind: FindingKind::TooComplex,
            span,
            message: "is too complex: it is nested over 64 levels deep",
        }
    }

    pub(super) fn unclosed(&self, start: usize) -> Error {
        let span = Span::new(start, self.text.len());
        Error { kind: FindingKind::IncompleteCommand, span, message: "is never closed" }
    }

    pub(super) fn unexpected(&mut self) -> Error {
        let starts_midway = matches!(self.peek(), Some(b'&' | b'|' | b';'))
            && self.since(0).of(self.text).trim_start().is_empty();
        let (kind, span, message) = match self.peek() {
            None => (FindingKind::IncompleteCommand, self.since(0), "ends before the command does"),
            Some(_) if starts_midway => {
                (FindingKind::IncompleteCommand, self.skip_char(), "has no command before it")
            }
            Some(byte) => {
                let span =
                    if ends_word(byte) { self.skip_char() } else { self.skip_until(ends_word) };
                (FindingKind::StrayMetacharacter, span, "cannot stand here")
            }
        };
        Error { kind, span, message }
    }
}
