//! Gives the changed part of a line the quotes that the line had.

use super::straighten;

const CURLY_DOUBLE: [char; 2] = ['“', '”'];
const CURLY_SINGLE: [char; 2] = ['‘', '’'];

/// One line's change, after a match that ignored the style of quotes.
pub(super) struct Restyle<'a> {
    /// The matched part of the line, as the file has it.
    pub(super) line: &'a str,
    /// What the change removes from it.
    pub(super) removed: &'a str,
    /// The character before the change.
    pub(super) before: Option<char>,
    /// Straight double quotes anywhere suggest code, where a curly one would be a bug.
    pub(super) file_has_straight_doubles: bool,
}

impl Restyle<'_> {
    pub(super) fn apply(&self, added: &str) -> String {
        let is_quote = |c: &char| matches!(straighten(*c), '"' | '\'');
        let mut former = self.removed.chars().filter(is_quote);
        let same_quotes = former.clone().map(straighten).eq(added.chars().filter(is_quote));
        // Straight and curly side by side, as in a string literal: each keeps what it was.
        if same_quotes && self.line.contains(['"', '\'']) {
            let restore = |c| if is_quote(&c) { former.next().unwrap_or(c) } else { c };
            return added.chars().map(restore).collect();
        }

        let (has_double, has_single) =
            (self.line.contains(CURLY_DOUBLE), self.line.contains(CURLY_SINGLE));
        let doubles = has_double || has_single && !self.file_has_straight_doubles;
        let singles = has_single || has_double && !self.line.contains('\'');
        let mut previous = self.before;
        let curl = |character| {
            let opens = previous.is_none_or(|c| c.is_whitespace() || "([{=>—–“‘".contains(c));
            let styled = match character {
                '"' if doubles => CURLY_DOUBLE[usize::from(!opens)],
                '\'' if singles => CURLY_SINGLE[usize::from(!opens)],
                other => other,
            };
            previous = Some(styled);
            styled
        };
        added.chars().map(curl).collect()
    }
}
