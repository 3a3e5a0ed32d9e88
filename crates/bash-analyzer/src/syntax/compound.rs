//! Groups, conditionals, loops and functions.

use super::parser::{Parser, Result, is_name_byte};
use super::{Body, List, Statement};
use crate::Span;

impl Parser<'_> {
    pub(super) fn compound(&mut self) -> Result<Statement> {
        let start = self.at;
        let body = match self.keyword() {
            None => self.parenthesised()?,
            Some(keyword) => self.after_keyword(keyword)?,
        };
        let mut redirects = Vec::new();
        let mut end = self.at;
        self.blanks();
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
            end = self.at;
            self.blanks();
        }
        // A reserved word may follow a compound command directly, but not its redirects.
        if !redirects.is_empty() && self.sees_word() {
            return Err(self.unexpected());
        }
        Ok(Statement { span: Span::new(start, end), body, redirects })
    }

    fn after_keyword(&mut self, keyword: &str) -> Result<Body> {
        let start = self.at;
        self.eat(keyword);
        self.blanks();
        match keyword {
            "{" => Ok(Body::Group(self.list_until("}")?)),
            "[[" => self.condition(),
            "if" => self.conditional(),
            "while" | "until" => {
                let condition = self.list_until("do")?;
                Ok(Body::While { condition, body: self.list_until("done")? })
            }
            "for" if self.eat("((") => self.arithmetic_for(),
            "for" | "select" => self.for_each(keyword == "select"),
            "case" => self.case(),
            "function" => {
                let name = self.required_word()?.span;
                self.blanks();
                self.function(name)
            }
            "coproc" => self.coprocess(),
            _ => {
                self.at = start;
                Err(self.unexpected())
            }
        }
    }

    fn list_until(&mut self, closer: &str) -> Result<List> {
        let list = self.nonempty_list()?;
        self.expect_keyword(closer)?;
        Ok(list)
    }

    fn parenthesised(&mut self) -> Result<Body> {
        self.expect("(")?;
        if let Some(expression) = self.double_parenthesised()? {
            return Ok(Body::Arithmetic(expression));
        }
        let list = self.nonempty_list()?;
        self.expect(")")?;
        Ok(Body::Subshell(list))
    }

    fn conditional(&mut self) -> Result<Body> {
        let mut branches = Vec::new();
        loop {
            let condition = self.list_until("then")?;
            branches.push((condition, self.nonempty_list()?));
            if !self.eat_keyword("elif") {
                break;
            }
        }
        let otherwise = if self.eat_keyword("else") { self.nonempty_list()? } else { List::new() };
        self.expect_keyword("fi")?;
        Ok(Body::If { branches, otherwise })
    }

    fn for_each(&mut self, is_select: bool) -> Result<Body> {
        let name = self.required_word()?.span;
        self.blanks();
        let mut words = None;
        if !self.eat(";") {
            self.blank_lines();
            if self.eat_keyword("in") {
                let words = words.insert(Vec::new());
                self.blanks();
                while self.sees_word() {
                    words.push(self.required_word()?);
                    self.blanks();
                }
                self.eat(";");
            } else if self.sees("{") {
                return Err(self.unexpected());
            }
        }
        Ok(Body::For { name, words, is_select, body: self.loop_body()? })
    }

    fn arithmetic_for(&mut self) -> Result<Body> {
        let clauses =
            b";;)".iter().map(|&closer| self.arithmetic_until(closer)).collect::<Result<_>>()?;
        self.expect(")")?;
        self.blanks();
        self.eat(";");
        Ok(Body::ArithmeticFor { clauses, body: self.loop_body()? })
    }

    fn loop_body(&mut self) -> Result<List> {
        self.blank_lines();
        if self.eat_keyword("{") {
            return self.list_until("}");
        }
        self.expect_keyword("do")?;
        self.list_until("done")
    }

    fn case(&mut self) -> Result<Body> {
        let subject = self.required_word()?;
        self.blank_lines();
        self.expect_keyword("in")?;
        let mut arms = Vec::new();
        loop {
            self.blank_lines();
            if self.eat_keyword("esac") {
                return Ok(Body::Case { subject, arms });
            }
            self.eat("(");
            let mut patterns = Vec::new();
            while patterns.is_empty() || self.eat("|") {
                self.blanks();
                patterns.push(self.required_word()?);
                self.blanks();
            }
            self.expect(")")?;
            arms.push((patterns, self.list()?));
            if !(self.eat(";;&") || self.eat(";;") || self.eat(";&")) {
                self.expect_keyword("esac")?;
                return Ok(Body::Case { subject, arms });
            }
        }
    }

    /// What follows a function's name.
    pub(super) fn function(&mut self, name: Span) -> Result<Body> {
        if self.eat("(") {
            self.blanks();
            self.expect(")")?;
        }
        self.blank_lines();
        if matches!(self.keyword(), Some("function" | "coproc")) {
            return Err(self.unexpected());
        }
        Ok(Body::Function { name, body: Box::new(self.nested(Self::compound)?) })
    }

    fn coprocess(&mut self) -> Result<Body> {
        let start = self.at;
        if self.keyword().is_none() {
            // The first word is a name only if a compound command follows it.
            self.skip_until(|byte| !is_name_byte(byte));
            self.blanks();
            if self.keyword().is_none() && self.peek() != Some(b'(') {
                self.at = start;
            }
        }
        Ok(Body::Coprocess(Box::new(self.statement()?)))
    }
}
