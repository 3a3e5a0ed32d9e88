//! Characters that make a line look like something other than what it is.

use crate::{Analysis, Command, Concern, ConcernKind, Finding, FindingKind, Span};

/// Reports the first character of each sort, quoted or not.
pub(super) fn check(line: &str, report: &mut Analysis) {
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~' | b'\t' | b'\n');
    if line.bytes().fold(true, |plain, byte| plain & is_plain(byte)) {
        return;
    }
    let mut seen = Vec::new();
    for (at, character) in line.char_indices() {
        let (kind, is_unsafe, message) = match character {
            '\t' | '\n' => continue,
            '\r' => (
                FindingKind::HiddenNewline,
                true,
                "is a carriage return, which bash takes as part of a word",
            ),
            _ if character.is_control() => {
                (FindingKind::ControlCharacter, true, "is a control character")
            }
            '\u{061c}'
            | '\u{200e}'
            | '\u{200f}'
            | '\u{202a}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}' => (
                FindingKind::UnicodeWhitespace,
                true,
                "is a direction mark, which reorders the text on screen",
            ),
            _ if is_false_blank(character) => (
                FindingKind::UnicodeWhitespace,
                false,
                "is a blank or invisible character that bash takes as text",
            ),
            _ => continue,
        };
        if seen.contains(&message) {
            continue;
        }
        seen.push(message);
        let span = Span::new(at, at + character.len_utf8());
        report.findings.push(Finding { kind, span, message, is_unsafe });
        if is_unsafe && report.parsed {
            report.commands.push(Command::of_concern(
                line,
                Concern { kind: ConcernKind::Opaque, span, message },
            ));
            report.sed_edit = None;
        }
    }
}

/// Looks like a gap between words, or like nothing, but is neither.
pub(super) fn is_false_blank(character: char) -> bool {
    !character.is_ascii()
        && (character.is_whitespace()
            || matches!(
                character,
                '\u{00ad}' | '\u{180e}' | '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}'
            ))
}
