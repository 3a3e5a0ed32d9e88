use std::ops::RangeInclusive;

use unicode_normalization::UnicodeNormalization;

use super::fold_char;

/// One step of a pattern for characters.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Token {
    Char(char),
    /// `?`
    AnyChar,
    /// `[a-z]`, or `[!a-z]` if negated.
    Class {
        negated: bool,
        ranges: Box<[RangeInclusive<char>]>,
    },
    /// `*`
    Star,
}

impl Token {
    /// A token of a pattern in which only `*` is special.
    pub(super) fn star_or_char(c: char) -> Self {
        if c == '*' { Self::Star } else { Self::Char(c) }
    }

    fn accepts(&self, c: char, ignores_case: bool) -> bool {
        match self {
            Self::Char(wanted) => {
                *wanted == c || ignores_case && fold_char(*wanted) == fold_char(c)
            }
            Self::Class { negated, ranges } => {
                let holds = |c| ranges.iter().any(|range| range.contains(&c));
                // Ignoring case must only ever add matches, which for `[!a-z]` it would not.
                if *negated {
                    !holds(c)
                } else {
                    holds(c) || ignores_case && (holds(fold_char(c)) || c.to_uppercase().any(holds))
                }
            }
            Self::AnyChar | Self::Star => true,
        }
    }
}

/// One step of a pattern for the names in a path, or the labels in a host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Segment {
    Name(Vec<Token>),
    /// `**`: any number of names, or none.
    AnyDepth,
}

impl Segment {
    pub(super) fn literal(name: &str) -> Self {
        Self::Name(name.chars().map(Token::Char).collect())
    }

    /// The one name that it matches, if it has no wildcard.
    pub(super) fn as_literal(&self) -> Option<String> {
        let Self::Name(tokens) = self else { return None };
        tokens
            .iter()
            .map(|token| if let Token::Char(c) = token { Some(*c) } else { None })
            .collect()
    }

    pub(super) fn accepts(&self, name: &str, ignores_case: bool) -> bool {
        match self {
            Self::Name(tokens) => {
                let composed = || match_text(tokens, &name.nfc().collect::<String>(), true);
                match_text(tokens, name, ignores_case)
                    || ignores_case && !name.is_ascii() && composed()
            }
            Self::AnyDepth => true,
        }
    }
}

pub(super) fn match_text(tokens: &[Token], text: &str, ignores_case: bool) -> bool {
    let is_star = |token: &Token| matches!(token, Token::Star);
    match_steps(tokens, text.chars(), is_star, |token, c| token.accepts(c, ignores_case))
}

pub(super) fn match_names<'a>(
    segments: &[Segment],
    names: impl Iterator<Item = &'a str> + Clone,
    ignores_case: bool,
) -> bool {
    let is_star = |segment: &Segment| matches!(segment, Segment::AnyDepth);
    match_steps(segments, names, is_star, |segment, name| segment.accepts(name, ignores_case))
}

/// On a mismatch only the latest star takes one more item: earlier ones never need to.
fn match_steps<S, I: Iterator + Clone>(
    steps: &[S],
    mut items: I,
    is_star: impl Fn(&S) -> bool,
    accepts: impl Fn(&S, I::Item) -> bool,
) -> bool {
    let mut at = 0;
    let mut after_star: Option<(usize, I)> = None;
    loop {
        let step = steps.get(at);
        at += 1;
        if step.is_some_and(&is_star) {
            if at == steps.len() {
                return true;
            }
            after_star = Some((at, items.clone()));
            continue;
        }
        match (step, items.next()) {
            (None, None) => return true,
            (Some(_), None) => return false,
            (step, Some(item)) => {
                if !step.is_some_and(|step| accepts(step, item)) {
                    let Some((resume_at, rest)) = &mut after_star else { return false };
                    rest.next();
                    at = *resume_at;
                    items = rest.clone();
                }
            }
        }
    }
}

/// The runs of fixed text that every match contains.
pub(super) fn text_pieces(tokens: &[Token]) -> Vec<String> {
    let mut pieces = vec![String::new()];
    extend_pieces(&mut pieces, tokens);
    pieces
}

/// As [`text_pieces`], for names that are joined by `separator`.
pub(super) fn name_pieces(segments: &[Segment], separator: char) -> Vec<String> {
    let mut pieces = Vec::new();
    for run in segments.split(|segment| *segment == Segment::AnyDepth) {
        pieces.push(String::new());
        for (at, segment) in run.iter().enumerate() {
            if at > 0 {
                extend_pieces(&mut pieces, &[Token::Char(separator)]);
            }
            if let Segment::Name(tokens) = segment {
                extend_pieces(&mut pieces, tokens);
            }
        }
    }
    pieces
}

fn extend_pieces(pieces: &mut Vec<String>, tokens: &[Token]) {
    for token in tokens {
        match (token, pieces.last_mut()) {
            (Token::Char(c), Some(piece)) => piece.push(*c),
            _ => pieces.push(String::new()),
        }
    }
}
