//! Writes a pattern in the other Unicode forms. Text in those looks the same, but does not match.

use std::convert::Infallible;

use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{self, Ast, Literal};
use unicode_normalization::UnicodeNormalization;

/// Each form that differs, with its name. They use escapes, or nobody could see or type the difference.
pub(super) fn other_forms(pattern: &str) -> Vec<(&'static str, String)> {
    let mut forms = Vec::new();
    let composed: String = pattern.nfc().collect();
    if composed != pattern {
        forms.push(("composed, NFC", escaped(&composed)));
    }
    if let Some(decomposed) = decomposed(pattern).filter(|form| form != pattern) {
        forms.push(("decomposed, NFD", escaped(&decomposed)));
    }
    forms
}

/// Leaves classes alone: in `[é]`, the `e` and its accent would become two members.
fn decomposed(pattern: &str) -> Option<String> {
    let Ok(literals) = ast::visit(&Parser::new().parse(pattern).ok()?, Literals::default());
    let mut form = String::new();
    let mut copied = 0;
    for literal in literals {
        let parts: String = literal.c.nfd().collect();
        if parts.chars().count() < 2 {
            continue;
        }
        form += pattern.get(copied..literal.span.start.offset)?;
        copied = literal.span.end.offset;
        let is_repeated = pattern.get(copied..)?.starts_with(['?', '*', '+', '{']);
        // The first part may be a sign, as `≠` starts with `=`.
        let parts = regex_syntax::escape(&parts);
        form += &if is_repeated { format!("(?:{parts})") } else { parts };
    }
    Some(form + pattern.get(copied..)?)
}

fn escaped(pattern: &str) -> String {
    let escape = |character: char| match character {
        ascii if ascii.is_ascii() => ascii.to_string(),
        other => format!("\\x{{{:x}}}", u32::from(other)),
    };
    pattern.chars().map(escape).collect()
}

/// The characters that stand for themselves outside any class, in order.
#[derive(Default)]
struct Literals(Vec<Literal>);

impl ast::Visitor for Literals {
    type Output = Vec<Literal>;
    type Err = Infallible;

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Infallible> {
        if let Ast::Literal(literal) = node {
            self.0.push((**literal).clone());
        }
        Ok(())
    }

    fn finish(self) -> Result<Vec<Literal>, Infallible> {
        Ok(self.0)
    }
}
