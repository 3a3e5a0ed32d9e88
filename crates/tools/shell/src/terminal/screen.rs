//! What a person would see of a program's output.

use std::num::NonZeroU16;

pub(super) const SCROLLBACK_ROWS: usize = 2000;
const MAX_REPLY_BYTES: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Size {
    pub(super) rows: NonZeroU16,
    pub(super) cols: NonZeroU16,
}

pub(super) struct Screen(vt100::Parser<Replies>);

/// Answers to the questions without which some programs wait for ever.
#[derive(Default)]
struct Replies(String);

impl vt100::Callbacks for Replies {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        parameters: &[&[u16]],
        command: char,
    ) {
        let (row, column) = screen.cursor_position();
        match (prefix, parameters, command) {
            _ if self.0.len() > MAX_REPLY_BYTES => {}
            (None, [[6]], 'n') => self.0 += &format!("\x1b[{};{}R", row + 1, column + 1),
            (None, [] | [[0]], 'c') => self.0 += "\x1b[?1;2c",
            _ => {}
        }
    }
}

impl Screen {
    pub(super) fn new(Size { rows, cols }: Size) -> Self {
        Self(vt100::Parser::new_with_callbacks(rows, cols, SCROLLBACK_ROWS, Replies::default()))
    }

    /// Draws output, and returns what the terminal says in reply.
    pub(super) fn draw(&mut self, output: &[u8]) -> String {
        self.0.process(output);
        std::mem::take(&mut self.0.callbacks_mut().0)
    }

    pub(super) fn size(&self) -> Size {
        let (rows, cols) = self.0.screen().size();
        Size { rows, cols }
    }

    pub(super) fn resize(&mut self, Size { rows, cols }: Size) {
        self.0.set_size(rows, cols);
    }

    /// The cursor's row and column, from 1.
    pub(super) fn cursor(&self) -> (u16, u16) {
        let (row, column) = self.0.screen().cursor_position();
        (row + 1, column + 1)
    }

    /// What the cursor's row has before the cursor, such as a prompt with its last space.
    pub(super) fn before_cursor(&self) -> String {
        let (row, column) = self.0.screen().cursor_position();
        self.0.screen().contents_between(row, 0, row, column)
    }

    pub(super) fn application_cursor(&self) -> bool {
        self.0.screen().application_cursor()
    }

    /// The screen, after up to `earlier` rows of scrollback. A wrapped line is given whole, so
    /// that a pattern or a secret in it is found.
    pub(super) fn text(&mut self, earlier: usize) -> String {
        let screen = self.0.screen_mut();
        let (available, (_, width)) = (screen.scrollback_len(), screen.size());
        let mut first = earlier.min(available);
        while first < available {
            screen.set_scrollback(first + 1);
            if !screen.row_wrapped(0) {
                break;
            }
            first += 1;
        }
        let mut text = String::new();
        for back in (0..=first).rev() {
            screen.set_scrollback(back);
            let rows = if back == 0 { u16::MAX } else { 1 };
            for (number, row) in (0..rows).zip(screen.rows(0, width.get())) {
                if screen.row_wrapped(number) {
                    text += &row;
                } else {
                    text.extend([row.trim_end(), "\n"]);
                }
            }
        }
        text.truncate(text.trim_end().len());
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn screen() -> Screen {
        let number = |more| NonZeroU16::MIN.saturating_add(more);
        Screen::new(Size { rows: number(2), cols: number(4) })
    }

    #[test]
    fn a_wrapped_line_is_whole_even_if_its_start_has_scrolled_off() {
        let mut screen = screen();
        screen.draw(b"one\r\ntwo\r\n\x1b[31mwrapped\x1b[m\r\nxx\rab \r\n$ ");
        assert_eq!(screen.text(0), "wrapped\nab\n$");
        assert_eq!(screen.text(2), "two\nwrapped\nab\n$");
        assert_eq!(screen.text(99), "one\ntwo\nwrapped\nab\n$");
    }

    #[test]
    fn questions_about_the_cursor_and_the_terminal_are_answered() {
        assert_eq!(screen().draw(b"\r\nab\x1b[6n\x1b[c"), "\x1b[2;3R\x1b[?1;2c");
    }
}
