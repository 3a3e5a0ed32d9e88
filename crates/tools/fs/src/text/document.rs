use std::borrow::Cow;
use std::ops::Range;

use toolyard_media::{Encoding, Kind, SNIFF_LEN, sniff};

/// What invalid bytes show as.
const STAND_IN: char = char::REPLACEMENT_CHARACTER;

/// A text file's bytes beside the text that they show as.
pub(crate) struct Document<'a> {
    bytes: &'a [u8],
    pub(crate) encoding: Encoding,
    pub(crate) text: Cow<'a, str>,
}

/// New text for a range of a [`Document`]'s text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Splice {
    pub(crate) range: Range<usize>,
    pub(crate) text: String,
}

/// A first block of plain ASCII fits UTF-8 and every legacy encoding alike.
pub(crate) fn is_undecided(encoding: Encoding, first_block: &[u8]) -> bool {
    encoding == Encoding::UTF_8 && first_block.is_ascii()
}

/// Decides an undecided file by the bytes that start with its first one beyond ASCII. Reading
/// and editing both decide this way, so they see the same text.
pub(crate) fn encoding_from(beyond_ascii: &[u8]) -> Encoding {
    match sniff(&beyond_ascii[..beyond_ascii.len().min(SNIFF_LEN)]) {
        Kind::Text { encoding, .. } if encoding.bom().is_empty() => encoding,
        _ => Encoding::UTF_8,
    }
}

impl<'a> Document<'a> {
    /// `None` if the bytes are not text.
    pub(crate) fn decode(bytes: &'a [u8]) -> Option<Self> {
        let first_block = &bytes[..bytes.len().min(SNIFF_LEN)];
        let Kind::Text { mut encoding, .. } = sniff(first_block) else { return None };
        if is_undecided(encoding, first_block)
            && let Some(start) = bytes.iter().position(|byte| !byte.is_ascii())
        {
            encoding = encoding_from(&bytes[start..]);
        }
        Some(Self { bytes, encoding, text: encoding.decode(bytes) })
    }

    /// What a diff shows of any file.
    pub(crate) fn text_or_note(bytes: &'a [u8]) -> String {
        match Self::decode(bytes) {
            Some(document) => document.text.into_owned(),
            None => format!("[{} bytes that are not text]\n", bytes.len()),
        }
    }

    /// The bytes and text after ascending, disjoint splices. Only the new text is encoded; all
    /// other bytes are copied, valid or not.
    pub(crate) fn spliced(&self, splices: &[Splice]) -> Result<(Vec<u8>, String), String> {
        let unsafe_here = || {
            format!(
                "The text next to this change is not valid {}, and would be altered by it, so \
                 nothing was changed. Include the neighbouring characters in the change.",
                self.encoding.name()
            )
        };
        let ends: Vec<usize> =
            splices.iter().flat_map(|it| [it.range.start, it.range.end]).collect();
        let byte_ends = self.encoding.source_offsets(self.bytes, &ends).ok_or_else(unsafe_here)?;

        let mut bytes = Vec::new();
        let mut text = String::new();
        let mut byte_at = 0;
        let mut text_at = 0;
        let adds_stand_in = splices.iter().any(|splice| splice.text.contains(STAND_IN));
        for (splice, &[start, end]) in splices.iter().zip(byte_ends.as_chunks().0) {
            let removed = &self.text[splice.range.clone()];
            if adds_stand_in
                && removed.contains(STAND_IN)
                && self.encoding.encode(removed).ok().as_deref() != Some(&self.bytes[start..end])
            {
                return Err(format!(
                    "In this file {STAND_IN} stands for bytes that are not valid {}, and moving it \
                     would lose them, so nothing was changed. Change the text around it in smaller \
                     steps, or write the character that was meant.",
                    self.encoding.name()
                ));
            }
            let encoded = self.encoding.encode(&splice.text).map_err(|error| {
                format!(
                    "The file keeps its encoding, and {error}, so nothing was changed. Write that \
                     character as an escape, or ask the user about converting the file to UTF-8."
                )
            })?;
            bytes.extend_from_slice(&self.bytes[byte_at..start]);
            bytes.extend_from_slice(&encoded);
            text.push_str(&self.text[text_at..splice.range.start]);
            text.push_str(&splice.text);
            byte_at = end;
            text_at = splice.range.end;
        }
        bytes.extend_from_slice(&self.bytes[byte_at..]);
        text.push_str(&self.text[text_at..]);

        // A stray lead byte could swallow the first new byte.
        if self.encoding.decode(&bytes) == text { Ok((bytes, text)) } else { Err(unsafe_here()) }
    }
}
