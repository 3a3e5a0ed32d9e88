//! A simple `sed -i`, applied without sed.

use super::regex::{Captures, Regex};
use super::script::Substitution;
use crate::Location;

/// Larger results are left to sed.
const LARGEST_RESULT: usize = 64 << 20;

/// A `sed -i 's/…/…/' file` whose result can be worked out ahead of time.
///
/// ```
/// let analysis = toolyard_bash_analyzer::analyze("sed -i 's/o\\+/0/g' notes.txt");
/// let edit = analysis.sed_edit().unwrap();
/// assert_eq!(edit.file().path(), "notes.txt");
/// assert_eq!(edit.apply("foo\nbox").as_deref(), Some("f0\nb0x"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SedEdit {
    file: Location,
    regex: Regex,
    replacement: Vec<Piece>,
    global: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Piece {
    Char(char),
    Group(usize),
}

impl SedEdit {
    pub(crate) fn new(file: Location, command: &Substitution<'_>, extended: bool) -> Option<Self> {
        let global = match command.flags {
            "" => false,
            "g" => true,
            _ => return None,
        };
        let regex = Regex::new(command.pattern, command.delimiter, extended)?;
        let mut replacement = Vec::new();
        let mut chars = command.replacement.chars();
        while let Some(next) = chars.next() {
            replacement.push(match next {
                '&' => Piece::Group(0),
                '\\' => match chars.next()? {
                    'n' => Piece::Char('\n'),
                    't' => Piece::Char('\t'),
                    digit @ '1'..='9' => {
                        let group = digit as usize - '0' as usize;
                        Piece::Group(Some(group).filter(|&group| group <= regex.groups())?)
                    }
                    plain if plain.is_ascii_punctuation() || matches!(plain, '\n' | ' ') => {
                        Piece::Char(plain)
                    }
                    _ => return None,
                },
                plain => Piece::Char(plain),
            });
        }
        Some(Self { file, regex, replacement, global })
    }

    /// The file that is edited.
    pub fn file(&self) -> &Location {
        &self.file
    }

    /// Whether the replacement brings a character beyond ASCII.
    #[doc(hidden)] // For `toolyard-shell`.
    pub fn adds_non_ascii(&self) -> bool {
        self.replacement.iter().any(|piece| matches!(piece, Piece::Char(it) if !it.is_ascii()))
    }

    /// What GNU sed would leave in a file that holds `text`. `None` where that is not certain (it
    /// would depend on the locale), or would take too long to work out.
    pub fn apply(&self, text: &str) -> Option<String> {
        if text.contains('\0') {
            return None;
        }
        let mut steps = 1_000_000 + text.len().saturating_mul(50);
        let mut result = String::with_capacity(text.len());
        for line in text.split_inclusive('\n') {
            let body = line.strip_suffix('\n').unwrap_or(line);
            self.apply_to_line(body, &mut result, &mut steps)?;
            result.push_str(&line[body.len()..]);
        }
        Some(result)
    }

    fn apply_to_line(&self, line: &str, result: &mut String, steps: &mut usize) -> Option<()> {
        if !line.is_ascii() && self.regex.depends_on_locale(line) {
            return None;
        }
        let mut copied = 0;
        let mut previous_end = None;
        for start in 0..=line.len() {
            if start < copied || !line.is_char_boundary(start) {
                continue;
            }
            let Some(found) = self.regex.longest_at(line.as_bytes(), start, steps).ok()? else {
                continue;
            };
            let end = found[0].1;
            // After an empty match, sed may step into the middle of a character.
            if start == end && self.global && !line.is_ascii() {
                return None;
            }
            // Sed skips an empty match that touches the match before it.
            if start == end && previous_end == Some(start) {
                continue;
            }
            result.push_str(line.get(copied..start)?);
            self.push_replacement(line, &found, result)?;
            copied = end;
            previous_end = Some(end);
            if !self.global {
                break;
            }
        }
        result.push_str(line.get(copied..)?);
        Some(())
    }

    fn push_replacement(&self, line: &str, found: &Captures, result: &mut String) -> Option<()> {
        for piece in &self.replacement {
            match *piece {
                Piece::Char(plain) => result.push(plain),
                Piece::Group(group) => result.push_str(line.get(found[group].0..found[group].1)?),
            }
            if result.len() > LARGEST_RESULT {
                return None;
            }
        }
        Some(())
    }
}
