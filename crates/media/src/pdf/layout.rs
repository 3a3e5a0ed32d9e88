//! Infers spaces and line breaks from where glyphs land. Distances are in font sizes.

use super::reading_order;

/// A shift off the baseline beyond this is a new line; superscripts stay under it. Half of it
/// is enough if the text also goes back, as small print under a large heading does.
const LINE_SHIFT: f32 = 0.6;
const PARAGRAPH_SHIFT: f32 = 1.7;
/// Kerning stays under this, and the narrowest space of justified text is over it.
const WORD_GAP: f32 = 0.14;
const COLUMN_GAP: f32 = 1.5;

/// An affine transformation `[a b c d e f]`, as PDF writes it.
#[derive(Clone, Copy)]
pub(super) struct Matrix(pub(super) [f32; 6]);

impl Matrix {
    pub(super) const IDENTITY: Self = Self::shift(0.0, 0.0);

    pub(super) const fn shift(x: f32, y: f32) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y])
    }

    /// Applies `self`, then `next`.
    pub(super) fn then(self, next: Self) -> Self {
        let ([a, b, c, d, e, f], [g, h, i, j, k, l]) = (self.0, next.0);
        Self([
            a * g + b * i,
            a * h + b * j,
            c * g + d * i,
            c * h + d * j,
            e * g + f * i + k,
            e * h + f * j + l,
        ])
    }
}

/// The text of a page so far.
#[derive(Default)]
pub(super) struct Layout {
    text: String,
    last: Option<Glyph>,
    /// Where in `text` each glyph and gap starts, since the drawing last went back or to a new line.
    run: Vec<usize>,
}

struct Glyph {
    text: String,
    start: (f32, f32),
    end: (f32, f32),
    size: f32,
}

impl Layout {
    /// Adds a glyph `width` wide, whose unit square `place` maps onto the page.
    pub(super) fn glyph(&mut self, text: &str, width: f32, place: Matrix) {
        let [a, b, c, d, x, y] = place.0;
        let size = c.hypot(d);
        if let Some(last) = &self.last {
            let unit = size.max(last.size).max(f32::EPSILON) * a.hypot(b).max(f32::EPSILON);
            let dx = x - last.end.0;
            let dy = y - last.end.1;
            let along = (dx * a + dy * b) / unit;
            let across = (dy * a - dx * b).abs() / unit;
            let overprinted = (x - last.start.0).hypot(y - last.start.1) < size * 0.05;
            if overprinted && width > 0.0 && text == last.text {
                return; // Bold, faked by drawing twice.
            }
            // An accent has no width, and may be drawn anywhere around its letter.
            let from_start = (x - last.start.0) * a + (y - last.start.1) * b;
            if from_start < 0.0 && width > 0.0 && last.start != last.end {
                self.end_run();
            }
            if across > PARAGRAPH_SHIFT {
                self.separate("\n\n");
            } else if across > LINE_SHIFT || along < -1.0 && across > LINE_SHIFT / 2.0 {
                self.separate("\n");
            } else if along.abs() > COLUMN_GAP + 0.5 * f32::from(along < 0.0) {
                self.separate("  ");
            } else if along > WORD_GAP {
                self.separate(" ");
            }
        }
        self.mark_start();
        for character in text.chars() {
            self.push(character);
        }
        let end = (x + a * width, y + b * width);
        self.last = Some(Glyph { text: text.to_owned(), start: (x, y), end, size });
    }

    pub(super) fn len(&self) -> usize {
        self.text.len()
    }

    pub(super) fn finish(mut self) -> String {
        self.end_run();
        self.text.trim().to_owned()
    }

    fn mark_start(&mut self) {
        if self.run.last() != Some(&self.text.len()) {
            self.run.push(self.text.len());
        }
    }

    /// Puts the run in the order of reading.
    fn end_run(&mut self) {
        let Some(&start) = self.run.first() else { return };
        if self.text[start..].contains(reading_order::is_right_to_left) {
            self.mark_start();
            let glyphs: Vec<_> = self.run.windows(2).map(|at| &self.text[at[0]..at[1]]).collect();
            let ordered = reading_order::joined(&glyphs);
            self.text.replace_range(start.., &ordered);
        }
        self.run.clear();
    }

    fn separate(&mut self, separator: &str) {
        if separator.starts_with('\n') {
            self.end_run();
            self.text.truncate(self.text.trim_end().len());
        } else if !self.run.is_empty() {
            self.mark_start();
        }
        if !self.text.ends_with(separator) {
            self.text.push_str(separator);
        }
    }

    fn push(&mut self, character: char) {
        match character {
            // Spelled out, so that the words can be searched for and quoted.
            'ﬀ' => self.text.push_str("ff"),
            'ﬁ' => self.text.push_str("fi"),
            'ﬂ' => self.text.push_str("fl"),
            'ﬃ' => self.text.push_str("ffi"),
            'ﬄ' => self.text.push_str("ffl"),
            _ if character.is_whitespace() => self.text.push(' '),
            _ if character.is_control() => {}
            _ => self.text.push(character),
        }
    }
}
