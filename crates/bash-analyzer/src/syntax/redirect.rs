//! Redirections and the bodies of heredocs.

use super::parser::{Parser, Pending, Result, is_name_byte};
use super::{Descriptor, Heredoc, Operator, Part, Redirect, Word};
use crate::{FindingKind, Span};

/// Longer operators come before those that they start with.
const OPERATORS: [(&str, Operator); 12] = [
    (">&", Operator::DuplicateOutput),
    (">>", Operator::Write),
    (">|", Operator::Write),
    (">", Operator::Write),
    ("<<<", Operator::HereString),
    ("<<-", Operator::Heredoc(0)),
    ("<<", Operator::Heredoc(0)),
    ("<&", Operator::DuplicateInput),
    ("<>", Operator::Write),
    ("<", Operator::Read),
    ("&>>", Operator::WriteBoth),
    ("&>", Operator::WriteBoth),
];

impl Parser<'_> {
    pub(super) fn redirect(&mut self) -> Result<Option<Redirect>> {
        if !matches!(self.peek(), Some(b'0'..=b'9' | b'{' | b'<' | b'>' | b'&')) {
            return Ok(None);
        }
        let start = self.at;
        let descriptor = self.descriptor();
        if self.sees_process_substitution() {
            return Ok(None);
        }
        let Some((token, mut operator)) = OPERATORS.into_iter().find(|(token, _)| self.eat(token))
        else {
            return Ok(None);
        };
        self.blanks();
        let duplicates = matches!(operator, Operator::DuplicateInput | Operator::DuplicateOutput);
        let target = if duplicates && self.peek() == Some(b'-') {
            // The dash is a token of its own: `>&-x` closes the stream and passes `x`.
            let span = self.skip_char();
            Word { span, parts: super::Parts::One(Part::Bare(span)) }
        } else if duplicates && self.sees_word() {
            self.word()?
        } else {
            self.required_word()?
        };
        if let Operator::Heredoc(index) = &mut operator {
            *index = self.announce_heredoc(&target, token == "<<-");
        }
        Ok(Some(Redirect { span: self.since(start), descriptor, operator, target }))
    }

    /// Takes the `2` or `{name}` that stands right before a redirection operator.
    pub(super) fn descriptor(&mut self) -> Descriptor {
        let start = self.at;
        let mut found = Descriptor::Default;
        if self.eat("{") {
            let is_named =
                self.peek().is_some_and(|byte| is_name_byte(byte) && !byte.is_ascii_digit());
            while self.peek().is_some_and(is_name_byte) {
                self.at += 1;
            }
            if is_named && self.eat("}") {
                found = Descriptor::Variable;
            }
        } else {
            let mut number = 0_u32;
            while let Some(digit @ b'0'..=b'9') = self.peek() {
                number = number.saturating_mul(10).saturating_add(u32::from(digit - b'0'));
                // Bash takes a number too large for a descriptor as an ordinary word.
                found = if i32::try_from(number).is_ok() {
                    Descriptor::Number(number)
                } else {
                    Descriptor::Default
                };
                self.at += 1;
            }
        }
        if found == Descriptor::Default
            || !matches!(self.peek(), Some(b'<' | b'>'))
            || self.sees_process_substitution()
        {
            self.at = start;
            return Descriptor::Default;
        }
        found
    }

    fn announce_heredoc(&mut self, word: &Word, strips_tabs: bool) -> usize {
        let mut delimiter = String::new();
        let mut is_quoted = false;
        for part in word.parts.iter() {
            if let Part::Bare(span) | Part::Quoted(span) = part {
                delimiter.push_str(span.of(self.text));
                is_quoted |= matches!(part, Part::Quoted(_));
            }
        }
        if word.span.of(self.text).contains(['$', '`', '\n', '\t', '(']) {
            self.doubt(
                FindingKind::Substitution,
                word.span.start,
                "is an unusual heredoc delimiter",
            );
        }
        let index = self.heredocs.len();
        self.heredocs.push(Heredoc { is_quoted, ..Heredoc::default() });
        self.pending.push(Pending { index, delimiter, strips_tabs });
        index
    }

    pub(super) fn read_heredocs(&mut self) {
        for pending in std::mem::take(&mut self.pending) {
            self.read_heredoc(&pending);
        }
    }

    fn read_heredoc(&mut self, pending: &Pending) {
        let is_quoted = self.heredocs.get(pending.index).is_some_and(|heredoc| heredoc.is_quoted);
        let start = self.at;
        let mut text = String::new();
        let end = loop {
            let line_start = self.at;
            let kept = text.len();
            if self.raw().is_none() {
                self.doubt(FindingKind::IncompleteCommand, 0, "has a heredoc that is never closed");
                break line_start;
            }
            self.heredoc_line(&mut text, is_quoted, pending.strips_tabs);
            let after_delimiter = text[kept..].strip_prefix(pending.delimiter.as_str());
            // In a substitution, bash also ends the body at `EOF)` and goes on from the
            // parenthesis.
            if let Some(tail) = after_delimiter
                .filter(|tail| tail.is_empty() || self.in_substitution && tail.contains(')'))
            {
                if tail.is_empty() {
                    self.skip_char();
                } else if tail.starts_with(')')
                    && self.since(line_start).of(self.text).ends_with(&text[kept..])
                {
                    self.at -= tail.len();
                } else {
                    self.doubt(
                        FindingKind::Substitution,
                        line_start,
                        "may or may not end the heredoc",
                    );
                }
                text.truncate(kept);
                break line_start;
            }
            text.push('\n');
            self.skip_char();
        };
        if let Some(heredoc) = self.heredocs.get_mut(pending.index) {
            *heredoc = Heredoc { span: Span::new(start, end), text, is_quoted };
        }
    }

    /// Appends one line without its newline. Unless the delimiter is quoted, continuations join
    /// lines.
    fn heredoc_line(&mut self, text: &mut String, is_quoted: bool, strips_tabs: bool) {
        let kept = text.len();
        loop {
            if strips_tabs && text.len() == kept {
                self.skip_until(|byte| byte != b'\t');
            }
            let line = self.skip_until(|byte| byte == b'\n').of(self.text);
            text.push_str(line);
            let backslashes = line.bytes().rev().take_while(|&byte| byte == b'\\').count();
            if is_quoted || backslashes % 2 == 0 || self.raw().is_none() {
                return;
            }
            text.pop();
            self.at += 1;
        }
    }
}
