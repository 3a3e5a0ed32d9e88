//! Named keys, as an xterm sends them.

use toolyard_core::ToolError;

const NAMED: &[(&str, &str)] = &[
    ("enter", "\r"),
    ("tab", "\t"),
    ("shift-tab", "\x1b[Z"),
    ("space", " "),
    ("backspace", "\x7f"),
    ("escape", "\x1b"),
    ("esc", "\x1b"),
    ("insert", "\x1b[2~"),
    ("delete", "\x1b[3~"),
    ("pageup", "\x1b[5~"),
    ("pagedown", "\x1b[6~"),
    ("f1", "\x1bOP"),
    ("f2", "\x1bOQ"),
    ("f3", "\x1bOR"),
    ("f4", "\x1bOS"),
    ("f5", "\x1b[15~"),
    ("f6", "\x1b[17~"),
    ("f7", "\x1b[18~"),
    ("f8", "\x1b[19~"),
    ("f9", "\x1b[20~"),
    ("f10", "\x1b[21~"),
    ("f11", "\x1b[23~"),
    ("f12", "\x1b[24~"),
];
const CURSOR: &[(&str, char)] =
    &[("up", 'A'), ("down", 'B'), ("right", 'C'), ("left", 'D'), ("home", 'H'), ("end", 'F')];

/// `application_cursor` is the mode in which a program expects other codes for the arrows.
pub(super) fn encode(key: &str, application_cursor: bool) -> Result<String, ToolError> {
    let unknown = || {
        ToolError::invalid(format!(
            "{key:.40?} is not a key. Use one character, Enter, Tab, Space, Backspace, Escape, Up, \
             Down, Left, Right, Home, End, PageUp, PageDown, Insert, Delete, F1 to F12, Ctrl-C or \
             Alt-x; other text goes in `text`."
        ))
    };
    if key.chars().count() == 1 {
        return Ok(key.into());
    }
    let name = key.to_ascii_lowercase().replacen('+', "-", 1);
    if let Some((_, code)) = NAMED.iter().find(|(known, _)| *known == name) {
        return Ok((*code).into());
    }
    if let Some((_, letter)) = CURSOR.iter().find(|(known, _)| *known == name) {
        return Ok(format!("\x1b{}{letter}", if application_cursor { 'O' } else { '[' }));
    }
    match name.split_once('-').map(|(modifier, rest)| (modifier, rest.as_bytes())) {
        Some(("ctrl" | "c", &[letter @ (b'a'..=b'z' | b'@' | b'['..=b'_')])) => {
            Ok(char::from(letter & 0x1f).into())
        }
        Some(("alt" | "m", [_])) => Ok(format!("\x1b{}", &key[key.len() - 1..])),
        _ => Err(unknown()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_have_an_xterms_codes() {
        let keys = ["G", "Enter", "Ctrl+C", "c-d", "Alt-B", "Up", "Ctrl-é", "hello", ""];
        let codes = keys.map(|key| encode(key, false).unwrap_or_else(|_| "?".into()));
        assert_eq!(codes, ["G", "\r", "\x03", "\x04", "\x1bB", "\x1b[A", "?", "?", "?"]);
        assert_eq!(encode("Up", true).ok().as_deref(), Some("\x1bOA"));
    }
}
