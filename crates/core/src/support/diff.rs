//! Unified diffs: a [`whole`] one for a person who approves a change, and a [`Bounded`] one for a
//! model that has made it.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use similar::{DiffOp, DiffTag};

use super::clip;
use super::lines::{self, Stretch};
use crate::{Cancellation, Preview};

const CONTEXT_LINES: usize = 3;
/// A comparison that takes longer is finished coarsely: still right, but no longer the shortest.
const WHOLE_TIME: Duration = Duration::from_millis(500);
const BOUNDED_TIME: Duration = Duration::from_secs(5);
/// Ten times what a prompt shows. Lines that start beyond it are only counted.
const WHOLE_BYTES: usize = 1_000_000;
const BOUNDED_LINES: usize = 120;
const BOUNDED_LINE_CHARS: usize = 300;
const NO_NEWLINE: &str = "\\ No newline at end of file\n";

/// A change as it is, with line endings, under the file's old and new name.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Whole {
    /// Empty if nothing changes.
    pub text: String,
    /// How many more lines a huge diff has.
    pub lines_left_out: usize,
}

/// Comparing large texts blocks. After a cancellation the result is incomplete.
pub fn whole(preview: &Preview, cancellation: &Cancellation) -> Whole {
    let old_path = preview.moved_from.as_ref().unwrap_or(&preview.path);
    let old_name = name(old_path, preview.old.is_some());
    let new_name = name(&preview.path, preview.new.is_some());
    let old = preview.old.as_deref().unwrap_or_default();
    let new = preview.new.as_deref().unwrap_or_default();
    if old == new && old_name == new_name {
        return Whole::default();
    }

    let mut writer = Writer::new(Style::Whole, 0);
    writer.text = format!("--- {old_name}\n+++ {new_name}\n");
    writer.write(lines::compare(old, new, at_any_ending, WHOLE_TIME), cancellation);
    Whole { text: writer.text, lines_left_out: writer.left_out }
}

/// Lines with their endings: LF, CRLF or a lone CR.
fn at_any_ending(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let length = match memchr::memchr2(b'\n', b'\r', text.as_bytes()) {
            Some(at) if text[at..].starts_with("\r\n") => at + 2,
            Some(at) => at + 1,
            None => text.len(),
        };
        let (line, rest) = text.split_at(length);
        text = rest;
        (!line.is_empty()).then_some(line)
    })
}

fn name(path: &Path, exists: bool) -> Cow<'_, str> {
    if exists { path.to_string_lossy() } else { "/dev/null".into() }
}

/// The start of a diff, without file names. Long lines are cut, and line endings are not compared.
#[derive(Debug)]
#[non_exhaustive]
pub struct Bounded {
    /// The hunks, and a last line that says how much was left out, if anything was.
    pub text: String,
    /// How many lines the whole change adds.
    pub added: usize,
    /// How many it removes.
    pub removed: usize,
}

impl Bounded {
    /// Comparing large texts blocks. After a cancellation the result is incomplete.
    pub fn between(old: &str, new: &str, cancellation: &Cancellation) -> Self {
        let (head, tail) = far_from_changes(old.as_bytes(), new.as_bytes());
        let skipped_lines = memchr::memchr_iter(b'\n', &old.as_bytes()[..head]).count();
        let old = with_line_feeds(&old[head..old.len() - tail]);
        let new = with_line_feeds(&new[head..new.len() - tail]);
        let stretches = lines::compare(&old, &new, |text| text.split_inclusive('\n'), BOUNDED_TIME);
        let mut writer = Writer::new(Style::Bounded, skipped_lines);
        writer.write(stretches, cancellation);

        let mut text = writer.text;
        match writer.left_out {
            0 => text.truncate(text.len().saturating_sub(1)),
            1 => text += "[1 more line of the diff left out]",
            more => text += &format!("[{more} more lines of the diff left out]"),
        }
        Self { text, added: writer.added, removed: writer.removed }
    }
}

