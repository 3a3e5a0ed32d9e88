//! `[[ … ]]`, reduced to its words and what is done with each.

use super::parser::{Parser, Result};
use super::{Body, Role, Word};

type Words = Vec<(Role, Word)>;

impl Parser<'_> {
    pub(super) fn condition(&mut self) -> Result<Body> {
        let mut words = Words::new();
        self.terms(&mut words)?;
        self.expect_keyword("]]")?;
        Ok(Body::Condition(words))
    }

    fn terms(&mut self, words: &mut Words) -> Result<()> {
        loop {
            self.term(words)?;
            self.blank_lines();
            if !self.eat("&&") && !self.eat("||") {
                return Ok(());
            }
        }
    }

    fn term(&mut self, words: &mut Words) -> Result<()> {
        self.blank_lines();
        while self.eat_keyword("!") {
            self.blank_lines();
        }
        if self.eat("(") {
            self.nested(|parser| parser.terms(words))?;
            return self.expect(")");
        }
        let left = self.operand(Self::required_word)?;
        if let Some(role) = unary_role(left.span.of(self.text)) {
            words.push((role, self.operand(Self::required_word)?));
            return Ok(());
        }
        if self.keyword() == Some("]]") || matches!(self.peek(), Some(b'&' | b'|' | b')')) {
            words.push((Role::Text, left));
            return Ok(());
        }
        let start = self.at;
        let operator = if !self.sees_word() && (self.eat("<") || self.eat(">")) {
            "<"
        } else {
            self.word()?.span.of(self.text)
        };
        let (role, rule): (_, fn(&mut Self) -> Result<Word>) = match operator {
            "=" | "==" | "!=" | "<" => (Role::Text, Self::required_word),
            "=~" => (Role::Text, Self::regex_word),
            "-nt" | "-ot" | "-ef" => (Role::Path, Self::required_word),
            "-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge" => {
                (Role::Arithmetic, Self::required_word)
            }
            _ => {
                self.at = start;
                return Err(self.unexpected());
            }
        };
        words.push((role, left));
        self.blanks();
        words.push((role, self.operand(rule)?));
        Ok(())
    }

    fn operand(&mut self, rule: fn(&mut Self) -> Result<Word>) -> Result<Word> {
        if self.keyword() == Some("]]") {
            return Err(self.unexpected());
        }
        let word = rule(self)?;
        // A continuation could spell an operator that is then taken for an operand.
        if word.span.of(self.text).contains("\\\n") {
            self.doubt(crate::FindingKind::HiddenNewline, word.span.start, "is split over lines");
        }
        self.blanks();
        Ok(word)
    }
}

fn unary_role(word: &str) -> Option<Role> {
    match word.as_bytes() {
        [b'-', b'v' | b'R'] => Some(Role::VariableName),
        [b'-', b'n' | b'z' | b'o' | b't'] => Some(Role::Text),
        [b'-', letter] if b"abcdefghkprsuwxGLNOS".contains(letter) => Some(Role::Path),
        _ => None,
    }
}
