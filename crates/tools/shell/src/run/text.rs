//! Turning a stream of bytes into a bounded text.

use toolyard_core::support::{first_chars, head_and_tail, last_chars};

/// Output up to this many characters is shown whole.
pub(crate) const MAX_CHARS: usize = 30_000;
/// Longer output keeps this many at each end.
pub(crate) const END_CHARS: usize = 14_500;
/// Enough bytes for one end, whatever its characters.
pub(crate) const END_BYTES: usize = 4 * END_CHARS;

/// Decodes UTF-8 that arrives in pieces, replacing what is invalid.
#[derive(Debug, Default)]
pub(crate) struct Decoder {
    /// The start of a character whose end has not come yet.
    pending: Vec<u8>,
}

impl Decoder {
    pub(crate) fn push(&mut self, piece: &[u8]) -> String {
        self.pending.extend_from_slice(piece);
        let end = self.pending.len();
        let is_cut_short = |from: &usize| {
            str::from_utf8(&self.pending[*from..])
                .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
        };
        let complete = (end.saturating_sub(3)..end).find(is_cut_short).unwrap_or(end);
        let rest = self.pending.split_off(complete);
        lossy(std::mem::replace(&mut self.pending, rest))
    }

    pub(crate) fn finish(&mut self) -> String {
        lossy(std::mem::take(&mut self.pending))
    }
}

pub(crate) fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into())
}

/// A text that arrives in pieces: all of it while it is short, and then its two ends.
#[derive(Debug, Clone, Default)]
pub(crate) struct Ends {
    start: String,
    start_chars: usize,
    /// The latest text, once there is too much.
    end: Option<String>,
    total_bytes: u64,
}

impl Ends {
    /// Returns the whole text if this piece has made it too long, which happens once.
    pub(crate) fn push(&mut self, piece: &str) -> Option<String> {
        self.total_bytes += piece.len() as u64;
        if let Some(end) = &mut self.end {
            end.push_str(piece);
            end.drain(..end.floor_char_boundary(end.len().saturating_sub(END_BYTES)));
            return None;
        }
        self.start.push_str(piece);
        self.start_chars += piece.chars().count();
        if self.start_chars <= MAX_CHARS {
            return None;
        }
        self.end = Some(self.start.clone());
        let head = first_chars(&self.start, END_CHARS).to_owned();
        Some(std::mem::replace(&mut self.start, head))
    }

    /// The latest text that is kept.
    pub(crate) fn latest(&self) -> &str {
        self.end.as_ref().unwrap_or(&self.start)
    }

    /// Lets go of all that `show` does not need.
    pub(crate) fn shrink(&mut self) {
        self.end = self.end.as_ref().map(|end| last_chars(end, END_CHARS).to_owned());
    }

    pub(crate) fn show(&self, whereabouts: &str) -> String {
        match &self.end {
            None => self.start.clone(),
            Some(end) => abridge(&self.start, end, self.total_bytes, whereabouts),
        }
    }
}

/// The two ends of a long text, around a line that says what is missing and where to find it.
pub(crate) fn abridge(start: &str, end: &str, total_bytes: u64, whereabouts: &str) -> String {
    let (head, tail) = head_and_tail(start, end, END_CHARS);
    let missing = total_bytes.saturating_sub((head.len() + tail.len()) as u64);
    // The space keeps the bracket from looking like part of a path.
    format!("{head}\n[{missing} of {total_bytes} bytes are left out here. {whereabouts} ]\n{tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decoding_does_not_depend_on_where_the_bytes_are_split() {
        let bytes =
            ["aд日🙂".as_bytes(), b"\xff\xe6\x97x\x80", "é".as_bytes(), b"\xf0\x9f"].concat();
        for size in 1..=bytes.len() {
            let mut decoder = Decoder::default();
            let text: String = bytes.chunks(size).map(|piece| decoder.push(piece)).collect();
            assert_eq!(text + &decoder.finish(), String::from_utf8_lossy(&bytes), "{size}");
        }
    }

    #[test]
    fn one_long_line_is_cut_by_characters() {
        let (line, end) = ("日".repeat(40_000), "日".repeat(END_CHARS));
        let expected =
            format!("{end}\n[33000 of 120000 bytes are left out here. See there. ]\n{end}");
        assert_eq!(abridge(&line, &line, 120_000, "See there."), expected);
    }
}
