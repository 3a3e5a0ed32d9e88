//! Lists, pipelines and simple commands.

use super::parser::{Error, Parser, Result, is_name_byte};
use super::{
    Assignment, Body, Expansion, ExpansionKind, Join, List, Part, Pipeline, Statement, Word,
};
use crate::{FindingKind, Span};

impl Parser<'_> {
    /// Commands up to whatever closes the enclosing construct. There may be none.
    pub(super) fn list(&mut self) -> Result<List> {
        let mut list = List::new();
        loop {
            self.blank_lines();
            let is_closer = |word| {
                matches!(word, "then" | "else" | "elif" | "fi" | "do" | "done" | "esac" | "}")
            };
            if matches!(self.peek(), None | Some(b')' | b';'))
                || self.keyword().is_some_and(is_closer)
            {
                return Ok(list);
            }
            let mut join = Join::Sequence;
            let mut last = loop {
                let pipeline = self.pipeline(join)?;
                join = match self.peek() {
                    Some(b'&') if self.eat("&&") => Join::And,
                    Some(b'|') if self.eat("||") => Join::Or,
                    _ => break pipeline,
                };
                list.push(pipeline);
                self.blank_lines();
            };
            last.background = self.eat("&");
            let goes_on = last.background
                || self.peek() == Some(b'\n')
                || (!self.sees(";;") && !self.sees(";&") && self.eat(";"));
            list.push(last);
            if !goes_on {
                return Ok(list);
            }
        }
    }

    pub(super) fn nonempty_list(&mut self) -> Result<List> {
        let list = self.list()?;
        if list.is_empty() { Err(self.unexpected()) } else { Ok(list) }
    }

    fn pipeline(&mut self, join: Join) -> Result<Pipeline> {
        let mut pipeline = Pipeline {
            join,
            negated: false,
            background: false,
            pipes_errors: false,
            stages: Vec::new(),
        };
        let start = self.at;
        loop {
            if self.eat_keyword("!") {
                pipeline.negated = !pipeline.negated;
            } else if self.eat_keyword("time") {
                for flag in ["-p", "--"] {
                    self.blanks();
                    self.eat_keyword(flag);
                }
            } else {
                break;
            }
            self.blanks();
        }
        if self.at > start && matches!(self.peek(), None | Some(b'\n' | b';')) {
            return Ok(pipeline);
        }
        loop {
            pipeline.stages.push(self.statement()?);
            if self.sees("||") || !self.eat("|") {
                return Ok(pipeline);
            }
            pipeline.pipes_errors |= self.eat("&");
            self.blank_lines();
        }
    }

    pub(super) fn statement(&mut self) -> Result<Statement> {
        match self.keyword() {
            None if self.peek() != Some(b'(') => self.simple(),
            Some("time") => self.simple(),
            _ => self.nested(Self::compound),
        }
    }

    fn simple(&mut self) -> Result<Statement> {
        let start = self.at;
        let mut end = self.at;
        let mut assignments = Vec::new();
        let mut words = Vec::<Word>::new();
        let mut redirects = Vec::new();
        loop {
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if !self.sees_word() {
                break;
            } else if let Some(assignment) =
                if words.is_empty() { self.assignment()? } else { None }
            {
                assignments.push(assignment);
            } else {
                let mut word = self.word()?;
                if self.raw() == Some(b'(')
                    && redirects.is_empty()
                    && self.declares_array(&words, &word)
                {
                    self.array(&mut word)?;
                }
                if self.raw() == Some(b'(') && word.span.of(self.text) == "=" {
                    let message =
                        "starts zsh's process substitution, which writes a temporary file";
                    return Err(Error {
                        kind: FindingKind::Substitution,
                        span: word.span,
                        message,
                    });
                }
                words.push(word);
            }
            end = self.at;
            self.blanks();
        }
        if let ([], [name], [], Some(b'(')) = (&*assignments, &*words, &*redirects, self.peek()) {
            let body = self.function(name.span)?;
            return Ok(Statement { span: self.since(start), body, redirects });
        }
        if end == start {
            return Err(self.unexpected());
        }
        Ok(Statement {
            span: Span::new(start, end),
            body: Body::Simple { assignments, words },
            redirects,
        })
    }

    fn declares_array(&self, words: &[Word], word: &Word) -> bool {
        let program = words.first().map(|first| first.span.of(self.text));
        matches!(program, Some("declare" | "typeset" | "local" | "export" | "readonly"))
            && word
                .span
                .of(self.text)
                .strip_suffix('=')
                .is_some_and(|name| super::is_name(name.trim_end_matches('+')))
    }

    fn assignment(&mut self) -> Result<Option<Assignment>> {
        let start = self.at;
        let name = self.skip_until(|byte| !is_name_byte(byte));
        if super::is_name(name.of(self.text)) {
            let subscript = if self.eat("[") {
                Some(self.nested(|parser| parser.arithmetic_until(b']'))?)
            } else {
                None
            };
            let appends = self.eat("+=");
            let assigns = appends || self.eat("=");
            if assigns || subscript.is_some() {
                if !assigns {
                    // Bash reads up to the bracket as one word, blanks and operators included.
                    self.doubt(
                        FindingKind::StrayMetacharacter,
                        start,
                        "has a subscript but assigns nothing",
                    );
                }
                let mut value = self.word()?;
                if assigns && value.parts.is_empty() && self.peek() == Some(b'(') {
                    self.array(&mut value)?;
                }
                let span = self.since(start);
                return Ok(Some(Assignment { span, name, subscript, appends, value }));
            }
            if self.peek().is_some_and(is_name_byte) && self.sees_assignment_across_lines() {
                self.doubt(
                    FindingKind::HiddenNewline,
                    start,
                    "is a variable's name that is split over lines",
                );
            }
        }
        self.at = start;
        Ok(None)
    }

    fn sees_assignment_across_lines(&mut self) -> bool {
        while self.peek().is_some_and(is_name_byte) {
            self.at += 1;
        }
        matches!(self.peek(), Some(b'=' | b'+' | b'['))
    }

    /// Adds `(a b c)` to the word that ends just before it.
    fn array(&mut self, word: &mut Word) -> Result<()> {
        let start = self.at;
        self.expect("(")?;
        let mut elements = Vec::new();
        loop {
            self.blank_lines();
            if self.eat(")") {
                break;
            }
            if self.peek() == Some(b'[') {
                self.doubt(
                    FindingKind::Substitution,
                    start,
                    "has subscripts, which bash evaluates",
                );
            }
            elements.push(self.required_word()?);
        }
        if self.sees_word() {
            return Err(self.unexpected());
        }
        let kind = ExpansionKind::Array(elements);
        word.parts.push(Part::Expansion(Box::new(Expansion {
            span: self.since(start),
            is_quoted: true,
            kind,
        })));
        word.span.end = self.at;
        Ok(())
    }
}
