//! Hebrew and Arabic are read from right to left, but most programs draw them from left to right.

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};

/// The text of glyphs that stand side by side, given from left to right, in the order of reading.
/// One glyph's own text, such as a ligature's, is in that order already.
pub(super) fn joined(glyphs: &[&str]) -> String {
    let letters: String = glyphs.iter().map(|text| text.chars().next().unwrap_or(' ')).collect();
    let forward = letters.chars().filter(|&letter| bidi_class(letter) == BidiClass::L).count();
    let backward = letters.chars().filter(|&letter| is_right_to_left(letter)).count();
    let direction = if backward > forward { Level::rtl() } else { Level::ltr() };
    // The rules that order text for drawing also order it back, near enough.
    let line = ParagraphBidiInfo::new(&letters, Some(direction));
    let levels = line.reordered_levels_per_char(0..letters.len());
    ParagraphBidiInfo::reorder_visual(&levels).into_iter().map(|index| glyphs[index]).collect()
}

pub(super) fn is_right_to_left(letter: char) -> bool {
    !letter.is_ascii() && matches!(bidi_class(letter), BidiClass::R | BidiClass::AL)
}