/// How many bytes at each end are whole lines that both texts share, and too far off to be shown.
fn far_from_changes(old: &[u8], new: &[u8]) -> (usize, usize) {
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let backwards = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = backwards.take_while(|(a, b)| a == b).count();
    // The diff may slide a change along repeated lines, so leave it room.
    let margin = CONTEXT_LINES + BOUNDED_LINES;
    let head_end = memchr::memrchr_iter(b'\n', &old[..head]).nth(margin);
    let tail_start = memchr::memchr_iter(b'\n', &old[old.len() - tail..]).nth(margin);
    (head_end.map_or(0, |at| at + 1), tail_start.map_or(0, |at| tail - at - 1))
}

/// Ends every line with LF. A lone CR ends a line only in a text that has no LF.
fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if !text.contains('\r') {
        text.into()
    } else if text.contains('\n') {
        text.replace("\r\n", "\n").into()
    } else {
        text.replace('\r', "\n").into()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Whole,
    Bounded,
}

struct Writer {
    style: Style,
    /// How many lines of the old and of the new file come before the stretch that is being written.
    old_above: usize,
    new_above: usize,
    text: String,
    /// How many lines of the diff are in `text`, and how many did not fit.
    length: usize,
    left_out: usize,
    added: usize,
    removed: usize,
}

impl Writer {
    fn new(style: Style, skipped_lines: usize) -> Self {
        Self {
            style,
            old_above: skipped_lines,
            new_above: skipped_lines,
            text: String::new(),
            length: 0,
            left_out: 0,
            added: 0,
            removed: 0,
        }
    }

    fn write<'a>(
        &mut self,
        stretches: impl Iterator<Item = Stretch<'a>>,
        cancellation: &Cancellation,
    ) {
        for Stretch { old, new, ops } in stretches {
            if cancellation.is_cancelled() {
                return;
            }
            self.hunks(ops, &old, &new);
            self.old_above += old.len();
            self.new_above += new.len();
        }
    }

    fn hunks(&mut self, ops: Vec<DiffOp>, old: &[&str], new: &[&str]) {
        for hunk in similar::group_diff_ops(ops, CONTEXT_LINES) {
            let old_span = self.span(&hunk, self.old_above, DiffOp::old_range);
            let new_span = self.span(&hunk, self.new_above, DiffOp::new_range);
            self.push(|| format!("@@ -{old_span} +{new_span} @@\n"));
            for op in hunk {
                let before = &old[op.old_range()];
                let after = &new[op.new_range()];
                if op.tag() == DiffTag::Equal {
                    self.lines(' ', before, &[]);
                } else {
                    self.removed += before.len();
                    self.added += after.len();
                    self.lines('-', before, after);
                    self.lines('+', after, before);
                }
            }
        }
    }

    /// One side of a hunk's header: its first line and how many it has.
    fn span(&self, hunk: &[DiffOp], above: usize, side: fn(&DiffOp) -> Range<usize>) -> String {
        let lines_above = above + hunk.first().map_or(0, |op| side(op).start);
        let length: usize = hunk.iter().map(|op| side(op).len()).sum();
        match length {
            0 => format!("{lines_above},0"),
            1 if self.style == Style::Whole => format!("{}", lines_above + 1),
            _ => format!("{},{length}", lines_above + 1),
        }
    }

    /// `counterparts` are the lines that these replace, or are replaced by.
    fn lines(&mut self, sign: char, lines: &[&str], counterparts: &[&str]) {
        for (index, line) in lines.iter().enumerate() {
            match self.style {
                Style::Whole if line.ends_with(['\n', '\r']) => {
                    self.push(|| format!("{sign}{line}"));
                }
                Style::Whole => self.push(|| format!("{sign}{line}\n{NO_NEWLINE}")),
                Style::Bounded => {
                    let counterpart = counterparts.get(index).copied().unwrap_or_default();
                    let content = line.trim_end_matches('\n');
                    self.push(|| format!("{sign}{}\n", window(content, counterpart)));
                    if sign != ' ' && !line.ends_with('\n') {
                        self.push(|| NO_NEWLINE.to_owned());
                    }
                }
            }
        }
    }

    /// A line that does not fit is counted, but never made.
    fn push(&mut self, line: impl FnOnce() -> String) {
        let has_room = match self.style {
            Style::Whole => self.text.len() < WHOLE_BYTES,
            Style::Bounded => self.length < BOUNDED_LINES,
        };
        if has_room {
            self.text += &line();
            self.length += 1;
        } else {
            self.left_out += 1;
        }
    }
}

