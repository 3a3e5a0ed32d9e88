//! Source files: their text, their URIs, and positions in them.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toolyard_core::ToolError;
use toolyard_media::{Kind, sniff};
use url::Url;

const MAX_FILE_MIB: u64 = 10;

/// The text of a file, with plain line ends and no byte order mark. Blocks on the file system.
pub(crate) fn read(real_path: &Path) -> Result<String, ToolError> {
    let unfit = |why: &str| {
        ToolError::failed(format!("{} {why}. Use Grep or Read instead.", real_path.display()))
    };
    let mut bytes = Vec::new();
    toolyard_disk::open_regular(real_path)?
        .take((MAX_FILE_MIB << 20) + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_MIB << 20 {
        return Err(unfit(&format!("is over the limit of {MAX_FILE_MIB} MiB")));
    }
    let Kind::Text { encoding, .. } = sniff(&bytes) else { return Err(unfit("is not text")) };
    Ok(encoding.decode(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
}

pub(crate) fn uri_of(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

pub(crate) fn path_of(uri: &Value) -> Option<PathBuf> {
    Url::parse(uri.as_str()?).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

/// What a server counts along a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    Utf8,
    Utf16,
    Utf32,
}

impl Unit {
    /// From the reply to `initialize`. `offsetEncoding` is clangd's older way to say it.
    pub(crate) fn announced(reply: &Value) -> Self {
        let standard = reply["capabilities"]["positionEncoding"].as_str();
        match standard.or(reply["offsetEncoding"].as_str()) {
            Some("utf-8") => Self::Utf8,
            Some("utf-32") => Self::Utf32,
            _ => Self::Utf16,
        }
    }

    fn width(self, character: char) -> usize {
        match self {
            Self::Utf8 => character.len_utf8(),
            Self::Utf16 => character.len_utf16(),
            Self::Utf32 => 1,
        }
    }

    /// The protocol's position for a line and a character that count from 1.
    pub(crate) fn position(self, text: &str, at: (usize, usize)) -> Result<Value, ToolError> {
        let row = at.0.saturating_sub(1);
        let before = at.1.saturating_sub(1);
        let line = text.lines().nth(row).ok_or_else(|| {
            let count = text.lines().count();
            ToolError::invalid(format!("`line` is {}, but the file ends at line {count}.", at.0))
        })?;
        let length = line.chars().count();
        if before > length {
            return Err(ToolError::invalid(format!(
                "`character` is {}, but line {} has {length} characters. Read the line again.",
                at.1, at.0
            )));
        }
        let offset: usize = line.chars().take(before).map(|each| self.width(each)).sum();
        Ok(json!({"line": row, "character": offset}))
    }

    /// The character, counted from 1, at a server's offset in `line`.
    pub(crate) fn column(self, line: &str, offset: usize) -> usize {
        let mut end = 0;
        let ends_before = |character: &char| {
            end += self.width(*character);
            end <= offset
        };
        line.chars().take_while(ends_before).count() + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_has_an_offset_in_each_unit_and_comes_back() {
        let line = "é🙂\tx";
        for (unit, offset) in [(Unit::Utf8, 7), (Unit::Utf16, 4), (Unit::Utf32, 3)] {
            let position = unit.position(&format!("\n{line}"), (2, 4)).ok();
            assert_eq!(position, Some(json!({"line": 1, "character": offset})));
            assert_eq!([unit.column(line, offset), unit.column(line, 99)], [4, 5]);
        }
    }
}
