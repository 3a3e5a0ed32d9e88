//! Reads the text of a patch. Its errors depend on that text alone, so they may precede permission.

use toolyard_core::support::clip;

use super::section::{Hunk, Line, Section};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const ADD: &str = "*** Add File:";
const DELETE: &str = "*** Delete File:";
const UPDATE: &str = "*** Update File:";
const MOVE_TO: &str = "*** Move to:";
const END_OF_FILE: &str = "*** End of File";
/// From unified diffs. Without it no patch could say whether a file ends with a line break.
const NO_NEWLINE: &str = "\\ No newline at end of file";

/// A line costs about 100 bytes of memory, however short it is.
const MAX_LINES: usize = 2_000_000;

const HUNK_LINES: &str = "A hunk has one or more lines, and each starts with a space (kept), `-` \
                          (removed) or `+` (added).";

pub(super) fn parse(patch: &str) -> Result<Vec<Section<String>>, String> {
    let patch = patch.trim_start_matches('\u{feff}').trim();
    if memchr::memchr_iter(b'\n', patch.as_bytes()).count() >= MAX_LINES {
        return Err("The patch has over 2,000,000 lines, which is the limit. Send several \
                    patches, or use Write."
            .to_owned());
    }
    // In any other patch a carriage return belongs to its line, as a new `.bat` file needs.
    let is_crlf = patch.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
    let lines: Vec<&str> =
        if is_crlf { patch.lines().collect() } else { patch.split('\n').collect() };
    let begin = lines.iter().position(|line| !is_wrapping(line)).unwrap_or(0);
    let mut end = lines.iter().rposition(|line| !is_wrapping(line)).unwrap_or(0);
    if lines[begin].trim() != BEGIN {
        return Err(format!(
            "The first line of a patch must be `{BEGIN}`, with nothing before it."
        ));
    }
    if lines[end].trim() != END {
        return Err(format!(
            "The last line of a patch must be `{END}`, with nothing after it. If the patch was cut \
             off, send it in smaller parts."
        ));
    }
    while lines[end - 1] == END {
        end -= 1;
    }
    let mut reader = Reader { lines: &lines[..end], at: begin + 1 };
    let mut sections = Vec::new();
    while let Some(section) = reader.section()? {
        sections.push(section);
    }
    if sections.is_empty() {
        return Err(format!("The patch names no file. Add `{UPDATE} PATH` and its hunks."));
    }
    Ok(sections)
}

/// Models also put a patch in a code block, or in the here-document of a shell command.
fn is_wrapping(line: &str) -> bool {
    let line = line.trim();
    let opens_document = line.trim_start_matches("apply_patch").trim_start().starts_with("<<");
    line.is_empty() || line.starts_with("```") || opens_document || matches!(line, "EOF" | "PATCH")
}

/// The paths as they are written, whether or not the patch is sound.
pub(super) fn named_files(patch: &str) -> Vec<&str> {
    let named =
        |line| [ADD, DELETE, UPDATE, MOVE_TO].iter().find_map(|it| str::strip_prefix(line, it));
    patch.lines().map(str::trim_start).filter_map(named).map(str::trim).collect()
}

struct Reader<'a> {
    lines: &'a [&'a str],
    at: usize,
}