/// Of a long line, the part where it starts to differ from its counterpart.
fn window(line: &str, counterpart: &str) -> String {
    let same = line.chars().zip(counterpart.chars()).take_while(|(a, b)| a == b).count();
    if same <= BOUNDED_LINE_CHARS * 3 / 4 {
        return clip(line, BOUNDED_LINE_CHARS);
    }
    let left_out = super::first_chars(line, same - BOUNDED_LINE_CHARS / 4);
    format!("…{}", clip(&line[left_out.len()..], BOUNDED_LINE_CHARS))
}

#[cfg(test)]
mod tests {
    use similar::TextDiff;

    use super::*;

    fn whole(preview: &Preview) -> String {
        super::whole(preview, &Cancellation::new()).text
    }

    fn bounded(old: &str, new: &str) -> Bounded {
        Bounded::between(old, new, &Cancellation::new())
    }

    fn preview(old: Option<&str>, new: Option<&str>) -> Preview {
        Preview::new("a", old.map(Into::into), new.map(Into::into))
    }

    #[test]
    fn a_whole_diff_is_what_the_similar_crate_prints() {
        let lines = ["", "a\n", "b\r\n", "c\r", "d", "1\n2\n3\n4\n5\n6\n7\n"];
        let mut texts = Vec::new();
        for first in lines {
            for second in lines {
                texts.extend(lines.map(|third| format!("{first}{second}{third}")));
            }
        }
        for old in &texts {
            for new in &texts {
                let expected =
                    TextDiff::from_lines(old, new).unified_diff().header("a", "a").to_string();
                assert_eq!(whole(&preview(Some(old), Some(new))), expected, "{old:?} to {new:?}");
            }
        }
    }

    #[test]
    fn the_names_show_a_change_that_no_line_does() {
        assert_eq!(whole(&preview(None, Some(""))), "--- /dev/null\n+++ a\n");
        let mut moved = preview(Some("same\n"), Some("same\n"));
        moved.moved_from = Some("b".into());
        assert_eq!(whole(&moved), "--- b\n+++ a\n");
    }

    #[test]
    fn a_bounded_diff_shows_its_start_and_counts_all_of_the_change() {
        assert_eq!(bounded("a\r\n", "b\n").text, "@@ -1,1 +1,1 @@\n-a\n+b");
        assert_eq!(bounded("a\r\n", "a\n").text, "");
        let long = bounded("", &"line\n".repeat(200));
        assert!(long.text.ends_with("+line\n[81 more lines of the diff left out]"));
        assert_eq!(long.added, 200);
    }

    #[test]
    fn a_huge_diff_is_counted_but_not_held_and_stops_when_cancelled() {
        let old = "old line\n".repeat(120_000);
        let new = "new line\n".repeat(120_000);
        let cancellation = Cancellation::new();
        let diff = super::whole(&preview(Some(&old), Some(&new)), &cancellation);
        assert!(diff.text.len() < WHOLE_BYTES + 100);
        // Two names, and a header for each of three stretches.
        assert_eq!(diff.text.lines().count() + diff.lines_left_out, 240_000 + 2 + 3);
        assert_eq!(Bounded::between(&old, &new, &cancellation).added, 120_000);
        cancellation.cancel();
        assert_eq!(Bounded::between(&old, &new, &cancellation).added, 0);
    }
}
