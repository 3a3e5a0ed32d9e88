//! Decodes text for showing, and encodes it back.

use std::borrow::Cow;
use std::fmt;

use encoding_rs::{DecoderResult, ISO_2022_JP, UTF_8, UTF_16BE, UTF_16LE};

/// A character encoding, and whether the content starts with a byte order mark.
///
/// Decoding drops the mark and shows invalid bytes as U+FFFD, so it cannot be reversed. To change
/// a file, find the bytes to replace with [`source_offsets`](Self::source_offsets) and
/// [`encode`](Self::encode) only the new text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Encoding {
    charset: &'static encoding_rs::Encoding,
    marked: bool,
}

/// A character that an [`Encoding`] cannot hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{encoding} cannot hold {character:?} (U+{:04X})", u32::from(*.character))]
pub struct EncodeError {
    character: char,
    encoding: &'static str,
}

impl Encoding {
    /// UTF-8 without a byte order mark.
    pub const UTF_8: Self = Self::new(&encoding_rs::UTF_8_INIT, false);

    pub(crate) const fn new(charset: &'static encoding_rs::Encoding, marked: bool) -> Self {
        Self { charset, marked }
    }

    /// The encoding with a WHATWG label, such as `gbk` or `latin1`, if files in it can be edited
    /// and their bytes do not tell it.
    #[doc(hidden)] // For `toolyard-fs`.
    pub fn for_label(label: &str) -> Option<Self> {
        let charset = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes())?;
        charset.is_ascii_compatible().then_some(Self::new(charset, false))
    }

    /// The same encoding, for content that has no mark because it is taken from the middle.
    #[doc(hidden)] // For `toolyard-fs`.
    #[must_use]
    pub fn unmarked(self) -> Self {
        Self::new(self.charset, false)
    }

    pub(crate) fn charset(self) -> &'static encoding_rs::Encoding {
        self.charset
    }

    /// The WHATWG name, such as `UTF-8`, `UTF-16LE`, `Shift_JIS` or `windows-1252`.
    pub fn name(self) -> &'static str {
        self.charset.name()
    }

    /// The byte order mark that the content starts with; empty if it has none.
    pub fn bom(self) -> &'static [u8] {
        match self.marked {
            false => b"",
            true if self.charset == UTF_16LE => b"\xff\xfe",
            true if self.charset == UTF_16BE => b"\xfe\xff",
            true => b"\xef\xbb\xbf",
        }
    }

    /// Decodes whole content.
    pub fn decode(self, content: &[u8]) -> Cow<'_, str> {
        self.charset.decode_without_bom_handling(self.without_bom(content)).0
    }

    /// Starts decoding content that arrives in pieces, from its first byte.
    pub fn decoder(self) -> Decoder {
        Decoder(if self.marked {
            self.charset.new_decoder_with_bom_removal()
        } else {
            self.charset.new_decoder_without_bom_handling()
        })
    }

    /// Encodes `text`, without a byte order mark.
    ///
    /// # Errors
    /// If a character would not read back as itself.
    pub fn encode(self, text: &str) -> Result<Cow<'_, [u8]>, EncodeError> {
        if self.charset == UTF_16LE {
            return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        }
        if self.charset == UTF_16BE {
            return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        // Reading back also catches silent stand-ins, such as Shift_JIS's backslash for a yen sign.
        let survives = |text: &str| {
            self.charset.decode_without_bom_handling(&self.charset.encode(text).0).0 == text
        };
        if self.charset == UTF_8 || survives(text) {
            return Ok(self.charset.encode(text).0);
        }
        let lost = text.chars().find(|c| !survives(c.encode_utf8(&mut [0; 4])));
        let character = lost.unwrap_or(char::REPLACEMENT_CHARACTER);
        Err(EncodeError { character, encoding: self.name() })
    }

    /// Maps ascending byte offsets in [`decode(content)`](Self::decode) to offsets in `content`.
    ///
    /// Gives `None` if the offsets are out of order, or one has no exact place in `content`.
    pub fn source_offsets(self, content: &[u8], text_offsets: &[usize]) -> Option<Vec<usize>> {
        if self.charset == ISO_2022_JP {
            return None; // What its bytes mean depends on earlier shifts.
        }
        let mut decoder = self.charset.new_decoder_without_bom_handling();
        let mut read = content.len() - self.without_bom(content).len();
        let mut written = 0;
        let mut scratch = [0; 4096];
        let mut offsets = Vec::with_capacity(text_offsets.len());
        for &target in text_offsets {
            while written < target && read < content.len() {
                // A byte yields at most three, so long steps cannot overshoot; then go byte by byte.
                let step = ((target - written).saturating_sub(16) / 3).clamp(1, 1024);
                let end = content.len().min(read + step);
                let (outcome, consumed, produced) = decoder.decode_to_utf8_without_replacement(
                    &content[read..end],
                    &mut scratch,
                    end == content.len(),
                );
                read += consumed;
                written += produced;
                if let DecoderResult::Malformed(_, read_ahead) = outcome {
                    read -= usize::from(read_ahead);
                    written += char::REPLACEMENT_CHARACTER.len_utf8();
                    decoder = self.charset.new_decoder_without_bom_handling();
                }
            }
            if written != target {
                return None;
            }
            offsets.push(read);
        }
        Some(offsets)
    }

    fn without_bom(self, content: &[u8]) -> &[u8] {
        content.strip_prefix(self.bom()).unwrap_or(content)
    }
}

/// Decodes content piece by piece in constant memory. Pieces may end anywhere.
pub struct Decoder(encoding_rs::Decoder);

impl Decoder {
    /// Appends the text of the next piece to `text`.
    pub fn push(&mut self, piece: &[u8], text: &mut String) {
        self.decode(piece, text, false);
    }

    /// Ends the content; a character left incomplete is appended as U+FFFD.
    pub fn finish(mut self, text: &mut String) {
        self.decode(&[], text, true);
    }

    fn decode(&mut self, mut piece: &[u8], text: &mut String, last: bool) {
        loop {
            text.reserve(piece.len() + 16);
            let (outcome, read, _) = self.0.decode_to_string(piece, text, last);
            piece = &piece[read..];
            if outcome == encoding_rs::CoderResult::InputEmpty {
                return;
            }
        }
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Decoder").field(&self.0.encoding().name()).finish()
    }
}
