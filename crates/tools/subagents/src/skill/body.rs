//! A skill's text, with the places for its arguments and for commands' output.
//!
//! It is split up when the file is read, so nothing in an argument or an output is ever expanded.

use std::path::Path;

use serde_json::json;
use toolyard_core::Context;

use crate::library::Source;
use crate::shell_text::Spot;

#[derive(Clone)]
pub(super) struct Body(Vec<Part>);

#[derive(Clone)]
enum Part {
    Prose(Vec<Piece>),
    Command(Vec<Piece>),
}

#[derive(Clone)]
enum Piece {
    Text(String),
    /// With how it was written, and its spot if it is in a command.
    Slot(Slot, String, Option<Spot>),
}

#[derive(Clone, Copy)]
enum Slot {
    All,
    Nth(usize),
    Folder,
}

struct Values<'a> {
    all: &'a str,
    words: Vec<String>,
    folder: &'a Path,
}

impl Body {
    /// `names` are other names for the first arguments.
    pub(super) fn parse(
        mut text: &str,
        names: &[String],
        source: &mut Source<'_>,
    ) -> Result<Self, String> {
        let mut parts = Vec::new();
        while let Some((before, command, after)) = next_command(text) {
            if !source.may_grant("its inline commands") {
                break;
            }
            parts.push(Part::Prose(pieces(before, names, false)?));
            parts.push(Part::Command(
                pieces(command, names, true).map_err(|why| format!("in !`{command}`: {why}"))?,
            ));
            text = after;
        }
        parts.push(Part::Prose(pieces(text, names, false)?));
        Ok(Self(parts))
    }

    pub(super) fn runs_commands(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Command(_)))
    }

    /// The text with its arguments, and with each command's result from the Bash tool.
    pub(super) async fn expand(&self, arguments: &str, folder: &Path, cx: &Context) -> String {
        let values = Values::new(arguments, folder);
        let mut text = String::new();
        for part in &self.0 {
            text += &match part {
                Part::Prose(pieces) => values.fill(pieces),
                Part::Command(pieces) => {
                    let command = values.fill(pieces);
                    match cx.call_tool("Bash", json!({"command": command})).await {
                        result if result.is_error() => {
                            format!("[`{command}` failed: {}]", result.text())
                        }
                        result => result.text().trim_end().to_owned(),
                    }
                }
            };
        }
        let mut all =
            self.0.iter().flat_map(|(Part::Prose(pieces) | Part::Command(pieces))| pieces);
        if !arguments.is_empty() && !all.any(|piece| matches!(piece, Piece::Slot(Slot::All, ..))) {
            text += &format!("\n\nArguments: {arguments}");
        }
        text
    }

    pub(super) fn without_running(&self, folder: &Path) -> String {
        let values = Values::new("", folder);
        let shown = |part: &Part| match part {
            Part::Prose(pieces) => values.fill(pieces),
            Part::Command(pieces) => format!("[run `{}` to see this]", values.fill(pieces)),
        };
        self.0.iter().map(shown).collect()
    }
}

impl<'a> Values<'a> {
    fn new(all: &'a str, folder: &'a Path) -> Self {
        // To a shell `#12` would be a comment, and `C:\a` would lose its backslash.
        let words = shlex::split(all).filter(|_| !all.contains(['\\', '#']));
        let words = words.unwrap_or_else(|| all.split_whitespace().map(str::to_owned).collect());
        Self { all, words, folder }
    }

    fn fill(&self, pieces: &[Piece]) -> String {
        let fill = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Slot(slot, written, spot) => {
                let value = match slot {
                    Slot::All => Some(self.all.to_owned()),
                    Slot::Nth(number) => self.words.get(*number).cloned(),
                    Slot::Folder => Some(self.folder.display().to_string()),
                };
                // With no such argument, `$5` is a price or awk's.
                let is_number = written[1..].starts_with(|c: char| c.is_ascii_digit());
                match (value, spot) {
                    (None, _) if is_number => written.clone(),
                    (Some(value), Some(spot)) if !value.is_empty() => spot.quote(&value),
                    (value, _) => value.unwrap_or_default(),
                }
            }
        };
        pieces.iter().map(fill).collect()
    }
}

/// What comes before the first ``!`command` `` that starts a word, the command, and the rest.
fn next_command(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices("!`").find_map(|(at, _)| {
        let (command, after) = text[at + 2..].split_once('`')?;
        let starts_a_word = text[..at].chars().next_back().is_none_or(char::is_whitespace);
        (starts_a_word && !command.trim().is_empty() && !command.contains('\n')).then_some((
            &text[..at],
            command,
            after,
        ))
    })
}

fn pieces(text: &str, names: &[String], is_command: bool) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    let mut done = 0;
    let mut outline = String::new();
    for (at, _) in text.match_indices('$') {
        let Some((slot, length)) = slot(&text[at + 1..], names) else { continue };
        outline += &text[done..at];
        let spot = is_command.then(|| Spot::in_bash(&outline)).transpose()?;
        outline.push('x');
        pieces.push(Piece::Text(text[done..at].to_owned()));
        done = at + 1 + length;
        pieces.push(Piece::Slot(slot, text[at..done].to_owned(), spot));
    }
    pieces.push(Piece::Text(text[done..].to_owned()));
    Ok(pieces)
}

/// The slot that the text after a `$` starts with, and its length.
fn slot(text: &str, names: &[String]) -> Option<(Slot, usize)> {
    if let Some(folder) =
        ["{CLAUDE_SKILL_DIR}", "{TOOLYARD_SKILL_DIR}"].iter().find(|it| text.starts_with(**it))
    {
        return Some((Slot::Folder, folder.len()));
    }
    let indexed = text.strip_prefix("ARGUMENTS[").and_then(|rest| rest.split_once(']'));
    if let Some((Ok(number), length)) = indexed.map(|(digits, _)| (digits.parse(), digits.len())) {
        return Some((Slot::Nth(number), "ARGUMENTS[]".len() + length));
    }
    let word = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
    let position = || word.parse().ok().or_else(|| names.iter().position(|name| name == word));
    let slot = if word == "ARGUMENTS" { Slot::All } else { Slot::Nth(position()?) };
    Some((slot, word.len()))
}
