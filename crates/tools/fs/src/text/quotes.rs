//! Gives the changed part of a line the quotes that the line had.

use super::straighten;

const CURLY_DOUBLE: [char; 2] = ['“', '”'];
const CURLY_SINGLE: [char; 2] = ['‘', '’'];

/// Whether a quote after this character is an opening one.
pub(super) fn opens_after(previous: Option<char>) -> bool {
    previous.is_none_or(|c| c.is_whitespace() || "([{=>—–“‘".contains(c))
}

/// One change in a line, after a match that ignored the style of quotes.
pub(super) struct Restyle<'a> {
    /// The matched part of the line, as the file has it.
    pub(super) line: &'a str,
    /// What precedes the change in `line`, and what the change removes.
    pub(super) lead: &'a str,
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

        let has_double = self.line.contains(CURLY_DOUBLE);
        let has_single = self.line.contains(CURLY_SINGLE);
        let doubles = has_double || has_single && !self.file_has_straight_doubles;
        let singles = has_single || has_double && !self.line.contains('\'');
        // In a line with string literals, only what is inside them is prose.
        let delimiter = ['"', '\''].into_iter().find(|&it| self.line.matches(it).count() > 1);
        let mut in_prose = delimiter.is_none_or(|it| self.lead.matches(it).count() % 2 == 1);

        let mut styled = String::new();
        let mut previous = self.before;
        let mut rest = added.chars();
        while let Some(character) = rest.next() {
            let opens = opens_after(previous);
            let curly = match character {
                '"' if doubles => CURLY_DOUBLE[usize::from(!opens)],
                '\'' if singles => CURLY_SINGLE[usize::from(!opens)],
                other => other,
            };
            let is_inner = || match curly {
                '“' | '‘' => true,
                '”' => is_open(&[self.lead, &styled], CURLY_DOUBLE),
                '’' if rest.clone().next().is_some_and(char::is_alphabetic) => true,
                '’' => is_open(&[self.lead, &styled], CURLY_SINGLE),
                _ => false,
            };
            let delimits = Some(character) == delimiter && !(in_prose && is_inner());
            in_prose ^= delimits;
            let chosen = if in_prose && !delimits { curly } else { character };
            styled.push(chosen);
            previous = Some(chosen);
        }
        styled
    }
}

fn is_open(parts: &[&str], pair: [char; 2]) -> bool {
    parts.iter().flat_map(|part| part.chars()).rfind(|c| pair.contains(c)) == Some(pair[0])
}
