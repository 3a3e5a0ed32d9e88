//! Everything that starts with a dollar sign.

use super::parser::{Parser, Result, is_name_byte};
use super::{Body, ExpansionKind, List, Operation, Parameter, Part, Parts, Word};
use crate::{FindingKind, Span};

/// Each reread of a `((` doubles the work on what it holds.
const MOST_REREADS: usize = 4;

impl Parser<'_> {
    pub(super) fn dollar(&mut self, parts: &mut Parts, is_quoted: bool) -> Result<()> {
        let start = self.at;
        self.at += 1;
        let kind = match self.peek() {
            Some(b'\'') if !is_quoted => {
                parts.push(self.ansi_c(start)?);
                return Ok(());
            }
            Some(b'"') if !is_quoted => return self.double_quoted(parts),
            Some(b'(') => {
                self.at += 1;
                match self.nested(Self::double_parenthesised)? {
                    Some(expression) => ExpansionKind::Arithmetic(expression),
                    None => ExpansionKind::Command(self.substitution(start)?),
                }
            }
            Some(b'[') => {
                self.at += 1;
                ExpansionKind::Arithmetic(self.nested(|parser| parser.arithmetic_until(b']'))?)
            }
            Some(b'{') => {
                self.at += 1;
                ExpansionKind::Parameter(self.nested(|parser| parser.braced(start, is_quoted))?)
            }
            _ => {
                let name = self.parameter_name(false);
                if name.is_empty() {
                    let span = Span::new(start, start + 1);
                    parts.push(if is_quoted { Part::Quoted(span) } else { Part::Bare(span) });
                    return Ok(());
                }
                // When it expands the word, bash takes the second dollar as the start of something.
                if name == "$" && matches!(self.peek(), Some(b'(' | b'{' | b'[' | b'\'')) {
                    self.doubt(FindingKind::Substitution, start, "can be read in two ways");
                }
                let operation = Operation::Value;
                let operand = Word::default();
                ExpansionKind::Parameter(Parameter {
                    name,
                    is_braced: false,
                    subscript: None,
                    operation,
                    operand,
                })
            }
        };
        parts.push(self.expansion(start, is_quoted, kind));
        Ok(())
    }

    /// The commands of `$(…)` or `<(…)`, from after the opening parenthesis.
    pub(super) fn substitution(&mut self, start: usize) -> Result<List> {
        let outer_pending = std::mem::take(&mut self.pending);
        let was_inside = std::mem::replace(&mut self.in_substitution, true);
        let heredocs = self.heredocs.len();
        let list = self.nested(Self::list)?;
        if self.peek().is_none() {
            return Err(self.unclosed(start));
        }
        self.expect(")")?;
        // Bash 5.2 prints the commands and parses them again, and loses separators after a heredoc.
        let mut stages = list.iter().flat_map(|pipeline| &pipeline.stages);
        let is_plain =
            list.len() == 1 && stages.all(|stage| matches!(stage.body, Body::Simple { .. }));
        if !self.pending.is_empty()
            || (self.heredocs.len() > heredocs && !is_plain)
            || (!outer_pending.is_empty() && self.since(start).of(self.text).contains('\n'))
        {
            self.doubt(
                FindingKind::Substitution,
                start,
                "mixes heredocs and a substitution in a way that bash versions read differently",
            );
        }
        self.pending = outer_pending;
        self.in_substitution = was_inside;
        Ok(list)
    }

    /// After one parenthesis: the expression, if a second one makes it `((…))`.
    pub(super) fn double_parenthesised(&mut self) -> Result<Option<Word>> {
        let start = self.at;
        if !self.eat("(") {
            return Ok(None);
        }
        let expression = self.arithmetic_until(b')')?;
        if self.raw() == Some(b')') {
            self.at += 1;
            return Ok(Some(expression));
        }
        self.rereads += 1;
        if self.rereads > MOST_REREADS {
            return Err(self.too_complex());
        }
        self.doubt(
            FindingKind::Substitution,
            start,
            "starts like arithmetic but is a subshell; put a space between the parentheses",
        );
        self.at = start;
        Ok(None)
    }

    /// An arithmetic expression and its closer. Quotes are kept as text, since they hide nothing
    /// here.
    pub(super) fn arithmetic_until(&mut self, closer: u8) -> Result<Word> {
        let (open, close) = if closer == b']' { (b'[', b']') } else { (b'(', b')') };
        let start = self.at;
        let mut depth = 0_usize;
        let mut parts = Parts::Empty;
        loop {
            match self.peek() {
                None => return Err(self.unclosed(start)),
                Some(byte) if byte == closer && depth == 0 => break,
                Some(byte) if byte == open => depth += 1,
                Some(byte) if byte == close => {
                    depth = depth.checked_sub(1).ok_or_else(|| self.unexpected())?
                }
                Some(b'\\' | b'\'' | b'"') => {
                    self.doubt(FindingKind::Substitution, start, "has quotes inside arithmetic")
                }
                Some(_) => {}
            }
            self.quoted_part(&mut parts, false, |byte| b"()[];'\\".contains(&byte))?;
        }
        let span = self.since(start);
        self.at += 1;
        Ok(Word { span, parts })
    }

    fn parameter_name(&mut self, is_braced: bool) -> String {
        let mut name = String::new();
        match self.peek() {
            Some(byte) if b"@*#?-$!".contains(&byte) || (byte.is_ascii_digit() && !is_braced) => {
                name.push(char::from(byte));
                self.at += 1;
            }
            _ => {
                while self.peek().is_some_and(is_name_byte) {
                    name.push_str(self.skip_until(|byte| !is_name_byte(byte)).of(self.text));
                }
            }
        }
        name
    }

    /// `${…}`, from after the brace.
    fn braced(&mut self, start: usize, is_quoted: bool) -> Result<Parameter> {
        let is_length = !self.sees("#}") && self.eat("#");
        let is_indirect = !self.sees("!}") && self.eat("!");
        let name = if self.sees("$}") || !self.sees("$") {
            self.parameter_name(true)
        } else {
            String::new()
        };
        let subscript = if self.eat("[") { Some(self.arithmetic_until(b']')?) } else { None };
        let mut operation = self.operation();
        let operand = self.operand_until_brace(start, is_quoted)?;
        let lists_keys = operation == Operation::Value
            && subscript.as_ref().is_some_and(|word| matches!(word.span.of(self.text), "@" | "*"));
        if name.is_empty()
            || (is_indirect && !lists_keys)
            || (is_length && operation != Operation::Value)
        {
            operation = Operation::Evaluate;
        } else if is_length {
            operation = Operation::Length;
        } else if is_indirect {
            operation = Operation::Transform;
        }
        Ok(Parameter { name, is_braced: true, subscript, operation, operand })
    }

    fn operation(&mut self) -> Operation {
        let has_colon = self.eat(":");
        let operation = match self.peek() {
            Some(b'-') => Operation::Default,
            Some(b'=') => Operation::Assign,
            Some(b'?') => Operation::Require,
            Some(b'+') => Operation::Transform,
            _ if has_colon => return Operation::Slice,
            Some(b'}') => return Operation::Value,
            Some(b'#' | b'%' | b'/' | b'^' | b',') => Operation::Transform,
            _ if ["@Q}", "@U}", "@L}", "@u}"].iter().any(|token| self.sees(token)) => {
                Operation::Transform
            }
            _ => return Operation::Evaluate,
        };
        self.at += 1;
        operation
    }

    fn operand_until_brace(&mut self, dollar: usize, is_quoted: bool) -> Result<Word> {
        let start = self.at;
        let mut parts = Parts::Empty;
        let mut is_doubtful = false;
        while self.peek().ok_or_else(|| self.unclosed(dollar))? != b'}' {
            let from = self.at;
            let before = parts.len();
            let ansi_c = self.sees("$'");
            if ansi_c && is_quoted {
                self.eat("$");
                self.peek();
                let part = self.ansi_c(from)?;
                // Inside double quotes, bash expands the decoded text once more.
                is_doubtful |= !matches!(&part, Part::AnsiC(Some(text)) if text.trim().is_empty());
                parts.push(part);
            } else if is_quoted && matches!(self.raw(), Some(b'$' | b'`')) {
                self.quoted_part(&mut parts, false, |_| true)?;
            } else if matches!(self.raw(), Some(b'\\' | b'\'' | b'"' | b'$' | b'`'))
                || self.sees_process_substitution()
            {
                self.word_part(&mut parts)?;
                // Within double quotes, inner quotes protect some things and not others.
                let text = self.since(from).of(self.text);
                is_doubtful |= is_quoted && text.starts_with('"') && text.contains(['\\', '`']);
                is_doubtful |= is_quoted && text.starts_with(['<', '>']);
                if is_quoted && text.starts_with('\'') && text.contains(['$', '`', '"', '\\', '}'])
                {
                    is_doubtful = true;
                    // Whatever it runs should still be listed.
                    self.at = from + 1;
                    while self.peek().is_some_and(|byte| byte != b'\'') {
                        self.quoted_part(&mut parts, false, |byte| byte == b'\'')?;
                    }
                    self.skip_char();
                }
            } else {
                self.skip_char();
                self.skip_until(|byte| b"}\\'\"$`<>".contains(&byte));
                parts.push(Part::Bare(self.since(from)));
            }
            // A loose dollar can join what follows once quotes are gone; a brace can start a list.
            is_doubtful |= parts[before..].iter().any(|part| match part {
                Part::Bare(span) | Part::Quoted(span) => span.of(self.text).contains(['$', '{']),
                _ => false,
            });
        }
        let span = self.since(start);
        self.at += 1;
        if is_doubtful {
            self.doubt(
                FindingKind::Substitution,
                dollar,
                "nests quotes in a way that can hide a command",
            );
        }
        Ok(Word { span, parts })
    }
}
