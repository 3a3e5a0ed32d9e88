//! Output as a person would read it: no escape codes, and each redrawn line in its last state.
//!
//! This is not a terminal, which would wrap lines and let the end of a long state show from under a
//! short one. Here text disappears only when other text is written in its place.

use std::fmt;

use vte::{Params, Parser, Perform};

/// How much of the latest text a program can go back to and redraw.
const WINDOW_BYTES: usize = 8 << 10;
/// An escape code that is still open after this many bytes is taken to be none.
const LONGEST_CODE_BYTES: usize = 64 << 10;

/// The most blanks that stand for one move to the right.
const WIDEST_GAP: usize = 80;

/// Takes text in pieces, and needs constant memory.
#[derive(Default)]
pub(crate) struct Plain {
    /// Present from a line's first control character to its end. No code reaches beyond its line, so
    /// a stray escape in binary output cannot hide all that follows.
    parser: Option<Box<Parser>>,
    page: Page,
}

/// The text that may still change.
#[derive(Debug, Default)]
struct Page {
    text: String,
    /// The end of the line that the cursor is in.
    at: usize,
    /// How many characters at the end of that line the next text will replace.
    back: usize,
    /// The cursor has gone back since it last began a new line.
    is_redrawing: bool,
    has_replaced: bool,
    /// How much the parser has been given since it last printed.
    unprinted_bytes: usize,
}

impl Plain {
    /// The plain form of a whole text.
    pub(crate) fn of(text: &str) -> String {
        let mut plain = Self::default();
        let mut whole: String = text.split_inclusive('\n').map(|line| plain.push(line)).collect();
        whole.push_str(plain.unsettled());
        whole
    }

    /// Takes the next piece, and returns the text that can no longer change.
    pub(crate) fn push(&mut self, piece: &str) -> String {
        if self.parser.is_none() && self.page.is_at_end() && !has_controls(piece) {
            self.page.append(piece);
            return self.page.settle();
        }
        let mut settled = String::new();
        for line in piece.split_inclusive('\n') {
            let body = line.strip_suffix('\n');
            // The CR of a CRLF does nothing, and most lines then need no parser.
            self.write(body.map_or(line, |body| body.strip_suffix('\r').unwrap_or(body)));
            if body.is_some() {
                self.parser = None;
                self.page.line_feed();
            }
            settled += &self.page.settle();
        }
        settled
    }

    /// What follows the text that `push` has returned, as it stands now.
    pub(crate) fn unsettled(&self) -> &str {
        &self.page.text
    }

    /// Settles the lines above the cursor, and returns them.
    pub(crate) fn take_lines(&mut self) -> String {
        self.page.take(self.page.line_start())
    }

    /// Whether the cursor's line is being redrawn, as that of a progress bar is.
    pub(crate) fn is_redrawing(&self) -> bool {
        self.page.is_redrawing
    }

    /// Whether any text has given way to a later state of its line.
    pub(crate) fn has_replaced(&self) -> bool {
        self.page.has_replaced
    }

    fn write(&mut self, part_of_line: &str) {
        if self.parser.is_none() && !has_controls(part_of_line) {
            return self.page.write(part_of_line);
        }
        self.page.unprinted_bytes += part_of_line.len();
        self.parser.get_or_insert_default().advance(&mut self.page, part_of_line.as_bytes());
        if self.page.unprinted_bytes > LONGEST_CODE_BYTES {
            self.page.unprinted_bytes = 0;
            self.parser = None;
        }
    }
}

fn has_controls(text: &str) -> bool {
    text.contains('\x1b') || text.contains('\r') || text.contains('\x08')
}

impl Page {
    fn is_at_end(&self) -> bool {
        self.at == self.text.len() && !self.is_redrawing
    }

    fn append(&mut self, text: &str) {
        self.text.push_str(text);
        self.at = self.text.len();
    }

    fn line_start(&self) -> usize {
        self.text[..self.at].rfind('\n').map_or(0, |newline| newline + 1)
    }

    fn write(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        if self.back > 0 {
            let start = self.line_start();
            let gone = self.text[start..self.at].char_indices().rev().take(self.back).last();
            let from = gone.map_or(self.at, |(offset, _)| start + offset);
            self.has_replaced |= !self.text[from..self.at].trim().is_empty();
            self.text.replace_range(from..self.at, "");
            self.at = from;
            self.back = 0;
        }
        self.text.insert_str(self.at, text);
        self.at += text.len();
        self.unprinted_bytes = 0;
    }

    fn go_back(&mut self, characters: usize) {
        self.back = self.back.saturating_add(characters);
        self.is_redrawing = true;
    }

    fn line(&self) -> &str {
        &self.text[self.line_start()..self.at]
    }

    /// Columns count from 0.
    fn go_to_column(&mut self, column: usize) {
        let width = self.line().chars().count();
        self.back = 0;
        if column < width {
            self.go_back(width - column);
        } else {
            self.write(&" ".repeat(WIDEST_GAP.min(column - width)));
        }
    }

    fn line_feed(&mut self) {
        if self.at < self.text.len() {
            self.go_down();
            self.go_back(usize::MAX);
        } else {
            self.append("\n");
            self.back = 0;
            self.is_redrawing = false;
        }
    }

    fn go_down(&mut self) {
        if let Some(below) = self.text.get(self.at + 1..) {
            self.at += 1 + below.find('\n').unwrap_or(below.len());
        }
    }

