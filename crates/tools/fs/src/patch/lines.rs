//! Finds a run of whole lines in a file, exactly or more loosely, in time linear in the file.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use memchr::memmem;

/// How lines are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pass {
    Exact,
    TrailingSpace,
    Indentation,
    Punctuation,
}

impl Pass {
    /// Strictest first.
    pub(super) const ALL: [Self; 4] =
        [Self::Exact, Self::TrailingSpace, Self::Indentation, Self::Punctuation];

    /// It finds whatever any other does.
    pub(super) const LOOSEST: Self = Self::Punctuation;

    pub(super) fn ignores(self) -> Option<&'static str> {
        match self {
            Self::Exact => None,
            Self::TrailingSpace => Some("space at the ends of lines"),
            Self::Indentation => Some("indentation"),
            Self::Punctuation => Some("indentation and the kind of dash, quote or space"),
        }
    }

    /// The lines in the form that is compared, each between two line breaks.
    fn join<'a>(self, lines: impl Iterator<Item = &'a str>) -> String {
        let mut text = String::from('\n');
        for line in lines {
            match self {
                Self::Exact => text.push_str(line),
                Self::TrailingSpace => text.push_str(line.trim_end()),
                Self::Indentation => text.push_str(line.trim()),
                Self::Punctuation => text.extend(line.trim().chars().map(plain)),
            }
            text.push('\n');
        }
        text
    }
}

fn plain(character: char) -> char {
    match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        space if space.is_whitespace() && !space.is_ascii() => ' ',
        other => other,
    }
}

/// A file's lines. A final line break starts no line.
pub(super) struct Lines<'a> {
    text: &'a str,
    count: usize,
    /// One for each pass, made when it is first needed. Passes that give the same text share it.
    joined: [OnceCell<Rc<Joined>>; 4],
}

struct Joined {
    text: String,
    /// Where the break before each line is, and then the last break.
    breaks: Vec<u32>,
}

impl<'a> Lines<'a> {
    /// `text` has LF endings.
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, count: text.split_terminator('\n').count(), joined: Default::default() }
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// The first line at which all of `wanted` stands `within` those lines.
    pub(super) fn first(&self, wanted: &[&str], within: Range<usize>, pass: Pass) -> Option<usize> {
        self.search(wanted, within, pass, memmem::find)
    }

    /// The last such line.
    pub(super) fn last(&self, wanted: &[&str], within: Range<usize>, pass: Pass) -> Option<usize> {
        self.search(wanted, within, pass, memmem::rfind)
    }

    fn search(
        &self,
        wanted: &[&str],
        within: Range<usize>,
        pass: Pass,
        find: fn(&[u8], &[u8]) -> Option<usize>,
    ) -> Option<usize> {
        let Joined { text, breaks } = &**self.joined[pass as usize].get_or_init(|| self.join(pass));
        let start = *breaks.get(within.start)? as usize;
        let searched = text.as_bytes().get(start..=*breaks.get(within.end)? as usize)?;
        let found = start + find(searched, pass.join(wanted.iter().copied()).as_bytes())?;
        Some(breaks.partition_point(|&at| (at as usize) < found))
    }

    fn join(&self, pass: Pass) -> Rc<Joined> {
        let text = pass.join(self.text.split_terminator('\n'));
        let mut made = self.joined.iter().filter_map(OnceCell::get);
        if let Some(same) = made.find(|joined| joined.text == text) {
            return same.clone();
        }
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at as u32).collect();
        Rc::new(Joined { text, breaks })
    }
}
