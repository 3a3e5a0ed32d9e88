//! Sorts arguments into flags and operands, by a program's table.

use super::{Call, Program};
use crate::value::{Shape, Value};
use crate::{Action, ConcernKind, Extent};

const UNLISTED: &str = "is not a flag that is known to be read-only";
pub(super) const COULD_BE_FLAG: &str = "has a value that is not known and could be a flag";

#[derive(Default)]
pub(super) struct Scan<'s> {
    pub(super) flags: Vec<Flag<'s>>,
    pub(super) operands: Vec<&'s Value<'s>>,
    /// For an ordered program, where the operands start.
    pub(super) rest: usize,
    /// How many of the operands are globs that a flag takes, and so may leave no operand behind.
    spilled: usize,
    pub(super) has_unlisted_flag: bool,
    /// Some word may be a flag, or may shift the words after it.
    pub(super) is_unsure: bool,
}

pub(super) struct Flag<'s> {
    /// Its full name, without dashes.
    pub(super) name: &'s str,
    pub(super) value: Option<Value<'s>>,
    pub(super) word: &'s Value<'s>,
    pub(super) follows_operand: bool,
    /// Its value is the next word.
    pub(super) is_separate: bool,
}

impl<'s> Scan<'s> {
    pub(super) fn has(&self, names: &[&str]) -> bool {
        self.flags.iter().any(|flag| names.contains(&flag.name))
    }

    pub(super) fn has_only(&self, names: &[&str]) -> bool {
        !self.is_unsure && self.flags.iter().all(|flag| names.contains(&flag.name))
    }

    /// Whether there may be no operand after the first `taken`.
    pub(super) fn may_end_after(&self, taken: usize) -> bool {
        let is_sure = |operand: &&&Value<'_>| !operand.many || operand.shape == Shape::Pattern;
        self.operands.iter().filter(is_sure).count() <= self.spilled + taken
    }

    pub(super) fn values(&self, names: &[&str]) -> impl Iterator<Item = &Value<'s>> {
        self.flags
            .iter()
            .filter(|flag| names.contains(&flag.name))
            .filter_map(|flag| flag.value.as_ref())
    }
}

/// Reads `args`, which follow the program's name, and reports what the table does not allow.
pub(super) fn scan<'s>(call: &mut Call<'_>, program: &Program, args: &'s [Value<'s>]) -> Scan<'s> {
    let mut scanner = Scanner { call, program, args, next: 0, scan: Scan::default() };
    while let Some(arg) = args.get(scanner.next) {
        let is_operand = !arg.may_be_flag();
        if is_operand && program.ordered {
            break;
        }
        scanner.next += 1;
        if is_operand {
            scanner.scan.operands.push(arg);
        } else if arg.is("--") {
            break;
        } else if !scanner.flag_word(arg) {
            scanner.doubt(arg);
            if program.ordered {
                scanner.next -= 1;
                break;
            }
            scanner.scan.operands.push(arg);
        }
    }
    scanner.scan.rest = scanner.next;
    scanner.scan.operands.extend(&args[scanner.next..]);
    scanner.scan
}

struct Scanner<'s, 'c, 'a> {
    call: &'c mut Call<'a>,
    program: &'c Program,
    args: &'s [Value<'s>],
    next: usize,
    scan: Scan<'s>,
}

impl<'s> Scanner<'s, '_, '_> {
    /// A word that may or may not be a flag.
    fn doubt(&mut self, arg: &Value<'_>) {
        self.scan.is_unsure = true;
        // A glob that matches nothing stays as it is, and may be a flag itself.
        let is_glob = arg.shape == Shape::Pattern && !arg.wild && !arg.text.starts_with('-');
        if is_glob {
            self.call.flag_glob(arg);
        }
        match (self.program.harmless, is_glob) {
            (false, true) => self.call.concern(
                ConcernKind::FlagGlob,
                arg.span,
                "could match a file whose name is a flag",
            ),
            (false, false) => self.call.unproven(arg.span, COULD_BE_FLAG),
            // As a flag, it could name something else to read.
            (true, false)
                if arg.shape != Shape::Under
                    && arg.shape != Shape::Pattern
                    && self.program.reads_files() =>
            {
                self.call.touch(Action::Read, Extent::File, &Value::unknown().at(arg));
            }
            (true, _) => {}
        }
    }

    fn unlisted(&mut self, word: &Value<'_>) {
        self.scan.is_unsure = true;
        self.scan.has_unlisted_flag = true;
        self.call.unproven(word.span, UNLISTED);
    }

    /// False if too little of the word is known to tell which flags it holds.
    fn flag_word(&mut self, word: &'s Value<'s>) -> bool {
        let known = word.prefix();
        let is_whole = word.shape == Shape::Exact;
        if word.wild || word.shape == Shape::Under || !known.starts_with('-') {
            return false;
        }
        let is_count =
            word.shape == Shape::Numbered && word.text == "-\0" && self.program.short.contains('#');
        if is_count && (!word.many || !self.program.ordered) {
            self.record("#", None, word, false);
            return true;
        }
        if known.starts_with("--") || self.program.has_word_flags {
            let start = if known.starts_with("--") { 2 } else { 1 };
            let (name, value_start) = match known[start..].find('=') {
                Some(equals) => (&known[start..start + equals], Some(start + equals + 1)),
                None if is_whole => (&known[start..], None),
                None => return false,
            };
            match self.program.long_flag(name) {
                Some((name, mark)) => self.take(name, mark, word, value_start),
                None => self.unlisted(word),
            }
            return true;
        }
        for (at, letter) in known.char_indices().skip(1) {
            let Some((name, mark)) = self.program.short_flag(letter) else {
                self.unlisted(word);
                return true;
            };
            let after = at + 1;
            // In the old form `head -5c file`, the letter is a unit and takes no value.
            let is_unit = matches!(self.program.name, "head" | "tail")
                && known[1..].starts_with(|c: char| c.is_ascii_digit());
            if is_unit {
                self.take(name, b' ', word, None);
            } else if mark == b' ' || mark == b'!' {
                self.take(name, mark, word, None);
            } else if is_whole
                || after < known.len()
                || mark == b'?'
                || self.program.harmless && word.shape == Shape::Numbered
            {
                self.take(
                    name,
                    mark,
                    word,
                    (after < word.text.len() || !is_whole).then_some(after),
                );
                return true;
            } else {
                // If the rest is empty, the next word is the value.
                return false;
            }
        }
        is_whole
    }

