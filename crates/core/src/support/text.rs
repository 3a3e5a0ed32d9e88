//! Cutting text and measuring it.

use std::fmt::Display;

/// The first `count` characters, or the whole text if it has no more.
pub fn first_chars(text: &str, count: usize) -> &str {
    if text.len() <= count {
        return text;
    }
    match text.char_indices().nth(count) {
        Some((end, _)) => &text[..end],
        None => text,
    }
}

/// The last `count` characters, or the whole text if it has no more.
pub fn last_chars(text: &str, count: usize) -> &str {
    match text.char_indices().nth_back(count) {
        Some((at, left_out)) => &text[at + left_out.len_utf8()..],
        None => text,
    }
}

/// At most `max_chars` characters, followed by `…` if some were left out.
pub fn clip(text: &str, max_chars: usize) -> String {
    clip_with_mark(text, max_chars, "")
}

/// Like [`clip`], with `mark` after the `…`, such as a note on how to see the rest.
pub fn clip_with_mark(text: &str, max_chars: usize, mark: impl Display) -> String {
    let kept = first_chars(text, max_chars);
    if kept.len() == text.len() {
        return text.to_owned();
    }
    format!("{kept}…{mark}")
}

/// Like [`clip`], after turning each run of white space into one space.
pub fn clip_to_line(text: &str, max_chars: usize) -> String {
    clip(&text.split_whitespace().collect::<Vec<_>>().join(" "), max_chars)
}

/// At most `max_bytes` bytes of whole characters, followed by `…` if some were left out.
pub fn clip_bytes(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
}

/// What to show of a long text: up to `count` characters from the front of `start`, and as many
/// from the back of `end`. Each is cut to whole lines, unless that would lose most of it.
pub fn head_and_tail<'a>(start: &'a str, end: &'a str, count: usize) -> (&'a str, &'a str) {
    let mut head = first_chars(start, count);
    if let Some((whole_lines, _)) = head.rsplit_once('\n')
        && whole_lines.len() >= head.len() / 2
    {
        head = whole_lines;
    }
    let mut tail = last_chars(end, count);
    if let Some((_, whole_lines)) = tail.split_once('\n')
        && whole_lines.len() >= tail.len() / 2
    {
        tail = whole_lines;
    }
    (head, tail)
}

/// The largest size to which the longest of some texts can be cut, so that together they fit in
/// `room`. It is `usize::MAX` if they fit as they are.
pub fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

/// Roughly how many tokens a text takes: one for four ASCII characters, and one for three other
/// bytes, which is the size of a Chinese or Japanese character.
pub fn estimate_tokens(text: &str) -> usize {
    if text.is_ascii() {
        return text.len().div_ceil(4);
    }
    let ascii = text.bytes().filter(u8::is_ascii).count();
    ascii.div_ceil(4) + (text.len() - ascii).div_ceil(3)
}

/// A lone CR ends a line only in a file that has no LF, as classic Mac OS saved them.
pub fn ends_lines_with_cr(text: &str) -> bool {
    !text.contains('\n') && text.contains('\r')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(first_chars("a日b", 2), "a日");
        assert_eq!(last_chars("a日b", 2), "日b");
        assert_eq!(last_chars("a日b", 0), "");
        assert_eq!(last_chars("a日b", 9), "a日b");
        assert_eq!(clip("a日b", 3), "a日b");
        assert_eq!(clip("a日b", 2), "a日…");
        assert_eq!(clip_bytes("a日b", 3), "a…");
    }

    #[test]
    fn the_ends_of_a_text_are_whole_lines_unless_a_line_is_most_of_one() {
        let lines = "one\ntwo\nthree\nfour\nfive";
        assert_eq!(head_and_tail(lines, lines, 11), ("one\ntwo", "four\nfive"));
        let long = "a\nbbbbbbbbbbbbbbbb\nc";
        assert_eq!(head_and_tail(long, long, 8), ("a\nbbbbbb", "bbbbbb\nc"));
    }

    #[test]
    fn other_scripts_take_more_tokens_than_ascii() {
        assert_eq!(estimate_tokens("abcdefgh"), 2);
        assert_eq!(estimate_tokens("日本語abcd"), 4);
    }
}
