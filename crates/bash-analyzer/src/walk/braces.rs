//! Brace expansion, which bash does on a word's text before anything else.

use crate::syntax::{ExpansionKind, Part, Word};

const MOST_WORDS: usize = 256;
const MOST_TEXT: usize = 16 * 1024;

pub(super) enum Braces {
    Absent,
    /// Texts that are each to be parsed as a word.
    Words(Vec<String>),
    /// The whole word is a long range of numbers.
    Numbers,
    /// Too many words, or braces so odd that bash's reading is not certain.
    Unknown,
    /// Expansion could put a new substitution together, as in `{$,}{x@P}`.
    Dangerous,
}

pub(super) fn expand(source: &str, word: &Word) -> Braces {
    let bare = || {
        word.parts
            .iter()
            .filter_map(|part| if let Part::Bare(span) = part { Some(*span) } else { None })
    };
    if !bare().any(|span| span.of(source).contains('{')) {
        return Braces::Absent;
    }
    let text = word.span.of(source);
    let mut marks = Vec::new();
    for span in bare() {
        marks.extend(
            span.of(source)
                .match_indices(['{', ',', '}'])
                .map(|(at, _)| span.start + at - word.span.start),
        );
    }
    let open = marks.iter().find(|&&at| text.as_bytes()[at] == b'{');
    let close = marks.iter().rfind(|&&at| text.as_bytes()[at] == b'}');
    let inside =
        open.zip(close).and_then(|(&open, &close)| text.get(open..close)).unwrap_or_default();
    if !inside.contains([',', '\n']) && !inside.contains("..") {
        return Braces::Absent;
    }
    // Bash's brace scanner has its own idea of where quotes and substitutions end.
    let is_code = |part: &Part| match part {
        Part::Expansion(expansion) => {
            !matches!(expansion.kind, ExpansionKind::Parameter(_))
                || expansion.span.of(source).contains(['(', '`'])
        }
        _ => false,
    };
    let has_letter_range =
        inside.split("..").skip(1).any(|end| end.starts_with(|c: char| c.is_ascii_alphabetic()));
    let has_dollar = bare().any(|span| span.of(source).contains('$'));
    let has_code = word.parts.iter().any(is_code);
    if has_dollar || has_code && inside.contains(['(', '`']) {
        return Braces::Dangerous;
    }
    let expander = Expander { text, marks: &marks };
    match expander.words(0, text.len(), 0).filter(|_| !has_code) {
        Some(words) => Braces::Words(words),
        None if marks.len() == 2
            && inside.len() + 1 == text.len()
            && numbers(&inside[1..]).is_some() =>
        {
            Braces::Numbers
        }
        // A range from a capital to a small letter holds a backtick and a backslash.
        None if has_letter_range && mixes_cases(inside) || inside.contains('\n') => {
            Braces::Dangerous
        }
        None => Braces::Unknown,
    }
}

fn mixes_cases(text: &str) -> bool {
    text.as_bytes().windows(5).any(|five| match five {
        [b'{', from, b'.', b'.', to] => from.is_ascii_lowercase() != to.is_ascii_lowercase(),
        _ => false,
    })
}

struct Expander<'a> {
    text: &'a str,
    /// The offsets of unquoted braces and commas.
    marks: &'a [usize],
}

impl Expander<'_> {
    fn words(&self, start: usize, end: usize, depth: usize) -> Option<Vec<String>> {
        if depth > 8 || self.marks.len() > MOST_WORDS {
            return None;
        }
        let mut words = vec![String::new()];
        let mut copied = start;
        let mut open = 0_usize;
        let mut cuts = Vec::new();
        for &at in self.marks.iter().filter(|at| (start..end).contains(at)) {
            match (self.text.as_bytes()[at], open) {
                (b'{', 0) => (open, cuts) = (1, vec![at]),
                (b'{', _) => open += 1,
                (b',', 1) => cuts.push(at),
                (b'}', 1) => {
                    cuts.push(at);
                    words =
                        product(&words, &self.text[copied..cuts[0]], &self.choices(&cuts, depth)?)?;
                    open = 0;
                    copied = at + 1;
                }
                (b'}', _) => open = open.checked_sub(1)?,
                _ => {}
            }
        }
        (open == 0).then(|| product(&words, &self.text[copied..end], &[String::new()]))?
    }

    /// The alternatives between a group's braces and commas.
    fn choices(&self, cuts: &[usize], depth: usize) -> Option<Vec<String>> {
        if let [open, close] = cuts {
            return range(&self.text[open + 1..*close]);
        }
        let mut choices = Vec::new();
        for pair in cuts.windows(2) {
            choices.extend(self.words(pair[0] + 1, pair[1], depth + 1)?);
            (choices.len() <= MOST_WORDS).then_some(())?;
        }
        Some(choices)
    }
}

fn product(starts: &[String], middle: &str, ends: &[String]) -> Option<Vec<String>> {
    let longest = |texts: &[String]| texts.iter().map(String::len).max().unwrap_or(0);
    let count = starts.len() * ends.len();
    (count <= MOST_WORDS && count * (longest(starts) + middle.len() + longest(ends)) <= MOST_TEXT)
        .then(|| {
            starts
                .iter()
                .flat_map(|start| ends.iter().map(move |end| [start, middle, end].concat()))
                .collect()
        })
}

/// The ends of `1..9` or `1..9..2`, and whether every number between them is spelled plainly.
fn numbers(range: &str) -> Option<(u32, u32, bool)> {
    let number = |text: &str| text.parse::<u32>().ok().filter(|_| !text.starts_with('+'));
    let is_padded = |text: &str| text.len() > 1 && text.starts_with('0');
    let (from, rest) = range.split_once("..")?;
    let (to, step) = rest.split_once("..").unwrap_or((rest, "1"));
    Some((number(from)?, number(to)?, number(step)? == 1 && !is_padded(from) && !is_padded(to)))
}

fn range(text: &str) -> Option<Vec<String>> {
    let (from, to, spell): (u32, u32, fn(u32) -> String) = match text.as_bytes() {
        [from, b'.', b'.', to]
            if [u8::is_ascii_lowercase, u8::is_ascii_uppercase]
                .iter()
                .any(|is| is(from) && is(to)) =>
        {
            (u32::from(*from), u32::from(*to), |code| char::from_u32(code).into_iter().collect())
        }
        _ => {
            let (from, to, _) = numbers(text).filter(|(.., is_plain)| *is_plain)?;
            (from, to, |number| number.to_string())
        }
    };
    let nth = |step| spell(if from <= to { from + step } else { from - step });
    ((from.abs_diff(to) as usize) < MOST_WORDS).then(|| (0..=from.abs_diff(to)).map(nth).collect())
}