impl<'a> Reader<'a> {
    /// The next line, without a carriage return.
    fn peek(&self) -> Option<&'a str> {
        self.lines.get(self.at).map(|line| line.strip_suffix('\r').unwrap_or(line))
    }

    /// Takes the next line if it starts with `marker`, and returns the rest of it.
    fn take(&mut self, marker: &str) -> Option<&'a str> {
        let rest = self.peek()?.strip_prefix(marker)?;
        self.at += 1;
        Some(rest)
    }

    fn skip_blank_lines(&mut self) {
        while self.peek().is_some_and(|line| line.trim().is_empty()) {
            self.at += 1;
        }
    }

    fn is_at_end_of_section(&self) -> bool {
        self.peek().is_none_or(|line| [ADD, DELETE, UPDATE].iter().any(|it| line.starts_with(it)))
    }

    fn unexpected(&self, advice: &str) -> String {
        let line = clip(self.peek().unwrap_or(END), 80);
        format!("Line {} of the patch, `{line}`, does not belong there. {advice}", self.at + 1)
    }

    fn section(&mut self) -> Result<Option<Section<String>>, String> {
        self.skip_blank_lines();
        let Some(header) = self.peek().map(str::trim) else { return Ok(None) };
        let named = |marker| Some(header.strip_prefix(marker)?.trim().to_owned());
        if let Some(path) = named(ADD) {
            self.at += 1;
            Ok(Some(Section::Add { path, text: self.new_text()? }))
        } else if let Some(path) = named(DELETE) {
            self.at += 1;
            Ok(Some(Section::Delete { path }))
        } else if let Some(path) = named(UPDATE) {
            self.at += 1;
            self.update(path).map(Some)
        } else {
            Err(self.unexpected(&format!(
                "Each file starts with `{ADD} PATH`, `{UPDATE} PATH` or `{DELETE} PATH`, and no \
                 lines follow the last of those."
            )))
        }
    }

    fn new_text(&mut self) -> Result<String, String> {
        let mut text = String::new();
        // Between `+` lines an empty one is text. After them it only parts two files.
        let mut empty_lines = 0;
        while !self.is_at_end_of_section() {
            if let Some(line) = self.lines[self.at].strip_prefix('+') {
                text.push_str(&"\n".repeat(std::mem::take(&mut empty_lines)));
                text.push_str(line);
                text.push('\n');
                self.at += 1;
            } else if self.take(NO_NEWLINE).is_some() {
                text.pop();
                break;
            } else if self.take(END_OF_FILE).is_some() {
                break;
            } else if self.peek() == Some("") {
                empty_lines += 1;
                self.at += 1;
            } else {
                return Err(self.unexpected("Start every line of a new file with `+`."));
            }
        }
        Ok(text)
    }

    fn update(&mut self, path: String) -> Result<Section<String>, String> {
        let move_to = self.take(MOVE_TO).map(|path| path.trim().to_owned());
        let mut hunks = Vec::new();
        loop {
            // Blank lines before `@@` or the next file only part things. Others begin a hunk.
            let start = self.at;
            self.skip_blank_lines();
            if self.is_at_end_of_section() {
                break;
            }
            if self.peek().is_some_and(|line| !line.starts_with("@@")) {
                self.at = start;
            }
            let hunk = self.hunk()?;
            if !hunk.lines.is_empty() {
                hunks.push(hunk);
            } else if move_to.is_none() || !self.is_at_end_of_section() {
                return Err(self.unexpected(HUNK_LINES));
            }
        }
        if hunks.is_empty() && move_to.is_none() {
            return Err(format!("`{UPDATE} {path}` has no hunk. Give the lines that change."));
        }
        Ok(Section::Update { path, move_to, hunks })
    }

    fn hunk(&mut self) -> Result<Hunk, String> {
        let mut hunk = Hunk::default();
        while let Some(header) = self.take("@@") {
            hunk.headers.extend(header_text(header).map(str::to_owned));
        }
        while !self.is_at_end_of_section() && !self.peek().is_some_and(|it| it.starts_with("@@")) {
            if self.take(END_OF_FILE).is_some() {
                hunk.at_end = true;
                break;
            } else if self.take(NO_NEWLINE).is_some() {
                hunk.at_end = true;
                // After a removed line it is about the old text, and the new text does have a line
                // break unless it is marked too.
                let is_about_old = matches!(hunk.lines.last(), Some(Line::Removed(_)));
                hunk.final_newline = Some(is_about_old && hunk.final_newline != Some(false));
            } else if let Some(text) = self.take("+") {
                hunk.lines.push(Line::Added(text.to_owned()));
            } else if let Some(text) = self.take("-") {
                hunk.lines.push(Line::Removed(text.to_owned()));
            } else if let Some(text) = self.take(" ") {
                hunk.lines.push(Line::Kept(text.to_owned()));
            } else if self.peek() == Some("") {
                hunk.lines.push(Line::Kept(String::new()));
                self.at += 1;
            } else {
                return Err(self.unexpected(HUNK_LINES));
            }
        }
        // Empty lines after nothing but additions only part them from what follows. As context
        // they would pull the additions to the file's next empty line.
        let empty = self.lines[..self.at].iter().rev().take_while(|line| line.is_empty()).count();
        let others = hunk.lines.len().saturating_sub(empty);
        if hunk.lines[..others].iter().all(|line| line.before().is_none()) {
            hunk.lines.truncate(others);
        }
        Ok(hunk)
    }
}

/// What follows `@@`, without the line numbers and the second `@@` of a unified diff.
fn header_text(after_marker: &str) -> Option<&str> {
    let is_numbers = |text: &str| text.chars().all(|c| c.is_ascii_digit() || " ,+-".contains(c));
    let text = match after_marker.split_once("@@") {
        Some((numbers, text)) if is_numbers(numbers) => text,
        _ => after_marker.strip_suffix(" @@").unwrap_or(after_marker),
    };
    Some(text.strip_prefix(' ').unwrap_or(text)).filter(|text| !text.trim().is_empty())
}