    fn take(&mut self, name: &'s str, mark: u8, word: &'s Value<'s>, value_start: Option<usize>) {
        let value = match (mark, value_start) {
            (b'!', _) | (b' ', Some(_)) => {
                self.unlisted(word);
                None
            }
            (_, Some(start)) if word.shape == Shape::Pattern => {
                Some(Value::new(Shape::Open, &word.prefix()[start..]).at(word))
            }
            (_, Some(start)) => Some(Value::new(word.shape, &word.text[start..]).at(word)),
            (b' ' | b'?', None) => None,
            _ => self.separate_value(name),
        };
        // Blanks in a hole would make the rest of the word an operand.
        if word.many
            && word.shape != Shape::Pattern
            && !(word.shape == Shape::Numbered && self.program.harmless)
        {
            self.doubt(word);
        }
        match (mark, &value) {
            (b'<', Some(path)) if !path.is("-") => {
                self.call.touch(Action::Read, Extent::File, path)
            }
            (b'>', Some(path)) => self.call.output_file(path),
            _ => {}
        }
        let is_separate = value.is_some() && value_start.is_none();
        self.record(name, value, word, is_separate);
    }

    fn separate_value(&mut self, name: &str) -> Option<Value<'s>> {
        let value = self.args.get(self.next)?;
        self.next += 1;
        if value.many || value.wild {
            self.spill(value);
        } else if !self.program.harmless && value.may_be_flag() && !matches!(name, "e" | "regexp") {
            // Where a version of the program takes no value here, this is a flag of its own.
            let looks_like_flag = value.literal().is_some_and(|text| {
                !text.as_bytes()[1].is_ascii_digit()
                    || text.contains(char::is_alphabetic) && !text.contains(' ')
            });
            if looks_like_flag || value.literal().is_none() && self.program.name.starts_with("git")
            {
                self.call.unproven(value.span, "could be taken for a flag; attach it to its flag");
            }
        }
        Some(value.clone())
    }

    /// A flag's value that may be several words or none.
    fn spill(&mut self, value: &'s Value<'s>) {
        if value.shape == Shape::Pattern && !value.wild {
            if value.may_be_flag() {
                self.doubt(value);
            }
            if self.program.ordered {
                self.scan.is_unsure = true;
                self.call.unproven(value.span, "could be several words");
            } else {
                self.scan.operands.push(value);
                self.scan.spilled += 1;
            }
        } else if !(self.program.harmless && value.is_numeric()) {
            self.doubt(&Value::unknown().at(value));
        }
    }

    fn record(
        &mut self,
        name: &'s str,
        value: Option<Value<'s>>,
        word: &'s Value<'s>,
        is_separate: bool,
    ) {
        self.scan.flags.push(Flag {
            name,
            value,
            word,
            is_separate,
            follows_operand: !self.scan.operands.is_empty(),
        });
    }
}

/// The mark at the start of `text`, or a space for none.
fn mark(text: &str) -> u8 {
    text.bytes().next().filter(|byte| b"=?<>!".contains(byte)).unwrap_or(b' ')
}

impl Program {
    fn reads_files(&self) -> bool {
        !matches!(self.operands, super::Operands::None | super::Operands::Text)
    }

    fn short_flag(&self, letter: char) -> Option<(&'static str, u8)> {
        let position = |wanted| self.short.bytes().position(|byte| char::from(byte) == wanted);
        let at = match letter {
            '0'..='9' => position(letter).or_else(|| position('#'))?,
            'a'..='z' | 'A'..='Z' | '@' | '.' => position(letter)?,
            _ => return None,
        };
        Some((self.short.get(at..=at)?, mark(self.short.get(at + 1..)?)))
    }

    fn long_flag(&self, name: &str) -> Option<(&'static str, u8)> {
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '-';
        if name.is_empty() || !name.chars().all(is_name) {
            return None;
        }
        let standard: &[&str] = if self.abbreviates { &["help version"] } else { &[] };
        let mut longer = None;
        let mut count = 0;
        for list in [self.long].iter().chain(self.shared).chain(standard) {
            for (at, _) in list
                .match_indices(name)
                .filter(|(at, _)| *at == 0 || list.as_bytes()[at - 1] == b' ')
            {
                let entry = &list[at..];
                let (full, rest) =
                    entry.split_at(entry.find(|c| !is_name(c)).unwrap_or(entry.len()));
                if full.len() == name.len() {
                    return Some((full, mark(rest)));
                }
                longer = Some((full, mark(rest)));
                count += 1;
            }
        }
        longer.filter(|_| self.abbreviates && count == 1)
    }
}
