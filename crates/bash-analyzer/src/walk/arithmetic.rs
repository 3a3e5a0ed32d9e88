//! Arithmetic evaluates the values of the names in it, and a value such as `a[$(cmd)]` runs a
//! command. So it is safe only where every name is known to hold a number.

use super::walker::{Source, Walker};
use crate::Span;
use crate::syntax::Word;
use crate::value::{Base, HOLE, Shape, Value};

impl Walker<'_> {
    pub(super) fn arithmetic(&mut self, source: Source<'_>, expression: &Word) {
        let value = self.expand_one(source, expression);
        self.evaluate(source, expression.span, &value);
    }

    pub(super) fn evaluate(&mut self, source: Source<'_>, span: Span, expression: &Value<'_>) {
        self.may_abort();
        // In place of a line number, BSD's grep may print "Binary file x matches", and arithmetic
        // evaluates two of those words before it fails.
        let is_unset = |name: &str| self.state.is_untouched(name) && !self.state.may_inherit(name);
        let may_be_message = self.has_line_numbers && !(is_unset("Binary") && is_unset("file"));
        let is_known = !may_be_message
            && matches!(expression.shape, Shape::Exact | Shape::Numbered)
            && expression.base == Base::None;
        let Some(names) = self.numeric_names(&expression.text).filter(|_| is_known) else {
            let message = "is arithmetic on an unknown value, which can run a command";
            return self.hidden_code(source, span, message);
        };
        let comparisons = ["==", "!=", "<=", ">="]
            .iter()
            .map(|token| expression.text.matches(token).count() * token.matches('=').count());
        let assigns = expression.text.matches('=').count() != comparisons.sum::<usize>();
        // A hole may be empty or negative, and so complete an operator.
        let operators = expression.text.replace(HOLE, "");
        if assigns
            || ["++", "--", "<<=", ">>=", "-\0"]
                .iter()
                .any(|token| operators.contains(token) || expression.text.contains(token))
        {
            for name in names {
                self.assign(source, name, &Value { many: true, ..Value::number() }, span);
            }
            // What was assigned before a failure stays.
            self.may_abort();
        }
    }

    /// The names in an expression, if all are safe to evaluate.
    fn numeric_names<'e>(&self, expression: &'e str) -> Option<Vec<&'e str>> {
        let is_term = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '#' | HOLE);
        let mut names = Vec::new();
        let mut rest = expression.trim_ascii_start();
        let first_length = rest.len();
        while let Some(first) = rest.chars().next() {
            if !is_term(first) {
                rest = rest.strip_prefix(|c| " \t\n+-*/%<>=!&|^~?:,()".contains(c))?;
                continue;
            }
            let is_first = rest.len() == first_length;
            let term;
            (term, rest) = rest.split_at(rest.find(|c| !is_term(c)).unwrap_or(rest.len()));
            if term.contains(HOLE) {
                // Next to letters, a hole would make or end a name.
                term.chars().all(|c| !c.is_ascii_alphabetic() && c != '_').then_some(())?;
            } else if !first.is_ascii_digit() {
                // `i = 0` does not evaluate `i`, but a later use in the expression might see it
                // unset.
                let is_set_first = is_first
                    && !self.state.may_inherit(term)
                    && rest
                        .trim_start()
                        .strip_prefix('=')
                        .is_some_and(|after| !after.starts_with(['=', HOLE]));
                (self.variable(term).is_numeric() || is_set_first && self.state.is_untouched(term))
                    .then_some(())?;
                names.push(term);
            }
        }
        Some(names)
    }
}
