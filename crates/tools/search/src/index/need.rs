//! Works out which grams a text must have, if a pattern is to match in it. Where in doubt it asks
//! for less, which costs only time.

use regex_syntax::hir::{Class, Hir, HirKind, Repetition};

use super::grams::{GRAM_LEN, Gram, each_gram};

/// A part of a pattern that can be spelt in more ways than this is treated as unknown text.
const MAX_SPELLINGS: usize = 16;
/// No more of a pattern is looked at. It bounds the work for a huge or deeply nested one.
const MAX_STEPS: usize = 2_000;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    Gram(Gram),
    All(Vec<Need>),
    Any(Vec<Need>),
}

impl Need {
    const NOTHING: Self = Self::All(Vec::new());

    pub(crate) fn of(pattern: &Hir) -> Self {
        let mut steps_left = MAX_STEPS;
        Sequence::need_of(pattern, &mut steps_left)
    }

    /// Answers for up to 64 texts at once, with a bit for each. `texts` are those asked about, and
    /// `may_have` gives those that may have a gram.
    pub(super) fn met_by(&self, texts: u64, may_have: &impl Fn(Gram) -> u64) -> u64 {
        match self {
            _ if texts == 0 => 0,
            Self::Gram(gram) => texts & may_have(*gram),
            Self::All(needs) => needs.iter().fold(texts, |left, need| need.met_by(left, may_have)),
            Self::Any(needs) => {
                needs.iter().fold(0, |met, need| met | need.met_by(texts & !met, may_have))
            }
        }
    }

    fn all(mut needs: Vec<Self>) -> Self {
        needs.sort();
        needs.dedup();
        needs.retain(|need| *need != Self::NOTHING);
        if needs.len() == 1 { needs.remove(0) } else { Self::All(needs) }
    }

    fn any(mut needs: Vec<Self>) -> Self {
        if needs.contains(&Self::NOTHING) {
            return Self::NOTHING;
        }
        if needs.len() == 1 { needs.remove(0) } else { Self::Any(needs) }
    }

    fn of_text(text: &[u8]) -> Self {
        let mut grams = Vec::new();
        each_gram(text, |gram| grams.push(Self::Gram(gram)));
        Self::all(grams)
    }
}

/// Every text that a part of a pattern can match, in lower case.
type Spellings = Vec<Vec<u8>>;

/// Reads the parts of a pattern that follow each other.
struct Sequence<'a> {
    /// The parts since the last unknown text.
    run: Vec<Spellings>,
    needs: Vec<Need>,
    steps_left: &'a mut usize,
}

impl Sequence<'_> {
    fn need_of(pattern: &Hir, steps_left: &mut usize) -> Need {
        let mut sequence = Sequence { run: Vec::new(), needs: Vec::new(), steps_left };
        sequence.add(pattern);
        sequence.end_run();
        Need::all(sequence.needs)
    }

    fn add(&mut self, part: &Hir) {
        if *self.steps_left == 0 {
            return self.end_run();
        }
        *self.steps_left -= 1;
        match part.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Capture(group) => self.add(&group.sub),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.add(part)),
            HirKind::Literal(literal) => self.add_literal(&literal.0),
            HirKind::Repetition(repetition) if repetition.min > 0 => self.add_repeated(repetition),
            kind => match spellings(part) {
                Some(spellings) => self.run.push(spellings),
                None => {
                    self.end_run();
                    if let HirKind::Alternation(choices) = kind {
                        let needs = choices.iter().map(|it| Self::need_of(it, self.steps_left));
                        self.needs.push(Need::any(needs.collect()));
                    }
                }
            },
        }
    }

    fn add_literal(&mut self, bytes: &[u8]) {
        for byte in bytes {
            if *self.steps_left == 0 {
                return self.end_run();
            }
            *self.steps_left -= 1;
            self.run.push(vec![vec![byte.to_ascii_lowercase()]]);
        }
    }

    fn add_repeated(&mut self, repetition: &Repetition) {
        let certain = repetition.min.min(GRAM_LEN as u32);
        (0..certain).for_each(|_| self.add(&repetition.sub));
        if repetition.max != Some(certain) {
            // The first copies touch what comes before them, and the last touch what follows.
            self.end_run();
            (0..certain).for_each(|_| self.add(&repetition.sub));
        }
    }

    /// Joins each part of the run with enough of the next ones to give every gram that starts in it.
    fn end_run(&mut self) {
        let run = std::mem::take(&mut self.run);
        for (at, first) in run.iter().enumerate() {
            let mut texts = first.clone();
            let mut added_len = 0;
            for next in run[at + 1..].iter().take(2 * GRAM_LEN) {
                let Some(longer) = joined(&texts, next) else { break };
                texts = longer;
                added_len += next.iter().map(Vec::len).min().unwrap_or(0);
                if added_len >= GRAM_LEN - 1 {
                    break;
                }
            }
            self.needs.push(Need::any(texts.iter().map(|text| Need::of_text(text)).collect()));
        }
    }
}

/// `None` if there are too many.
fn spellings(part: &Hir) -> Option<Spellings> {
    let mut texts: Spellings = match part.kind() {
        HirKind::Empty | HirKind::Look(_) => vec![Vec::new()],
        HirKind::Literal(literal) => vec![literal.0.to_vec()],
        HirKind::Capture(group) => spellings(&group.sub)?,
        HirKind::Class(class) => members(class)?,
        HirKind::Repetition(Repetition { min: 0, max: Some(1), sub, .. }) => {
            [spellings(sub)?, vec![Vec::new()]].concat()
        }
        HirKind::Repetition(_) => return None,
        HirKind::Concat(parts) => {
            let join = |texts: Spellings, part| joined(&texts, &spellings(part)?);
            parts.iter().try_fold(vec![Vec::new()], join)?
        }
        HirKind::Alternation(choices) => {
            choices.iter().map(spellings).collect::<Option<Vec<_>>>()?.concat()
        }
    };
    texts.iter_mut().for_each(|text| text.make_ascii_lowercase());
    texts.sort();
    texts.dedup();
    (texts.len() <= MAX_SPELLINGS).then_some(texts)
}

fn members(class: &Class) -> Option<Spellings> {
    // Each letter may be there in both cases.
    let most = 2 * MAX_SPELLINGS;
    let members: Spellings = match class {
        Class::Unicode(class) => {
            let characters = class.iter().flat_map(|range| range.start()..=range.end());
            characters.take(most + 1).map(|it| it.to_string().into_bytes()).collect()
        }
        Class::Bytes(class) => {
            let bytes = class.iter().flat_map(|range| range.start()..=range.end());
            bytes.take(most + 1).map(|byte| vec![byte]).collect()
        }
    };
    (members.len() <= most).then_some(members)
}

/// Each of the first texts followed by each of the second; `None` if that makes too many.
fn joined(firsts: &Spellings, seconds: &Spellings) -> Option<Spellings> {
    if firsts.len() * seconds.len() > MAX_SPELLINGS {
        return None;
    }
    let mut texts = Vec::new();
    for first in firsts {
        texts.extend(seconds.iter().map(|second| [first.as_slice(), second].concat()));
    }
    Some(texts)
}