    fn go_up(&mut self, lines: usize) {
        let is_at_line_start = self.line_start() == self.at;
        if let Some((end, _)) = self.text[..self.at].rmatch_indices('\n').take(lines).last()
            && self.text.len() - end <= 2 * WINDOW_BYTES
        {
            self.at = end;
        }
        self.go_back(if is_at_line_start { usize::MAX } else { 0 });
    }

    /// Takes what has left the window: whole lines, unless one line is too long for that.
    fn settle(&mut self) -> String {
        if self.at <= 2 * WINDOW_BYTES {
            return String::new();
        }
        let cut = self.text.floor_char_boundary(self.at - WINDOW_BYTES);
        self.take(self.text[..cut].rfind('\n').map_or(cut, |newline| newline + 1))
    }

    fn take(&mut self, bytes: usize) -> String {
        self.at -= bytes;
        let rest = self.text.split_off(bytes);
        std::mem::replace(&mut self.text, rest)
    }
}

impl Perform for Page {
    fn print(&mut self, character: char) {
        self.write(character.encode_utf8(&mut [0; 4]));
    }

    fn execute(&mut self, control: u8) {
        match control {
            b'\r' => self.go_back(usize::MAX),
            b'\x08' => self.go_back(1),
            // A tab erases nothing, and `paste` puts one after the CR of each CRLF line. But a line
            // that starts with a tab is being drawn again.
            b'\t' if self.back > 0 && !self.line().starts_with('\t') => {
                self.back = 0;
                self.write("\t");
            }
            // Tabs and the NULs of `find -print0` are text.
            _ => self.print(control.into()),
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: char) {
        let number = params.iter().flatten().next().map_or(0, |number| usize::from(*number));
        let count = number.max(1);
        match action {
            'A' | 'F' => self.go_up(count),
            'B' | 'E' => {
                for _ in 0..count {
                    if self.at == self.text.len() {
                        break;
                    }
                    self.go_down();
                }
            }
            'C' => self.go_to_column(self.line().chars().count().saturating_sub(self.back) + count),
            'D' => self.go_back(count),
            'G' => self.go_to_column(count - 1),
            _ => {}
        }
        // These go to the first column, or erase all before the cursor.
        if matches!((action, number), ('E' | 'F', _) | ('G', 0 | 1) | ('K', 1 | 2)) {
            self.go_back(usize::MAX);
        }
    }
}

impl fmt::Debug for Plain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plain").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_pieces(text: &str, size: usize) -> String {
        let characters: Vec<char> = text.chars().collect();
        let mut plain = Plain::default();
        let settled: String =
            characters.chunks(size).map(|piece| plain.push(&String::from_iter(piece))).collect();
        settled + plain.unsettled()
    }

    #[test]
    fn the_result_does_not_depend_on_where_the_text_is_split() {
        let cases = [
            ("\x1b[1;31mé\x1b[0m\tb\0\x1b(B\x1b[m\n", "é\tb\0\n"),
            ("\x1b]8;;http://a/\x1b\\link\x1b]8;;\x1b\\ \x1b]0;title\x07end", "link end"),
            ("one\r\ntwo\r\r\n", "one\ntwo\n"),
            ("downloading 10%\r50%\rdone\nnext", "done\nnext"),
            ("10%\r100%\r", "100%"),
            // A line of a CRLF file, from `git diff` and from `grep --color`.
            ("+a\x1b[41m\r\x1b[m\n\x1b[31m\x1b[Kb\r\x1b[m\x1b[K\n", "+a\nb\n"),
            ("wait -\x08\\\x08|\x08done\nN\x08Né\x08é", "wait done\nNé"),
            ("⠙\x1b[1G\x1b[0Kadded\n⠙\x1b[2Kok\n1%\x1b[1000D2%", "added\nok\n2%"),
            // Two bars, as tqdm draws them and as docker does.
            ("\rA1\n\rb1\x1b[A\n\rb2\x1b[A\rA2\n\rb3\x1b[A\n\n", "A2\nb3\n"),
            ("top\na1\nb1\n\x1b[2Aa2\nb2\n\x1b[2Fa3\r\x1b[2Bend", "top\na3\nb2\nend"),
            // `paste` and `diff -y` of CRLF files, and an indented progress bar.
            ("a\r\tb\r\nc\r\t\t|\td\r\t\t\n\r\t1%\r\t2%", "a\tb\nc\t\t|\td\t\t\n\t2%"),
            // Moves to the right keep words apart, and erase nothing.
            ("a\x1b[2Cb\x1b[7G1%\x1b[7G2%\nstart\r\x1b[6Cok", "a  b  2%\nstart ok"),
            ("a\x1b]never closed\nb\x1bP\nc\x1b\nd", "a\nb\nc\nd"),
        ];
        for (raw, expected) in cases {
            assert_eq!(Plain::of(raw), expected);
            for size in 1..=raw.len() {
                assert_eq!(in_pieces(raw, size), expected, "{raw:?} in pieces of {size}");
            }
        }
    }

    #[test]
    fn no_mixture_of_codes_panics_or_leaves_a_code_or_grows_without_bound() {
        let long = "日".repeat(3000);
        let parts = [
            "a", "é", "\n", "\r", "\x08", "\x1b", "\x1b[", "\x1b]", "\x1bP", "\x1b[9A", "\x1b[B",
            "\x1b[3D", "\x1b[9C", "\x1b[5G", "\t", "\u{9c}", "\x07", &long,
        ];
        let mut state = 1_u64;
        let mut plain = Plain::default();
        for _ in 0..3000 {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let settled = plain.push(parts[(state >> 33) as usize % parts.len()]);
            assert!(!has_controls(&settled) && plain.unsettled().len() < 16 * WINDOW_BYTES);
        }
    }
}
