//! A stretch of a skill's prose, or one of its commands, with the places for values.

use crate::library::Variables;
use crate::shell_text::{Spot, is_plain};

/// Finds the spot that follows some text in a command.
pub(super) type Scan = fn(&str) -> Result<Spot, String>;

#[derive(Clone)]
pub(super) struct Template(Vec<Piece>);

#[derive(Clone)]
enum Piece {
    Text(String),
    Slot { slot: Slot, written: String, place: Place },
}

#[derive(Clone)]
enum Slot {
    All,
    Nth(usize),
    Variable(String),
}

#[derive(Clone)]
enum Place {
    Prose,
    Command(Spot),
    /// In a command, where quotes would not protect a value. It holds the reason.
    Unclear(String),
}

/// What goes into the slots.
pub(super) struct Values<'a> {
    all: &'a str,
    words: Vec<String>,
    variables: &'a Variables,
}

impl<'a> Values<'a> {
    pub(super) fn new(all: &'a str, variables: &'a Variables) -> Self {
        // To a shell `#12` would be a comment, and `C:\a` would lose its backslash.
        let words = shlex::split(all).filter(|_| !all.contains(['\\', '#']));
        let words = words.unwrap_or_else(|| all.split_whitespace().map(str::to_owned).collect());
        Self { all, words, variables }
    }

    /// `None` if the slot stays as it was written.
    fn get(&self, slot: &Slot, written: &str) -> Option<&str> {
        match slot {
            Slot::All => Some(self.all),
            Slot::Variable(name) => self.variables.get(name),
            Slot::Nth(number) => {
                // With no such argument, `$5` is a price or awk's.
                let is_number = written[1..].starts_with(|c: char| c.is_ascii_digit());
                let word = self.words.get(*number).map(String::as_str);
                if is_number { word } else { word.or(Some("")) }
            }
        }
    }
}

impl Template {
    /// `names` are other names for the first arguments. A command has a `scan`.
    pub(super) fn parse(text: &str, names: &[String], scan: Option<Scan>) -> Self {
        let mut pieces = Vec::new();
        let mut done = 0;
        // The text so far, with one letter for each value.
        let mut outline = String::new();
        for (at, _) in text.match_indices('$') {
            let Some((slot, length)) = slot(&text[at..], names) else { continue };
            let before = &text[done..at];
            let written = &text[at..at + length];
            done = at + length;
            if let Some(before) = before.strip_suffix('\\')
                && !before.ends_with('\\')
                && !matches!(slot, Slot::Variable(_))
            {
                outline.extend([before, written]);
                pieces.push(Piece::Text(format!("{before}{written}")));
                continue;
            }
            outline += before;
            let place = match scan.map(|scan| scan(&outline)) {
                None => Place::Prose,
                Some(Ok(spot)) => Place::Command(spot),
                Some(Err(why)) => Place::Unclear(why),
            };
            outline.push('x');
            pieces.push(Piece::Text(before.to_owned()));
            pieces.push(Piece::Slot { slot, written: written.to_owned(), place });
        }
        pieces.push(Piece::Text(text[done..].to_owned()));
        Self(pieces)
    }

    pub(super) fn takes_all_arguments(&self) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Slot { slot: Slot::All, .. }))
    }

    /// Fails if a value cannot be put into a command so that it stays text.
    pub(super) fn fill(&self, values: &Values<'_>) -> Result<String, String> {
        let mut text = String::new();
        for piece in &self.0 {
            let (slot, written, place) = match piece {
                Piece::Slot { slot, written, place } => (slot, written, place),
                Piece::Text(own) => {
                    text += own;
                    continue;
                }
            };
            match (values.get(slot, written), place) {
                (None, _) => text += written,
                (Some(""), _) => {}
                // So that the command reads as the rule in `allowed-tools` does.
                (Some(value), Place::Command(spot)) if matches!(slot, Slot::Variable(_)) => {
                    text += &spot.quote_if_needed(value);
                }
                (Some(value), Place::Command(spot)) => text += &spot.quote(value),
                (Some(value), Place::Unclear(why)) if !is_plain(value) => {
                    return Err(format!("for `{written}`, {why}"));
                }
                (Some(value), _) => text += value,
            }
        }
        Ok(text)
    }
}

/// The slot that a text starts with, from its `$` on, and its length.
fn slot(text: &str, names: &[String]) -> Option<(Slot, usize)> {
    if let Some(name) = Variables::name_at_start(text) {
        return Some((Slot::Variable(name.to_owned()), name.len() + "${}".len()));
    }
    let indexed = text.strip_prefix("$ARGUMENTS[").and_then(|rest| rest.split_once(']'));
    if let Some((Ok(number), length)) = indexed.map(|(digits, _)| (digits.parse(), digits.len())) {
        return Some((Slot::Nth(number), "$ARGUMENTS[]".len() + length));
    }
    let word = text[1..].split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
    let position = || word.parse().ok().or_else(|| names.iter().position(|name| name == word));
    let slot = if word == "ARGUMENTS" { Slot::All } else { Slot::Nth(position()?) };
    Some((slot, 1 + word.len()))
}
