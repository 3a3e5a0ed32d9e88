//! Words and quotes.

use super::parser::{Parser, Result, ends_word};
use super::{Descriptor, Expansion, ExpansionKind, Part, Parts, Word};
use crate::{FindingKind, Span};

/// The bytes at which a run of unquoted text stops.
const STOPS_BARE_TEXT: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128 {
        table[byte as usize] =
            ends_word(byte) || matches!(byte, b'\\' | b'\'' | b'"' | b'$' | b'`');
        byte += 1;
    }
    table
};

impl Parser<'_> {
    /// A word, which is empty if none stands here.
    pub(super) fn word(&mut self) -> Result<Word> {
        let start = self.at;
        let mut end = self.at;
        let mut parts = Parts::Empty;
        while self.word_part(&mut parts)? {
            end = self.at;
        }
        let span = Span::new(start, end);
        if matches!(self.raw(), Some(b'<' | b'>'))
            && span.of(self.text).starts_with('{')
            && span.of(self.text).contains('[')
        {
            self.doubt(
                FindingKind::Substitution,
                start,
                "may name an array element, whose subscript bash evaluates",
            );
        }
        Ok(Word { span, parts })
    }

    pub(super) fn required_word(&mut self) -> Result<Word> {
        if !self.sees_word() || self.descriptor() != Descriptor::Default {
            return Err(self.unexpected());
        }
        self.word()
    }

    /// The right side of `=~`, in which `|` and parentheses are text.
    pub(super) fn regex_word(&mut self) -> Result<Word> {
        let start = self.at;
        let mut depth = 0_usize;
        let mut parts = Parts::Empty;
        loop {
            if depth > 0 && (self.sees("$(") || self.sees("${") || self.sees_process_substitution())
            {
                self.doubt(
                    FindingKind::Substitution,
                    start,
                    "has a substitution inside a regex's group",
                );
            }
            if self.word_part(&mut parts)? {
                continue;
            }
            match self.peek() {
                Some(b'(') => depth += 1,
                Some(b')') if depth > 0 => depth -= 1,
                Some(byte) if byte == b'|' || depth > 0 => {}
                _ if depth > 0 || parts.is_empty() => return Err(self.unexpected()),
                _ => return Ok(Word { span: self.since(start), parts }),
            }
            parts.push(Part::Quoted(self.skip_char()));
        }
    }

    /// Adds the next part of an unquoted word. False at the word's end.
    pub(super) fn word_part(&mut self, parts: &mut Parts) -> Result<bool> {
        let Some(byte) = self.peek() else { return Ok(false) };
        let start = self.at;
        match byte {
            _ if !STOPS_BARE_TEXT[usize::from(byte)] => {
                parts.push(Part::Bare(self.skip_until(|byte| STOPS_BARE_TEXT[usize::from(byte)])));
            }
            b'\\' => {
                self.at += 1;
                if self.raw().is_none() {
                    self.doubt(
                        FindingKind::IncompleteCommand,
                        start,
                        "ends the line with nothing to escape",
                    );
                }
                parts.push(Part::Quoted(self.skip_char()));
            }
            b'\'' => parts.push(Part::Quoted(self.single_quoted()?)),
            b'"' => self.double_quoted(parts)?,
            b'$' => self.dollar(parts, false)?,
            b'`' => parts.push(self.backticks(false, false)?),
            b'<' | b'>' if self.eat("<(") || self.eat(">(") => {
                if self.peek() == Some(b'(') {
                    self.doubt(
                        FindingKind::Substitution,
                        start,
                        "starts with a parenthesis, so bash does not parse it ahead",
                    );
                }
                let kind = ExpansionKind::Process(self.substitution(start)?);
                parts.push(self.expansion(start, true, kind));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn expansion(&self, start: usize, is_quoted: bool, kind: ExpansionKind) -> Part {
        Part::Expansion(Box::new(Expansion { span: self.since(start), is_quoted, kind }))
    }

    pub(super) fn single_quoted(&mut self) -> Result<Span> {
        let start = self.at;
        self.at += 1;
        let inside = self.skip_until(|byte| byte == b'\'');
        if self.eat("'") { Ok(inside) } else { Err(self.unclosed(start)) }
    }

    pub(super) fn double_quoted(&mut self, parts: &mut Parts) -> Result<()> {
        let start = self.at;
        let before = parts.len();
        self.at += 1;
        loop {
            match self.peek() {
                None => return Err(self.unclosed(start)),
                Some(b'"') => break,
                Some(_) => self.quoted_part(parts, true, |_| false)?,
            }
        }
        if parts.len() == before {
            parts.push(Part::Quoted(self.since(self.at)));
        }
        self.at += 1;
        Ok(())
    }

    pub(super) fn heredoc_word(&mut self) -> Result<Word> {
        let mut parts = Parts::Empty;
        while self.peek().is_some() {
            self.quoted_part(&mut parts, false, |_| false)?;
        }
        Ok(Word { span: self.since(0), parts })
    }

    /// Adds the next part of text in which only `$`, backticks and backslashes are special. Plain
    /// text also stops before a byte that `stops` picks.
    pub(super) fn quoted_part(
        &mut self,
        parts: &mut Parts,
        in_double_quotes: bool,
        stops: impl Fn(u8) -> bool,
    ) -> Result<()> {
        let start = self.at;
        match self.rest() {
            [b'$', ..] => return self.dollar(parts, true),
            [b'`', ..] => parts.push(self.backticks(true, in_double_quotes)?),
            [b'\\', next, ..]
                if matches!(next, b'$' | b'`' | b'\\') || (*next == b'"' && in_double_quotes) =>
            {
                self.at += 1;
                parts.push(Part::Quoted(self.skip_char()));
            }
            _ => {
                self.skip_char();
                loop {
                    self.skip_until(|byte| {
                        matches!(byte, b'$' | b'`' | b'\\' | b'"') || stops(byte)
                    });
                    // A backslash that escapes nothing is text, as in grep's `\|`.
                    match self.rest() {
                        [b'\\', next, ..] if !b"$`\\\"\n".contains(next) && !stops(b'\\') => {
                            self.at += 1
                        }
                        _ => break,
                    }
                }
                parts.push(Part::Quoted(self.since(start)));
            }
        }
        Ok(())
    }

    fn backticks(&mut self, is_quoted: bool, in_double_quotes: bool) -> Result<Part> {
        let start = self.at;
        self.at += 1;
        let mut script = String::new();
        loop {
            script.push_str(self.skip_until(|byte| matches!(byte, b'`' | b'\\')).of(self.text));
            match self.rest() {
                [b'`', ..] => break,
                [b'\\', b'\n', ..] => self.at += 2,
                [b'\\', next, ..] => {
                    if !(matches!(next, b'$' | b'`' | b'\\') || (*next == b'"' && in_double_quotes))
                    {
                        script.push('\\');
                    }
                    self.at += 1;
                    script.push_str(self.skip_char().of(self.text));
                }
                _ => return Err(self.unclosed(start)),
            }
        }
        self.at += 1;
        // Brace expansion, and text that is only partly quoted, each see these quotes their own
        // way.
        if is_quoted
            && script.contains('"')
            && (script.contains('{') || self.since(start).of(self.text).contains("\\\""))
        {
            self.doubt(FindingKind::Substitution, start, "mixes backticks and double quotes");
        }
        Ok(self.expansion(start, is_quoted, ExpansionKind::Backticks(script)))
    }
}
